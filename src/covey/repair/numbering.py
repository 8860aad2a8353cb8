"""The steps that change only the clusters' numbers."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from covey.compute.checks import largest_magnitude, require_memory, rescaled, safe_exponent
from covey.compute.distances import pairwise
from covey.compute.metrics import METRICS
from covey.compute.rows import any_rows
from covey.kmeans.totals import cluster_means
from covey.repair.clusters import OUTLIER, as_numbers
from covey.scores.labelling import encode


def renumber(labels: Any) -> np.ndarray:
    """Number the clusters from 0, largest first. Of two as large, the one whose first row is earlier comes first.

    Examples
    --------
    >>> import covey
    >>> covey.repair.renumber([7, 3, 3, -1, 5]).tolist()
    [1, 0, 0, -1, 2]
    """
    names, codes = encode(as_numbers(labels))
    ranks = np.argsort(np.lexsort((first_rows(codes, len(names)), -np.bincount(codes), names == OUTLIER)))
    return np.where(names == OUTLIER, OUTLIER, ranks)[codes]


def first_rows(codes: np.ndarray, count: int) -> np.ndarray:
    """Where each code below `count` first appears. `np.unique` would sort all the rows to tell."""
    firsts = np.full(count, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return firsts


def match(labels: Any, earlier: Any, *, X: Any = None, X_earlier: Any = None) -> np.ndarray:
    """Give clusters the numbers that they had in an earlier run. New clusters take numbers that it did not use.

    Parameters
    ----------
    labels, earlier : arrays of labels
        If both label the same rows, clusters are paired so that as many rows as possible keep their number.
    X, X_earlier : arrays or sparse matrices, optional
        The rows of each, if they differ. Clusters are then paired so that their means move least.

    Examples
    --------
    >>> import covey
    >>> covey.repair.match([0, 0, 1, 1, 2], earlier=[5, 5, 3, 3, 3]).tolist()
    [5, 5, 3, 3, 6]
    """
    if (X is None) != (X_earlier is None):
        raise ValueError("Give both X and X_earlier, or neither if the two runs labelled the same rows")
    names, codes = encode(as_numbers(labels))
    old_names, old_codes = encode(as_numbers(earlier, len(codes) if X is None else None, "earlier"))
    require_memory(24 * len(names) * len(old_names), f"Pairing {len(names):,} clusters with {len(old_names):,}")
    if X is None:
        shared = np.bincount(codes * len(old_names) + old_codes, minlength=len(names) * len(old_names))
        costs = -shared.reshape(len(names), -1)
    else:
        costs = _squared_moves(any_rows(X), codes, any_rows(X_earlier), old_codes)
    new, old = np.flatnonzero(names != OUTLIER), np.flatnonzero(old_names != OUTLIER)
    lines, columns = linear_sum_assignment(costs[np.ix_(new, old)])
    paired = (costs[new[lines], old[columns]] < 0) | (X is not None)  # clusters that share no row are not the same
    numbers = np.full(len(names), OUTLIER)
    numbers[new[lines[paired]]] = old_names[old[columns[paired]]]
    unpaired = new[numbers[new] == OUTLIER]
    numbers[unpaired] = old_names[-1] + 1 + np.arange(len(unpaired))
    return numbers[codes]


def _squared_moves(rows: Any, codes: np.ndarray, old_rows: Any, old_codes: np.ndarray) -> np.ndarray:
    """From each cluster's mean to each earlier one's."""
    if rows.shape[1] != old_rows.shape[1]:
        raise ValueError(f"X has {rows.shape[1]} columns, but X_earlier has {old_rows.shape[1]}")
    exponent = safe_exponent(max(largest_magnitude(rows), largest_magnitude(old_rows, "X_earlier")))
    means = []
    for name, table, labels in ("X", rows, codes), ("X_earlier", old_rows, old_codes):
        if table.shape[0] != len(labels):
            raise ValueError(f"{name} has {table.shape[0]} rows, but {len(labels)} labels")
        means.append(cluster_means(rescaled(table, exponent), np.ones(len(labels)), labels, labels.max() + 1))
    return pairwise(means[0], means[1], METRICS["sqeuclidean"])
