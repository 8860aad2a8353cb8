"""How sparse the rows are around each row, and along the links between pieces.

A *level* is the logarithm of a distance between near rows: low at a peak of density, and high in a valley. Only
differences between levels are used, so units do not matter.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from covey.compute.checks import read_only
from covey.compute.distances import squared_errors
from covey.compute.duplicates import first_copies
from covey.compute.metrics import METRICS
from covey.compute.neighbours import nearest_neighbours
from covey.hierarchy.merges import Merges, joined
from covey.hierarchy.prim import scanned_tree, suits_scan
from covey.hierarchy.single import spanning_tree
from covey.kmeans.totals import cluster_means

_EUCLIDEAN = METRICS["euclidean"]
_LENGTH_SHARE = 0.1  # of a link's level, so that the tip of a sparse arm follows the arm and not a denser one nearby
_STEP_SHARE = 0.25  # of the step between a link's ends, so that a sparse cluster holds out beside a dense one
_CLEAR_DIMENSIONS = 3  # rows that fill no more than these stay where they are
_STRONGEST_PULL = 0.9
_SHARPENINGS, _PULLS = 2, 4


class Density(NamedTuple):
    """Distinct rows, with their nearest others."""

    rows: np.ndarray
    weights: np.ndarray
    neighbours: np.ndarray  # [row, rank]
    distances: np.ndarray  # [row, rank]
    crowding: np.ndarray  # by how much the weights around a row lower its level
    levels: np.ndarray

    def links(self, left: np.ndarray, right: np.ndarray, lengths: np.ndarray) -> Merges:
        """A link's level is about the highest of its length's and its two ends'."""
        own = _logarithm(lengths) - np.minimum(self.crowding[left], self.crowding[right])
        one, other = self.levels[left], self.levels[right]
        highest = np.maximum(own, np.maximum(one, other))
        return Merges(left, right, highest + _LENGTH_SHARE * (own - highest) + _STEP_SHARE * np.abs(one - other))


def measure_density(rows: np.ndarray, weights: np.ndarray, count: int) -> Density:
    """The density of two or more distinct rows, which are first drawn together if they fill many dimensions."""
    density = _measured(rows, weights, count)
    for _ in range(_SHARPENINGS):
        if (pull := _pull(density.distances)) <= 0:
            break
        rows = _drawn_together(density, pull)
        if (first_copies(rows) != np.arange(len(rows))).any():  # rounding has left too few digits to tell them apart
            break
        density = _measured(rows, weights, count)
    return density


def _pull(distances: np.ndarray) -> float:
    """In many dimensions all neighbours are about as far, and valleys are lost in the noise.

    The mean logarithm of the farthest neighbour's distance over a nearer one's is 1 / dimensions (Levina and Bickel).
    """
    if distances.shape[1] == 1:
        return 0.0
    logarithms = _logarithm(distances)
    return min(1 - _CLEAR_DIMENSIONS * (logarithms[:, -1:] - logarithms[:, :-1]).mean(), _STRONGEST_PULL)


def _drawn_together(density: Density, pull: float) -> np.ndarray:
    """Rows are pulled towards their neighbours' mean, but stay tied to their starts, so that no clump collapses."""
    weights = density.weights[density.neighbours]
    starts = np.arange(len(weights) + 1) * weights.shape[1]
    shares = pull * (weights / weights.sum(axis=1, keepdims=True))
    pulls = csr_array((shares.ravel(), density.neighbours.ravel(), starts), (len(weights), len(weights)))
    rows, ties = density.rows, (1 - pull) * density.rows
    for _ in range(_PULLS):
        rows = ties + pulls @ rows
    return read_only(rows)


def _measured(rows: np.ndarray, weights: np.ndarray, count: int) -> Density:
    """From the mean distance to `count` neighbours. Twice the weight counts as twice the rows in the same volume."""
    neighbours, distances = nearest_neighbours(rows, count, _EUCLIDEAN)
    varying = np.count_nonzero(np.ptp(rows, axis=0))
    crowding = _logarithm((weights + weights[neighbours].sum(axis=1)) / weights.max()) / varying
    return Density(rows, weights, neighbours, distances, crowding, _logarithm(distances.mean(axis=1)) - crowding)


def links_between(density: Density, pieces: np.ndarray) -> Merges:
    """Links from piece to piece, with their levels as heights. They connect all the pieces."""
    rows, ranks = np.nonzero(pieces[density.neighbours] != pieces[:, None])
    near = density.links(rows, density.neighbours[rows, ranks], density.distances[rows, ranks])
    return joined(near, _bridges(density, pieces)).of_rows(pieces)


def _bridges(density: Density, pieces: np.ndarray) -> Merges:
    """The spanning tree of the pieces' central rows, which crosses the gaps that no list of neighbours does."""
    sizes = np.bincount(pieces)
    errors = squared_errors(density.rows, cluster_means(density.rows, density.weights, pieces, len(sizes)), pieces)
    central = np.lexsort((errors, pieces))[sizes.cumsum() - sizes]
    rows = read_only(density.rows[central])
    return density.links(*(scanned_tree if suits_scan(rows) else spanning_tree)(rows, _EUCLIDEAN).of_rows(central))


def _logarithm(values: np.ndarray) -> np.ndarray:
    """Positive values, such as the distance between distinct rows, can still round to zero."""
    return np.log(np.maximum(values, np.finfo(float).tiny))
