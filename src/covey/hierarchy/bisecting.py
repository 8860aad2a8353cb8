"""`BisectingKMeans`, the scikit-learn class: it checks input once and calls the driver."""

from typing import Any, Self

import numpy as np

from covey.compute.checks import check_choice, check_integer, check_number
from covey.compute.estimators import (
    all_or_nothing,
    as_random,
    check_cluster_count,
    check_room_for_centres,
    rows_to_fit,
    warn_if_unfilled,
)
from covey.compute.threads import using_threads
from covey.hierarchy.splits import Plan, bisect
from covey.hierarchy.tree import Tree
from covey.kmeans.base import CentreModel
from covey.kmeans.lloyd import Rules, lloyd
from covey.kmeans.problem import Problem, pose
from covey.kmeans.search import search_for
from covey.kmeans.shard import Shard
from covey.kmeans.starts import starting_centres


class BisectingKMeans(CentreModel):
    """Top-down k-means that splits one cluster at a time, with scikit-learn's arguments, methods and attributes.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"random", "k-means++"} or callable, default="random"
        How each split starts. A callable is called as ``init(X, n_children, random_state=...)``.
    n_init : int, default=1
        Starts for each split, of which the one with the least SSE is kept.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Split the cluster with the largest SSE, or with the largest weight. On a tie, the oldest.
    branching : int, default=2
        Children of each split. The last has fewer if that gives `n_clusters`.
    refine : bool, default=False
        End with k-means over all the leaves, which mends groups that an early split parted.
    max_iter : int, default=300
    tol : float, default=1e-4
        As for `KMeans`, in each split and in the refinement.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads. By default every core that CPU affinity and OMP_NUM_THREADS allow. It never changes the result.
    verbose : int, default=0
        Print a line for each split.
    copy_x, algorithm
        Accepted, and without effect, as for `KMeans`.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
    labels_ : int32 array of shape (n_samples,)
        Clusters are numbered from left to right in the tree of splits.
    inertia_ : float
        The weighted sum of squared distances to the rows' own centres (SSE).
    tree_ : Tree
        The splits, before any refinement. Leaf i is cluster i, and a height is the SSE of the node that was split.
    n_iter_ : int
        Lloyd's iterations in all the runs that were kept.

    Examples
    --------
    >>> import covey
    >>> model = covey.BisectingKMeans(3, random_state=0).fit([[0], [1], [10], [11], [50], [51]])
    >>> model.inertia_, model.tree_.linkage[:, 2].tolist()
    (1.5, [101.0, 2801.5])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "random",
        n_init: int = 1,
        bisecting_strategy: str = "biggest_inertia",
        branching: int = 2,
        refine: bool = False,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.bisecting_strategy = bisecting_strategy
        self.branching = branching
        self.refine = refine
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.copy_x = copy_x
        self.algorithm = algorithm

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of the rows of `X`. A weight counts as that many copies of its row."""
        rows = rows_to_fit(self, X)
        plan = self._plan(rows.shape[0])
        check_room_for_centres(plan.leaves, rows.shape[1])
        with using_threads(self.n_jobs), np.errstate(over="ignore"):
            problem = pose(rows, sample_weight)
            splits, labels = bisect(problem, plan)
            centres, errors, weights = map(np.array, zip(*splits.leaves(), strict=True))
            sse, iterations = errors.sum(), sum(split.iterations for split in splits.splits)
            if self.refine:
                shard = Shard(problem.rows, problem.weights, search_for(problem.rows, plan.leaves))
                run = lloyd(shard, centres, plan.rules)
                centres, labels, sse, iterations = run.centres, run.labels, run.sse, iterations + run.iterations
        linkage = splits.linkage()
        linkage[:, 2] = problem.outward_sse(linkage[:, 2])
        self.tree_, self.inertia_ = (
            Tree(linkage, np.ldexp(weights, problem.weight_exponent)),
            float(problem.outward_sse(sse)),
        )
        self.cluster_centers_, self.labels_, self.n_iter_ = problem.outward(centres), labels, iterations
        splits.splits = [split._replace(centres=problem.outward(split.centres)) for split in splits.splits]
        self._splits = None if self.refine else splits
        warn_if_unfilled(int(np.count_nonzero(weights)), plan.leaves)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The leaf that each row reaches by taking the nearest centre at each split; if refined, its nearest centre."""
        rows = self._rows(X)
        if self._splits is None:
            return super().predict(X)
        with using_threads(self.n_jobs):
            return self._splits.descend(rows)

    def _plan(self, rows: int) -> Plan:
        check_choice("algorithm", self.algorithm, ["lloyd", "elkan"])
        if not callable(self.init):
            check_choice("init", self.init, ["random", "k-means++"])
        strategy = check_choice("bisecting_strategy", self.bisecting_strategy, ["biggest_inertia", "largest_cluster"])
        runs, random = check_integer("n_init", self.n_init, 1), as_random(self.random_state)

        def starts(part: Problem, count: int) -> list[np.ndarray]:
            if self.verbose:
                print(f"Splitting {len(part.weights):,} rows into {count}")
            return [starting_centres(self.init, part, count, random) for _ in range(runs)]

        return Plan(
            check_cluster_count(self.n_clusters, rows),
            check_integer("branching", self.branching, 2),
            strategy == "largest_cluster",
            Rules(check_integer("max_iter", self.max_iter, 1), check_number("tol", self.tol)),
            starts,
        )
