"""Refit on random sets of genes (paper II, 3.2)."""

from functools import cached_property

import numpy as np

from cytoatlas.arrays import Ints, read_only
from cytoatlas.data.partition import Level
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import check_kind
from cytoatlas.stability.overlaps import Overlaps, stored_level
from cytoatlas.stability.trials import blank, check_count, finish

USUAL_GENES = 200


class Subsampling(Overlaps):
    """The result of `subsample`."""

    name, title = "subsample", "Sub-sampling"

    @classmethod
    def plan(
        cls, fit: Fit, n_genes: int | None, n_trials: int, seed: int, level: Level = "major"
    ) -> "Subsampling":
        """Check the settings, and return a result with no trials yet."""
        check_kind("fit", fit, Fit, "fit")
        available = len(fit.problem.genes)
        n_genes = min(USUAL_GENES, max(1, available // 2)) if n_genes is None else n_genes
        check_count("The genes per trial", n_genes, 1, available, ", all that the fit has")
        return blank(cls, fit, n_trials, seed, n_genes=int(n_genes), level=stored_level(fit, level))

    @cached_property
    def gene_sets(self) -> Ints:
        """(trials, n_genes): each trial's genes, as positions in ``fit.genes``."""
        return read_only(np.array([self.gene_set(trial) for trial in range(self.n_trials)]))

    def gene_set(self, trial: int) -> Ints:
        """Return one trial's genes."""
        return self.gene_order(trial, self.parameters["n_genes"])[0]


def subsample(
    fit: Fit,
    n_genes: int | None = None,
    n_trials: int = 1000,
    seed: int = 0,
    *,
    level: Level = "major",
    runner: Runner | None = None,
) -> Subsampling:
    """Refit on random sets of the fit's genes, and see how much density stays on its support.

    Parameters
    ----------
    n_genes
        Genes per trial: by default 200, or half of the fit's if that is fewer.
    level
        The partition over which localization is tallied.
    runner
        If it is cancelled, the finished trials are returned.

    Examples
    --------
    >>> import cytoatlas as ca
    >>> sample = ca.read_sample()
    >>> ca.subsample(ca.fit(sample.atlas, sample.panel), n_trials=5).gene_sets.shape
    (5, 100)
    """
    return finish(Subsampling.plan(fit, n_genes, n_trials, seed, level), runner)
