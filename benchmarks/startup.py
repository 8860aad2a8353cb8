"""Whole processes, with an empty cache and a full one, against one that fits a tiny table in scikit-learn."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness.race import Race, Result, compete, require

DEMO = Path(__file__).parents[1] / "examples" / "customers.csv"
FIT = """
import numpy as np
from {} import KMeans
print(KMeans(5, random_state=0).fit(np.random.default_rng(0).normal(size=(1000, {}))).inertia_)
"""


def races() -> Iterator[Race]:
    for columns in 4, 128:
        yield Race(f"First fit, 1,000 x {columns} float64, k=5", 1 / 5, partial(fit, columns, first=True))
    yield Race("Later fit, 1,000 x 4 float64, k=5", 1 / 1.5, partial(fit, 4, first=False))
    yield Race("First command, customers.csv", 1 / 10, first_command)


def fit(columns: int, first: bool) -> Result:
    def check(ours: bytes, peers: dict[str, bytes]) -> str:
        excess = float(ours) / float(*peers.values()) - 1
        require(excess <= 0.1, f"SSE is {excess:.2%} above scikit-learn's")
        return f"SSE {excess:+z.3%}"

    ours = partial(_python, "-c", FIT.format("covey", columns), first=first)
    return compete(ours, _scikit_learn(columns), check, memory=False)


def first_command() -> Result:
    def ours() -> bytes:
        with TemporaryDirectory() as out:
            return _python("-m", "covey.cli", "cluster", str(DEMO), "--out", out, "--json", first=True)

    def check(summary: bytes, _: dict[str, bytes]) -> str:
        require((k := json.loads(summary)["k"]) == 4, f"it found {k} of the table's 4 groups")
        return f"k={k}"

    return compete(ours, _scikit_learn(4), check, memory=False)


def _scikit_learn(columns: int) -> dict[str, partial[bytes]]:
    return {"scikit-learn": partial(_python, "-c", FIT.format("sklearn.cluster", columns))}


def _python(*arguments: str, first: bool = False) -> bytes:
    with TemporaryDirectory() as empty:
        environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if first else {})
        return subprocess.check_output([sys.executable, *arguments], env=environment)
