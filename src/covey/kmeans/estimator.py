"""`KMeans`, the scikit-learn class: it checks input once and calls the driver."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from covey.compute.checks import (
    as_rows,
    as_weights,
    check_choice,
    check_integer,
    check_number,
    largest_magnitude,
    refuse_overflow,
    rescaled,
    safe_exponent,
)
from covey.compute.distances import pairwise, squared_errors
from covey.compute.estimators import as_random, check_cluster_count, rows_to_fit, rows_to_predict, warn_if_unfilled
from covey.compute.metrics import METRICS
from covey.compute.threads import using_threads
from covey.kmeans.lloyd import Rules, lloyd
from covey.kmeans.refill import REFILLS
from covey.kmeans.search import nearest_centres
from covey.kmeans.seeding import plus_plus, random_rows
from covey.kmeans.shard import Shard


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Exact k-means, with scikit-learn's arguments, methods and attributes.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features) or callable, default="k-means++"
        A callable is called as ``init(X, n_clusters, random_state=...)`` and gives the centres.
    n_init : int or "auto", default="auto"
        Runs from different starts, of which the one with the least SSE is kept. "auto" is 10 for "random"
        or a callable, and otherwise 1. Given centres are run once.
    max_iter : int, default=300
    tol : float or None, default=1e-4
        Stop once the centres' squared moves add up to at most `tol` times the columns' mean variance.
    moved_tol : float or None, default=None
        Stop once at most this share of the rows, by weight, changed cluster.
    sse_tol : float or None, default=None
        Stop once SSE fell by at most this share.
    stop_when : {"any", "all"}, default="any"
        How many of the tolerances that are not 0 or None must be met. A run always stops when no row
        changes cluster, and at `max_iter`.
    refill : {"farthest", "split"}, default="farthest"
        An empty cluster takes the row with the largest error, or half of the cluster with the largest SSE.
    n_local_trials : int or None, default=None
        Candidates for each k-means++ centre: by default 2 + log(n_clusters). 1 is plain k-means++.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads. By default every core that CPU affinity and OMP_NUM_THREADS allow. It never changes the result.
    verbose : int, default=0
        Print a line after each run.
    copy_x, algorithm
        Accepted as scikit-learn defines them, and without effect: `X` is never changed, and "lloyd" and
        "elkan" give the same result.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
    labels_ : int32 array of shape (n_samples,)
        Each row's nearest centre; on a tie, the lowest-numbered.
    inertia_ : float
        The weighted sum of squared distances to those centres (SSE).
    n_iter_ : int
    stop_reason_ : str
        "converged" when no row changed cluster, "max_iter", or the tolerances that were met, such as "tol"
        or "moved_tol and tol".

    Examples
    --------
    >>> import covey
    >>> model = covey.KMeans(2, init=[[0], [9]]).fit([[0], [1], [10], [11]])
    >>> model.cluster_centers_.tolist(), model.inertia_, model.stop_reason_
    ([[0.5], [10.5]], 1.0, 'converged')
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float | None = 1e-4,
        moved_tol: float | None = None,
        sse_tol: float | None = None,
        stop_when: str = "any",
        refill: str = "farthest",
        n_local_trials: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.moved_tol = moved_tol
        self.sse_tol = sse_tol
        self.stop_when = stop_when
        self.refill = refill
        self.n_local_trials = n_local_trials
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.copy_x = copy_x
        self.algorithm = algorithm

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of the rows of `X`. A weight counts as that many copies of its row."""
        given = rows_to_fit(self, X)
        count, rules = check_cluster_count(self.n_clusters, len(given)), self._rules()
        weights, random = as_weights(sample_weight, len(given)), as_random(self.random_state)
        with using_threads(self.n_jobs), np.errstate(over="ignore"):
            exponent = safe_exponent(largest_magnitude(given))
            unit = safe_exponent(weights.max())
            rows, weights = rescaled(given, exponent), rescaled(weights, unit)
            starts = [self._start(given, rows, weights, exponent, random) for _ in range(self._runs())]
            shard, best = Shard(rows, weights, count), None
            for start in starts:
                run = lloyd(shard, start, rules)
                if self.verbose:
                    sse = float(np.ldexp(run.sse, 2 * exponent + unit))
                    print(f"SSE {sse:g} after {run.iterations} iterations: {run.stop_reason}")
                best = run if best is None or run.sse < best.sse else best
            assert best is not None
            sse = float(np.ldexp(best.sse, 2 * exponent + unit))
        refuse_overflow(sse, "the sum of squared errors")
        warn_if_unfilled(best.filled, count)
        self.cluster_centers_, self.labels_, self.inertia_ = np.ldexp(best.centres, exponent), best.labels, sse
        self.n_iter_, self.stop_reason_, self._n_features_out = best.iterations, best.stop_reason, count
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest centre."""
        with using_threads(self.n_jobs):
            return nearest_centres(rows_to_predict(self, X), self._centres())

    def transform(self, X: Any) -> np.ndarray:
        """Each row's Euclidean distance to each centre: float32 for float32 input, and otherwise float64."""
        rows = rows_to_predict(self, X)
        single = rows.dtype == np.float32 and np.asarray(X[:1] if hasattr(X, "shape") else X).dtype == np.float32
        with using_threads(self.n_jobs), np.errstate(over="ignore"):
            rows, centres, exponent = self._in_range(rows)
            distances = pairwise(rows, centres, METRICS["euclidean"], np.float32 if single else np.float64)
            distances = np.ldexp(distances, exponent) if exponent else distances
        refuse_overflow(distances.max(), "a distance")
        return distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres."""
        rows = rows_to_predict(self, X)
        weights = as_weights(sample_weight, len(rows))
        with using_threads(self.n_jobs), np.errstate(over="ignore"):
            rows, centres, exponent = self._in_range(rows)
            errors = squared_errors(rows, centres, nearest_centres(rows, centres))
            sse = float(np.ldexp((errors * weights).sum(), 2 * exponent))
        refuse_overflow(sse, "the sum of squared errors")
        return -sse

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _centres(self) -> np.ndarray:
        return np.ascontiguousarray(self.cluster_centers_, np.float64)  # users may assign their own

    def _in_range(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        """Checked rows and the centres, divided by the power of two that keeps their squares finite."""
        centres = self._centres()
        exponent = safe_exponent(max(largest_magnitude(rows), np.abs(centres).max()))
        return rescaled(rows, exponent), rescaled(centres, exponent), exponent

    def _rules(self) -> Rules:
        check_choice("algorithm", self.algorithm, ["lloyd", "elkan"])
        tolerances = {"tol": self.tol, "moved_tol": self.moved_tol, "sse_tol": self.sse_tol}
        return Rules(
            max_iter=check_integer("max_iter", self.max_iter, 1),
            stop_when=check_choice("stop_when", self.stop_when, ["any", "all"]),
            refill=check_choice("refill", self.refill, REFILLS),
            **{name: None if value is None else check_number(name, value) for name, value in tolerances.items()},
        )

    def _runs(self) -> int:
        named = isinstance(self.init, str)
        if self.n_init == "auto":
            return 10 if callable(self.init) or (named and self.init == "random") else 1
        runs = check_integer("n_init", self.n_init, 1)
        return runs if named or callable(self.init) else 1

    def _start(
        self, given: np.ndarray, rows: np.ndarray, weights: np.ndarray, exponent: int, random: np.random.RandomState
    ) -> np.ndarray:
        """Starting centres for `rows`, which are the `given` ones divided by ``2**exponent``."""
        if isinstance(self.init, str):
            trials = None if self.n_local_trials is None else check_integer("n_local_trials", self.n_local_trials, 1)
            if check_choice("init", self.init, ["k-means++", "random"]) == "random":
                return rows[random_rows(weights, self.n_clusters, random)].astype(np.float64)
            return rows[plus_plus(rows, weights, self.n_clusters, random, trials)].astype(np.float64)
        centres = self.init(given, self.n_clusters, random_state=random) if callable(self.init) else self.init
        if np.shape(centres) != (shape := (self.n_clusters, rows.shape[1])):
            raise ValueError(f"init gives centres of shape {np.shape(centres)}, where the shape must be {shape}")
        centres = as_rows(centres)
        largest_magnitude(centres, "init")
        centres = rescaled(centres, exponent).astype(np.float64)
        if np.abs(centres).max() > 1e150:
            raise ValueError("Overflow: init has centres too far from the rows to measure")
        return centres
