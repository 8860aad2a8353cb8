"""`KMeans`, the scikit-learn class: it checks input once and calls the driver."""

from operator import attrgetter
from typing import Any, Self

import numpy as np

from covey.compute.checks import check_choice, check_integer, check_number, is_dask
from covey.compute.estimators import (
    all_or_nothing,
    as_random,
    check_cluster_count,
    check_room_for_centres,
    rows_to_fit,
    warn_if_unfilled,
)
from covey.compute.rows import is_sparse
from covey.compute.threads import using_threads
from covey.kmeans.base import CentreModel
from covey.kmeans.heats import best_start
from covey.kmeans.limits import LimitedSearch, check_limits
from covey.kmeans.lloyd import Rules, Run, lloyd
from covey.kmeans.problem import Problem, pose
from covey.kmeans.refill import REFILLS
from covey.kmeans.relocation import relocate
from covey.kmeans.search import Search, search_for
from covey.kmeans.shard import AnyShard, Shard, on_sphere
from covey.kmeans.starts import count_runs, is_random, starting_centres


class KMeans(CentreModel):
    """Exact k-means, with scikit-learn's arguments, methods and attributes.

    `fit`, `predict` and `score` also take Dask arrays and data frames, and leave their rows on the workers.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array, callable or clusterer, default="k-means++"
        A callable is called as ``init(X, n_clusters, random_state=...)`` and gives the centres. A copy of a
        clusterer is fitted to a sample of the rows, and the means of its clusters are the centres.
    n_init : int or "auto", default="auto"
        Runs from different starts, of which the one with the least SSE is kept. "auto" is 1, but 10 for
        "random" or a callable when nothing is relocated. Given centres are run once.
    relocate : float or "auto", default="auto"
        The effort spent on escaping local optima by moving centres: 0 is none, and 3 searches about three
        times as long as 1. "auto" is 1 for dense rows with a named `init`, and otherwise 0.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" is spherical k-means: centres have length 1, and inertia is the sum of cosine distances.
    min_size, max_size : int or None, default=None
        Limits on the rows in each cluster. Every assignment is the best that keeps them. `predict` ignores them.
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
    trace : bool, default=False
        Keep every iteration in `trace_`.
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
        Each row's nearest centre; on a tie, the lowest-numbered. For Dask rows, a lazy Dask array.
    inertia_ : float
        The weighted sum of squared distances to those centres (SSE).
    cluster_inertia_ : array of shape (n_clusters,)
        Each cluster's part of that.
    central_rows_ : array of shape (n_clusters,)
        The number of each cluster's row nearest its centre; -1 for an empty cluster.
    trace_ : list of Step, or None
        For the start and each iteration of the final run: its `centres`, its `sse`, and the `moved_rows`
        with the clusters that they `moved_to`.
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
        relocate: float | str = "auto",
        metric: str = "euclidean",
        min_size: int | None = None,
        max_size: int | None = None,
        max_iter: int = 300,
        tol: float | None = 1e-4,
        moved_tol: float | None = None,
        sse_tol: float | None = None,
        stop_when: str = "any",
        refill: str = "farthest",
        n_local_trials: int | None = None,
        trace: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.relocate = relocate
        self.metric = metric
        self.min_size = min_size
        self.max_size = max_size
        self.max_iter = max_iter
        self.tol = tol
        self.moved_tol = moved_tol
        self.sse_tol = sse_tol
        self.stop_when = stop_when
        self.refill = refill
        self.n_local_trials = n_local_trials
        self.trace = trace
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.copy_x = copy_x
        self.algorithm = algorithm

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of the rows of `X`. A weight counts as that many copies of its row."""
        check_choice("metric", self.metric, ["euclidean", "cosine"])
        with using_threads(self.n_jobs), np.errstate(over="ignore"):
            problem, run = (self._fit_on_dask if is_dask(X) else self._fit_in_memory)(X, sample_weight)
        self.inertia_ = float(self._inertia(problem, run.sse))
        warn_if_unfilled(run.filled, len(run.centres))
        self.cluster_centers_, self.labels_ = problem.outward(run.centres), run.labels
        self.cluster_inertia_, self.central_rows_ = self._inertia(problem, run.cluster_sse), run.central_rows
        self.n_iter_, self.stop_reason_ = run.iterations, run.stop_reason
        self.trace_ = run.trace and [
            step._replace(centres=problem.outward(step.centres), sse=float(self._inertia(problem, step.sse)))
            for step in run.trace
        ]
        return self

    def _fit_in_memory(self, X: Any, sample_weight: Any) -> tuple[Problem, Run]:
        rows = rows_to_fit(self, X)
        count, rules = check_cluster_count(self.n_clusters, rows.shape[0]), self._rules()
        limits = self._limits(rows, sample_weight)
        check_room_for_centres(count, rows.shape[1])
        problem = pose(self._prepared(rows), sample_weight)
        if limits:
            return problem, self._limited_run(problem, rules, *limits)
        return problem, self._best_run(problem, rules)

    def _fit_on_dask(self, X: Any, sample_weight: Any) -> tuple[Problem, Run]:
        """Starts are found on a sample, and Lloyd's runs cover every row."""
        from covey.kmeans.dask.sample import weighted_sample
        from covey.kmeans.dask.shard import DaskShard

        for name in ("min_size", "max_size", "trace"):
            if getattr(self, name):
                raise ValueError(f"{name} cannot be used with Dask rows")
        rules, shard = self._rules(), DaskShard(self._blocks(X, sample_weight, fitting=True))
        count, problem = check_cluster_count(self.n_clusters, shard.height), shard.problem
        if is_random(self.init) or hasattr(self.init, "fit_predict") or self._effort(problem.rows):
            problem = weighted_sample(shard, count, as_random(self.random_state))
        return problem, self._best_run(problem, rules, shard)

    def _best_run(self, problem: Problem, rules: Rules, shard: AnyShard | None = None) -> Run:
        """Several starts are each run to the end, and only the best is relocated."""
        count, effort, random = int(self.n_clusters), self._effort(problem.rows), as_random(self.random_state)
        trials = None if self.n_local_trials is None else check_integer("n_local_trials", self.n_local_trials, 1)
        runs = count_runs(self.init, self.n_init, auto=1 if effort else 10)
        starts = [starting_centres(self.init, problem, count, random, trials) for _ in range(runs)]
        best = self._run(problem, starts, rules, shard) if runs > 1 or not effort else None
        if best and not effort:
            return best
        centres = relocate(problem.rows, problem.weights, best.centres if best else starts[0], effort, random)
        relocated = self._run(problem, [centres], rules, shard)
        return best if best and best.sse <= relocated.sse else relocated

    def _limited_run(self, problem: Problem, rules: Rules, smallest: int, largest: int) -> Run:
        """Go on from the run without limits, or from a better start if that run breaks them."""
        search = LimitedSearch(problem.rows, int(self.n_clusters), smallest, largest)  # first, as it may be refused
        free = self._best_run(problem, rules._replace(trace=False))
        centres, effort = free.centres, self._effort(problem.rows)
        sizes = np.bincount(free.labels, minlength=len(centres))
        if effort and not smallest <= sizes.min() <= sizes.max() <= largest:
            centres = best_start(search, centres, effort, as_random(self.random_state), self.metric == "cosine")
        return self._run(problem, [centres], rules, self._shard(problem, search))

    def _shard(self, problem: Problem, search: Search) -> Shard:
        return Shard(problem.rows, problem.weights, search, self.metric == "cosine")

    def _run(self, problem: Problem, starts: list[np.ndarray], rules: Rules, shard: AnyShard | None) -> Run:
        """The best of Lloyd's runs from these starts, by default over the problem's own rows."""
        shard = shard or self._shard(problem, search_for(problem.rows, len(starts[0])))

        def run_from(centres: np.ndarray) -> Run:
            run = lloyd(shard, _directions(centres) if shard.spherical else centres, rules)
            if self.verbose:
                print(
                    f"Inertia {self._inertia(problem, run.sse):g} after {run.iterations} iterations: {run.stop_reason}"
                )
            return run

        return min(map(run_from, starts), key=attrgetter("sse"))

    def _effort(self, rows: Any) -> float:
        if self.relocate == "auto":
            return float(isinstance(self.init, str) and not is_sparse(rows))
        effort = check_number("relocate", self.relocate)
        if effort and is_sparse(rows):
            raise ValueError("relocate needs dense rows. For sparse ones, raise n_init or use TruncatedSVD first.")
        return effort

    def _limits(self, rows: Any, sample_weight: Any) -> tuple[int, int] | None:
        if self.min_size is None and self.max_size is None:
            return None
        if sample_weight is not None or is_sparse(rows):
            raise ValueError(
                f"min_size and max_size cannot be used with {'sparse rows' if is_sparse(rows) else 'sample_weight'}"
            )
        return check_limits(self.min_size, self.max_size, len(rows), self.n_clusters)

    def _rules(self) -> Rules:
        check_choice("algorithm", self.algorithm, ["lloyd", "elkan"])
        tolerances = {"tol": self.tol, "moved_tol": self.moved_tol, "sse_tol": self.sse_tol}
        return Rules(
            max_iter=check_integer("max_iter", self.max_iter, 1),
            trace=bool(self.trace),
            stop_when=check_choice("stop_when", self.stop_when, ["any", "all"]),
            refill=check_choice("refill", self.refill, REFILLS),
            **{name: None if value is None else check_number(name, value) for name, value in tolerances.items()},
        )


def _directions(centres: np.ndarray) -> np.ndarray:
    """Starting centres of any length, scaled to length 1. A zero one takes the first axis."""
    exponents = np.frexp(np.abs(centres).max(axis=1, keepdims=True))[1]
    return on_sphere(np.ldexp(centres, -exponents), np.eye(1, centres.shape[1]))
