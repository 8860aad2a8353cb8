import os
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from processes import in_forked_child

from covey.compute.threads import run_blocks, thread_count, using_threads

DEAR = 1e9  # a cost that gives each item a block to itself


def threads_that_meet(count):
    """How many threads run the blocks, when none can finish until `count` have started."""
    barrier = threading.Barrier(count, timeout=30)

    def meet(start, stop):
        barrier.wait()
        return threading.get_ident()

    with using_threads(count):
        return len(set(run_blocks(meet, 2 * count, DEAR)))


@given(st.integers(0, 500), st.sampled_from([1, 1e3, 1e5, DEAR]), st.integers(1, 40), st.integers(1, 9))
def test_blocks_cover_the_range_in_order(count, cost, multiple, n_jobs):
    with using_threads(n_jobs):
        blocks = run_blocks(range, count, cost, multiple=multiple)
    assert [item for block in blocks for item in block] == list(range(count))
    assert all(block.start % multiple == 0 for block in blocks)


@pytest.mark.parametrize("n_jobs", [1, 2, 8])
def test_n_jobs_threads_work_at_once(n_jobs):
    assert threads_that_meet(n_jobs) == n_jobs


def test_small_work_stays_on_the_calling_thread():
    with using_threads(8):
        assert run_blocks(lambda start, stop: threading.get_ident(), 100, 1) == [threading.get_ident()]


@pytest.mark.parametrize(("error", "in_caller"), [(KeyboardInterrupt, True), (ValueError, False)])
def test_an_error_in_any_thread_reaches_the_caller_and_stops_the_rest(error, in_caller):
    caller, started = threading.get_ident(), []

    def task(start, stop):
        started.append(start)
        if (threading.get_ident() == caller) == in_caller:
            raise error
        time.sleep(0.01)

    with using_threads(2), pytest.raises(error):
        run_blocks(task, 1000, DEAR)
    assert len(started) < 1000


def test_more_callers_than_the_pool_has_threads_may_nest_blocks():
    def inner(start, stop):
        with using_threads(4):
            return sum(run_blocks(lambda start, stop: stop - start, 10, DEAR))

    def outer(_):
        with using_threads(4):
            return sum(run_blocks(inner, 10, DEAR))

    with ThreadPoolExecutor(12) as callers:
        assert list(callers.map(outer, range(12), timeout=60)) == [100] * 12


def test_every_block_runs_once_whether_helpers_are_awake_or_asleep():
    for pause in [0] * 300 + [0.0003, 0.001, 0.01] * 20:
        time.sleep(pause)
        started = []
        with using_threads(3):
            run_blocks(lambda start, stop, started=started: started.append(start), 5, DEAR)
        assert sorted(started) == list(range(5))


def test_helpers_keep_nothing_of_a_finished_job():
    rows = np.zeros(4)
    with using_threads(4):
        run_blocks(lambda start, stop, rows=rows: time.sleep(0.01), 4, DEAR)
    rows, deadline = weakref.ref(rows), time.monotonic() + 30
    while rows() is not None and time.monotonic() < deadline:
        time.sleep(0.01)
    assert rows() is None


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_child_gets_threads_of_its_own():
    assert threads_that_meet(8) == 8
    assert in_forked_child(lambda: threads_that_meet(3)) == 3


@pytest.mark.parametrize(
    ("n_jobs", "limit", "expected"),
    [
        (None, "", 6),
        (-1, "", 6),
        (-2, "", 5),
        (-99, "", 1),
        (None, "3", 3),
        (None, "4,2", 4),
        (None, "64", 6),
        (None, "0", 6),
        (None, "many", 6),
        (-1, "3", 3),
        (5, "3", 5),
    ],
)
def test_the_count_honours_affinity_omp_num_threads_and_n_jobs(monkeypatch, n_jobs, limit, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 6)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    with using_threads(n_jobs):
        assert thread_count() == expected


def test_n_jobs_holds_only_in_its_own_block():
    with using_threads(5):
        with using_threads(None):
            assert thread_count() == 5
        with using_threads(7):
            assert thread_count() == 7
        assert thread_count() == 5


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_bad_n_jobs_is_refused(n_jobs):
    with pytest.raises(ValueError, match=f"n_jobs .* not {n_jobs!r}"), using_threads(n_jobs):
        pass
