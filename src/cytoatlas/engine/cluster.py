"""Run chunks on the workers of a ``dask.distributed`` cluster.

A job's data is put straight into a worker's memory when that worker first asks for it. So it
travels once, however Dask balances its replicas, and a worker that joins or restarts catches up.
"""

import io
import pickle
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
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
except ImportError:
    raise InputError('A cluster needs Dask: pip install "dask[distributed]"') from None

CONNECT_SECONDS = 5
JOBS_HELD = 3  # a worker keeps the data of so many, for the jobs that follow on the same atlas
_SHARED_BYTES = 1 << 20  # a larger array that cannot change is sent once for all jobs
_MOST_RETURNS = 20  # of one chunk, from workers that lack its data
_POLL_SECONDS = 0.1

_keys: dict[int, str] = {}  # here: what each live object is called on the workers
_jobs: dict[str, tuple[Callable[[Any], Any], dict[str, Any]]] = {}  # there: work, and its arrays
_jobs_lock = threading.Lock()


class _Lacking(NamedTuple):
    """A worker's answer when it does not have the job."""

    worker: str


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
        own = distributed.Client(**place, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {client} ({error}). Start one, or leave the scheduler "
            "out to use this machine's threads."
        ) from None
    with own:
        yield own


def results_from(
    client: Any, work: Callable[[Any], Any], chunks: Sequence[Any], report: Callable[[str], None]
) -> Generator[Any, None, None]:
    """Yield ``work(chunk)`` in order. `report` gets what is waited for, and may raise to stop."""
    job, flying = _Job(client, work), dict[int, Any]()
    try:
        for position in range(len(chunks)):
            for ahead in range(position + len(flying), min(position + job.room(), len(chunks))):
                flying[ahead] = job.submit(chunks[ahead])
            returns = 0
            while True:
                for other, future in flying.items():
                    if future.status == "finished" and future.type is _Lacking:
                        report("Sending data to the workers")
                        job.supply(future)
                        flying[other] = job.submit(chunks[other])
                        returns += other == position
                if returns > _MOST_RETURNS:
                    raise InputError("The workers keep losing the data. Do they have the memory?")
                if job.is_done(flying[position]):
                    break
                report("" if job.threads else "Waiting for workers")
            yield flying.pop(position).result()
    except distributed.KilledWorker:
        raise InputError("Workers died on this job. Do they have the memory for it?") from None
    except (OSError, distributed.CancelledError, distributed.client.ClosedClientError) as error:
        raise InputError(f"The connection to the Dask scheduler was lost ({error}).") from None
    finally:
        for future in flying.values():
            future.release()


class _Job:
    """One piece of work, as the side that hands it out sees it."""

    def __init__(self, client: Any, work: Callable[[Any], Any]) -> None:
        self._client, self._work, self._key = client, work, _key_of(work)
        self._arrays: dict[str, Any] = {}
        self.threads, self._counted = 0, -np.inf

    def room(self) -> int:
        """How many chunks to have under way. Workers may come and go."""
        if time.monotonic() - self._counted > 1:
            self.threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return 4 * max(self.threads, 1)

    def submit(self, chunk: Any) -> Any:
        return self._client.submit(_run, self._key, chunk, pure=False)

    def is_done(self, future: Any) -> bool:
        try:
            future.exception(timeout=_POLL_SECONDS)
        except TimeoutError:
            self.room()
            return False
        return future.type is not _Lacking and bool(future.done())

    def supply(self, answer: Any) -> None:
        """Give a worker the job, with those of its arrays that it does not hold."""
        if isinstance(lacking := answer.result(), _Lacking):
            where = {"workers": [lacking.worker], "on_error": "ignore"}  # it may have gone
            held = self._client.run(_held, **where).get(lacking.worker)
            if held is not None and self._key not in held:
                payload = self._payload
                arrays = {key: a for key, a in self._arrays.items() if key not in held}
                self._client.run(_receive, self._key, payload, arrays, **where)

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


def _key_of(value: object) -> str:
    if id(value) not in _keys:
        _keys[id(value)] = uuid4().hex
        weakref.finalize(value, _keys.pop, id(value), None)
    return _keys[id(value)]


def _held() -> list[str]:
    return [*_jobs, *(key for _, arrays in list(_jobs.values()) for key in arrays)]


def _receive(key: str, payload: bytes, sent: dict[str, Any]) -> None:
    with _jobs_lock:
        known = {k: array for _, arrays in _jobs.values() for k, array in arrays.items()} | sent
        used: dict[str, Any] = {}
        find = staticmethod(lambda name: used.setdefault(name, known[name]))
        reader = type("Unpickler", (pickle.Unpickler,), {"persistent_load": find})
        _jobs[key] = reader(io.BytesIO(payload)).load(), used
        for old in list(_jobs)[:-JOBS_HELD]:
            del _jobs[old]


def _run(key: str, chunk: Any) -> Any:
    if (job := _jobs.get(key)) is None:
        return _Lacking(distributed.get_worker().address)
    with one_blas_thread():
        return job[0](chunk)
