"""A score for clusters of any shape: whether rows share a cluster with their nearest neighbours."""

from typing import Any

import numpy as np

from covey.compute.checks import check_integer
from covey.compute.neighbours import nearest_neighbours
from covey.compute.progress import on_progress, report
from covey.compute.rows import any_rows, is_sparse
from covey.compute.threads import using_threads
from covey.scores.labelling import Labelling
from covey.scores.space import Space

NEIGHBOURS = 10


def connectivity_score(
    X: Any,
    labels: Any,
    *,
    n_neighbors: int = NEIGHBOURS,
    metric: Any = "euclidean",
    sample_weight: Any = None,
    n_jobs: int | None = None,
    **kwds: Any,
) -> float:
    """The share of nearest-neighbour links that stay inside a cluster, corrected for chance.

    It is 1 when no link is cut, and about 0 for shuffled labels. Unlike the scores that stand on centres, it is
    fair to rings and crescents. The other arguments are those of `silhouette`.

    Parameters
    ----------
    n_neighbors : int, default=10
        Links from each row, or as many as there are other rows. Of equally near rows, the earliest comes first.

    Examples
    --------
    >>> import covey
    >>> covey.connectivity_score([[0], [1], [2], [10], [11], [12]], [0, 0, 0, 1, 1, 1], n_neighbors=2)
    1.0
    """
    rows, count = any_rows(X), check_integer("n_neighbors", n_neighbors, 1)
    labelling = Labelling.of(labels, rows.shape[0], sample_weight).scorable()
    with using_threads(n_jobs):
        space = Space.of(rows, metric, kwds, labelling)
        if not labelling.weights.all():
            kept = np.flatnonzero(labelling.weights)
            space, labelling = space.take(kept), labelling.take(kept)
        return _score(_search(space, count), labelling, count)


def neighbour_rows(X: Any, n_neighbors: int = NEIGHBOURS, metric: Any = "euclidean") -> np.ndarray:
    """Each row's nearest others, nearest first, so that many labellings share one search."""
    rows = any_rows(X)
    return _search(Space.of(rows, metric, {}, Labelling.of(np.zeros(rows.shape[0], int), rows.shape[0])), n_neighbors)


def connectivity(neighbours: np.ndarray, labels: Any, sample_weight: Any = None) -> float:
    """`connectivity_score` from neighbours already found, among rows that all have some weight."""
    return _score(neighbours, Labelling.of(labels, len(neighbours), sample_weight).scorable(), neighbours.shape[1])


def _search(space: Space, count: int) -> np.ndarray:
    rows = space.rows.shape[0]
    count = min(count, rows - 1)
    if space.tiled:
        return nearest_neighbours(space.rows, count, space.metric).rows
    if space.metric == "precomputed" and is_sparse(space.rows):
        raise ValueError("Connectivity needs a dense precomputed matrix: what a sparse one leaves out has no distance")
    neighbours, height = np.empty((rows, count), np.intp), 2**21 // max(space.rows.shape) + 1
    for first in range(0, rows, height):
        report("neighbours", first, rows)
        picks = np.arange(first, min(first + height, rows))
        with on_progress(None):
            distances = np.ascontiguousarray(space.distances(picks))
        distances[picks - first, picks] = np.inf
        for row, line in zip(picks, distances, strict=True):
            near = np.flatnonzero(line <= np.partition(line, count - 1)[count - 1])
            neighbours[row] = near[np.argsort(line[near], kind="stable")[:count]]
    return neighbours


def _score(neighbours: np.ndarray, labelling: Labelling, count: int) -> float:
    """A row's links go first to its own copies, and then to each neighbour's copies in turn."""
    codes, copies = labelling.codes, np.maximum(labelling.weights / labelling.unit, 1)
    links = min(count, copies.sum() - 1)
    left, cut = np.maximum(links - (copies - 1), 0), np.zeros(len(codes))
    for column in neighbours.T:
        taken = np.minimum(copies[column], left)
        cut += taken * (codes[column] != codes)
        left -= taken
    outside = copies.sum() - np.bincount(codes, copies, len(labelling.sizes))
    by_chance = np.average(outside / (copies.sum() - 1), weights=labelling.sizes)
    return float(1 - np.average(cut, weights=labelling.weights) / links / by_chance)
