"""How many threads to use, and how serial kernels share out blocks of rows among them."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from numbers import Integral

from covey.compute.progress import report

# Work is counted in rough nanoseconds of one core.
_WORTH_A_THREAD = 100_000
_WORTH_BALANCING = 2_000_000
_LONGEST_BLOCK = 50_000_000  # Ctrl-C is heard between blocks

_n_jobs: ContextVar[int | None] = ContextVar("covey_n_jobs", default=None)


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Use `n_jobs` threads inside this block: -1 is every usable core, and None leaves the count as it is."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
    with _n_jobs.set(n_jobs or _n_jobs.get()):
        yield


def thread_count() -> int:
    n_jobs = _n_jobs.get() or -1
    if n_jobs > 0:
        return n_jobs
    cores = os.process_cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:
        cores = min(cores, int(limit))
    return max(1, cores + 1 + n_jobs)


def run_blocks[Result](
    task: Callable[[int, int], Result], count: int, cost: float, *, multiple: int = 1, step: str | None = None
) -> list[Result]:
    """Call ``task(start, stop)`` on blocks that cover ``range(count)``, and return the results in order.

    `cost` is one item's work in rough nanoseconds. Blocks start at multiples of `multiple`, but otherwise
    depend on the thread count: a task that adds floats must keep one total per `multiple` items.
    A named `step` reports its progress.
    """
    work = count * cost
    if work < 2 * _WORTH_A_THREAD:
        return [task(0, count)]
    threads = min(thread_count(), int(work / _WORTH_A_THREAD))
    turns = max(min(4, int(work / threads / _WORTH_BALANCING)), int(work / threads / _LONGEST_BLOCK) + 1)
    size = -(-count // (threads * turns * multiple)) * multiple
    starts = range(0, count, size)
    waiting, results = iter(starts), {}

    def work_through(step: str | None) -> None:
        try:
            for start in waiting:
                if step:
                    report(step, start, count)
                results[start] = task(start, min(start + size, count))
        finally:
            deque(waiting, maxlen=0)  # after an error or Ctrl-C, leave the others nothing to start

    if helpers := min(threads, len(starts)) - 1:
        from covey.compute.crew import with_helpers  # it loads Numba, which checking input does not need

        with_helpers(partial(work_through, step), partial(work_through, None), helpers)
    else:
        work_through(step)
    return [results[start] for start in starts]
