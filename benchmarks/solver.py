"""The whole fit beside SPAMS and SciPy, with a check that the answers agree."""

import tracemalloc
from functools import partial
from typing import Any

import numpy as np
import peers
from timing import print_table, race, seconds

import cytoatlas as ca
from cytoatlas.simulation.collinear import Matrices, simulate_matrices

CASES: dict[str, dict[str, Any]] = {
    "papers' size": {},
    "papers' size, 8% gaps": {"missing": 0.08},
    "papers' size, float64": {"dtype": np.float64},
    "200 genes, 28 types": {"n_genes": 200, "n_types": 28},
    "5,000 voxels, 500 genes, 10 types": {"n_voxels": 5000, "n_genes": 500, "n_types": 10},
    "10,000 voxels, 4,000 genes, 265 types": {"n_voxels": 10_000, "n_genes": 4000, "n_types": 265},
}
SCIPY_VOXELS = 1000


def main(rounds: int) -> None:
    """Print the table. Exit with an error if an answer differs."""
    header = ["case", "active types", "cytoatlas", "SPAMS", "ratio", "SciPy, one core (scaled up)"]
    header += ["error against SciPy", "same zeros", "extra memory / matrix"]
    rows = [[name, *_measure(simulate_matrices(**sizes), rounds)] for name, sizes in CASES.items()]
    print_table(header, rows)


def fit_shuffled(data: Matrices) -> ca.Fit:
    """Wrap the arrays and fit them, with the panel's genes in another order than the atlas's."""
    order = np.random.default_rng(0).permutation(len(data.genes))
    atlas = ca.Atlas.from_matrix(data.expression, data.genes, data.mask)
    panel = ca.Panel.from_matrix(data.profiles[:, order], data.types, np.array(data.genes)[order])
    return ca.fit(atlas, panel, method="paper")


def _measure(data: Matrices, rounds: int) -> list[str]:
    # SPAMS gets its float64 copy, its mask and the offset for free, and may answer sparsely.
    profiles, measured = data.profiles - data.profiles.min(), ~np.isnan(data.expression)
    filled = np.nan_to_num(data.expression).astype(np.float64, copy=False)
    rivals = {"ours": lambda: fit_shuffled(data).to_numpy()}
    if measured.all():
        rivals["direct"] = partial(peers.spams_direct, filled, profiles)
        rivals["qr"] = partial(peers.spams_after_qr, filled, profiles)
    else:
        rivals["masked"] = partial(peers.spams_masked, filled, measured, profiles)
    results = race(rivals, rounds if measured.all() else 2)
    ours, density = results.pop("ours")
    theirs, spams_density = min(results.values(), key=lambda result: result[0])

    some = np.linspace(0, len(filled) - 1, SCIPY_VOXELS).astype(int)
    answers = []
    scipy_time = seconds(lambda: answers.append(peers.scipy_each(data.expression[some], profiles)))
    error = np.abs(density[some] - answers[0]).max() / answers[0].max()
    same_zeros = ((density[some] == 0) == (answers[0] == 0)).mean()
    spams_error = (
        np.quantile(np.abs(density - spams_density.toarray()).max(axis=1), 0.99) / density.max()
    )
    allowed = 1e-5 if data.expression.dtype == np.float32 else 1e-8
    if error > allowed or same_zeros < 0.9999 or spams_error > 1e-4:
        raise SystemExit(f"The answers differ: {error=}, {same_zeros=}, {spams_error=}")

    tracemalloc.start()
    rivals["ours"]()
    extra = tracemalloc.get_traced_memory()[1] / data.expression.nbytes
    tracemalloc.stop()
    return [
        f"{np.count_nonzero(density) / len(density):.1f}",
        f"{ours:.3f} s",
        f"{theirs:.3f} s",
        f"{theirs / ours:.1f}x",
        f"{scipy_time * len(filled) / SCIPY_VOXELS:.1f} s",
        f"{error:.0e}",
        f"{same_zeros:.3%}",
        f"{extra:.2f}",
    ]
