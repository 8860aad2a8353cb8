"""`choose_k` against the usual scikit-learn loop. `python -m benchmarks.selection` measures how often it is right."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

import covey
from benchmarks.harness.data import compact_sets, overlapping, public
from benchmarks.harness.race import Race, Result, Skipped, compete, require
from benchmarks.harness.shapes import CLOUDS, cloud, mixture

TRUE_K = 6
SEEDS = range(1000, 1030)


def races() -> Iterator[Race]:
    yield Race("Choose k, 20,000 x 16 float64", 10, against_loop)
    yield Race("Choose k, 1,000,000 x 16 float64, against 20,000 rows", 0.02, against_fewer_rows)


def against_loop() -> Result:
    X = overlapping(20_000, 16, TRUE_K)

    def loop() -> int:
        def score(k: int) -> float:
            labels = KMeans(k, n_init=10, random_state=0).fit_predict(X)
            return silhouette_score(X, labels)

        return max(range(2, 11), key=score)

    def check(choice: Any, peers: dict[str, int]) -> str:
        theirs = peers["scikit-learn"]
        require(abs(choice.k - TRUE_K) <= abs(theirs - TRUE_K), f"k={choice.k} is further from {TRUE_K} than {theirs}")
        return f"k={choice.k} ({choice.verdict}) of {TRUE_K} overlapping groups; the loop says {theirs}"

    return compete(partial(covey.choose_k, X), {"scikit-learn": loop}, check)


def against_fewer_rows() -> Result:
    X = overlapping(1_000_000, 16, TRUE_K)

    def check(choice: Any, peers: dict[str, Any]) -> str:
        fewer = peers["covey on 20,000 rows"]
        require(abs(choice.k - fewer.k) <= 1, f"k={choice.k}, but {fewer.k} on fewer rows")
        return f"k={choice.k} ({choice.verdict}), from a sample of {len(choice.rows):,}"

    return compete(partial(covey.choose_k, X), {"covey on 20,000 rows": partial(covey.choose_k, X[:20_000])}, check)


def labelled_sets() -> None:
    truths, misses = compact_sets(), {}
    for name, k in truths.items():
        found = covey.choose_k(public(name, folder="labelled"), range(1, 61 if k > 10 else 21)).k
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
    with suppress(Skipped):
        labelled_sets()
    mixtures()
    false_alarms()
