"""From files to maps through Python, the shell and the viewer."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table, race, seconds

import cytoatlas as ca
from cytoatlas.data.grid import Grid
from cytoatlas.io.nifti import write_nifti
from cytoatlas.io.sample import sample_paths
from cytoatlas.simulation.collinear import simulate_matrices

ROLES = ("expression", "genes", "annotation", "regions", "panel")


def main(rounds: int) -> None:
    """Print the table, for the sample and for files of the papers' size."""
    with tempfile.TemporaryDirectory() as scratch:
        inputs = sample_paths(), _write_large(Path(scratch))
        small, large = (_measure(paths, Path(scratch), rounds) for paths in inputs)
    rows = [[name, *(_written(times[name]) for times in (small, large))] for name in small]
    print_table(["", "sample", "papers' size, 8% gaps"], rows)


def _written(time: float) -> str:
    return f"{time:.1f} s" if time >= 1 else f"{1000 * time:.0f} ms"


def _measure(paths: dict[str, Path], scratch: Path, rounds: int) -> dict[str, float]:
    studies = []

    def in_python() -> ca.Fit:
        atlas = ca.read_atlas(*(paths[role] for role in ROLES[:4]))
        return ca.fit(atlas, ca.read_panel(paths["panel"]))

    def in_shell() -> None:
        studies.append(tempfile.mkdtemp(dir=scratch))
        _command("fit", "--out", studies[-1], *(f"--{role}={paths[role]}" for role in ROLES))

    results = race({"python": in_python, "shell": in_shell}, min(rounds, 3))
    times = {
        "Python: read and fit": results["python"][0],
        "Python: `ca.assess`": seconds(lambda: ca.assess(results["python"][1])),
        "`cytoatlas fit`": results["shell"][0],
        "`cytoatlas stability`": seconds(lambda: _command("stability", studies[-1])),
        "`cytoatlas report`": seconds(
            lambda: _command("report", studies[-1], "--out", f"{studies[-1]}.html")
        ),
    }
    viewer = [sys.executable, Path(__file__).with_name("viewer.py"), *map(paths.get, ROLES)]
    return times | json.loads(subprocess.check_output(viewer))


def _command(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "cytoatlas", *arguments], check=True, capture_output=True)


def _write_large(folder: Path) -> dict[str, Path]:
    data, paths = simulate_matrices(missing=0.08), {role: folder / f"{role}.csv" for role in ROLES}
    paths |= {role: folder / f"{role}.nii.gz" for role in ("expression", "annotation")}
    grid, volumes = Grid.regular(data.mask.shape, 200), np.zeros((*data.mask.shape, 2131), "f4")
    volumes[data.mask] = data.expression
    write_nifti(paths["expression"], volumes, grid, "simulated")
    labels = (data.mask * (1 + np.indices(data.mask.shape)[0])).astype(np.uint8)
    write_nifti(paths["annotation"], labels, grid, "simulated")
    regions = pd.DataFrame({"id": np.unique(labels)}).assign(name=lambda t: "R" + t.id.astype(str))
    regions.to_csv(paths["regions"], index=False)
    pd.Series(data.genes, name="symbol").to_csv(paths["genes"], index=False)
    pd.DataFrame(data.profiles.T.clip(max=25), data.genes, data.types).to_csv(paths["panel"])
    return paths
