"""The chance baseline: refit with the panel's gene names shuffled.

Stable is not correct. A shuffled panel still gives maps that survive sub-sampling, but it
leaves a larger residual, and that is what is compared.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, Ints, ratio, read_only
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import check_kind
from cytoatlas.stability.trials import TrialResult, blank, finish

CHANCE_MARGIN = 3.0  # standard deviations
_BINS = 2000  # medians are read from histograms, so that no volume is kept per trial


class Chance(TrialResult):
    """The result of `shuffle_genes`."""

    name, title = "chance", "Chance baseline"

    @classmethod
    def plan(cls, fit: Fit, n_trials: int, seed: int) -> "Chance":
        """Check the settings, and return a result with no trials yet."""
        check_kind("fit", fit, Fit, "fit")
        return blank(cls, fit, n_trials, seed)

    def shuffle(self, trial: int) -> Ints:
        """Return the order in which a trial takes the profiles' columns."""
        return self.rng(trial).permutation(len(self.fit.problem.genes))

    @staticmethod
    def histogram(residuals: Floats, votes: Floats) -> Floats:
        """Count residuals, which lie from 0 to 1, in narrow bins."""
        bins = np.minimum(np.nan_to_num(residuals) * _BINS, _BINS - 1).astype(np.intp)
        return np.bincount(bins, votes, _BINS).astype(np.float32)

    @cached_property
    def median_residuals(self) -> Floats:
        """(trials,): each shuffle's median residual over the voxels with any expression.

        Under the weighted method, a voxel counts by the length of its expression.
        """
        return read_only(np.array([_median(counts) for counts in self.tallies["histogram"]]))

    @cached_property
    def median_residual(self) -> float:
        """The same for the panel as it is."""
        return _median(self.histogram(self.fit.residual, self.tallies["votes"]))

    @property
    def above_chance(self) -> float:
        """How far the panel's median residual lies below the shuffles', in their s.d."""
        return float(_margin(self.median_residuals, np.asarray(self.median_residual)))

    @property
    def beats_chance(self) -> bool:
        """Whether the panel fits better than every shuffle, and by a clear margin."""
        best = self.median_residual < self.median_residuals.min()
        return bool(best and self.above_chance >= CHANCE_MARGIN)

    def table(self) -> pd.DataFrame:
        """Compare the whole fit's residuals where each type lies, weighted by its density."""
        fit = self.fit
        totals = fit.density.astype(np.float64).sum(axis=0)
        real = ratio(np.nan_to_num(fit.residual).astype(np.float64) @ fit.density, totals)
        shuffled = ratio(self.tallies["weighted"], totals)
        table = pd.DataFrame(
            {
                "residual": real,
                "chance_residual": shuffled.mean(axis=0),
                "above_chance": _margin(shuffled, real),
                "p_value": (1 + (shuffled <= real).sum(axis=0)) / (1 + self.n_trials),
            },
            index=pd.Index(fit.types, name="type"),
        )
        table[fit.voxel_counts == 0] = np.nan
        return table

    def gain(self) -> Floats:
        """Return, as (ap, dv, lr), the shuffles' mean residual less the fit's."""
        return self.volume_of(self.tallies["residual_sum"] / self.n_trials - self.fit.residual)

    def p_value(self) -> Floats:
        """Return, as (ap, dv, lr), the chance that a shuffle fits the voxel at least as well."""
        return self.volume_of((1.0 + self.tallies["n_as_good"]) / (1 + self.n_trials))


def _margin(shuffled: Floats, real: Floats) -> Floats:
    return ratio(np.asarray(shuffled.mean(axis=0) - real), np.asarray(shuffled.std(axis=0)))


def _median(counts: Floats) -> float:
    below = np.concatenate([[0], np.cumsum(counts, dtype=np.float64)])
    return float(np.interp(below[-1] / 2, below, np.linspace(0, 1, len(below))))


def shuffle_genes(
    fit: Fit, n_trials: int = 100, seed: int = 0, *, runner: Runner | None = None
) -> Chance:
    """Refit with the gene names shuffled among the fit's genes, the same way for every type."""
    return finish(Chance.plan(fit, n_trials, seed), runner)
