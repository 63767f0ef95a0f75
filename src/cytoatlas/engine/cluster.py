"""Run chunks on the workers of a ``dask.distributed`` cluster.

A job's data is put straight into a worker's memory when that worker first asks for it. So it
travels once, however Dask balances its replicas, and a worker that joins or restarts catches up.
"""

import asyncio
import ctypes
import io
import os
import pickle
import platform
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from cytoatlas.engine.blas import one_blas_thread
from cytoatlas.errors import InputError

try:
    import cloudpickle
    import distributed
    from distributed.comm.core import connect
except ImportError:
    raise InputError('A cluster needs Dask: pip install "dask[distributed]"') from None

CONNECT_SECONDS = 5
JOBS_HELD = 3  # a worker keeps the data of so many, for the jobs that follow on the same atlas
_SHARED_BYTES = 1 << 20  # a larger array that cannot change is sent once for all jobs
_MOST_RETURNS = 20  # of one chunk, from workers that lack its data
_MOST_BUNDLED = 4
_POLL_SECONDS = 0.1

_keys: dict[int, str] = {}  # here: what each live object is called on the workers
_jobs: dict[str, tuple[Callable[[Any], Any], dict[str, Any]]] = {}  # there: work, and its arrays
_jobs_lock = threading.Lock()


class _Lacking(NamedTuple):
    """A worker's answer when it does not have the job."""

    worker: str


class _Fault(NamedTuple):
    """What a chunk raised, kept apart from what goes wrong with the connection."""

    error: Exception


_NOT_YET = object()


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """Take a client as it is, or connect to a scheduler's address or file for a while."""
    if not isinstance(client, str):
        yield client
        return
    place = {"scheduler_file" if client.endswith(".json") else "address": client}
    try:
        if "scheduler_file" in place:
            open(client).close()  # noqa: PTH123 - Dask would wait for it for ever
        else:
            with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has an event loop
                thread.submit(asyncio.run, _greet(client)).result()
        own = distributed.Client(**place, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {client} ({str(error) or 'timed out'}). Start one, or "
            "leave the scheduler out to use this machine's threads."
        ) from None
    with own:
        yield own


async def _greet(address: str) -> None:
    """Dask's own timeout misses a port that accepts and stays silent, as a dashboard's does."""
    security = distributed.Security().get_connection_args("client")
    greeting = connect(address, CONNECT_SECONDS, **security)
    await (await asyncio.wait_for(greeting, CONNECT_SECONDS + 1)).close()


def results_from(
    client: Any, work: Callable[[Any], Any], chunks: Sequence[Any], report: Callable[[str], None]
) -> Generator[Any, None, None]:
    """Yield ``work(chunk)`` in order. `report` gets what is waited for, and may raise to stop."""
    job, flying = _Job(client, work), dict[int, Any]()
    try:
        job.room()
        tasks = list(_bundles(chunks, job.threads))
        for position in range(len(tasks)):
            for ahead in range(position + len(flying), min(position + job.room(), len(tasks))):
                flying[ahead] = job.submit(tasks[ahead])
            while (answer := job.answer(flying[position])) is _NOT_YET:
                for other, future in flying.items():
                    if (other == position or future.type is _Lacking) and job.supply(future, other):
                        report("Sending data to the workers")
                        job.forget(future)
                        flying[other] = job.submit(tasks[other])
                report("" if job.threads else "Waiting for workers")
            job.forget(flying.pop(position))
            if isinstance(answer, _Fault):
                break
            yield from answer
        else:
            return
    except distributed.KilledWorker:
        raise InputError("Workers died on this job. Do they have the memory for it?") from None
    except (OSError, distributed.CancelledError, distributed.client.ClosedClientError) as error:
        raise InputError(f"The connection to the Dask scheduler was lost ({error}).") from None
    finally:
        for future in flying.values():
            job.forget(future)
    raise answer.error


def _bundles(chunks: Sequence[Any], threads: int) -> Iterator[Sequence[Any]]:
    """Join chunks, as each task costs Dask milliseconds. The last go alone, to end together."""
    start = 0
    while (left := len(chunks) - start) > 0:
        size = min(max(left // (3 * threads), 1), _MOST_BUNDLED) if threads else 1
        yield chunks[start : start + size]
        start += size


class _Job:
    """One piece of work, as the side that hands it out sees it."""

    def __init__(self, client: Any, work: Callable[[Any], Any]) -> None:
        self._client, self._work, self._key = client, work, _key_of(work)
        self._arrays: dict[str, Any] = {}
        self._returns, self._fetches = Counter[int](), dict[str, Any]()
        self.threads, self._counted = 0, -np.inf

    def room(self) -> int:
        """How many tasks to have under way. Workers may come and go."""
        if time.monotonic() - self._counted > 1:
            self.threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return 4 * max(self.threads, 1)

    def submit(self, chunks: Sequence[Any]) -> Any:
        return self._client.submit(_run, self._key, chunks, pure=False)

    def answer(self, future: Any) -> Any:
        """Wait a moment for a chunk's result. One that died with its worker is made again."""
        found = self._fetched(future)
        if found is _NOT_YET:
            self.room()
        return _NOT_YET if isinstance(found, _Lacking) else found

    def supply(self, future: Any, position: int) -> bool:
        """If this is a worker's request, send it the job and the arrays that it does not hold."""
        if not isinstance(lacking := self._fetched(future), _Lacking):
            return False
        self._returns[position] += 1
        if self._returns[position] > _MOST_RETURNS:
            raise InputError("The workers keep losing the data. Do they have the memory?")
        where = {"workers": [lacking.worker], "on_error": "ignore"}  # it may have gone
        held = self._client.run(_held, **where).get(lacking.worker)
        if held is not None and self._key not in held:
            payload = self._payload
            arrays = {key: array for key, array in self._arrays.items() if key not in held}
            try:  # scattering copies far less than passing them to `run` would
                sent = {key: self._scatter(array, lacking.worker) for key, array in arrays.items()}
            except (OSError, TimeoutError):
                return True
            names = {key: future.key for key, future in sent.items()}
            replies = self._client.run(_receive, self._key, payload, names, **where)
            if (fault := replies.get(lacking.worker)) is not None:
                raise InputError(f"The worker {lacking.worker} cannot take the job: {fault.error}")
        return True

    def _scatter(self, array: Any, worker: str) -> Any:
        return self._client.scatter(array, workers=[worker], hash=False, timeout=CONNECT_SECONDS)

    def _fetched(self, future: Any) -> Any:
        """Fetch on the client's own loop, so that the wait can be given up and taken up again."""
        if future.key not in self._fetches:
            self._fetches[future.key] = asyncio.run_coroutine_threadsafe(
                _result_of(self._client, future), self._client.loop.asyncio_loop
            )
        fetch = self._fetches[future.key]
        return fetch.result() if wait([fetch], _POLL_SECONDS).done else _NOT_YET

    def forget(self, future: Any) -> None:
        """Let go of a chunk's answer, here and on the cluster."""
        if (fetch := self._fetches.pop(future.key, None)) is not None:
            fetch.cancel()
        future.release()

    @cached_property
    def _payload(self) -> bytes:
        def set_aside(value: Any) -> str | None:
            is_fixed = type(value) is np.ndarray and not value.flags.writeable
            if is_fixed and value.nbytes >= _SHARED_BYTES:
                self._arrays[_key_of(value)] = value
                return _key_of(value)
            return None

        kind = type("Pickler", (cloudpickle.Pickler,), {"persistent_id": staticmethod(set_aside)})
        kind(stream := io.BytesIO(), protocol=5).dump(self._work)
        return stream.getvalue()


async def _result_of(client: Any, future: Any) -> Any:
    return await client.gather(future, asynchronous=True)


def _key_of(value: object) -> str:
    if id(value) not in _keys:
        _keys[id(value)] = uuid4().hex
        weakref.finalize(value, _keys.pop, id(value), None)
    return _keys[id(value)]


def _held() -> list[str]:
    return [*_jobs, *(key for _, arrays in list(_jobs.values()) for key in arrays)]


def _receive(key: str, payload: bytes, names: dict[str, str], dask_worker: Any) -> _Fault | None:
    _reuse_memory()
    sent = {key: dask_worker.data[name] for key, name in names.items()}
    with _jobs_lock:
        known = {k: array for _, arrays in _jobs.values() for k, array in arrays.items()} | sent
        used: dict[str, Any] = {}
        find = staticmethod(lambda name: used.setdefault(name, known[name]))
        reader = type("Unpickler", (pickle.Unpickler,), {"persistent_load": find})
        try:
            _jobs[key] = reader(io.BytesIO(payload)).load(), used
        except Exception as error:  # such as a file that this machine cannot see
            return _Fault(error)
        for old in list(_jobs)[:-JOBS_HELD]:
            del _jobs[old]
    return None


def _reuse_memory() -> None:
    """Undo a setting of Dask's that has glibc map and unmap every array, at twice the cost."""
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        set_option, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        set_option(mmap_threshold, 1 << 25)  # where glibc's own adjustment ends
        set_option(trim_threshold, 1 << 26)


def _run(key: str, chunks: Sequence[Any]) -> Any:
    if (job := _jobs.get(key)) is None:
        return _Lacking(distributed.get_worker().address)
    try:
        with one_blas_thread():
            return [job[0](chunk) for chunk in chunks]
    except Exception as error:
        return _Fault(error)
