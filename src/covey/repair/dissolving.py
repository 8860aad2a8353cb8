"""The step that does away with tiny clusters."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.metrics import pairwise_distances_argmin

from covey.compute.checks import check_choice, check_number
from covey.compute.distances import nearest
from covey.compute.metrics import METRICS
from covey.compute.rows import is_sparse, take_rows
from covey.compute.threads import run_blocks
from covey.repair.clusters import OUTLIER, Clusters

_TINY = 0.1  # of the mean cluster's size
_WORTH_A_TREE, _TREE_COLUMNS = 1000, 8  # the fewest rows to place, and the most columns


def dissolve_tiny(X: Any, labels: Any, min_size: float | None = None, *, into: str = "neighbours") -> np.ndarray:
    """Give the rows of tiny clusters to their neighbours, or mark them as outliers.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    labels : array of shape (n_samples,)
    min_size : int or float, optional
        The smallest cluster to keep: a number of rows, or a share of all rows if it is below 1. By default, a tenth
        of the mean cluster's size.
    into : {"neighbours", "outliers"}, default="neighbours"
        Each row joins the cluster of the nearest row that is kept, which suits any shape, or is labelled -1.

    Examples
    --------
    >>> import covey
    >>> covey.repair.dissolve_tiny([[0], [1], [8], [10], [11]], [0, 0, 1, 2, 2], min_size=2).tolist()
    [0, 0, 2, 2, 2]
    """
    check_choice("into", into, ["neighbours", "outliers"])
    rows, labels, _ = Clusters.of(X, labels)
    inside = np.flatnonzero(labels != OUTLIER)
    _, codes, sizes = np.unique(labels[inside], return_inverse=True, return_counts=True)
    tiny = _are_tiny(sizes, min_size, len(labels))[codes]
    moving, kept = inside[tiny], inside[~tiny]
    if into == "outliers":
        labels[moving] = OUTLIER
    elif len(moving):
        if not len(kept):
            raise ValueError(f"No cluster reaches min_size={min_size}: the largest has {sizes.max():,} rows")
        labels[moving] = labels[kept[_nearest_rows(take_rows(rows, moving), take_rows(rows, kept))]]
    return labels


def _are_tiny(sizes: np.ndarray, min_size: Any, count: int) -> np.ndarray:
    if min_size is None:
        return sizes * len(sizes) < _TINY * sizes.sum()
    is_share = check_number("min_size", min_size) < 1
    return (sizes / count if is_share else sizes) < min_size


def _nearest_rows(rows: Any, targets: Any) -> np.ndarray:
    if is_sparse(rows):
        return pairwise_distances_argmin(rows, targets)
    if len(rows) < _WORTH_A_TREE or rows.shape[1] > _TREE_COLUMNS:
        return nearest(rows, targets, METRICS["sqeuclidean"]).target
    tree = KDTree(targets, balanced_tree=False)
    return np.concatenate(run_blocks(lambda start, stop: tree.query(rows[start:stop])[1], len(rows), 20_000))
