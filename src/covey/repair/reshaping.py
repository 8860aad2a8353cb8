"""The steps that split loose clusters and merge close ones. A radius is the root mean square distance to the mean."""

import heapq
from typing import Any

import numpy as np

from covey.compute.checks import check_integer, check_number, read_only
from covey.compute.estimators import as_random
from covey.compute.metrics import METRICS
from covey.compute.neighbours import nearest_neighbours
from covey.compute.progress import on_progress, report
from covey.compute.rows import is_sparse, take_rows
from covey.kmeans.estimator import KMeans
from covey.repair.clusters import Clusters

_LOOSE, _TOO_LOOSE_TO_MAKE = 1.5, 2.0  # times the median radius
_PARTNERS = 8  # the nearest clusters with which each might merge


def split_loose(
    X: Any, labels: Any, max_radius: float | None = None, *, max_clusters: int | None = None, random_state: Any = 0
) -> np.ndarray:
    """Halve the loosest cluster by 2-means, until none is loose. The smaller half takes a new number.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    labels : array of shape (n_samples,)
    max_radius : float, optional
        A cluster is loose if its rows' root mean square distance to their mean is larger. By default, 1.5 times the
        median cluster's.
    max_clusters : int, optional
        Stop at this many. Without `max_radius`, the default is twice as many as there are.
    random_state : int, RandomState or None, default=0

    Examples
    --------
    >>> import covey
    >>> covey.repair.split_loose([[0], [1], [2], [10], [11]], [0, 0, 0, 0, 0], max_radius=2).tolist()
    [0, 0, 0, 1, 1]
    """
    clusters, random = Clusters.of(X, labels), as_random(random_state)
    members, labels = clusters.members(), clusters.labels
    most = 2 * len(members) if max_radius is None else len(labels)
    most = most if max_clusters is None else check_integer("max_clusters", max_clusters, 1)
    if not members:
        return labels
    radii = np.sqrt(clusters.scatter(members).variances())
    limit = _radius_limit(clusters, max_radius, radii, _LOOSE)
    waiting = sorted((-radius, rows[0], rows) for radius, rows in zip(radii, members, strict=True))
    number = labels.max()
    while len(waiting) < most and -waiting[0][0] > limit:
        report("splitting", len(waiting), most)
        halves = _halve(clusters.rows, heapq.heappop(waiting)[2], random)
        labels[halves[1]] = number = number + 1
        for radius, rows in zip(np.sqrt(clusters.scatter(halves).variances()), halves, strict=True):
            heapq.heappush(waiting, (-radius, rows[0], rows))
    return labels


def _radius_limit(clusters: Clusters, given: float | None, radii: np.ndarray, factor: float) -> float:
    """Clusters without spread say nothing of what is usual."""
    if given is not None:
        return clusters.length("max_radius", given)
    return factor * float(np.median(radii[radii > 0])) if radii.any() else np.inf


def _halve(rows: Any, members: np.ndarray, random: np.random.RandomState) -> list[np.ndarray]:
    with on_progress(None):
        sides = KMeans(2, n_init=3, relocate=0, random_state=random).fit(take_rows(rows, members)).labels_
    return sorted([members[sides == 0], members[sides == 1]], key=lambda half: (-len(half), half[0]))


def merge_close(
    X: Any, labels: Any, max_gap: float | None = None, *, separation: float = 2.0, max_radius: float | None = None
) -> np.ndarray:
    """Merge clusters that are close and would stay tight, the closest first. The larger keeps its number.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    labels : array of shape (n_samples,)
    max_gap : float, optional
        Two clusters are close if their means are at most this far apart.
    separation : float, default=2.0
        Without `max_gap`, they are close if the gap is at most this many times the sum of their standard deviations
        along it. Two halves of one Gaussian are at 1.3, and of an even spread at 1.7.
    max_radius : float, optional
        Make no cluster whose root mean square distance to its mean is larger. By default that is twice the median
        cluster's, and with `max_gap` there is no limit.

    Examples
    --------
    >>> import covey
    >>> covey.repair.merge_close([[0], [2], [3], [5], [20], [22]], [0, 0, 1, 1, 2, 2]).tolist()
    [0, 0, 0, 0, 2, 2]
    """
    clusters, separation = Clusters.of(X, labels), check_number("separation", separation)
    gap_limit = None if max_gap is None else clusters.length("max_gap", max_gap)
    radius_limit = np.inf if max_gap is not None and max_radius is None else None
    while len(members := clusters.members()) > 1:
        scatter = clusters.scatter(members)
        means, sizes, variances = scatter.means, scatter.labelling.sizes, scatter.variances()
        if radius_limit is None:
            radius_limit = _radius_limit(clusters, max_radius, np.sqrt(variances), _TOO_LOOSE_TO_MAKE)
        pairs, gaps = _near_pairs(means)
        reach = separation * _spreads(clusters.rows, members, means, pairs, gaps) if gap_limit is None else gap_limit
        shares = sizes[pairs] / sizes[pairs].sum(axis=1, keepdims=True)
        radii = np.sqrt((shares * variances[pairs]).sum(axis=1) + shares.prod(axis=1) * gaps**2)
        if not len(chosen := pairs[(gaps <= reach) & (radii <= radius_limit)]):
            break
        _merge_mutual(clusters.labels, members, chosen)
    return clusters.labels


def _near_pairs(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of near clusters, and the gaps between their means, smallest first."""
    count = min(_PARTNERS, len(means) - 1)
    found = nearest_neighbours(read_only(means), count, METRICS["euclidean"])
    pairs = np.sort(np.column_stack([np.arange(len(means)).repeat(count), found.rows.ravel()]))
    pairs, firsts = np.unique(pairs, axis=0, return_index=True)
    gaps = found.distances.ravel()[firsts]
    order = np.argsort(gaps, kind="stable")
    return pairs[order], gaps[order]


def _spreads(
    rows: Any, members: list[np.ndarray], means: np.ndarray, pairs: np.ndarray, gaps: np.ndarray
) -> np.ndarray:
    """Each pair's standard deviations along its gap, added. Whole radii would grow with the number of columns."""
    spreads, ends = np.zeros(len(pairs)), pairs.ravel()
    involved = np.split(np.argsort(ends, kind="stable") // 2, np.bincount(ends).cumsum()[:-1])
    for own, places in zip(members, involved, strict=True):
        lines = (means[pairs[places, 0]] - means[pairs[places, 1]]) / np.where(gaps[places], gaps[places], 1)[:, None]
        along = rows[own] @ lines.T if is_sparse(rows) else np.einsum("ij,kj->ik", rows[own], lines)  # without BLAS
        spreads[places] += along.std(axis=0)
    return spreads


def _merge_mutual(labels: np.ndarray, members: list[np.ndarray], pairs: np.ndarray) -> None:
    """Merge the pairs that come first for both of their clusters."""
    seen: set[int] = set()
    for pair in pairs.tolist():
        if seen.isdisjoint(pair):
            larger, smaller = sorted((members[cluster] for cluster in pair), key=len, reverse=True)
            labels[smaller] = labels[larger[0]]
        seen.update(pair)
