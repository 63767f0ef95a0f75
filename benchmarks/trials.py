"""One trial of each stability test, beside the same trial done with SPAMS."""

from collections.abc import Callable
from functools import partial

import numpy as np
import peers
from scipy.sparse import csr_array
from solver import fit_shuffled
from timing import print_table, race

import cytoatlas as ca
from cytoatlas.simulation.collinear import simulate_matrices
from cytoatlas.stability.trials import TrialResult

N_TRIALS = 100
CHECKED = 2  # trials that SPAMS repeats


def main(rounds: int) -> None:
    """Print the table. Exit with an error if an answer differs."""
    data = simulate_matrices()
    fit, gapped = fit_shuffled(data), fit_shuffled(simulate_matrices(missing=0.08))
    expression, profiles = data.expression.astype(np.float64), fit.problem.profiles
    by_gene = np.ascontiguousarray(expression.T)  # SPAMS gets both layouts for free
    support, rows = fit.to_numpy() > 0, []

    def overlaps(density: csr_array) -> np.ndarray:
        voxels, types = density.tocoo().coords
        totals = (
            np.bincount(types, w, len(profiles))
            for w in (density.data * support[voxels, types], density.data)
        )
        return next(totals) / next(totals).clip(min=1e-300)

    def subsample(ours: TrialResult, trial: int, solve: Callable) -> tuple[np.ndarray, np.ndarray]:
        genes = ours.gene_sets[trial]
        return ours.overlaps[trial], overlaps(solve(by_gene[genes].T, profiles[:, genes]))

    def split(ours: TrialResult, trial: int, solve: Callable) -> tuple[np.ndarray, np.ndarray]:
        a, b = (solve(by_gene[g].T, profiles[:, g]) for g in ours.halves(trial))
        return ours.tallies["moments"][trial, 5] / len(support), (a * b).sum(axis=0) / len(support)

    def noise(ours: TrialResult, trial: int, solve: Callable) -> tuple[np.ndarray, np.ndarray]:
        noisy = (ours.mixing(trial) @ profiles).clip(min=1e-100)  # SPAMS cannot scale a zero row
        return ours.overlaps[trial], overlaps(solve(expression, noisy))

    for run, by_spams in ((ca.subsample, subsample), (ca.split_half, split), (ca.mix_noise, noise)):
        known = run(fit, n_trials=CHECKED)
        rivals = {"ours": partial(run, fit, n_trials=N_TRIALS)}
        rivals["gaps"] = partial(run, gapped, n_trials=N_TRIALS)
        for solve in (peers.spams_direct, peers.spams_after_qr):
            rivals[solve.__name__] = partial(_repeat, by_spams, known, solve)
        results = race(rivals, min(rounds, 2))
        ours, gaps = (results.pop(name)[0] / N_TRIALS for name in ("ours", "gaps"))
        theirs, difference = min(results.values())
        if difference > 1e-4:
            raise SystemExit(f"{known.title}: the answers differ by {difference}")
        theirs /= CHECKED
        times = [f"{1000 * time:.0f} ms" for time in (ours, theirs, gaps)]
        rows.append(
            [known.title, *times[:2], f"{theirs / ours:.1f}x", times[2], f"{gaps / ours:.1f}x"]
        )
    print_table(["per trial", "cytoatlas", "SPAMS", "ratio", "with 8% gaps", "against none"], rows)


def _repeat(by_spams: Callable, ours: TrialResult, solve: Callable) -> float:
    pairs = (by_spams(ours, trial, solve) for trial in range(CHECKED))
    return max(float(np.abs(a - b).max()) for a, b in pairs)
