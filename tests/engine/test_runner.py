import time

import pytest
from threadpoolctl import threadpool_info

import cytoatlas as ca


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]]


def test_results_come_in_order_with_progress():
    seen = []

    def slow_first(chunk):
        time.sleep(0.02 if chunk == 0 else 0)
        return chunk * 2

    runner = ca.Runner(threads=3, progress=seen.append)
    assert list(runner.map("Doubling", slow_first, range(5))) == [0, 2, 4, 6, 8]
    assert seen == [("Doubling", done, 5) for done in range(6)]


def test_cancel_leaves_queued_chunks_unstarted():
    started = []
    runner = ca.Runner(threads=2, progress=lambda progress: progress.done == 3 and runner.cancel())
    with pytest.raises(ca.Cancelled):
        list(runner.map("Working", started.append, range(1000)))
    assert 3 <= len(started) <= 7


def test_blas_is_limited_during_a_job_and_restored_after_a_fault():
    before = blas_threads()
    assert list(ca.Runner().map("", lambda _: blas_threads(), [0])) == [[1] * len(before)]
    with pytest.raises(ZeroDivisionError):
        list(ca.Runner().map("", lambda chunk: 1 / chunk, [1, 0, 1]))
    assert blas_threads() == before


def test_no_threads_is_refused():
    with pytest.raises(ca.InputError, match="at least 1"):
        ca.Runner(threads=0)
