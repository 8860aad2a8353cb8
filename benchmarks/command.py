"""The whole command against the script that an analyst would write, each in a process of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from benchmarks.harness.data import overlapping, shared_file
from benchmarks.harness.race import Race, Result, Skipped, compete, require

ROWS, COLUMNS, GROUPS = 1_000_000, 20, 6
MOST_BYTES = 3e9
SCRIPT = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import StandardScaler

numbers = pd.read_csv(sys.argv[1]).select_dtypes("number")
X = StandardScaler().fit_transform(numbers.fillna(numbers.median()))
sample = 10_000 if len(X) > 10_000 else None
fits = {k: KMeans(k, n_init=10, random_state=0).fit_predict(X) for k in range(2, 11)}
print(max(fits, key=lambda k: silhouette_score(X, fits[k], sample_size=sample, random_state=0)))
"""


def races() -> Iterator[Race]:
    yield Race("Command, cc_general", 2, lambda: command(shared_file("tables/cc_general.csv"), 8950))
    yield Race(f"Command, {ROWS:,} x {COLUMNS} CSV", 1, large)


def large() -> Result:
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        pl.DataFrame(overlapping(ROWS, COLUMNS, GROUPS)).write_csv(path, float_precision=4)
        return command(path, ROWS)


def command(path: Path, rows: int) -> Result:
    if not find_spec("pandas") or not sys.platform.startswith("linux"):
        raise Skipped("it needs pandas, and Linux to measure a process's memory")
    script = partial(subprocess.check_output, [sys.executable, "-c", SCRIPT, path])
    return compete(partial(_cluster, path), {"pandas and scikit-learn": script}, partial(_check, rows), memory=False)


def _cluster(path: Path) -> tuple[dict[str, Any], int]:
    """The summary, and the process's peak memory."""
    with TemporaryDirectory() as out:
        arguments = [sys.executable, "-m", "covey.cli", "cluster", path, "--out", out]
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        require(status == 0, "the command failed")
        return json.loads(Path(out, "summary.json").read_text("utf-8")), 1024 * usage.ru_maxrss


def _check(rows: int, ours: tuple[dict[str, Any], int], peers: dict[str, bytes]) -> str:
    (summary, peak), (theirs,) = ours, peers.values()
    require(sum(cluster["size"] for cluster in summary["clusters"]) == rows, "not every row has a cluster")
    require(peak < MOST_BYTES, f"the process took {peak / 1e9:.1f} GB")
    return f"k={summary['k']} (the script: {int(theirs)}), {peak / 1e9:.2f} GB in all"
