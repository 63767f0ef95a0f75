"""Panels of thousands of types beside SPAMS, with a check that the answers agree."""

import threading
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import peers
import psutil
from timing import print_table, seconds

import cytoatlas as ca
from cytoatlas.arrays import spread_over
from cytoatlas.simulation.collinear import Matrices, simulate_taxonomy

Case = tuple[int, int, float, str]  # types, genes, the share of gaps, the method

CASES: list[Case] = [
    (2000, 2131, 0, "paper"),
    (5000, 2131, 0, "paper"),
    (2000, 2131, 0.08, "paper"),
    (2000, 2131, 0.08, "weighted"),
    (5000, 2131, 0.08, "weighted"),
    (5000, 200, 0, "paper"),
    (2000, 4000, 0, "paper"),
    (2000, 4000, 0.08, "weighted"),
    (5000, 4000, 0.08, "weighted"),
]
SPAMS_VOXELS = 3000
MASKED_VOXELS = 16  # with gaps, SPAMS takes tens of milliseconds a voxel
SCIPY_VOXELS = 6


def main(rounds: int, cases: Iterable[Case] = CASES) -> None:
    """Print the table, always from one round. Exit with an error if an answer differs."""
    del rounds
    header = ["types", "genes", "gaps", "method", "active types", "cytoatlas", "SPAMS (scaled up)"]
    header += [
        "ratio",
        "once the atlas is prepared",
        "error against SciPy",
        "same zeros",
        "extra memory",
    ]
    for method in ("paper", "weighted"):  # compiles
        _fit(simulate_taxonomy(100, 200, 1000, missing=0.08), method)
    print_table(header, [_measure(*case) for case in cases])


def _fit(data: Matrices, method: str) -> ca.Fit:
    atlas = ca.Atlas.from_matrix(data.expression, data.genes, data.mask)
    return ca.fit(atlas, ca.Panel.from_matrix(data.profiles, data.types, data.genes), method=method)


def _measure(n_types: int, n_genes: int, missing: float, method: str) -> list[str]:
    data, fits = simulate_taxonomy(n_genes=n_genes, n_types=n_types, missing=missing), []
    ours, extra = _seconds_and_bytes(lambda: fits.append(_fit(data, method)))

    later = "" if method == "paper" else seconds(lambda: ca.fit(fits[0].atlas, fits[0].panel))

    # The peers get the method's preparation, weights and centring for free.
    problem, n_voxels = fits[0].problem, len(data.expression)
    rows = spread_over(n_voxels, SPAMS_VOXELS)
    expression = problem.design.as_fitted(problem.expression(rows).astype(np.float64))
    density = fits[0].density[rows].toarray()
    theirs = _spams_seconds(expression, problem.profiles, density, n_voxels)

    some = spread_over(len(rows), SCIPY_VOXELS)
    exact = peers.scipy_each(expression[some], problem.profiles)
    error = np.abs(density[some] - exact).max() / exact.max()
    same_zeros = ((density[some] == 0) == (exact == 0)).mean()
    if error > 1e-5 or same_zeros < 1:
        raise SystemExit(f"The answers differ: {error=}, {same_zeros=}")
    return [
        f"{n_types:,}",
        f"{n_genes:,}",
        f"{missing:.0%}",
        method,
        f"{fits[0].density.nnz / n_voxels:.1f}",
        f"{ours:.1f} s",
        f"{theirs:.1f} s",
        f"{theirs / ours:.1f}x",
        later and f"{theirs / later:.1f}x",
        f"{error:.0e}",
        f"{same_zeros:.0%}",
        f"{extra / 1e9:.2f} GB",
    ]


def _seconds_and_bytes(run: Callable[[], None]) -> tuple[float, int]:
    """Time a call, and watch how far it raises the resident memory. Tracing would slow it."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    elapsed = seconds(run)
    done.set()
    return elapsed, max(sizes) - sizes[0]


def _spams_seconds(
    expression: np.ndarray, profiles: np.ndarray, ours: np.ndarray, n_voxels: int
) -> float:
    """Time SPAMS on a sample, and scale up only the part that grows with the voxels."""
    measured, answers = ~np.isnan(expression), []
    if measured.all():
        count, setups = len(expression), []
        once = seconds(lambda: setups.append(peers.UnitGram.of(profiles)))
        run = partial(peers.spams_from_gram, expression, setups[0])
        sample = seconds(lambda: answers.append(run()))
    else:
        count, filled = MASKED_VOXELS * 2131 // expression.shape[1], np.nan_to_num(expression)

        def masked(size: int) -> None:
            answers.append(peers.spams_masked(filled[:size], measured[:size], profiles))

        once = seconds(lambda: masked(2))
        sample = seconds(lambda: masked(count + 2)) - once
    found = answers[-1].toarray()
    error = np.quantile(np.abs(ours[: len(found)] - found).max(axis=1), 0.99) / ours.max()
    if error > 1e-4:
        raise SystemExit(f"The answers differ from SPAMS's: {error=}")
    return once + sample * n_voxels / count
