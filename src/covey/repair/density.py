"""How sparse the rows are around each row, and along the links between pieces.

A *level* is the logarithm of a distance between near rows: low at a peak of density, and high in a valley. Only
differences between levels are used, so units do not matter.
"""

from typing import NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import squared_errors
from covey.compute.metrics import METRICS
from covey.compute.neighbours import nearest_neighbours
from covey.hierarchy.merges import Merges, joined
from covey.hierarchy.single import spanning_tree
from covey.kmeans.totals import cluster_means

_EUCLIDEAN = METRICS["euclidean"]


class Density(NamedTuple):
    """Distinct rows, with their nearest others."""

    rows: np.ndarray
    weights: np.ndarray
    neighbours: np.ndarray  # [row, rank]
    distances: np.ndarray  # [row, rank]
    crowding: np.ndarray  # by how much the weights around a row lower its level
    levels: np.ndarray

    def links(self, left: np.ndarray, right: np.ndarray, lengths: np.ndarray) -> Merges:
        """A link is as sparse as its length says, and no denser than either of its ends."""
        levels = _logarithm(lengths) - np.minimum(self.crowding[left], self.crowding[right])
        return Merges(left, right, np.maximum(levels, np.maximum(self.levels[left], self.levels[right])))


def measure_density(rows: np.ndarray, weights: np.ndarray, count: int) -> Density:
    """From the mean distance to `count` neighbours. Twice the weight counts as twice the rows in the same volume."""
    neighbours, distances = nearest_neighbours(rows, count, _EUCLIDEAN)
    varying = np.count_nonzero(np.ptp(rows, axis=0))
    crowding = np.log((weights + weights[neighbours].sum(axis=1)) / weights.max()) / varying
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
    return density.links(*spanning_tree(read_only(density.rows[central]), _EUCLIDEAN).of_rows(central))


def _logarithm(lengths: np.ndarray) -> np.ndarray:
    """The distance between distinct rows can still round to zero."""
    return np.log(np.maximum(lengths, np.finfo(float).tiny))
