"""The one trial loop. Tests differ only in how a trial is drawn and in what is tallied.

Trials run in batches. Each chunk of voxels goes through a whole batch while it is in the
cache, and a batch counts only once all chunks are done, so a cancel leaves whole trials.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, vstack

from cytoatlas.arrays import Floats, Ints, read_only
from cytoatlas.data.source import fingerprint
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Progress, Runner
from cytoatlas.errors import Cancelled, InputError
from cytoatlas.stability.packing import Tallies, pack, unpack

MAX_TRIALS = 50_000  # counts by voxel are 16-bit
FIRST_BATCH, LARGEST_BATCH = 24, 64
BATCH_BYTES = 1 << 28  # for the batch's solvers
BY_VOXEL = (
    *("density_sum", "n_fitted", "first", "second", "both"),
    *("n_as_good", "residual_sum", "votes"),
)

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
        Sums over trials by voxel, and small summaries by trial. Those of the taxonomy's
        first level start with "0:", and so on.
    """

    name: ClassVar[str]
    title: ClassVar[str]

    fit: Fit
    seed: int
    n_trials: int
    n_requested: int
    parameters: dict[str, Any]
    tallies: Tallies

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

    def rolled_up(self, fit: Fit) -> Self:
        """Return the same trials for the groups of a fit that was rolled up from this one."""
        mark = f"{list(self.fit.panel.taxonomy).index(fit.settings.level)}:"
        plain = {name: sums for name, sums in self.tallies.items() if ":" not in name}
        tallies = {name: self.tallies.get(mark + name, sums) for name, sums in plain.items()}
        return replace(self, fit=fit, tallies=tallies)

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


def snapshots(plan: Result, runner: Runner) -> Iterator[Result]:
    """Run a planned test, and yield its result so far after each batch."""
    try:
        yield from _run_batches(plan, runner)
    except Cancelled:  # which callers take as a shorter run
        if runner.checkpoint is not None:
            runner.checkpoint.stopped()
        raise


def _run_batches(plan: Result, runner: Runner) -> Iterator[Result]:
    runner.report(plan.title, 0, plan.n_requested)
    # Imported here so that viewing a saved study never loads numba.
    from cytoatlas.stability.refits import TESTS

    chunks, store = plan.fit.problem.chunks(runner), runner.checkpoint
    test, whole = TESTS[plan.name](plan), cache(lambda: f"{plan.hash} of {plan.n_requested}")
    tallies = unpack((store and store.get(whole, 0)) or {})
    if done := int(tallies.pop("n_trials", 0)):
        yield replace(plan, n_trials=done, tallies=tallies)
    for batch in (batch for batch in _batches(plan) if batch.start >= done):
        so_far = Progress(plan.title, batch.start, plan.n_requested)
        if runner.client is None:  # otherwise each worker draws for itself
            list(runner.part(so_far, 0).map("", partial(test.trial, batch), batch))
        identity = cache(partial(_batch_identity, whole, batch))
        work = [(batch, rows) for rows in chunks]
        parts = map(unpack, runner.part(so_far, len(batch)).spread("", test, work, identity))
        tallies = _add_batch(tallies, _join_chunks(parts, plan.fit))
        if store is not None:
            store.put(whole, 0, pack(tallies) | {"n_trials": np.array(batch.stop)})
            store.forget(identity)
        yield replace(plan, n_trials=batch.stop, tallies=tallies)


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
    fit.problem.require_own_types()
    check_count("The number of trials", n_trials, 1, MAX_TRIALS)
    check_count("The seed", seed, 0, 2**63 - 1)
    return kind(fit, int(seed), 0, int(n_trials), parameters, {})


def check_count(what: str, value: object, lowest: int, highest: int, why: str = "") -> None:
    """Refuse all but a whole number in a range."""
    if not isinstance(value, int | np.integer) or not lowest <= value <= highest:
        raise InputError(
            f"{what} must be a whole number from {lowest:,} to {highest:,}{why}, not {value!r}."
        )


def _batches(result: TrialResult) -> Iterator[range]:
    """Start small, so that a first answer comes soon, and end on no tiny batch."""
    n_types, n_genes = result.fit.problem.profiles.shape
    affordable = max(1, BATCH_BYTES // (16 * n_types * (2 * n_genes + n_types)))
    start, size = 0, FIRST_BATCH
    while start < result.n_requested:
        left = result.n_requested - start
        stop = start + min(left if left < 1.5 * size else size, affordable)
        yield range(start, stop)
        start, size = stop, min(2 * size, LARGEST_BATCH)


def _batch_identity(whole: Callable[[], str], batch: range) -> str:
    return f"{whole()}, {batch}"


def _join_chunks(chunks: Iterator[Tallies], fit: Fit) -> Tallies:
    """Add up what is tallied by trial, and stack what is tallied by voxel."""
    sums, stacks, rows = Tallies(), defaultdict(list), fit.problem.solvable
    for chunk in chunks:
        for name, part in chunk.items():
            if name.rpartition(":")[2] in BY_VOXEL:
                stacks[name].append(part)
            else:
                sums[name] = part + sums.get(name, 0)
    for name in list(stacks):
        if isinstance((parts := stacks.pop(name))[0], csc_array):
            tall = vstack(parts, format="csc")
            inside = tall.data, rows.astype(tall.indices.dtype)[tall.indices], tall.indptr
            sums[name] = csc_array(inside, shape=(fit.atlas.n_voxels, tall.shape[1]))
        else:
            sums[name] = np.zeros(fit.atlas.n_voxels, parts[0].dtype)
            sums[name][rows] = np.concatenate(parts)
    return sums


def _add_batch(earlier: Tallies, batch: Tallies) -> Tallies:
    for name, before in earlier.items():
        by_voxel = name.rpartition(":")[2] in BY_VOXEL
        batch[name] = before + batch[name] if by_voxel else np.concatenate([before, batch[name]])
    return {n: read_only(v) if isinstance(v, np.ndarray) else v for n, v in batch.items()}
