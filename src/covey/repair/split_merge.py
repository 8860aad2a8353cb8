"""`SplitMerge`, the scikit-learn class: it checks input once and calls the driver."""

from typing import Any, Self

import numpy as np

from covey.compute.checks import check_integer, refuse_overflow
from covey.compute.estimators import all_or_nothing, as_random, check_cluster_count, warn_if_unfilled
from covey.compute.threads import using_threads
from covey.hierarchy.base import TreeModel
from covey.hierarchy.tree import Tree
from covey.kmeans.problem import pose
from covey.repair.pieces import split_and_merge


class SplitMerge(TreeModel):
    """Clusters of any shape, size and density: k-means splits the rows into small pieces, which then merge.

    The clusters that last longest are those with the most rows standing highest above the valleys around them.

    Parameters
    ----------
    n_clusters : int, default=2
    n_pieces : int or None, default=None
        At least `n_clusters`, and 2. By default 8 times the square root of the number of distinct rows, but at most
        half of them and at most 2,048; and never fewer than 4 a cluster.
    n_neighbors : int, default=10
        The near rows from which density is measured. Fewer see narrower gaps, and more see through more noise.
        It is lowered where a cluster of average size could not hold that many.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads. By default every core that CPU affinity and OMP_NUM_THREADS allow. It never changes the result.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
        Clusters are numbered in the order of their first rows.
    pieces_ : int32 array of shape (n_samples,)
        Each row's piece, so that ``tree_.cut(k)[pieces_]`` labels the rows at any k.
    tree_ : Tree
        Its leaves are the pieces, with their weights. A height is the prominence of the weaker side of a merge.
    prototypes_ : Prototypes
        As for `AgglomerativeClustering`.

    Examples
    --------
    >>> import covey
    >>> from sklearn.datasets import make_circles
    >>> X, rings = make_circles(500, shuffle=False, noise=0.04, factor=0.5, random_state=0)
    >>> model = covey.SplitMerge(2, random_state=0).fit(X)
    >>> bool((model.labels_ == rings).all()), model.predict([[0, 1], [0, 0.5]]).tolist()
    (True, [0, 1])
    """

    metric = "euclidean"

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_pieces: int | None = None,
        n_neighbors: int = 10,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_pieces = n_pieces
        self.n_neighbors = n_neighbors
        self.random_state = random_state
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Build the tree of pieces of `X`, and cut it. A weight counts as that many copies of its row."""
        rows = self._rows(X)
        count = check_cluster_count(self.n_clusters, len(rows))
        piece_count = None if self.n_pieces is None else check_integer("n_pieces", self.n_pieces, max(count, 2))
        neighbour_count, random = check_integer("n_neighbors", self.n_neighbors, 1), as_random(self.random_state)
        with using_threads(self.n_jobs):
            problem = pose(rows, sample_weight)
            pieces, linkage = split_and_merge(
                problem.rows, problem.weights, count, piece_count, neighbour_count, random
            )
        weights = np.ldexp(problem.weights, problem.weight_exponent)
        refuse_overflow(sizes := np.bincount(pieces, weights), "the sum of sample_weight")
        tree, filled = Tree(linkage, sizes), min(count, len(sizes))
        warn_if_unfilled(filled, count)
        self.pieces_ = pieces
        self._keep(rows, tree, tree.cut(filled)[pieces], weights)
        return self
