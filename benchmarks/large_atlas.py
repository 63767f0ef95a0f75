"""An atlas of ten times the voxels, fitted from disk under a cap of half its size. Linux only.

It needs 5 GB free in the temporary folder.
"""

import json
import os
import pickle
import resource
import statistics
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import peak_memory, print_table, seconds

import cytoatlas as ca
from cytoatlas.arrays import Floats
from cytoatlas.data.grid import Grid
from cytoatlas.simulation.collinear import simulate_matrices

TIMES = 10


@dataclass(frozen=True)
class Repeated:
    """The usual rows over and over, so that the large atlas never is in memory."""

    matrix: Floats

    def __getitem__(self, rows: slice) -> Floats:
        numbers = np.arange(*rows.indices(TIMES * len(self.matrix)))
        return self.matrix.take(numbers, axis=0, mode="wrap")


def main(rounds: int) -> None:
    """Print the table. Exit with an error if the large fit is not the usual one repeated."""
    with TemporaryDirectory() as name:
        write(Path(name))
        compare(Path(name), min(rounds, 3))


def write(folder: Path) -> None:
    """Write both atlases and the panel."""
    data = simulate_matrices(missing=0.08)
    usual = ca.Atlas.from_matrix(data.expression, data.genes, data.mask)
    mask = np.tile(data.mask, (TIMES, 1, 1))
    large = replace(
        usual, expression=Repeated(data.expression), mask=mask, grid=Grid.regular(mask.shape, 200)
    )
    panel = ca.Panel.from_matrix(data.profiles, data.types, data.genes)
    (folder / "panel.pickle").write_bytes(pickle.dumps(panel))
    for name, atlas in (("usual", usual), ("large", large)):
        taken = seconds(lambda: ca.write_atlas(atlas, folder / f"{name}.zarr"))  # noqa: B023
        print(f"Wrote the {name} atlas in {taken:.1f} s.")


def compare(folder: Path, rounds: int) -> None:
    """Measure each atlas in a process of its own."""
    found = {}
    for name in ("usual", "large"):
        command = [sys.executable, __file__, str(folder / f"{name}.zarr"), str(rounds)]
        found[name] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    usual, large = found.values()
    if not np.isclose(large.pop("total"), TIMES * usual.pop("total"), rtol=1e-5):
        sys.exit("The large fit differs from the usual one.")
    rows = [
        [key, f"{usual[key]:.2f}", f"{large[key]:.2f}", f"{large[key] / usual[key]:.1f}"]
        for key in usual
    ]
    print_table(["", "49,742 voxels", "497,420 voxels", "ratio"], rows)


def _measure(path: Path, rounds: int) -> dict[str, float]:
    panel, fits = pickle.loads(path.with_name("panel.pickle").read_bytes()), []
    atlas = ca.read_atlas(path, in_memory=False)
    size, is_large = 4 * atlas.n_voxels * len(atlas.genes), path.stem == "large"
    if is_large:
        resource.setrlimit(resource.RLIMIT_DATA, (size // 2, size // 2))

    def fit() -> None:
        opened = ca.read_atlas(path, in_memory=None if is_large else False)
        fits[:] = [ca.fit(opened, panel, method="paper")]

    def from_disk() -> float:
        _forget(path)
        return seconds(fit)

    def by_genes() -> None:
        for start in range(0, len(atlas.genes), 32):
            atlas.expression[:, start : start + 32]

    fit()
    return {
        "size, GB": size / 1e9,
        "open and fit, from the disk, s": statistics.median(from_disk() for _ in range(rounds)),
        "the same, from the page cache, s": statistics.median(seconds(fit) for _ in range(rounds)),
        "read all in blocks of 32 genes, s": seconds(by_genes),
        "peak memory, GB": peak_memory() / 1e9,
        "total": float(fits[0].density.data.sum(dtype=np.float64)),
    }


def _forget(path: Path) -> None:
    """Drop an atlas's files from the page cache."""
    for chunk in path.glob("expression/c/*/*"):
        with chunk.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


if __name__ == "__main__":
    print(json.dumps(_measure(Path(sys.argv[1]), int(sys.argv[2]))))
