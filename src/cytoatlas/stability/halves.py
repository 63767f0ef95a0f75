"""Refit on two halves of the genes, and see where they agree (paper II, 3.5)."""

from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, Ints, ratio, read_only
from cytoatlas.density.result import Fit, dense_column
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice, check_kind
from cytoatlas.stability.trials import TrialResult, blank, finish

Conditional = Literal["min", "12", "21"]

THRESHOLDS = (0.75, 0.99)


class Counts(NamedTuple):
    """(ap, dv, lr): in how many trials the first half, the second, and both found a type."""

    first: Floats
    second: Floats
    both: Floats


class SplitHalves(TrialResult):
    """The result of `split_half`."""

    name, title = "split_half", "Split halves"

    @classmethod
    def plan(cls, fit: Fit, n_trials: int, seed: int) -> "SplitHalves":
        """Check the settings, and return a result with no trials yet."""
        check_kind("fit", fit, Fit, "fit")
        if len(fit.problem.genes) < 2:
            raise InputError("A fit on one gene cannot be split into halves.")
        return blank(cls, fit, n_trials, seed)

    def halves(self, trial: int) -> tuple[Ints, Ints]:
        """Return a trial's two sets of genes, as positions in ``fit.genes``."""
        return self.gene_order(trial, len(self.fit.problem.genes) // 2)

    def counts(self, cell_type: str | int) -> Counts:
        """Return what the probabilities rest on: 1 out of 1 is not certainty."""
        return Counts(*map(self.volume_of, self._counts(self.fit.type_index(cell_type))))

    def evidence_at(self, row: int, column: int) -> tuple[int, int]:
        """Return one voxel's `probability` as its numerator and denominator."""
        first, second, both = (int(self.tallies[name][row, column]) for name in Counts._fields)
        return both, max(first, second)

    def probability(self, cell_type: str | int, which: Conditional = "min") -> Floats:
        """Return, as (ap, dv, lr), how likely one half finds the type where the other does.

        Parameters
        ----------
        which
            "12" is the first half given the second (Eq. 44), "21" the reverse (Eq. 45), and
            "min" the smaller. It is 0 where the given half never found the type.
        """
        check_choice("which", which, get_args(Conditional))
        return self.volume_of(self._probability(self.fit.type_index(cell_type), which))

    def thresholded(self, cell_type: str | int, threshold: float = THRESHOLDS[0]) -> Floats:
        """Return the density where the probability reaches a threshold, else 0 (Eq. 47)."""
        if not 0 <= threshold <= 1:
            raise InputError(f"The threshold must lie from 0 to 1, not {threshold}.")
        column = self.fit.type_index(cell_type)
        return self.volume_of(self.fit.column(column) * (self._probability(column) >= threshold))

    @cached_property
    def agreements(self) -> Floats:
        """(trials, types): Pearson's r between the two halves' maps, and 0 if one is empty."""
        return read_only(_pearson(*self.tallies["moments"].transpose(1, 0, 2)))

    def table(self) -> pd.DataFrame:
        """Sum up each type. One that the fit does not detect has no statistics."""
        return self._table.copy()

    @cached_property
    def _table(self) -> pd.DataFrame:
        fit, rows, n_fitted = self.fit, [], float(self.fit.fitted.sum())
        for column in range(len(fit.panel.types)):
            density, (first, second, both) = fit.column(column), self._counts(column)
            some = np.flatnonzero((both > 0) | (density > 0))  # the other voxels add nothing
            density, both = density[some].astype(np.float64), both[some]
            by_half = {"12": ratio(both, second[some]), "21": ratio(both, first[some])}
            smaller, total = np.minimum(*by_half.values()), density.sum()
            row = {f"kept_{t:g}": density[smaller >= t].sum() / (total or 1) for t in THRESHOLDS}
            for way, p in by_half.items():
                sums = n_fitted, total, p.sum(), density @ density, p @ p, density @ p
                row[f"correlation_{way}"] = float(_pearson(*map(np.asarray, sums)))
            rows.append(row)
        table = pd.DataFrame(rows, index=pd.Index(fit.types, name="type"))
        table["agreement"] = self.agreements.mean(axis=0)
        table[fit.voxel_counts == 0] = np.nan
        return table

    def _counts(self, column: int) -> Counts:
        return Counts(*(dense_column(self.tallies[name], column) for name in Counts._fields))

    def _probability(self, column: int, which: str = "min") -> Floats:
        first, second, both = self._counts(column)
        given = np.maximum(first, second) if which == "min" else second if which == "12" else first
        return ratio(both, given)


def split_half(
    fit: Fit, n_trials: int = 200, seed: int = 0, *, runner: Runner | None = None
) -> SplitHalves:
    """Refit on both halves of random splits of the genes, and count where each finds each type.

    A voxel counts in a trial only if both halves have a result there.

    Examples
    --------
    >>> import cytoatlas as ca
    >>> sample = ca.read_sample()
    >>> halves = ca.split_half(ca.fit(sample.atlas, sample.panel), n_trials=5)
    >>> halves.thresholded("Purkinje cells", 0.75).shape
    (66, 40, 56)
    """
    return finish(SplitHalves.plan(fit, n_trials, seed), runner)


def _pearson(n: Floats, x: Floats, y: Floats, xx: Floats, yy: Floats, xy: Floats) -> Floats:
    spread = (n * xx - x * x).clip(min=0) * (n * yy - y * y).clip(min=0)
    return ratio(np.asarray(n * xy - x * y), np.sqrt(spread)).clip(-1, 1)
