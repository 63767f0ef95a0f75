"""Keep BLAS from starting threads of its own under the runner's."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy  # noqa: F401, ICN001 - loads the BLAS that the controller has to find
from threadpoolctl import ThreadpoolController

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
