"""A race, and the fair way to time one."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple

type Contestant = Callable[[], Any]

_SLOW = 2.0  # seconds; a peer's run this long is timed once, since warming up is no part of it to speak of
_BUDGET = 0.5  # seconds of repeats for each contestant
_FEWEST_REPEATS = 3
_SETTLE = 0.3  # idle OpenMP and BLAS threads spin for up to 0.2 s, taking cores from whoever runs next


class Result(NamedTuple):
    seconds: float
    peer_seconds: dict[str, float]
    peak_bytes: int | None
    note: str


class Race(NamedTuple):
    name: str
    target: float | None  # the least ratio wanted, of the fastest peer's time to ours
    run: Callable[[], Result]  # makes its own data, so that listing races costs nothing


class Skipped(Exception):
    """The race cannot run on this machine."""


class WrongAnswer(Exception):
    """covey's answer failed its check, so its time counts for nothing."""


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise WrongAnswer(fault)


def compete(
    ours: Contestant, peers: dict[str, Contestant], check: Callable[[Any, dict[str, Any]], str], *, memory: bool = True
) -> Result:
    """Time everyone warm. ``check(our answer, the peers' answers by name)`` raises, or gives a note for the table."""
    answer = ours()
    seconds = _median_seconds(ours)
    answers, peer_seconds = {}, {}
    for name, peer in peers.items():
        time.sleep(_SETTLE)
        first, answers[name] = _timed(peer)
        peer_seconds[name] = first if first > _SLOW else _median_seconds(peer)
    return Result(seconds, peer_seconds, run_once(ours)[1] if memory else None, check(answer, answers))


def _timed(contestant: Contestant) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = contestant()
    return time.perf_counter() - start, answer


def _median_seconds(contestant: Contestant) -> float:
    time.sleep(_SETTLE)
    times: list[float] = []
    while sum(times) < (_BUDGET if len(times) >= _FEWEST_REPEATS else _SLOW):
        times.append(_timed(contestant)[0])
    return statistics.median(times)


def run_once(contestant: Contestant) -> tuple[float, int, Any]:
    """Seconds, peak bytes beyond the input, and the answer. Kernels allocate nothing, so tracemalloc sees it all."""
    tracemalloc.start()
    try:
        seconds, answer = _timed(contestant)
        return seconds, tracemalloc.get_traced_memory()[1], answer
    finally:
        tracemalloc.stop()
