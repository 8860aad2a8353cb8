"""Helper threads that stay awake for a moment after each job, since waking one takes longer than many jobs do."""

import math
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any

import numpy as np

from covey.compute.jit import kernel
from covey.compute.simd import address, intrinsic

_WATCH = 100_000  # looks at a counter before a thread sleeps: about half a millisecond
_GRACE = 2500  # more looks, while the caller lets go of the GIL. To find it taken would put a helper to sleep


class _Job:
    def __init__(self, work: Callable[[], None]) -> None:
        self.work, self.running, self.finished = work, Lock(), np.zeros(1, np.int64)
        self.error: BaseException | None = None

    def run(self) -> None:
        with self.running:
            try:
                self.work()
            except BaseException as error:
                self.error = error

    def wait(self) -> None:
        """A job that has not begun is not waited for."""
        if self.running.locked():
            _signal_and_watch(_UNHEARD, self.finished, 0, 0)
        with self.running:
            if self.error:
                raise self.error


class _Crew:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.pool = ThreadPoolExecutor(max(8, os.cpu_count() or 1), thread_name_prefix="covey")
        self.jobs, self.awake, self.posted = deque[_Job](), deque[None](), np.zeros(1, np.int64)

    def post(self, jobs: list[_Job]) -> None:
        self.jobs.extend(jobs)
        self.posted[0] += 1
        for _ in range(len(jobs) - len(self.awake)):
            self.pool.submit(self._serve)

    def _serve(self) -> None:
        while True:
            try:
                job = self.jobs.popleft()
            except IndexError:
                return
            job.run()
            finished, seen = job.finished, int(self.posted[0]) - bool(self.jobs)
            del job
            self.awake.append(None)
            _signal_and_watch(finished, self.posted, seen, _GRACE)
            self.awake.pop()


_UNHEARD = np.zeros(1, np.int64)
_crew = _Crew()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_crew.reset)  # threads do not survive a fork


def with_helpers(own: Callable[[], None], theirs: Callable[[], None], count: int) -> None:
    """Call `own` here, while up to `count` helpers call `theirs`, which must find nothing to do if it comes late."""
    jobs = [_Job(theirs) for _ in range(count)]
    _crew.post(jobs)
    own()
    for job in jobs:
        job.wait()


@intrinsic
def _peek(_: Any, counter: Any) -> Any:
    """Reads the counter afresh, which a plain load in a loop would not."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first = context.get_constant(counter.dtype, 0)
        return builder.load_atomic(address(context, builder, counter, arguments[0], [first]), "acquire", 8)

    return counter.dtype(counter), generate


@kernel
def _signal_and_watch(signal: np.ndarray, counter: np.ndarray, seen: int, grace: int) -> float:
    """Raise the signal now that the GIL is free, and give the counter a while to change.

    The chain of square roots sets a pace that is much the same on any CPU, and leaves the core to its other thread.
    """
    signal[0], pace, left = 1, 0.0, _WATCH
    while left > 0:
        pace = math.sqrt(pace + 1)
        left = (left if _peek(counter) == seen else min(left, grace)) - 1
    return pace


_signal_and_watch(_UNHEARD, _UNHEARD, -1, 0)  # were a helper to compile it, a fork could catch Numba's lock held
