"""Cluster means from a large .h5ad, against scanpy. Each rival runs in a process of its own."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from timing import machine, print_table

CELLS, GENES, CLUSTERS, PER_CELL = 500_000, 20_000, 100, 1_000  # 5% are not zero
_BATCH = 10_000


def write_cells(path: Path, cells: int = CELLS, compression: str | None = None) -> None:
    """Write counts as anndata does, a batch at a time."""
    import anndata
    import pandas as pd
    from scipy import sparse

    rng = np.random.default_rng(0)
    stride = GENES // PER_CELL
    genes = np.arange(0, GENES, stride) + rng.integers(0, stride, (_BATCH, PER_CELL))
    counts = rng.geometric(0.5, genes.size).astype(np.float32)
    parts = counts, genes.ravel().astype(np.int32), np.arange(_BATCH + 1, dtype=np.int32) * PER_CELL
    batch = sparse.csr_matrix(parts, (_BATCH, GENES))
    clusters = pd.Categorical([f"type {c:03}" for c in rng.integers(0, CLUSTERS, cells)])
    obs = pd.DataFrame({"cluster": clusters}, [f"cell{c}" for c in range(cells)])
    var = pd.DataFrame(index=[f"Gene{g}" for g in range(GENES)])
    anndata.AnnData(obs=obs, var=var).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        anndata.io.write_elem(file, "X", batch, dataset_kwargs={"compression": compression})
        for _ in range(cells // _BATCH - 1):
            anndata.io.sparse_dataset(file["X"]).append(batch)


def run_rival(name: str, path: str) -> None:
    """Print the seconds after imports, the peak memory, and some of the answer."""
    if name == "scanpy":
        import scanpy

        start = time.perf_counter()
        means = scanpy.get.aggregate(scanpy.read_h5ad(path), "cluster", "mean").layers["mean"]
        profiles = np.log2(1 + 1e6 * means / means.sum(axis=1, keepdims=True))
    else:
        import cytoatlas as ca

        start = time.perf_counter()  # loading the reader's modules counts against it
        profiles = ca.read_panel(path, groupby="cluster").profiles
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    print(json.dumps([seconds, peak, profiles[::7, ::97].ravel().tolist()]))


def compare(path: Path, title: str, rounds: int) -> list[str]:
    """Run both in turn, check that they agree, and return a row of the table."""
    runs: dict[str, list[list]] = {"cytoatlas": [], "scanpy": []}
    for _ in range(rounds):
        for name, results in runs.items():
            start = time.perf_counter()
            results.append([*json.loads(_in_process(name, path)), time.perf_counter() - start])
    np.testing.assert_allclose(runs["cytoatlas"][0][2], runs["scanpy"][0][2], atol=1e-4)
    times = [statistics.median(run[0] for run in results) for results in runs.values()]
    peaks = [max(run[1] for run in results) / 1e9 for results in runs.values()]
    cells = [f"{seconds:.2f} s, {peak:.2f} GB" for seconds, peak in zip(times, peaks, strict=True)]
    whole = [statistics.median(run[3] for run in results) for results in runs.values()]
    return [title, *cells, f"{times[1] / times[0]:.1f}x", f"{whole[1] / whole[0]:.1f}x"]


def main(rounds: int = 3) -> None:
    """Print the table. The largest file takes 4 GB of the temporary folder."""
    print(f"Means of {CLUSTERS} clusters over {GENES:,} genes ({machine()})\n")
    rows = []
    for cells, compression in ((10_000, ""), (100_000, "gzip"), (CELLS, "")):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "cells.h5ad"
            _in_process("write", path, cells, compression)
            title = f"{cells:,} {compression}".strip()
            rows.append(compare(path, title, min(rounds, 3 if cells < 100_000 else 2)))
    rivals = ["read_panel", "read_h5ad and get.aggregate"]
    print_table(["cells", *rivals, "ratio", "ratio with scanpy's import"], rows)


def _in_process(*arguments: object) -> bytes:
    """A child's peak memory starts from its parent's, so this process stays small."""
    return subprocess.check_output([sys.executable, __file__, *map(str, arguments)])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", file, count, packing]:
            write_cells(Path(file), int(count), packing or None)
        case [rival, file]:
            run_rival(rival, file)
        case _:
            main()
