"""`linkage`: it checks input once, chooses a route, and gives scipy's matrix."""

from math import isqrt
from typing import Any

import numpy as np

from covey.compute.checks import (
    as_rows,
    as_weights,
    check_choice,
    read_only,
    refuse_dask,
    refuse_overflow,
    require_memory,
)
from covey.compute.duplicates import first_copies
from covey.compute.metrics import (
    ALIASES,
    METRICS,
    Metric,
    check_distance_matrix,
    in_safe_units,
    prepare,
    refuse_distances_as_rows,
)
from covey.compute.threads import using_threads
from covey.hierarchy.clusters import needs_rows
from covey.hierarchy.matrix import merge_matrix
from covey.hierarchy.merges import Merges, joined, linkage_matrix, rising_order
from covey.hierarchy.methods import GREATEST, LEAST, MEAN, METHODS, Method
from covey.hierarchy.prim import scanned_tree, suits_scan
from covey.hierarchy.single import spanning_tree
from covey.hierarchy.squares import Groups, square_of_distances, square_of_groups
from covey.hierarchy.stages import matrix_cost, merge_rows

_SMALL = 1500  # rows whose matrix costs less than any search


def linkage(
    y: Any,
    method: str = "single",
    metric: Any = None,
    optimal_ordering: bool = False,
    *,
    weights: Any = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Exact agglomerative clustering, with scipy's call and scipy's result, and without an n x n matrix for rows.

    Parameters
    ----------
    y : array of shape (n, n_features), or (n * (n - 1) / 2,)
        Rows, or condensed distances as `scipy.spatial.distance.pdist` gives them.
    method : {"single", "complete", "average", "weighted", "ward", "centroid", "median"}, default="single"
        The last three need Euclidean distances.
    metric : str or callable, default=None
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine" or "correlation"; "precomputed" if `y` is
        a square matrix of distances; or any other metric of `pdist`, which needs the matrix. None is Euclidean,
        but refuses rows that look like distances.
    optimal_ordering : bool, default=False
        Reorder the leaves with `scipy.cluster.hierarchy.optimal_leaf_ordering`, which is slow and needs the matrix.
    weights : array of shape (n,), default=None
        Positive. A weight counts as that many copies of its row.
    n_jobs : int or None, default=None
        Threads. It never changes the result.

    Returns
    -------
    array of shape (n - 1, 4)
        Row i holds the two clusters that form cluster n + i, their distance, and the count of their rows.

    Examples
    --------
    >>> import covey
    >>> covey.linkage([[0], [2], [3], [10]], "single").tolist()
    [[1.0, 2.0, 1.0, 2.0], [0.0, 4.0, 2.0, 3.0], [3.0, 5.0, 7.0, 4.0]]
    """
    rule = METHODS[check_choice("method", method, METHODS)]
    name = "euclidean" if metric is None else ALIASES.get(metric, metric)
    with using_threads(n_jobs), np.errstate(over="ignore"):
        refuse_dask(y)
        data, count = _checked(y, name)
        masses, mass_exponent = _masses(weights, count)
        if optimal_ordering:  # scipy keeps several matrices
            require_memory(30 * count**2, f"The optimal ordering of {count:,} leaves")
        if data.ndim == 2 and name != "precomputed":
            if rule.of_centres and name != "euclidean":
                raise ValueError(f"method={method!r} needs Euclidean distances, not metric={metric!r}")
            if metric is None:
                refuse_distances_as_rows(data)
            data = data if name in METRICS else _scipy_distances(data, name)
        if data.ndim == 2 and name in METRICS:
            merges = _from_rows(data, masses, rule, name)
        else:
            merges = _from_distances(data, masses, rule)
        heights = np.ldexp(merges.heights * np.sqrt(2), mass_exponent // 2) if rule.ward else merges.heights
    refuse_overflow(heights, "a height")
    order = rising_order(heights) if rule.reducible else slice(None)
    matrix = linkage_matrix(*merges._replace(heights=heights).take(order))
    return _optimally_ordered(matrix, data, name) if optimal_ordering else matrix


def _checked(y: Any, name: Any) -> tuple[np.ndarray, int]:
    """Rows, a square matrix or a condensed one, and the number of leaves."""
    if hasattr(y, "toarray"):
        raise ValueError("linkage needs dense rows. Reduce sparse ones first, with TruncatedSVD for example.")
    y = np.asanyarray(y)
    if y.ndim == 1 and y.size:
        data, count = as_rows(y[None])[0], (1 + isqrt(1 + 8 * len(y))) // 2
        if count * (count - 1) // 2 != len(y):
            raise ValueError(f"{len(y)} values are no condensed matrix. For one column of data, use reshape(-1, 1).")
        return data, count
    data = as_rows(y)
    if len(data) < 2:
        raise ValueError("A tree needs at least 2 rows, but there is 1 sample")
    if name == "precomputed":
        check_distance_matrix(prepare(data, name))
    return data, len(data)


def _masses(weights: Any, count: int) -> tuple[np.ndarray, int]:
    """Weights divided by an even power of two, and that power."""
    if weights is None:
        return np.ones(count), 0
    masses = as_weights(weights, count)
    if not (masses.min() > masses.max() * 1e-100):
        raise ValueError(
            f"Weights must be positive and within 1e100 of each other, not {masses.min()} at row {masses.argmin()}"
        )
    exponent = int(np.frexp(masses.max())[1]) // 2 * 2
    return np.ldexp(masses, -exponent), exponent


def _from_distances(distances: np.ndarray, masses: np.ndarray, method: Method) -> Merges:
    values, exponent = square_of_distances(distances, len(masses), squared=method.of_centres)
    merges = merge_matrix(values, masses, method)
    return merges._replace(heights=np.ldexp(np.sqrt(merges.heights) if method.of_centres else merges.heights, exponent))


def _from_rows(rows: np.ndarray, masses: np.ndarray, method: Method, name: str) -> Merges:
    (rows, exponent), metric = in_safe_units(rows, name), METRICS[name]

    # Only a mean of distances needs their roots before the end.
    inner = Metric(metric.term, metric.root and method.combine == MEAN and not method.of_centres)
    if method.combine == LEAST and suits_scan(rows):
        merges = scanned_tree(rows, inner)
    else:
        merges = (_in_matrix if len(rows) <= _SMALL else _without_duplicates)(rows, masses, method, inner)
    heights = np.sqrt(merges.heights) if metric.root and not inner.root else merges.heights * metric.factor
    return merges._replace(heights=np.ldexp(heights, exponent))


def _without_duplicates(rows: np.ndarray, masses: np.ndarray, method: Method, metric: Metric) -> Merges:
    firsts = first_copies(rows)
    distinct, copies = (np.flatnonzero(compare(firsts, np.arange(len(rows)))) for compare in (np.equal, np.less))
    if len(copies):
        rows, masses = read_only(rows[distinct]), np.bincount(firsts, masses)[distinct]
    if _matrix_is_quicker(len(rows), rows.shape[1], method, metric):
        merges = _in_matrix(rows, masses, method, metric)
    else:
        merges = spanning_tree(rows, metric) if method.combine == LEAST else merge_rows(rows, masses, method, metric)
    if not len(copies):
        return merges
    return joined(Merges(firsts[copies], copies, np.zeros(len(copies))), merges.of_rows(distinct))


def _matrix_is_quicker(count: int, columns: int, method: Method, metric: Metric) -> bool:
    """In many columns boxes prune little, and searches measure each pair several times over."""
    passes = 1 if method.combine == LEAST or (method.reducible and not needs_rows(method, metric)) else 4
    return count <= _SMALL or matrix_cost(count) < passes * count**2 * columns / 32


def _in_matrix(rows: np.ndarray, masses: np.ndarray, method: Method, metric: Metric) -> Merges:
    groups = Groups.of(rows, np.ones(len(rows)), np.ones(len(rows), np.int64))
    return merge_matrix(square_of_groups(groups, metric, method.combine == GREATEST), masses, method)


def _scipy_distances(rows: np.ndarray, metric: Any) -> np.ndarray:
    from covey.hierarchy.foreign import condensed_distances  # scipy.spatial is slow to import

    return condensed_distances(rows, metric)


def _optimally_ordered(matrix: np.ndarray, data: np.ndarray, name: Any) -> np.ndarray:
    from scipy.cluster.hierarchy import optimal_leaf_ordering
    from scipy.spatial.distance import squareform

    if data.ndim == 2:
        data = squareform(data, checks=False) if name == "precomputed" else _scipy_distances(data, name)
    return optimal_leaf_ordering(matrix, data)
