"""`Diana`, the scikit-learn class: it checks input once and calls the divisive driver."""

from typing import Any, Self

import numpy as np

from covey.compute.checks import refuse_overflow, rescaled
from covey.compute.estimators import all_or_nothing, check_cluster_count
from covey.compute.metrics import METRICS, in_safe_units
from covey.compute.threads import using_threads
from covey.hierarchy.base import TreeModel
from covey.hierarchy.divisive import divide
from covey.hierarchy.merges import linkage_matrix
from covey.hierarchy.splinter import GIVEN
from covey.hierarchy.tree import Tree


class Diana(TreeModel):
    """Exact top-down clustering by splinter groups (Kaufman and Rousseeuw's DIANA), without the matrix of distances.

    Parameters
    ----------
    n_clusters : int, default=2
    metric : str, callable or None, default=None
        As for `AgglomerativeClustering`.
    n_jobs : int or None, default=None
        Threads. By default every core that CPU affinity and OMP_NUM_THREADS allow. It never changes the result.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
        Clusters are numbered in the order of their first rows.
    tree_ : Tree
        Every split down to single rows. A height is the diameter of the cluster that was split.
    divisive_coefficient_ : float
    prototypes_ : Prototypes or None
        As for `AgglomerativeClustering`.

    Examples
    --------
    >>> import covey
    >>> model = covey.Diana(2).fit([[0], [2], [3], [10]])
    >>> model.labels_.tolist(), model.tree_.linkage[:, 2].tolist()
    ([0, 0, 0, 1], [1.0, 3.0, 10.0])
    """

    def __init__(self, n_clusters: int = 2, *, metric: Any = None, n_jobs: int | None = None) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree of the rows of `X`, and cut it."""
        rows = self._rows(X)
        count = check_cluster_count(self.n_clusters, len(rows))
        with using_threads(self.n_jobs):
            tree = _tree_of(self._measured(rows), self._metric_name())
        self._keep(rows, tree, tree.cut(count))
        self._warn_if_copies_part(count)
        self.divisive_coefficient_ = tree.divisive_coefficient
        return self


def _tree_of(values: np.ndarray, name: str) -> Tree:
    values, exponent = in_safe_units(values, name)
    left, right, heights = divide(values, METRICS.get(name, GIVEN))
    heights = rescaled(heights, -exponent)
    refuse_overflow(heights, "a distance")
    return Tree(linkage_matrix(left, right, heights))
