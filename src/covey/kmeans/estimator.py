"""`KMeans`, the scikit-learn class: it checks input once and calls the driver."""

from typing import Any, Self

import numpy as np

from covey.compute.checks import check_choice, check_integer, check_number
from covey.compute.estimators import as_random, check_cluster_count, rows_to_fit, warn_if_unfilled
from covey.compute.threads import using_threads
from covey.kmeans.base import CentreModel
from covey.kmeans.lloyd import Rules, lloyd
from covey.kmeans.problem import pose
from covey.kmeans.refill import REFILLS
from covey.kmeans.shard import Shard
from covey.kmeans.starts import count_runs, starting_centres


class KMeans(CentreModel):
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
        rows, random = rows_to_fit(self, X), as_random(self.random_state)
        count, rules = check_cluster_count(self.n_clusters, len(rows)), self._rules()
        trials = None if self.n_local_trials is None else check_integer("n_local_trials", self.n_local_trials, 1)
        with using_threads(self.n_jobs), np.errstate(over="ignore"):
            problem = pose(rows, sample_weight)
            runs = range(count_runs(self.init, self.n_init, auto=10))
            starts = [starting_centres(self.init, problem, count, random, trials) for _ in runs]
            shard, best = Shard(problem.rows, problem.weights, count), None
            for start in starts:
                run = lloyd(shard, start, rules)
                if self.verbose:
                    print(f"SSE {problem.outward_sse(run.sse):g} after {run.iterations} iterations: {run.stop_reason}")
                best = run if best is None or run.sse < best.sse else best
            assert best is not None
        self.inertia_ = float(problem.outward_sse(best.sse))
        warn_if_unfilled(best.filled, count)
        self.cluster_centers_, self.labels_ = problem.outward(best.centres), best.labels
        self.n_iter_, self.stop_reason_ = best.iterations, best.stop_reason
        return self

    def _rules(self) -> Rules:
        check_choice("algorithm", self.algorithm, ["lloyd", "elkan"])
        tolerances = {"tol": self.tol, "moved_tol": self.moved_tol, "sse_tol": self.sse_tol}
        return Rules(
            max_iter=check_integer("max_iter", self.max_iter, 1),
            stop_when=check_choice("stop_when", self.stop_when, ["any", "all"]),
            refill=check_choice("refill", self.refill, REFILLS),
            **{name: None if value is None else check_number(name, value) for name, value in tolerances.items()},
        )
