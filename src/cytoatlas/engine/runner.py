"""The one runner: every long job is a series of chunks with progress and cancel."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from copy import copy
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeVar

from numpy.typing import NDArray

from cytoatlas.engine.blas import one_blas_thread as one_blas_thread
from cytoatlas.errors import Cancelled, InputError

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")
Pieces = TypeVar("Pieces", bound=tuple[NDArray[Any], ...] | dict[str, NDArray[Any]])
Named = Mapping[str, NDArray[Any]]
Identity = Callable[[], str]

_on_thread = threading.local()


class Store(Protocol):
    """Where finished chunks are kept, such as `cytoatlas.Checkpoint`."""

    def get(self, identity: Identity, position: int) -> Named | None:
        """Return a result that was kept."""

    def put(self, identity: Identity, position: int, result: Named) -> None:
        """Keep a result, now or soon."""

    def forget(self, identity: Identity) -> None:
        """Drop these results."""

    def stopped(self) -> None:
        """Keep what is still waiting: the run ends early."""


class Progress(NamedTuple):
    """How far one stage of a job has come."""

    stage: str
    done: int
    total: int


class Runner:
    """Runs chunks on threads or a cluster, reports progress, and stops when cancelled.

    Parameters
    ----------
    threads
        Worker threads; by default one per core. Results do not depend on it.
    progress
        Called with a `Progress` after each chunk, on the thread that runs the job.
    client
        A ``dask.distributed`` client, or a scheduler's address or file. Its workers take the
        heavy part of fits, trials, cell mapping and gene models, with the same results.
    checkpoint
        Keeps finished chunks, so that running the same job again resumes it.
    """

    def __init__(
        self,
        *,
        threads: int | None = None,
        progress: Callable[[Progress], None] | None = None,
        client: Any = None,
        checkpoint: Store | None = None,
    ) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}.")
        self.threads = threads or _usable_cores()
        self.client, self.checkpoint, self._progress = client, checkpoint, progress
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        """Make the job raise `Cancelled` after its current chunks. Safe from any thread."""
        self._cancelled.set()

    def report(self, stage: str, done: int = 0, total: int = 1) -> None:
        """Pass on progress, or raise `Cancelled`."""
        if self._progress is not None and not self._cancelled.is_set():
            self._progress(Progress(stage, done, total))
        self.check()

    def check(self) -> None:
        """Raise `Cancelled` if the job is to stop. A long chunk calls this as it goes."""
        if self._cancelled.is_set():
            raise Cancelled

    def part(self, whole: Progress, size: int) -> "Runner":
        """Return a runner whose every stage counts as the next `size` steps of a larger job."""

        def report(progress: Progress) -> None:
            done = whole.done + size * progress.done // max(progress.total, 1)
            self.report(whole.stage, done, whole.total)

        part = copy(self)
        part._progress = report
        return part

    def each(self, stage: str, chunks: Sequence[Chunk]) -> Iterator[Chunk]:
        """Iterate over chunks that must be handled in turn, such as the parts of a file."""
        for done, chunk in enumerate(chunks):
            self.report(stage, done, len(chunks))
            yield chunk
        self.report(stage, len(chunks), len(chunks))

    def map(
        self, stage: str, work: Callable[[Chunk], Result], chunks: Sequence[Chunk]
    ) -> Generator[Result, None, None]:
        """Yield ``work(chunk)`` in order, with only a few chunks in flight."""
        in_flight: deque[Future[Result]] = deque()
        pool = ThreadPoolExecutor(self.threads, "cytoatlas", setattr, (_on_thread, "runner", self))
        with one_blas_thread(), pool:
            try:
                for done in self.each(stage, range(len(chunks))):
                    ahead = chunks[done + len(in_flight) : done + 2 * self.threads]
                    in_flight.extend(pool.submit(work, chunk) for chunk in ahead)
                    yield in_flight.popleft().result()
            finally:
                pool.shutdown(cancel_futures=True)

    def spread(
        self,
        stage: str,
        work: Callable[[Chunk], Pieces],
        chunks: Sequence[Chunk],
        identity: Callable[[], str],
    ) -> Generator[Pieces, None, None]:
        """Like `map`, for work that may run on other machines or be resumed from a checkpoint.

        Parameters
        ----------
        work
            Can be pickled, with the data that it needs. It changes nothing outside itself.
        identity
            Returns a fingerprint of all that the results depend on.
        """
        store, identity = (
            self.checkpoint,
            identity if hasattr(identity, "cache_info") else cache(identity),
        )
        if store is None:
            yield from self._compute(stage, work, chunks)
            return
        kept = deque[Named]()
        while len(kept) < len(chunks) and (found := store.get(identity, len(kept))) is not None:
            kept.append(found)
        rest = self.part(Progress(stage, start := len(kept), len(chunks)), len(chunks) - start)
        while kept:
            yield _as_given(kept.popleft())
        try:
            with closing(rest._compute(stage, work, chunks[start:])) as results:
                for position, result in enumerate(results, start):
                    store.put(identity, position, _by_name(result))
                    yield result
        except (Cancelled, KeyboardInterrupt):
            store.stopped()
            raise

    def _compute(
        self, stage: str, work: Callable[[Chunk], Result], chunks: Sequence[Chunk]
    ) -> Generator[Result, None, None]:
        if self.client is None or not chunks:
            yield from self.map(stage, work, chunks)
            return
        from cytoatlas.engine.cluster import connected, results_from  # Dask is an extra

        def report(waiting_for: str) -> None:
            self.report(waiting_for or stage, done, len(chunks))

        with (
            connected(self.client) as client,
            closing(results_from(client, work, chunks, report)) as results,
        ):
            for done in self.each(stage, range(len(chunks))):  # noqa: B007
                yield next(results)


def spans(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def check_cancelled() -> None:
    """Raise `Cancelled` within a long chunk, if the runner that handed it out is to stop."""
    if (runner := getattr(_on_thread, "runner", None)) is not None:
        runner.check()


def _by_name(result: Pieces) -> Named:
    return result if isinstance(result, dict) else {f"#{i}": part for i, part in enumerate(result)}


def _as_given(kept: Named) -> Any:
    return tuple(kept.values()) if "#0" in kept else kept
