"""Mapping single cells: speed and memory beside plain NumPy, and accuracy on real data."""

import os
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import machine, print_table, race, seconds

import cytoatlas as ca
from cytoatlas.simulation.cells import draw_counts

N_VOXELS, N_GENES, N_CELLS = 49_742, 200, 10_000
SCORINGS = [("likelihood", None)] + [
    (method, threshold) for method in ("paper", "asymmetric", "symmetric") for threshold in (10, 0)
]
HOMES = {"Cbnn": ["CB"], "Tpri": ["STR"], "Tpre": ["CTX", "HIP", "RHP", "OLF"]}
DEPTHS = {"100 UMIs": (100, 0), "500 UMIs": (500, 0), "100,000 reads": (100_000, 0.3)}
MIXTURE_DEPTHS = (20, 100, 500, 50_000)


def main(rounds: int) -> None:
    """Print the tables. Exit with an error if an answer differs."""
    speed(min(rounds, 3))
    if folder := os.environ.get("CYTOATLAS_REFERENCE_DATA"):
        accuracy(Path(folder, "cell_mapping", "drosophila"))
        mouse(Path(folder))
        mixtures(Path(folder, "cell_mapping", "drosophila"))


def speed(rounds: int) -> None:
    """Time 10,000 cells and as many shuffles, and then ten times the cells."""
    rng, genes = np.random.default_rng(0), [f"g{i}" for i in range(N_GENES)]
    pattern = (rng.random((N_VOXELS, N_GENES)) < rng.uniform(0.05, 0.6, N_GENES)).astype(np.float32)
    graded = pattern + rng.random(pattern.shape, np.float32) / 2
    graded[(rng.random((67, N_GENES)) < 0.08)[np.arange(N_VOXELS) * 67 // N_VOXELS]] = np.nan
    mask = np.ones((N_VOXELS, 1, 1))
    atlas, gapped = (ca.Atlas.from_matrix(values, genes, mask) for values in (pattern, graded))
    counts = rng.poisson(1 + 15 * pattern[rng.choice(N_VOXELS, N_CELLS)]).astype(np.float32)
    cells, tenfold = (
        ca.Cells.from_matrix(np.tile(counts, (n, 1)), range(n * N_CELLS), genes) for n in (1, 10)
    )
    on_threads = partial(ca.Runner().map, "")
    rivals: dict[str, Callable] = {
        "NumPy in float32, chunks on threads": partial(plain_numpy, pattern, counts, on_threads),
        "NumPy in float32, chunks in turn": partial(plain_numpy, pattern, counts, map),
        'method="paper"': partial(ca.map_cells, atlas, cells, method="paper"),
        "default": partial(ca.map_cells, atlas, cells),
        "default, continuous atlas with 8% gaps": partial(ca.map_cells, gapped, cells),
    }
    results = race(rivals, rounds)
    (threaded, best), (plain, _), (_, ours) = list(results.values())[:3]
    theirs = min(threaded, plain)
    if (difference := np.abs(best - ours.table()["score"]).max()) > 1e-3:
        raise SystemExit(f"The best scores differ by {difference}")
    larger = "default, 100,000 cells"
    rivals[larger] = partial(ca.map_cells, atlas, tenfold)
    times = {name: time for name, (time, _) in results.items()} | {larger: seconds(rivals[larger])}
    rows = [
        [name, f"{time:.2f} s", f"{theirs / time:.1f}x" * (name != larger), _peak(rivals[name])]
        for name, time in times.items()
    ]
    print_table(
        ["10,000 cells and their null", "time", "against the faster NumPy", "peak memory"], rows
    )


def plain_numpy(pattern: np.ndarray, counts: np.ndarray, each: Callable) -> np.ndarray:
    """Return the best scores by the printed formula, after the null and the levels."""
    ratios = counts / counts.mean(axis=0)
    weights, signs = ratios / (1 + ratios) * (counts > 10), np.ascontiguousarray(2 * pattern.T - 1)

    def two_highest(chunk: np.ndarray) -> np.ndarray:
        scores = chunk @ signs
        scores.partition(-2, axis=1)
        return scores[:, -2:].copy()

    null, real = (
        np.vstack(list(each(two_highest, np.array_split(cells, 40))))
        for cells in (np.random.default_rng(0).permuted(weights, axis=1), weights)
    )
    np.digitize(real[:, 0], np.quantile(null[:, 0], [0.5, 0.7, 0.9]))
    return real[:, 1]


def accuracy(folder: Path) -> None:
    """Compare with DistMap on real cells, and with the truth on simulated ones."""
    atlas = ca.read_atlas_table(folder / "atlas.csv.gz", folder / "coordinates.csv.gz")
    graded = pd.read_csv(folder / "atlas_continuous.csv.gz")[list(atlas.genes)].to_numpy()
    real, rng = ca.read_cells(folder / "counts.csv.gz"), np.random.default_rng(1)
    distmap = pd.read_csv(folder / "distmap_positions.csv.gz").query("n_tied == 1")
    truth = rng.choice(atlas.n_voxels, 2000)
    means = graded[truth].clip(min=0) * rng.lognormal(0, 1, len(atlas.genes))
    simulated = [
        ca.Cells.from_matrix(draw_counts(means, *depth, rng), range(len(truth)), atlas.genes)
        for depth in DEPTHS.values()
    ]
    rows = []
    for method, threshold in SCORINGS:
        run = partial(ca.map_cells, atlas, method=method, threshold=threshold)
        mapping = run(real)
        ranks = [
            _rank(mapping.scores(cell), voxel) for cell, voxel in distmap["best_voxel"].items()
        ]
        row = [
            method,
            "" if threshold is None else threshold,
            f"{np.mean(np.less_equal(ranks, 30)):.1%}",
        ]
        for cells in simulated:
            off = run(cells).table()[["x", "y", "z"]].to_numpy() - atlas.coordinates[truth]
            distances = np.nan_to_num(np.linalg.norm(off, axis=1), nan=np.inf)
            row.append(f"{np.median(distances):.1f} µm")
        rows.append([*row, _fresh_rates(mapping)])
    print_table(
        ["method", "threshold", "DistMap's voxel in the top 30", *DEPTHS, "fresh shuffles"], rows
    )


def mouse(folder: Path) -> None:
    """Draw cells of 5,000 UMIs from three types' means, and see where they land."""
    files = "ish229/expression.nii.gz", "ish229/genes.csv", "ara200/standard.nii.gz"
    atlas = ca.read_atlas(*(folder / name for name in (*files, "ara200/standard.csv")))
    means = pd.read_csv(folder / "panels/zeisel2018_brain28_meanUMI.csv.gz", index_col=0)
    types = np.repeat(list(HOMES), 100)
    counts = np.random.default_rng(0).poisson((5000 * means / means.sum())[types].T)
    mapping, rows = ca.map_cells(atlas, ca.Cells.from_matrix(counts, types, means.index)), []
    for name, home in HOMES.items():
        table = mapping.table().loc[name]
        at_home = table["division"].isin(home).groupby(table["confidence"], observed=False)
        counted = [f"{n} of {size}" for n, size in zip(at_home.sum(), at_home.size(), strict=True)]
        peak = np.nanargmax(mapping.to_volume(mapping.pooled(types == name)))
        region = atlas.annotation.regions[int(atlas.annotation.labels.flat[peak])]
        rows.append([name, ", ".join(home), *counted, region.name])
    print_table(["type", "home", "high", "medium", "low", "unmapped", "pooled peak"], rows)
    print(f"Fresh shuffles: {_fresh_rates(mapping)}")


def mixtures(folder: Path) -> None:
    """Add 500 draws from the mean of all cells, as ambient droplets are, and see their levels."""
    fly = ca.read_atlas_table(folder / "atlas.csv.gz", folder / "coordinates.csv.gz")
    sample, rng, rows = ca.read_sample(), np.random.default_rng(0), []
    for name, atlas, cells in (
        ("Drosophila", fly, ca.read_cells(folder / "counts.csv.gz")),
        ("sample", sample.atlas, sample.cells),
    ):
        alone = ca.map_cells(atlas, cells)
        real, row = alone.counts.rows(slice(None)), [name, _reaching(alone.placed.level)]
        for depth in MIXTURE_DEPTHS:
            counts = np.vstack(
                [real, rng.poisson(depth * real.sum(0) / real.sum(), (500, real.shape[1]))]
            )
            both = ca.Cells.from_matrix(counts, range(len(counts)), alone.genes)
            row.append(_reaching(ca.map_cells(atlas, both).placed.level[len(real) :]))
        rows.append(row)
    print_table(["atlas", "its cells", *(f"{depth:,} UMIs" for depth in MIXTURE_DEPTHS)], rows)


def _reaching(levels: np.ndarray) -> str:
    return ", ".join(f"{np.mean(levels <= level):.0%}" for level in range(3))


def _fresh_rates(mapping: ca.CellMapping, count: int = 4000) -> str:
    """Give the shares of new shuffles that reach each level, scored by plain NumPy."""
    rng, binary, scoring = np.random.default_rng(7), mapping.binary, mapping.scoring
    counts = mapping.counts.rows(slice(None))[mapping.placed.voxel >= 0]
    on, off = scoring.weights(rng.permuted(scoring.evidence(rng.choice(counts, count)), axis=1))
    pattern = np.array([binary.pattern(gene)[binary.eligible] for gene in binary.genes])
    weights, states = np.hstack([on, off]), np.vstack([pattern == 1, pattern == 0]).astype(float)
    second = np.hstack([np.partition(w @ states, -2)[:, -2] for w in np.array_split(weights, 20)])
    return ", ".join(f"{np.mean(second >= score):.1%}" for score in mapping.levels["score"])


def _rank(scores: np.ndarray, voxel: int) -> float:
    """Rank a voxel from 1. Tied scores share their places."""
    above, tied = scores > scores[voxel] + 1e-9, np.abs(scores - scores[voxel]) <= 1e-9
    return above.sum() + (tied.sum() + 1) / 2


def _peak(run: Callable) -> str:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f} MB"


if __name__ == "__main__":
    print(machine())
    main(3)
