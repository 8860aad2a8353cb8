"""`KMedoids`, the scikit-learn class: it checks input once and calls a search."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from covey.compute.checks import as_weights, check_choice, check_integer, refuse_overflow, rescaled, safe_exponent
from covey.compute.estimators import (
    all_or_nothing,
    as_random,
    check_cluster_count,
    rows_to_fit,
    rows_to_predict,
    warn_if_unfilled,
)
from covey.compute.metrics import refuse_distances_as_rows
from covey.compute.threads import using_threads
from covey.medoids.measures import choose_measure
from covey.medoids.search import Plan, search_all, search_samples

_SMALL = 1000  # rows, up to which more starts are all but free


class KMedoids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Clusters around real rows, under any distance, by FasterPAM's swaps.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : str, callable or None, default=None
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine" and "correlation" need no matrix. Any other
        name that scipy knows, or a function of two rows, does. With "precomputed", ``X[i, j]`` is the distance
        from row i to the fitted row j. None is "euclidean", but refuses what looks like a matrix of distances.
    metric_params : dict or None, default=None
        Arguments of scipy's metric or of the function, such as ``{"p": 3}``.
    method : {"fasterpam", "clara"}, default="fasterpam"
        "fasterpam" ends where no swap of a medoid for a row lowers the cost. "clara" is approximate: it
        searches only samples, and keeps the medoids that serve all rows best.
    sample_size : int or None, default=None
        Rows in each of CLARA's samples: by default 4000 + 4 * n_clusters.
    init : {"auto", "k-medoids++", "build"} or array of n_clusters row numbers, default="auto"
        The first start; any others are "k-medoids++". "auto" is PAM's "build" up to 1,000 rows.
    n_init : int or "auto", default="auto"
        Starts, or CLARA's samples. "auto" is 5 samples; or else 10 starts up to 1,000 rows, and 1 beyond
        that or from given rows.
    max_iter : int, default=300
        The most passes over the candidates. A fit that needs more warns.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads. By default every core that CPU affinity and OMP_NUM_THREADS allow. It never changes the result.

    Attributes
    ----------
    medoid_indices_ : int64 array of shape (n_clusters,)
        The medoids' row numbers, in rising order.
    cluster_centers_ : float64 array of shape (n_clusters, n_features), or None under "precomputed"
    labels_ : int32 array of shape (n_samples,)
        Each row's nearest medoid; on a tie, the lowest-numbered.
    inertia_ : float
        The cost: the weighted sum of all rows' distances to their medoids.
    n_iter_ : int
        Passes in the run that was kept.

    Examples
    --------
    >>> import covey
    >>> model = covey.KMedoids(2, metric="manhattan").fit([[0], [1], [2], [10], [11], [15]])
    >>> model.medoid_indices_.tolist(), model.inertia_
    ([1, 4], 7.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Any = None,
        metric_params: dict[str, Any] | None = None,
        method: str = "fasterpam",
        sample_size: int | None = None,
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.method = method
        self.sample_size = sample_size
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the medoids among the rows of `X`. A weight counts as that many copies of its row."""
        rows = rows_to_fit(self, X)
        count, given = check_cluster_count(self.n_clusters, len(rows)), as_weights(sample_weight, len(rows))
        size, weight_exponent = self._sample_size(count, len(rows)), safe_exponent(given.max())
        plan, weights = self._plan(count, len(rows), size), rescaled(given, weight_exponent)
        if self.metric is None:
            refuse_distances_as_rows(rows)
        with using_threads(self.n_jobs), np.errstate(over="ignore"):
            measure = choose_measure(
                "euclidean" if self.metric is None else self.metric, self.metric_params, rows, given
            )
            space, exponent = measure.space(rows)
            run = search_all(space, weights, plan) if size is None else search_samples(space, weights, plan, size)
            medoids = np.sort(run.medoids)
            found = space.nearest(medoids)
            cost = float(np.ldexp((weights * found.distance).sum(), exponent + weight_exponent))
        refuse_overflow(cost, "the sum of distances")
        warn_if_unfilled(int(np.count_nonzero(np.bincount(found.target, weights))), count)
        if not run.converged:
            warnings.warn(f"Swaps may remain after max_iter={plan.max_iter} passes", ConvergenceWarning, stacklevel=3)
        self._measure, self._n_features_out = measure, count
        self.medoid_indices_, self.labels_, self.inertia_, self.n_iter_ = medoids, found.target, cost, run.passes
        self.cluster_centers_ = None if self.metric == "precomputed" else rows[medoids].astype(np.float64)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest medoid. Under "precomputed", `X` holds distances to all the fitted rows."""
        return self._nearest(X)[0]

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to each medoid, in float64."""
        rows = rows_to_predict(self, X)
        with using_threads(self.n_jobs), np.errstate(over="ignore"):
            distances = self._measure.distances(rows, self._targets())
        refuse_overflow(distances.max(), "a distance")
        return distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of distances to the nearest medoids."""
        distances = self._nearest(X)[1]
        with np.errstate(over="ignore"):
            cost = float((as_weights(sample_weight, len(distances)) * distances).sum())
        refuse_overflow(cost, "the sum of distances")
        return -cost

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _nearest(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        rows = rows_to_predict(self, X)
        with using_threads(self.n_jobs), np.errstate(over="ignore"):
            return self._measure.nearest(rows, self._targets())

    def _targets(self) -> np.ndarray:
        return self.medoid_indices_ if self.cluster_centers_ is None else self.cluster_centers_

    def _sample_size(self, count: int, rows: int) -> int | None:
        """None when all rows are searched."""
        if check_choice("method", self.method, ["fasterpam", "clara"]) == "fasterpam":
            if self.sample_size is not None:
                raise ValueError(f"sample_size={self.sample_size!r} needs method='clara'")
            return None
        size = 4000 + 4 * count if self.sample_size is None else check_integer("sample_size", self.sample_size, count)
        return size if size < rows else None

    def _plan(self, count: int, rows: int, sample_size: int | None) -> Plan:
        first: str | np.ndarray
        if isinstance(self.init, str):
            first, runs = check_choice("init", self.init, ["auto", "k-medoids++", "build"]), 10 if rows <= _SMALL else 1
            if first == "auto":
                first = "build" if rows <= _SMALL else "k-medoids++"
        else:
            first, runs = _given_rows(self.init, count, rows), 1
        if not (isinstance(self.n_init, str) and self.n_init == "auto"):
            runs = check_integer("n_init", self.n_init, 1)
        elif sample_size is not None:
            runs = 5
        return Plan(count, first, runs, check_integer("max_iter", self.max_iter, 1), as_random(self.random_state))


def _given_rows(init: Any, count: int, rows: int) -> np.ndarray:
    numbers = np.asarray(init)
    shaped = numbers.shape == (count,) and numbers.dtype.kind in "iu"
    if not (shaped and len(np.unique(numbers)) == count and 0 <= numbers.min() <= numbers.max() < rows):
        raise ValueError(f"init must be a name or {count} different row numbers below {rows}, not {init!r}")
    return numbers.astype(np.int64)
