"""How right each method is: on real data with known homes, and in simulations."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args
from unittest.mock import patch

import numpy as np
import pandas as pd
from timing import print_table

import cytoatlas as ca
from cytoatlas.density.problem import Method
from cytoatlas.simulation.tissue import EVERYWHERE, RARE, SHEET, simulate_tissue

METHODS = get_args(Method)
SEEDS = range(100, 106)  # the constants were chosen on seeds 0 to 5
HALVES = 10


class RealData:
    """The 229 Allen genes, Zeisel's 28 brain classes, and where some of those should lie."""

    def __init__(self, folder: Path) -> None:
        ara, allen = folder / "ara200", folder / "allen"
        files = folder / "ish229/expression.nii.gz", folder / "ish229/genes.csv"
        self.atlas = ca.read_atlas(*files, ara / "standard.nii.gz", ara / "standard.csv")
        self.means = pd.read_csv(folder / "panels/zeisel2018_brain28_meanUMI.csv.gz", index_col=0)
        self.panel = ca.read_panel(self.means)
        self.with_periphery = ca.read_panel(folder / "panels/zeisel2018_39types_meanUMI.csv.gz")
        self._big12 = ca.read_annotation(ara / "big12.nii.gz", ara / "big12.csv")
        types = pd.read_csv(folder / "panels/zeisel2018_types.csv", index_col=0)
        self._homes = types["home_regions"].dropna().str.split()
        ccf = allen / "annotation_25.nrrd", allen / "structure_graph_1.json"
        self._ccf = ca.read_annotation(*ccf, like=self.atlas)

    def home_score(self, fit: ca.Fit) -> np.ndarray:
        """Return the mean home share and the mean r of the nine types with known homes."""
        labelled, scores = self._big12.labels > 0, []
        for name, regions in self._homes.items():
            density = np.nan_to_num(fit.volume(name))[labelled]
            home = self._big12.region_mask(regions)[labelled]
            scores.append((density[home].sum() / (density.sum() or 1), _pearson(density, home)))
        return np.mean(scores, axis=0)

    def follows(self, fit: ca.Fit, name: str, region: str) -> float:
        """Return a map's r with a region of the CCF."""
        inside = self.atlas.mask
        density = np.nan_to_num(fit.volume(name))[inside]
        return _pearson(density, self._ccf.region_mask(region)[inside])

    def subtypes(self, per_class: int = 5) -> ca.Panel:
        """Return log2 of noisy copies of each class: a stand-in for a fine, logarithmic table."""
        rng, cpm = np.random.default_rng(0), np.exp2(self.panel.profiles).repeat(per_class, 0) - 1
        cpm *= np.exp(rng.standard_normal(cpm.shape) * (0.25 + 1.5 / np.sqrt(1 + cpm / 5)))
        classes = np.repeat(self.panel.types, per_class).tolist()
        logs = np.log2(1 + rng.poisson(0.3 * cpm) / 0.3)
        return ca.Panel.from_matrix(logs, classes, self.panel.genes, taxonomy={"class": classes})


def main(_rounds: int) -> None:
    """Print the tables."""
    folder = Path(os.environ.get("CYTOATLAS_REFERENCE_DATA", "unset"))
    if not folder.is_dir():
        print("Skipped accuracy: CYTOATLAS_REFERENCE_DATA does not name the real data.\n")
        return
    data = RealData(folder)
    _compare("real data", {method: dict(_real(data, method)) for method in METHODS})
    for n_genes in (200, 2000):
        scores = _simulated(data, n_genes, METHODS)
        _compare(f"r with the truth, {n_genes:,} genes", scores)
    _compare("the widespread type's r", {"weighted": dict(_widespread(data))})


def _real(data: RealData, method: str) -> Iterator[tuple[str, Any]]:
    def fit(panel: ca.Panel = data.panel, **options: Any) -> ca.Fit:
        return ca.fit(data.atlas, panel, method=method, **options)

    whole, rng = fit(), np.random.default_rng(0)
    yield "home share, r", data.home_score(whole)
    halves = (rng.permutation(whole.genes)[: len(whole.genes) // 2] for _ in range(HALVES))
    yield (
        "mean over halves of the genes",
        np.mean([data.home_score(fit(genes=h)) for h in halves], 0),
    )
    orders = (rng.permutation(len(data.panel.genes)) for _ in range(HALVES))
    shuffles = (replace(data.panel, profiles=data.panel.profiles[:, order]) for order in orders)
    yield "mean over shuffled gene names", np.mean([data.home_score(fit(p)) for p in shuffles], 0)
    yield "with the 11 peripheral classes", data.home_score(fit(data.with_periphery))
    logs = ca.read_panel(np.log2(1 + data.means), scale="log")
    yield "from log2(1 + mean UMIs)", data.home_score(fit(logs))
    yield (
        "from 140 simulated subtypes in log2",
        data.home_score(fit(data.subtypes()).rolled_up("class")),
    )
    yield "MRx3's first 140 genes", data.home_score(fit(select="mrx3", n_genes=140))
    for name, region in (("Gcho", "VS"), ("Gepe", "VS"), ("Goli", "fiber tracts")):
        yield f"r of {name} with {region}", data.follows(whole, name, region)
    yield (
        "share of voxels with Gast",
        whole.voxel_counts[whole.type_index("Gast")] / whole.fitted.sum(),
    )
    for count, error in ca.held_out_errors(whole, by_count=True).items():
        yield f"held-out error with {count} genes", error


def _simulated(
    data: RealData, n_genes: int, methods: tuple[str, ...], **conditions: float
) -> dict[str, dict[str, float]]:
    found: dict[str, list[np.ndarray]] = {method: [] for method in methods}
    for seed in SEEDS:
        study = simulate_tissue(data.atlas.annotation, data.panel, n_genes, seed, **conditions)
        for method in methods:
            fit = ca.fit(study.atlas, study.panel, method=method)
            found[method].append(study.correlations(fit.to_numpy()))
    columns = {"all types": slice(None), "everywhere": EVERYWHERE, "rare": RARE, "sheet": SHEET}
    return {
        method: {name: np.array(r)[:, column].mean() for name, column in columns.items()}
        for method, r in found.items()
    }


def _widespread(data: RealData) -> Iterator[tuple[str, float]]:
    """Take the possible causes away one at a time, at 200 genes."""

    def score(**conditions: float) -> float:
        return _simulated(data, 200, METHODS[:1], **conditions)["weighted"]["everywhere"]

    def with_constant(name: str, value: float, measure: Callable[[], Any]) -> Any:
        with patch(f"cytoatlas.density.{name}", value):
            return measure()

    yield "no background per gene", score(background=0)
    yield "no gain per gene", score(gain_spread=0)
    yield "neither", score(background=0, gain_spread=0)
    for part in (0, 0.7):
        name = "calibration.SHARED_PART"
        yield f"profiles less {part:.0%} of their mean", with_constant(name, part, score)
        real = with_constant(name, part, lambda: data.home_score(ca.fit(data.atlas, data.panel)))
        yield f"(real home share and r at {part:.0%})", real


def _compare(title: str, scores: dict[str, dict[str, Any]]) -> None:
    rows = [
        [name, *(", ".join(f"{v:.3f}" for v in np.atleast_1d(of[name])) for of in scores.values())]
        for name in next(iter(scores.values()))
    ]
    print_table([title, *scores], rows)


def _pearson(density: np.ndarray, indicator: np.ndarray) -> float:
    return float(np.corrcoef(density, indicator)[0, 1]) if density.any() else 0.0
