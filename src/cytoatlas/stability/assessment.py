"""All of a fit's stability tests together, and the verdicts that follow from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice
from cytoatlas.stability.chance import Chance
from cytoatlas.stability.halves import SplitHalves
from cytoatlas.stability.noise import MixingNoise
from cytoatlas.stability.subsampling import Subsampling
from cytoatlas.stability.trials import TrialResult, last, snapshots
from cytoatlas.stability.verdicts import verdict_table

# In the order in which they run: the first two give the verdicts.
KINDS: dict[str, type[TrialResult]] = {
    kind.name: kind for kind in (Chance, SplitHalves, Subsampling, MixingNoise)
}
USUAL_TRIALS = {"chance": 100, "split_half": 100, "subsample": 200, "noise": 100}


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """A fit with the tests that have been run on it. One that has not is None."""

    fit: Fit
    chance: Chance | None = None
    split_half: SplitHalves | None = None
    subsample: Subsampling | None = None
    noise: MixingNoise | None = None
    finer: "Assessment | None" = None  # what it was rolled up from

    def __repr__(self) -> str:
        return f"<Assessment: {self.summary()}>"

    @property
    def whole(self) -> "Assessment":
        """The fit of all types with its tests: this one, unless it has been rolled up."""
        if self.finer is None and self.fit.finer is not None:
            return Assessment(self.fit.finer)
        return self.finer or self

    @property
    def results(self) -> list[TrialResult]:
        """The tests that have been run."""
        return [result for name in KINDS if (result := getattr(self, name)) is not None]

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """One row per type: ``verdict``, ``reason`` and the figures behind them.

        A verdict is "reliable", "partly reliable", "unreliable", "not detected",
        "indistinguishable from X" or "not tested".
        """
        table = verdict_table(self.fit, self.split_half, self.chance)
        if self.subsample is not None:
            table = table.join(self.subsample.table()[["mean_overlap", "rank", "support"]])
        if self.noise is not None:
            table["noise_overlap"] = self.noise.table()["mean_overlap"]
        return table

    def with_result(self, result: TrialResult) -> "Assessment":
        """Return an assessment in which this result replaces any of its kind."""
        if result.fit is not self.fit and result.fit.hash != self.fit.hash:
            raise InputError(f"{result.summary()} belongs to another fit.")
        return replace(self, **{result.name: result})  # type: ignore[arg-type]

    def rolled_up(self, level: str) -> "Assessment":
        """Return the fit, its tests and their verdicts for a level of the panel's taxonomy."""
        whole = self.whole
        fit = whole.fit.rolled_up(level)
        tests: dict[str, Any] = {test.name: test.rolled_up(fit) for test in whole.results}
        return Assessment(fit, **tests, finer=whole)

    def summary(self) -> str:
        """Count the verdicts."""
        words = self.verdicts["verdict"].str.split(" from ").str[0]
        return ", ".join(f"{count} {word}" for word, count in words.value_counts().items())

    def extended(self, plans: Sequence[TrialResult], runner: Runner) -> Iterator["Assessment"]:
        """Run planned tests in turn, and yield the assessment so far after each batch.

        A result that is there already stays until the new one is finished, or longer.
        """
        so_far = self
        for plan in plans:
            for result in snapshots(plan, runner):
                old = getattr(self, plan.name)
                if old is None or result.n_trials >= min(old.n_trials, plan.n_requested):
                    yield (so_far := so_far.with_result(result))


def plan_tests(
    fit: Fit,
    tests: Sequence[str] = tuple(KINDS),
    *,
    n_trials: int | None = None,
    n_genes: int | None = None,
    sigma: float | None = None,
    seed: int = 0,
) -> list[TrialResult]:
    """Check all settings before any test starts."""
    for name in tests:
        check_choice("The test", name, KINDS)
    trials = USUAL_TRIALS if n_trials is None else dict.fromkeys(KINDS, n_trials)
    plans = [
        Chance.plan(fit, trials["chance"], seed),
        SplitHalves.plan(fit, trials["split_half"], seed),
        Subsampling.plan(fit, n_genes, trials["subsample"], seed),
        MixingNoise.plan(fit, sigma, trials["noise"], seed),
    ]
    return [plan for plan in plans if plan.name in tests]


def assess(
    fit: Fit, seed: int = 0, *, n_trials: int | None = None, runner: Runner | None = None
) -> Assessment:
    """Run the chance baseline, split halves, sub-sampling and noise, and judge each type.

    Parameters
    ----------
    n_trials
        For each test. By default 200 for sub-sampling, and 100 for the others.
    runner
        If it is cancelled, what has finished is returned.

    Examples
    --------
    >>> import cytoatlas as ca
    >>> sample = ca.read_sample()
    >>> fit = ca.fit(sample.atlas, sample.panel, hemisphere="left")
    >>> ca.assess(fit, n_trials=20).verdicts.loc["Purkinje cells", "verdict"]
    'reliable'
    """
    plans = plan_tests(fit, n_trials=n_trials, seed=seed)
    assessment: Assessment = last(Assessment(fit).extended(plans, runner or Runner()))
    return assessment
