"""The rows under study, checked and sampled once, and the two questions that a verdict asks of them."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from covey.compute.angles import has_direction
from covey.compute.checks import as_rows, check_choice, check_integer, read_only
from covey.compute.estimators import as_random
from covey.compute.metrics import unit_rows
from covey.kmeans.problem import pose
from covey.scores.centres import sse
from covey.selection.columns import source_columns
from covey.selection.separation import Separator
from covey.selection.sweep import Sweep

SAMPLE_SIZE = 20_000
_SHUFFLED_ROWS, _MOST_SHUFFLES = 2000, 8  # a small table is shuffled several times, since one result is noisy


class Study:
    """The arguments are those of `choose_k`."""

    def __init__(
        self,
        X: Any,
        estimator: Any,
        groups: Iterable[Hashable] | None,
        categorical: Iterable[Hashable] | None,
        by: str | None,
        sample_size: int | None,
        random_state: Any,
    ) -> None:
        if issparse(X):
            raise ValueError("X must be dense. Reduce sparse rows first, with TruncatedSVD for example.")
        self.estimator, self.metric = estimator, _metric(estimator)
        self.by = check_choice("by", by or _criterion(estimator), ["silhouette", "connectivity", "elbow"])
        self.seed = int(as_random(random_state).randint(2**31 - 1))
        self.problem = pose(as_rows(X))
        rows = unit_rows(self.problem.rows) if self.metric == "cosine" else self.problem.rows
        self.columns = source_columns(rows.shape[1], groups, categorical)
        self.total = len(rows)
        size = self.total if sample_size is None else min(check_integer("sample_size", sample_size, 2), self.total)
        self.picks = np.sort(self.random().choice(self.total, size, replace=False))
        self.rows = read_only(rows[self.picks].astype(np.float64, copy=False))

    def random(self) -> np.random.Generator:
        """A new generator, so that no answer depends on what was asked before."""
        return np.random.default_rng(self.seed)

    def sweep(self, rows: np.ndarray) -> Sweep:
        return Sweep(read_only(rows), self.estimator, self.seed)

    @cached_property
    def separation(self) -> Separator:
        return Separator(self.rows, self.columns, self.by == "connectivity", self.random())

    @cached_property
    def total_sse(self) -> float:
        return sse(self.rows, np.zeros(len(self.rows), int))

    def gain(self, labels: np.ndarray, within: np.ndarray | None = None) -> float:
        """How much less SSE these clusters have than as many in shuffled rows, as a share of the latter."""
        k, random, errors = int(labels.max()) + 1, self.random(), []
        for _ in range(np.clip(_SHUFFLED_ROWS // len(labels), 1, _MOST_SHUFFLES)):
            rows = self.columns.shuffled(self.rows, random, np.zeros_like(labels) if within is None else within)
            lost = ~has_direction(rows, self.metric)  # The estimator would refuse these, so they stay as they were.
            rows[lost] = self.rows[lost]
            errors.append(sse(rows, self.sweep(rows).labellings([k])[k]))
        return float(1 - sse(self.rows, labels) / np.mean(errors)) if any(errors) else 0.0


def _metric(estimator: Any) -> Any:
    if estimator is not None and not (hasattr(estimator, "n_clusters") and hasattr(estimator, "fit_predict")):
        raise ValueError(f"estimator must be a scikit-learn clusterer with n_clusters, not {estimator!r}")
    metric = getattr(estimator, "metric", None) or "euclidean"
    if "precomputed" in (metric, getattr(estimator, "affinity", None)):
        raise ValueError("A verdict needs rows to project and shuffle, which a precomputed matrix does not have")
    return metric


def _criterion(estimator: Any) -> str:
    """The measure must match the method: centres say nothing of a ring."""
    any_shape = getattr(estimator, "linkage", None) == "single" or type(estimator).__name__ == "SplitMerge"
    return "connectivity" if any_shape else "silhouette"
