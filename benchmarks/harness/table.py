"""The one table of results, which ends docs/benchmarks.md."""

import platform
import re
from importlib import metadata
from pathlib import Path

from benchmarks.harness.race import Race, Result
from covey.compute.threads import thread_count

_PAGE = Path(__file__).resolve().parents[2] / "docs" / "benchmarks.md"
_HEADING = "## Results\n"
_HEADER = [
    "| Race | covey | Peers, fastest first | Ratio | Target | Memory | Answer |",
    "|---|--:|---|--:|--:|--:|---|",
]


def row(race: Race, result: Result) -> str:
    peers = sorted(result.peer_seconds.items(), key=lambda peer: peer[1])
    ratio = peers[0][1] / result.seconds
    cells = [
        race.name,
        _duration(result.seconds),
        ", ".join(f"{name} {_duration(seconds)}" for name, seconds in peers),
        f"**{ratio:.3g}x**" if ratio < 999 else f"**{ratio:,.0f}x**",
        "" if race.target is None else f"{race.target:.3g}x" + (" (missed)" if ratio < race.target else ""),
        "" if result.peak_bytes is None else f"{result.peak_bytes / 1e6:,.1f} MB",
        result.note,
    ]
    return f"| {' | '.join(cells)} |"


def write(new_row: str, names: list[str]) -> None:
    """Put in one row. The others stay, in the order of `names`, unless their race is gone."""
    prose, _, results = _PAGE.read_text().partition(_HEADING)
    rows = {line.split(" | ")[0].removeprefix("| "): line for line in [*results.splitlines(), new_row]}
    lines = [prose + _HEADING, _setting(), "", *_HEADER, *(rows[name] for name in names if name in rows)]
    _PAGE.write_text("\n".join(lines) + "\n")


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _setting() -> str:
    from llvmlite.binding import get_host_cpu_name

    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    peers = [re.split(r"[^\w-]", line)[0] for line in metadata.requires("covey") if "'bench'" in line]
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in ["numpy", "numba", "scikit-learn", *peers] if name in installed]
    return (
        f"Last run on {model[1] if model else platform.machine()} ({get_host_cpu_name()}) with {thread_count()} "
        f"threads: Python {platform.python_version()}, {', '.join(versions)}."
    )
