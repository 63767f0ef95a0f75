"""Where is the panel lacking? What a fit leaves unexplained, set against chance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.annotation import RegionKeys
from cytoatlas.data.partition import Level
from cytoatlas.data.source import fingerprint
from cytoatlas.density.label_sums import membership
from cytoatlas.density.problem import row_chunks
from cytoatlas.density.regions import annotation_for
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_kind
from cytoatlas.experiments.experiment import Experiment, Parts, check_fit
from cytoatlas.stability.chance import Chance, shuffle_genes

TRIALS = 20  # only their mean is used
_NAMED_GENES, _TABLED_GENES = 5, 25


@dataclass(frozen=True, eq=False, repr=False)
class Lacking(Experiment):
    """The result of `lacking`.

    Attributes
    ----------
    chance_residual
        (voxels,): the mean residual with the panel's gene names shuffled.
    left_over
        (labels + 1, 3, genes): sums of 1, the residual and its square. The last row is for
        voxels without a label.
    """

    fit: Fit
    n_trials: int
    seed: int
    chance_residual: Floats
    left_over: Floats

    @property
    def fits(self) -> tuple[Fit, ...]:
        """The fit."""
        return (self.fit,)

    @cached_property
    def hash(self) -> str:
        """A fingerprint of the fit and the shuffles."""
        return fingerprint([self.action, self.fit.hash, self.n_trials, self.seed], [])

    def volume(self) -> Floats:
        """Return the residual over chance's, as (ap, dv, lr). At 1 the panel explains nothing."""
        return self.fit.atlas.to_volume(_ratio(self.fit.residual, self.chance_residual))

    def regions(self, level: Level = "major") -> pd.DataFrame:
        """Rank the regions by ``unexplained``, their mean residual over chance's."""
        parts = self._parts(level)
        residual, chance = parts.mean(self.fit.residual), parts.mean(self.chance_residual)
        columns = {"residual": residual, "chance_residual": chance}
        columns["unexplained"] = _ratio(residual, chance)
        names = np.array(self.fit.genes, object)
        genes = [", ".join(names[_highest(row, _NAMED_GENES)]) for row in self._excess(parts)]
        return parts.ranked(columns | {"genes": genes}, "unexplained")

    def genes(self, region: RegionKeys) -> pd.DataFrame:
        """Rank the genes that are left over in a region, with its subregions.

        Returns
        -------
        DataFrame
            ``left_over`` is the mean residual there. ``excess`` is how far that lies above the
            gene's mean residual in all fitted voxels, in the residual's standard deviations: a
            strong probe is left over everywhere, and marks no missing type.
        """
        annotation = annotation_for(self.fit, None)
        inside = np.isin(annotation.label_ids, annotation.labels_under(region))
        if not (sums := self.left_over[:-1][inside].sum(axis=0))[0].any():
            raise InputError("The fit has no result in that region.")
        columns = {"left_over": _ratio(sums[1], sums[0]), "excess": self._standardised(sums)}
        table = pd.DataFrame(columns, pd.Index(self.fit.genes, name="gene"))
        return table.sort_values("excess", ascending=False, kind="stable")

    def describe(self) -> list[str]:
        """Return its findings in sentences."""
        means = (
            values[self.fit.fitted].mean() for values in (self.fit.residual, self.chance_residual)
        )
        lines = [
            f"The mean residual is {float(_ratio(*means)):.1%} of that with shuffled gene names "
            f"({self.n_trials:,} shuffles). At 100% the panel explains nothing."
        ]
        if self.has_regions:
            for _, row in self.regions().head(3).iterrows():
                genes = f"; left over there: {row['genes']}" * bool(row["genes"])
                lines.append(f"{row['name']}: {row['unexplained']:.1%}{genes}.")
        return [*lines, "Poor sections and a lack of marker genes also raise it."]

    def named_tables(self) -> dict[str, pd.DataFrame]:
        """Return its tables, over the major divisions."""
        if not self.has_regions:
            return {}
        parts = self._parts("major")
        rows = [
            (acronym, self.fit.problem.genes[gene], excess[gene])
            for acronym, excess in zip(parts.table["acronym"], self._excess(parts), strict=True)
            for gene in _highest(excess, _TABLED_GENES)
        ]
        genes = pd.DataFrame(rows, columns=["acronym", "gene", "excess"])
        return {"regions": self.regions(), "genes": genes}

    def _parts(self, level: Level) -> Parts:
        return Parts(self.fit, self.fit.fitted, None, level)

    def _excess(self, parts: Parts) -> Floats:
        """Return (regions, genes)."""
        labels = membership(parts.of_label, parts.of_label >= 0, parts.of_label.max() + 1)
        sums = labels[parts.occupied] @ self.left_over[:-1].reshape(len(parts.of_label), -1)
        return self._standardised(sums.reshape(len(sums), 3, -1).swapaxes(0, 1))

    def _standardised(self, sums: Floats) -> Floats:
        count, left, squares = self.left_over.sum(axis=0)
        mean = _ratio(left, count)
        spread = np.sqrt((_ratio(squares, count) - mean**2).clip(min=0))
        return _ratio(_ratio(sums[1], sums[0]) - mean, spread)


def lacking(
    fit: Fit,
    chance: Chance | None = None,
    *,
    n_trials: int = TRIALS,
    seed: int = 0,
    runner: Runner | None = None,
) -> Lacking:
    """Find where a panel does little better than chance, and which genes it leaves over there.

    Parameters
    ----------
    chance
        This fit's `shuffle_genes`, if that has been run. Otherwise `n_trials` shuffles are made.
    """
    check_fit(fit)
    runner = runner or Runner()
    fit.gene_sums(runner)  # the residuals, with progress
    chance = shuffle_genes(fit, n_trials, seed, runner=runner) if chance is None else chance
    check_kind("chance", chance, Chance, "shuffle_genes")
    if chance.fit is not fit and chance.fit.hash != fit.hash:
        raise InputError("That chance baseline belongs to another fit.")
    by_voxel, label = chance.gain()[fit.atlas.mask] + fit.residual, fit.panel.source.label
    parts = fit, chance.n_trials, chance.seed, by_voxel, _sum_by_label(fit, runner)
    return Lacking("lacking", label, f"Lacking in {label}", *parts)


def _sum_by_label(fit: Fit, runner: Runner) -> Floats:
    from cytoatlas.engine.moments import residual_sums  # so that viewing never loads numba

    problem, annotation, rows = fit.problem, fit.atlas.annotation, np.flatnonzero(fit.fitted)
    problem.open(runner)
    design, labels = problem.design, np.full(fit.atlas.n_voxels, -1)
    labels = labels if annotation is None else annotation.label_index[fit.atlas.mask]

    def sum_chunk(rows: Ints) -> dict[int, Floats]:
        expression, density, here = problem.expression(rows), fit.density[rows], labels[rows]
        places = {int(label): np.flatnonzero(here == label) for label in np.unique(here)}
        return {
            label: residual_sums(expression[at], density[at], design.levels, design.weights)[1][:3]
            for label, at in places.items()
        }

    sums = np.zeros((1 + (annotation.label_ids.size if annotation else 0), 3, len(fit.genes)))
    chunks = row_chunks(rows, len(fit.atlas.genes))
    for by_label in runner.map("Finding what is left over", sum_chunk, chunks):
        sums[list(by_label)] += list(by_label.values())
    return sums


def _highest(excess: Floats, count: int) -> Ints:
    first = np.argsort(-excess, kind="stable")[:count]
    return first[excess[first] > 1e-6]


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.asarray(part / np.where(whole > 1e-12, whole, np.nan))
