"""Every feature through Python, the shell and the viewer, with its peak memory. Linux only.

It needs 10 GB free in the temporary folder. ``everything.py SIZE ...`` runs only those sizes.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from journeys import FEATURES, FORMULA, GENES, TRIALS, TYPE
from timing import print_table, seconds

HERE = Path(__file__).parent
FIRST_USE = "small, first use"
SIZES = (FIRST_USE, "small", "usual", "ten times")
Cost = tuple[float, float]  # seconds, and peak bytes

_STARTS = {
    "`import cytoatlas`": ["-c", "import cytoatlas"],
    "`cytoatlas --help`": ["-m", "cytoatlas", "--help"],
}
_MANIFEST = """
import time, napari, npe2
npe2.PluginManifest.from_distribution("napari")
start = time.perf_counter()
npe2.PluginManager().register(npe2.PluginManifest.from_distribution("napari-cytoatlas"))
print(time.perf_counter() - start)
"""


def main(rounds: int, sizes: tuple[str, ...] = SIZES) -> None:
    """Print the start-up times, and a table for each size."""
    starts = {
        name: statistics.median(_run(*command)[0] for _ in range(rounds))
        for name, command in _STARTS.items()
    }
    starts["the plugin, in napari's start"] = float(_output("-c", _MANIFEST))
    print_table(["start", "time"], [[name, f"{time:.3f} s"] for name, time in starts.items()])
    for size in sizes:
        with TemporaryDirectory() as name:
            _output(HERE / "inputs.py", size.removesuffix(", first use"), name)
            columns = _measure(Path(name), is_first=size == FIRST_USE)
        rows = [[f, *(_written(costs[f]) for costs in columns.values())] for f in FEATURES]
        print_table([size, *columns], rows)


def _measure(folder: Path, *, is_first: bool) -> dict[str, dict[str, Cost]]:
    def settings(interface: str) -> dict[str, str]:
        compiled = {"NUMBA_CACHE_DIR": str(folder / f"{interface} kernels")} if is_first else {}
        return os.environ | {"CYTOATLAS_CACHE": str(folder / "cache")} | compiled

    def journey(interface: str) -> dict[str, Cost]:
        shutil.rmtree(folder / "cache", ignore_errors=True)  # with another's prepared copy
        return json.loads(_output(HERE / "journeys.py", interface, folder, env=settings(interface)))

    command, study = partial(_run, "-m", "cytoatlas", env=settings("shell")), folder / "study"
    atlas, cells = f"--expression={folder / 'atlas.zarr'}", folder / "cells.h5ad"
    genes = f"--gene={','.join(GENES)}"
    commands = [
        ("fit", atlas, "--panel", cells, "--groupby=cluster", "--out", study),
        ("stability", study, f"--trials={TRIALS}"),
        ("experiment", study, "--drop", TYPE),
        ("figure", study, "--kind=density", "--type", TYPE, "--out", folder / "figures"),
        ("report", study, "--out", folder / "report.html"),
        ("map-cells", "--cells", cells, "--expression", folder / "for cells.zarr", "--out", study),
        ("gene-models", "--cells", cells, "--mean", FORMULA, genes, "--out", study),
    ]
    shell = {name: command(*words) for name, words in zip(FEATURES, commands, strict=True)}
    return {"Python": journey("python"), "shell": shell, "viewer": journey("viewer")}


def _run(*arguments: object, env: dict[str, str] | None = None) -> Cost:
    """Time a Python process. This one stays small, since a child's peak starts at its parent's."""
    ended, words = [], [sys.executable, *map(str, arguments)]

    def run() -> None:
        with subprocess.Popen(words, env=env, stdout=subprocess.DEVNULL) as process:
            ended.extend(os.wait4(process.pid, 0)[1:])

    taken = seconds(run)
    if ended[0]:
        sys.exit(f"Failed: {words}")
    return taken, 1024 * ended[1].ru_maxrss


def _output(*arguments: object, env: dict[str, str] | None = None) -> str:
    return subprocess.check_output([sys.executable, *map(str, arguments)], env=env, text=True)


def _written(cost: Cost) -> str:
    return f"{cost[0]:.{2 if cost[0] < 1 else 1}f} s, {cost[1] / 1e9:.1f} GB"


if __name__ == "__main__":
    main(3, tuple(sys.argv[1:]) or SIZES)
