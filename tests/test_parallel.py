import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from qpsvm.parallel import checkpoint, run_all, thread_count, threads


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_order_nesting_and_blas():
    thread_count()
    before = blas_threads()
    with threads(2):
        seen = run_all(lambda i: (i, thread_count(), blas_threads()), range(6))
    assert [(i, count) for i, count, _ in seen] == [(i, 1) for i in range(6)]
    assert min(seen[0][2]) == 1
    assert blas_threads() == before


def test_the_callers_limit_is_kept():
    thread_count()
    with threadpool_limits(1):
        assert thread_count() == 1


def test_an_error_stops_the_other_threads():
    both = threading.Barrier(2, timeout=60)

    def task(i):
        both.wait()
        if i:
            raise KeyboardInterrupt
        while True:
            checkpoint()

    with threads(2), pytest.raises(KeyboardInterrupt):
        run_all(task, [0, 1])
