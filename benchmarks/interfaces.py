"""From files to maps through Python, the shell and the viewer."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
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
    header = ["input", "Python: read, fit", "shell: `cytoatlas fit`", "viewer: Fit to map"]
    header += ["longest hold of the event loop", "Cancel to idle worker"]
    with tempfile.TemporaryDirectory() as scratch:
        inputs = {"sample": sample_paths(), "papers' size": _write_large(Path(scratch))}
        rows = [[name, *_measure(paths, Path(scratch), rounds)] for name, paths in inputs.items()]
    print_table(header, rows)


def _measure(paths: dict[str, Path], scratch: Path, rounds: int) -> list[str]:
    def in_python() -> None:
        atlas = ca.read_atlas(*(paths[role] for role in ROLES[:4]))
        ca.fit(atlas, ca.read_panel(paths["panel"]))

    def in_shell() -> None:
        options = [f"--{role}={paths[role]}" for role in ROLES]
        command = [sys.executable, "-m", "cytoatlas", "fit", "--out", tempfile.mkdtemp(dir=scratch)]
        subprocess.run(command + options, check=True, capture_output=True)

    results = race({"python": in_python, "shell": in_shell}, min(rounds, 3))
    command = [sys.executable, __file__, *(str(paths[role]) for role in ROLES)]
    viewer = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    return [f"{float(time):.2f} s" for time in (results["python"][0], results["shell"][0], *viewer)]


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


def longest_hold(busy: Callable[[], bool]) -> float:
    """Run the event loop while `busy`, and return the longest time that it did not answer."""
    from qtpy.QtCore import QEventLoop, QTimer

    loop, heartbeat, beats = QEventLoop(), QTimer(), [time.perf_counter()]

    def beat() -> None:
        beats.append(time.perf_counter())
        if not busy():
            loop.quit()

    heartbeat.timeout.connect(beat)
    heartbeat.start(2)
    loop.exec()
    return float(np.diff(beats).max())


def _in_viewer(paths: list[str]) -> None:
    """Time a fresh viewer. Its window stays hidden, which leaves napari's drawing out."""
    import napari
    from qtpy.QtCore import QThreadPool

    viewer = napari.Viewer(show=False)
    dock = viewer.window.add_plugin_dock_widget("napari-cytoatlas", "Cell-type maps")[1]
    for role, path in zip(ROLES, paths, strict=True):
        dock.data.files[role].value = path
    start, press = time.perf_counter(), seconds(dock.data.fit_button.click)
    hold = longest_hold(lambda: dock.jobs.is_busy or not dock.scene.is_settled)
    print(time.perf_counter() - start, max(hold, press))
    assert dock.workspace.fit is not None, dock.jobs.message.text()

    waits = []
    for delay in (0.02, 0.1, 0.3, 0.6):
        dock.data.files["expression"].value = paths[0] if len(waits) % 2 else _alias(paths[0])
        dock.data.fit_button.click()
        time.sleep(delay)
        dock.jobs.cancel_button.click()
        waits.append(seconds(QThreadPool.globalInstance().waitForDone))
    print(max(waits))
    viewer.close()


def _alias(path: str) -> Path:
    """Spell a path another way, so that it is read again."""
    return Path(path).parent / ".." / Path(path).parent.name / Path(path).name


if __name__ == "__main__":
    _in_viewer(sys.argv[1:])
