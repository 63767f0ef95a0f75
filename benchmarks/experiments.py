"""A drop against a whole refit, and look-alikes against SciPy, in simulation."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from timing import print_table, race

import cytoatlas as ca
from cytoatlas.plot.saving import render
from cytoatlas.simulation.collinear import simulate_matrices


def main(rounds: int) -> None:
    """Print the tables. With CYTOATLAS_REFERENCE_DATA, real data is timed too."""
    header = ["data", "method", "type covers", "new fit, ms", "refit, ms", "drop, ms"]
    header += ["refit / drop", "largest difference", "drop with its tables, ms"]
    rows = [
        [label, method, *_time_drop(ca.fit(atlas, panel, method=method), rounds)]
        for label, (atlas, panel) in _inputs().items()
        for method in ("weighted", "paper")
    ]
    print_table(header, rows)
    header = ["types", "groups, s", "NumPy and SciPy, s", "same groups", "heat map as PNG, s"]
    print_table(header, [_time_look_alikes(count, min(rounds, 3)) for count in (64, 5000)])


def _inputs() -> dict[str, tuple[ca.Atlas, ca.Panel]]:
    data = simulate_matrices(missing=0.08)
    atlas = ca.Atlas.from_matrix(data.expression, data.genes, data.mask)
    inputs = {"simulated": (atlas, ca.Panel.from_matrix(data.profiles, data.types, data.genes))}
    if folder := os.environ.get("CYTOATLAS_REFERENCE_DATA"):
        files = ["ish229/expression.nii.gz", "ish229/genes.csv"]
        files += ["ara200/standard.nii.gz", "ara200/standard.csv"]
        panel = ca.read_panel(Path(folder, "panels/zeisel2018_brain28_meanUMI.csv.gz"))
        inputs["real"] = ca.read_atlas(*(Path(folder, name) for name in files)), panel
    return inputs


def _time_drop(fit: ca.Fit, rounds: int) -> list[str]:
    covered = fit.voxel_counts / fit.fitted.sum()
    column = int(np.abs(covered - 0.1).argmin())
    rivals: dict[str, Callable[[], Any]] = {
        "new": lambda: ca.fit(
            fit.atlas, ca.drop_types(fit.panel, column), method=fit.settings.method
        ),
        "whole": lambda: ca.refit(fit, ca.drop_types(fit.panel, column)),
        "drop": lambda: ca.drop(fit, column).after,
        "tables": lambda: (result := ca.drop(fit, column), result.describe(), result.tables()),
    }
    (new, _), (whole, expected), (drop, found), (tables, _) = race(rivals, rounds).values()
    error = abs(found.density - expected.density).max() / expected.density.max()
    times = [*(f"{1000 * time:.0f}" for time in (new, whole, drop)), f"{whole / drop:.1f}"]
    return [f"{covered[column]:.0%}", *times, f"{error:.0e}", f"{1000 * tables:.0f}"]


def _time_look_alikes(count: int, rounds: int) -> list[str]:
    data = simulate_matrices(16, n_types=count)
    panel = ca.Panel.from_matrix(data.profiles, data.types, data.genes)
    alike, threshold = ca.look_alikes(panel), 0.55

    def by_scipy() -> list[int]:
        centred = data.profiles - data.profiles.mean(axis=0)
        unit = (centred / np.linalg.norm(centred, axis=1, keepdims=True)).astype(np.float32)
        tree = linkage(squareform(1 - unit @ unit.T, checks=False), "single")
        sizes = np.bincount(fcluster(tree, 1 - threshold, "distance"))
        return sorted(sizes[sizes > 1])

    rivals = {
        "ours": lambda: sorted(ca.look_alikes(panel).groups(threshold)["size"]),
        "scipy": by_scipy,
        "figure": lambda: render(ca.plot.look_alikes(alike, threshold), "png", None, None, 150),
    }
    (ours, found), (theirs, expected), (figure, _) = race(rivals, rounds).values()
    same = "yes" if found == expected else "no"
    return [f"{count:,}", f"{ours:.3f}", f"{theirs:.3f}", same, f"{figure:.2f}"]
