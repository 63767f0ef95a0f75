"""The one trial loop. Tests differ only in how a trial is drawn and in what is tallied.

Trials run in batches. Each chunk of voxels goes through a whole batch while it is in the
cache, and a batch counts only once all chunks are done, so a cancel leaves whole trials.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cytoatlas.arrays import Floats, Ints, read_only
from cytoatlas.data.source import fingerprint
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Progress, Runner
from cytoatlas.errors import Cancelled, InputError

MAX_TRIALS = 50_000  # counts by voxel are 16-bit
FIRST_BATCH, LARGEST_BATCH = 24, 64
BATCH_BYTES = 1 << 28  # for the batch's solvers

Arrays = dict[str, NDArray[Any]]
Trial = TypeVar("Trial")
Result = TypeVar("Result", bound="TrialResult")


@dataclass(frozen=True, eq=False, repr=False)
class TrialResult:
    """What all tests' results hold.

    Attributes
    ----------
    n_requested
        The trials asked for. A cancelled run has fewer in `n_trials`.
    parameters
        The test's own settings.
    tallies
        Sums over trials by voxel, and small summaries by trial.
    """

    name: ClassVar[str]
    title: ClassVar[str]

    fit: Fit
    seed: int
    n_trials: int
    n_requested: int
    parameters: dict[str, Any]
    tallies: Arrays

    def __repr__(self) -> str:
        return f"<{self.summary()}>"

    def summary(self) -> str:
        """Say how many trials were run."""
        of = f" of {self.n_requested:,}" if self.n_trials < self.n_requested else ""
        return f"{self.title}: {self.n_trials:,}{of} trials"

    def table(self) -> pd.DataFrame:
        """Sum up each type."""
        raise NotImplementedError

    @property
    def hash(self) -> str:
        """A fingerprint of all that decides the result."""
        return fingerprint(
            [self.fit.hash, self.name, self.seed, self.n_trials, self.parameters], []
        )

    def rng(self, trial: int) -> np.random.Generator:
        """Return a trial's own generator, which depends on neither batches nor threads."""
        return np.random.default_rng([self.seed, trial, *self.name.encode()])

    def gene_order(self, trial: int, count: int) -> tuple[Ints, Ints]:
        """Draw `count` of the fit's genes for a trial. Return their positions, and the rest's."""
        order = self.rng(trial).permutation(len(self.fit.problem.genes))
        return np.sort(order[:count]), np.sort(order[count:])

    def volume_of(self, values: Floats) -> Floats:
        """Put (voxels,) values on the grid, with NaN where the fit has no result."""
        return self.fit.atlas.to_volume(np.where(self.fit.fitted, values * 1.0, np.nan))


class Test(Protocol[Trial]):
    """How one test draws its trials and tallies them."""

    def draw(self, trial: int) -> Trial:
        """Prepare a trial."""
        ...

    def tally(self, rows: Ints, trials: Iterator[Trial]) -> tuple[Arrays, Arrays]:
        """Run trials on a chunk. Return sums over trials by voxel, and over voxels by trial."""
        ...


def snapshots(plan: Result, runner: Runner) -> Iterator[Result]:
    """Run a planned test, and yield its result so far after each batch."""
    runner.report(plan.title, 0, plan.n_requested)
    # Imported here so that viewing a saved study never loads numba.
    from cytoatlas.stability.refits import TESTS

    chunks, test = plan.fit.problem.chunks(runner), TESTS[plan.name](plan)
    by_voxel, by_trial = Arrays(), Arrays()
    for batch in _batches(plan):
        so_far = Progress(plan.title, batch.start, plan.n_requested)
        trials = list(runner.part(so_far, 0).map("", test.draw, batch))
        work = partial(_tally_chunk, test, trials, runner)
        tallies = runner.part(so_far, len(batch)).map("", work, chunks)
        by_voxel, batch_sums = _add_up(zip(chunks, tallies, strict=True), by_voxel, plan.fit)
        by_trial = {
            name: np.concatenate([by_trial[name], sums]) if by_trial else sums
            for name, sums in batch_sums.items()
        }
        frozen = {name: read_only(array) for name, array in (by_voxel | by_trial).items()}
        yield replace(plan, n_trials=batch.stop, tallies=frozen)


def finish(plan: Result, runner: Runner | None) -> Result:
    """Run a planned test. After a cancel, return the finished trials if there are any."""
    return last(snapshots(plan, runner or Runner()))


def last(series: Iterator[Trial]) -> Trial:
    """Return the last snapshot, even if the series is cancelled after it."""
    latest: deque[Trial] = deque(maxlen=1)
    try:
        latest.extend(series)
    except Cancelled:
        if not latest:
            raise
    return latest[0]


def blank(kind: type[Result], fit: Fit, n_trials: int, seed: int, **parameters: Any) -> Result:
    """Check the settings that all tests share, and return a result with no trials yet."""
    check_count("The number of trials", n_trials, 1, MAX_TRIALS)
    check_count("The seed", seed, 0, 2**63 - 1)
    return kind(fit, int(seed), 0, int(n_trials), parameters, {})


def check_count(what: str, value: object, lowest: int, highest: int, why: str = "") -> None:
    """Refuse all but a whole number in a range."""
    if not isinstance(value, int | np.integer) or not lowest <= value <= highest:
        raise InputError(
            f"{what} must be a whole number from {lowest:,} to {highest:,}{why}, not {value!r}."
        )


def ratio(numerator: NDArray[Any], denominator: NDArray[Any]) -> Floats:
    """Divide, with 0 where the denominator is 0."""
    zeros = np.zeros(np.broadcast_shapes(numerator.shape, denominator.shape))
    result: Floats = np.divide(numerator, denominator, out=zeros, where=denominator != 0)
    return result


def _batches(result: TrialResult) -> Iterator[range]:
    """Start small, so that a first answer comes soon, and end on no tiny batch."""
    n_types, n_genes = result.fit.problem.profiles.shape
    affordable = max(1, BATCH_BYTES // (16 * n_types * (n_genes + 2 * n_types)))
    start, size = 0, FIRST_BATCH
    while start < result.n_requested:
        left = result.n_requested - start
        stop = start + min(left if left < 1.5 * size else size, affordable)
        yield range(start, stop)
        start, size = stop, min(2 * size, LARGEST_BATCH)


def _tally_chunk(
    test: Test[Trial], trials: Sequence[Trial], runner: Runner, rows: Ints
) -> tuple[Arrays, Arrays]:
    def until_cancelled() -> Iterator[Trial]:
        for trial in trials:
            runner.check()
            yield trial

    return test.tally(rows, until_cancelled())


def _add_up(
    chunks: Iterator[tuple[Ints, tuple[Arrays, Arrays]]], earlier: Arrays, fit: Fit
) -> tuple[Arrays, Arrays]:
    by_voxel, by_trial = {name: sums.copy() for name, sums in earlier.items()}, Arrays()
    for rows, (voxel_sums, trial_sums) in chunks:
        for name, sums in voxel_sums.items():
            if name not in by_voxel:
                by_voxel[name] = np.zeros((fit.atlas.n_voxels, *sums.shape[1:]), sums.dtype)
            by_voxel[name][rows] += sums
        by_trial = {name: sums + by_trial.get(name, 0) for name, sums in trial_sums.items()}
    return by_voxel, by_trial
