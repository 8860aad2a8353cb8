"""`AgglomerativeClustering`, the scikit-learn class over `linkage`."""

import heapq
from typing import Any, Self

import numpy as np
import sklearn.cluster
from sklearn.utils.validation import check_memory

from covey.compute.checks import check_choice, check_number
from covey.compute.estimators import all_or_nothing, check_cluster_count
from covey.compute.threads import using_threads
from covey.hierarchy.base import TreeModel
from covey.hierarchy.linkage import linkage
from covey.hierarchy.tree import Tree

_CONSTRAINABLE = ["ward", "single", "complete", "average"]
_EUCLIDEAN = ["ward", "centroid", "median"]


class AgglomerativeClustering(TreeModel):
    """Exact bottom-up clustering without the matrix of distances, with scikit-learn's arguments and attributes.

    Parameters
    ----------
    n_clusters : int or None, default=2
        None if, and only if, `distance_threshold` is given.
    metric : str, callable or None, default=None
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine" and "correlation" need no matrix. Any other
        name that scikit-learn knows does, as does a function of two rows, or of all rows that gives their square
        matrix. "precomputed" takes that matrix as `X`. None is "euclidean", but refuses what looks like one.
    linkage : {"ward", "single", "complete", "average", "weighted", "centroid", "median"}, default="ward"
        "ward", "centroid" and "median" are Euclidean only.
    distance_threshold : float or None, default=None
        No cluster holds a merge at or above this height.
    connectivity : matrix, callable or None, default=None
        Which rows may merge. scikit-learn then builds the tree, at its own speed and with its four linkages.
    memory : str, joblib.Memory or None, default=None
        Where to cache trees.
    n_jobs : int or None, default=None
        Threads. By default every core that CPU affinity and OMP_NUM_THREADS allow. It never changes the result.
    compute_full_tree, compute_distances
        Accepted, and without effect: the whole tree and its distances are always kept.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
        Numbered as scikit-learn would; under the linkages that it lacks, in the order of the clusters' first rows.
    tree_ : Tree
        To cut again without another fit.
    prototypes_ : Prototypes or None
        The means by which `predict` labels rows, and their `agreement` with `labels_`. None, and `predict`
        refuses, if the metric needs a matrix.
    children_ : int64 array of shape (n_samples - 1, 2)
    distances_ : array of shape (n_samples - 1,)
    n_clusters_, n_leaves_, n_connected_components_ : int

    Examples
    --------
    >>> import covey
    >>> model = covey.AgglomerativeClustering(2, linkage="single").fit([[0], [2], [3], [10]])
    >>> model.labels_.tolist(), model.distances_.tolist(), model.predict([[9]]).tolist()
    ([0, 0, 0, 1], [1.0, 2.0, 7.0], [1])
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = None,
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree of the rows of `X`, and cut it."""
        rows = self._rows(X)
        self._check_arguments(len(rows))
        if self.connectivity is None:
            tree, self.n_connected_components_ = self._free_tree(rows), 1
            labels = self._cut_below_threshold(tree) if self.n_clusters is None else tree.cut(self.n_clusters)
            labels = _in_heap_order(tree, labels) if self.linkage in _CONSTRAINABLE else labels
        else:
            tree, labels, self.n_connected_components_ = self._constrained_tree(rows)
        self._keep(rows, tree, labels)
        self._warn_if_copies_part(self.n_clusters or 1)
        self.children_, self.distances_ = tree.linkage[:, :2].astype(np.int64), tree.linkage[:, 2].copy()
        self.n_clusters_, self.n_leaves_ = int(self.labels_.max()) + 1, len(rows)
        return self

    def _check_arguments(self, rows: int) -> None:
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("Exactly one of n_clusters and distance_threshold must be set, and the other must be None")
        if self.n_clusters is None:
            check_number("distance_threshold", self.distance_threshold)
        else:
            check_cluster_count(self.n_clusters, rows)
        check_choice("linkage", self.linkage, [*_CONSTRAINABLE, "weighted", "centroid", "median"])
        if self.connectivity is not None:
            check_choice("With connectivity, linkage", self.linkage, _CONSTRAINABLE)
        if self.linkage in _EUCLIDEAN and self._metric_name() != "euclidean":
            raise ValueError(f"linkage={self.linkage!r} needs Euclidean rows, not metric={self.metric!r}")

    def _free_tree(self, rows: np.ndarray) -> Tree:
        if len(rows) == 1:
            return Tree(np.empty((0, 4)))
        build = linkage if self.memory is None else check_memory(self.memory).cache(linkage)
        with using_threads(self.n_jobs):
            return Tree(build(self._measured(rows), self.linkage, self._metric_name()))

    def _constrained_tree(self, rows: np.ndarray) -> tuple[Tree, np.ndarray, int]:
        """Also gives scikit-learn's labels, and its number of connected components."""
        peer = sklearn.cluster.AgglomerativeClustering(
            self.n_clusters,
            metric=self.metric or "euclidean",
            memory=self.memory,
            connectivity=self.connectivity,
            compute_full_tree=True,
            linkage=self.linkage,
            distance_threshold=self.distance_threshold,
            compute_distances=True,
        ).fit(rows.astype(np.float64))
        counts = [1] * len(rows)
        for left, right in peer.children_.tolist():
            counts.append(counts[left] + counts[right])
        tree = Tree(np.column_stack([peer.children_, peer.distances_, counts[len(rows) :]]))
        return tree, peer.labels_.astype(np.int32), peer.n_connected_components_

    def _cut_below_threshold(self, tree: Tree) -> np.ndarray:
        threshold = self.distance_threshold
        return tree.cut(height=np.nextafter(float(threshold), 0)) if threshold else tree.cut(tree.n_leaves)


def _in_heap_order(tree: Tree, labels: np.ndarray) -> np.ndarray:
    """scikit-learn's numbers for a cut: each cluster's place in a heap of nodes, whose latest is split in turn."""
    leaves, children = tree.n_leaves, tree.linkage[:, :2].astype(np.int64)
    heap = [2 - 2 * leaves]  # negated, so that the latest is on top
    for _ in range(labels.max()):
        left, right = children[-heap[0] - leaves].tolist()
        heapq.heappush(heap, -left)
        heapq.heappushpop(heap, -right)
    numbers = np.empty(len(heap), np.int32)
    numbers[labels[tree.first_leaves(-np.array(heap))]] = np.arange(len(heap))
    return numbers[labels]
