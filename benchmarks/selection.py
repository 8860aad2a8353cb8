"""`choose_k` against the usual scikit-learn loop. `python -m benchmarks.selection` measures how often it is right."""

import csv
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

import covey
from benchmarks.harness.data import SHARED, overlapping
from benchmarks.harness.race import Race, Result, compete, require
from benchmarks.harness.shapes import CLOUDS, cloud, mixture

TRUE_K = 6
SEEDS = range(1000, 1030)


def races() -> Iterator[Race]:
    yield Race("Choose k, 20,000 x 16 float64", 10, partial(against_loop, 20_000, None))
    yield Race("Choose k, 200,000 x 16 float64, both sampling", None, partial(against_loop, 200_000, 10_000))


def against_loop(rows: int, sample_size: int | None) -> Result:
    X = overlapping(rows, 16, TRUE_K)

    def loop() -> int:
        def score(k: int) -> float:
            labels = KMeans(k, n_init=10, random_state=0).fit_predict(X)
            return silhouette_score(X, labels, sample_size=sample_size, random_state=0)

        return max(range(2, 11), key=score)

    def check(choice: Any, peers: dict[str, int]) -> str:
        theirs = peers["scikit-learn"]
        require(abs(choice.k - TRUE_K) <= abs(theirs - TRUE_K), f"k={choice.k} is further from {TRUE_K} than {theirs}")
        return f"k={choice.k} ({choice.verdict}) of {TRUE_K} overlapping groups; the loop says {theirs}"

    return compete(partial(covey.choose_k, X), {"scikit-learn": loop}, check)


def labelled_sets() -> None:
    with (SHARED / "labelled" / "index.csv").open() as index:
        truths = {entry["name"]: int(entry["k"]) for entry in csv.DictReader(index) if entry["compact"] == "1"}
    misses = {}
    for name, k in truths.items():
        found = covey.choose_k(np.load(SHARED / "labelled" / f"{name}.npz")["X"], range(1, 61 if k > 10 else 21)).k
        if found != k:
            misses[name] = f"{found} for {k}"
    print(f"True k on compact labelled sets: {len(truths) - len(misses)} of {len(truths)}. Missed: {misses}")


def mixtures() -> None:
    errors = Counter(covey.choose_k(X).k - k for X, k in map(mixture, SEEDS))
    print(f"True k on synthetic mixtures: {errors[0]} of {len(SEEDS)}. Sets by error: {dict(errors)}")


def false_alarms() -> None:
    verdicts = [(kind, covey.choose_k(cloud(kind, seed)).verdict) for kind in CLOUDS for seed in SEEDS]
    alarms = Counter(kind for kind, verdict in verdicts if verdict in ("natural", "partly"))
    print(f"False alarms on structureless rows: {alarms.total()} of {len(verdicts)}. By kind: {dict(alarms)}")


if __name__ == "__main__":
    if (SHARED / "labelled").is_dir():
        labelled_sets()
    mixtures()
    false_alarms()
