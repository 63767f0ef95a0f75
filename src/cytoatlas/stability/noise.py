"""Refit with profiles that are mixed with each other at random (paper II, 4)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats
from cytoatlas.data.partition import Level
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Progress, Runner
from cytoatlas.errors import InputError, check_kind
from cytoatlas.stability.overlaps import Overlaps, stored_level
from cytoatlas.stability.subsampling import Subsampling
from cytoatlas.stability.trials import blank, finish

PAPERS_SIGMA, PAPERS_TYPES = 0.05, 64
LARGEST_SIGMA = 100
_SIGMA_FACTORS = 2.0 ** np.arange(-2, 3.5, 0.5)


class MixingNoise(Overlaps):
    """The result of `mix_noise`."""

    name, title = "noise", "Noise"

    @classmethod
    def plan(
        cls, fit: Fit, sigma: float | None, n_trials: int, seed: int, level: Level = "major"
    ) -> "MixingNoise":
        """Check the settings, and return a result with no trials yet."""
        check_kind("fit", fit, Fit, "fit")
        sigma = default_sigma(fit) if sigma is None else sigma
        if not isinstance(sigma, int | float | np.number) or not 0 <= sigma <= LARGEST_SIGMA:
            raise InputError(f"sigma must be a number from 0 to {LARGEST_SIGMA}, not {sigma!r}.")
        return blank(cls, fit, n_trials, seed, sigma=float(sigma), level=stored_level(fit, level))

    @property
    def sigma(self) -> float:
        """The noise's amplitude."""
        return float(self.parameters["sigma"])

    def mixing(self, trial: int) -> Floats:
        """Return a trial's (types, types) matrix, I + sigma Xi (Eq. 48)."""
        n_types = len(self.fit.panel.types)
        return np.eye(n_types) + self.sigma * self.rng(trial).standard_normal((n_types, n_types))


def mix_noise(
    fit: Fit,
    sigma: float | None = None,
    n_trials: int = 200,
    seed: int = 0,
    *,
    level: Level = "major",
    runner: Runner | None = None,
) -> MixingNoise:
    """Refit with the profiles ``max((I + sigma Xi) C, 0)``, for standard normal Xi.

    Parameters
    ----------
    sigma
        By default 0.05. The effect grows as sigma sqrt(types), so above 64 types the default
        shrinks to match.
    level, runner
        As for `subsample`.
    """
    return finish(MixingNoise.plan(fit, sigma, n_trials, seed, level), runner)


def match_sigma(
    subsampled: Subsampling,
    sigmas: Sequence[float] | None = None,
    n_trials: int = 20,
    seed: int = 0,
    *,
    runner: Runner | None = None,
) -> pd.Series:
    """Find how much noise disturbs the maps as much as sub-sampling does (II 4.2).

    Returns
    -------
    Series
        For each sigma, the root mean square difference between the two tests' mean overlaps,
        over the detected types. Its ``idxmin()`` is the best match. By default sigma runs from
        a quarter of its default to eight times that.
    """
    check_kind("subsampled", subsampled, Subsampling, "subsample")
    fit, runner = subsampled.fit, runner or Runner()
    tried = default_sigma(fit) * _SIGMA_FACTORS if sigmas is None else np.atleast_1d(sigmas)
    plans = [MixingNoise.plan(fit, sigma, n_trials, seed) for sigma in tried]
    target, differences = subsampled.table()["mean_overlap"], {}
    for done, plan in enumerate(plans):
        part = runner.part(
            Progress("Matching sigma", done * n_trials, len(plans) * n_trials), n_trials
        )
        overlaps = finish(plan, part).table()["mean_overlap"]
        runner.check()
        differences[plan.sigma] = float(np.sqrt(((overlaps - target) ** 2).mean()))
    return pd.Series(differences, name="difference").rename_axis("sigma")


def default_sigma(fit: Fit) -> float:
    """Return the papers' sigma, scaled down for a panel larger than theirs."""
    return PAPERS_SIGMA * min(1.0, float(np.sqrt(PAPERS_TYPES / len(fit.panel.types))))
