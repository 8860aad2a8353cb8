"""How much memory this process may use: the least of the machine's, a container's limit and ulimit's."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

_PROCESS, _GROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


class Limit(NamedTuple):
    """In bytes."""

    total: float
    free: float  # less what this process holds already, where the system says
    source: str


def tightest_limit() -> Limit:
    mapped, resident, data = _held()
    limits = [
        (_machine_memory(), resident, "this machine"),
        (_container_memory(), resident, "this container"),
        (_ulimit("RLIMIT_AS"), mapped, "ulimit -v"),
        (_ulimit("RLIMIT_DATA"), data, "ulimit -d"),
    ]
    return min((Limit(total, max(total - held, 0), source) for total, held, source in limits), key=lambda it: it.free)


def can_spare(size: float) -> bool:
    """Whether to spend this much on speed alone. What is free decides only near the limit, so that runs repeat."""
    limit = tightest_limit()
    return size <= min(limit.total / 2, limit.free * 0.8)


def _held() -> tuple[int, int, int]:
    """Address space, resident memory that no file backs, and data."""
    try:
        pages = [int(count) * os.sysconf("SC_PAGE_SIZE") for count in (_PROCESS / "statm").read_text().split()]
    except OSError:
        return 0, 0, 0
    return pages[0], pages[1] - pages[2], pages[5]


def _machine_memory() -> float:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else np.inf


@cache
def _container_memory() -> float:
    least = np.inf
    with suppress(OSError):
        for file in _limit_files():
            with suppress(OSError, ValueError):  # absent, or "max"
                least = min(least, int(file.read_text()))
    return least


def _limit_files() -> Iterator[Path]:
    """Of the process's control group and all above it, in either version. A container may see only the top one."""
    for line in (_PROCESS / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        for group in (Path(path.lstrip("/")) / "file").parents:
            if not controllers:
                yield _GROUPS / group / "memory.max"
            elif "memory" in controllers.split(","):
                yield _GROUPS / "memory" / group / "memory.limit_in_bytes"


def _ulimit(name: str) -> float:
    try:
        import resource
    except ImportError:  # Windows
        return np.inf
    limit = resource.getrlimit(getattr(resource, name))[0]
    return np.inf if limit == resource.RLIM_INFINITY else limit
