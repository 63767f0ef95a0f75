"""The one runner: every long job is a series of chunks with progress and cancel."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy  # noqa: F401, ICN001 - loads the BLAS that the controller has to find
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from cytoatlas.errors import Cancelled, InputError

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")
Pieces = TypeVar("Pieces", bound=tuple[NDArray[Any], ...])


class Progress(NamedTuple):
    """How far one stage of a job has come."""

    stage: str
    done: int
    total: int


class Runner:
    """Runs chunks on threads, reports progress, and stops when cancelled.

    Parameters
    ----------
    threads
        Worker threads; by default one per core. Results do not depend on it.
    progress
        Called with a `Progress` after each chunk, on the thread that runs the job.
    """

    def __init__(
        self, *, threads: int | None = None, progress: Callable[[Progress], None] | None = None
    ) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}.")
        self.threads = threads or _usable_cores()
        self._progress = progress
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

        part = Runner(threads=self.threads, progress=report)
        part._cancelled = self._cancelled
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
        with one_blas_thread(), ThreadPoolExecutor(self.threads, "cytoatlas") as pool:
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
        return self.map(stage, work, chunks)


def spans(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


_blas_lock = threading.Lock()
_blas_users: list[None] = []
_blas_limit = ExitStack()
_thread_pools = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread per caller. The last of several jobs restores the setting."""
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _blas_users.append(None)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users.pop()
            if not _blas_users:
                _blas_limit.close()
