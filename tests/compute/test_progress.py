import threading

import pytest

from covey import on_progress
from covey.compute.progress import report
from covey.compute.threads import run_blocks, using_threads


def test_a_listener_hears_only_its_own_block_and_thread():
    heard = []
    with on_progress(lambda *news: heard.append(news)):
        with on_progress(None):
            report("silenced", 0, 1)
        other = threading.Thread(target=report, args=("elsewhere", 0, 1))
        other.start()
        other.join()
        report("here", 1, 2)
    report("after", 0, 1)
    assert heard == [("here", 1, 2)]


def test_only_named_blocks_report():
    heard = []
    with using_threads(1), on_progress(lambda *news: heard.append(news)):
        run_blocks(range, 3, 1e9)
        run_blocks(range, 3, 1e9, step="sums")
    assert heard == [("sums", 0, 3), ("sums", 1, 3), ("sums", 2, 3)]


def test_a_listener_can_stop_the_work():
    finished = []

    def stop_at_two(step, done, total):
        if done == 2:
            raise InterruptedError

    with using_threads(1), on_progress(stop_at_two), pytest.raises(InterruptedError):
        run_blocks(lambda start, stop: finished.append(start), 10, 1e9, step="sums")
    assert finished == [0, 1]
