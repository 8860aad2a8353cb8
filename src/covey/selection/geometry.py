"""Where to look for a valley: in the corridor between two centres, along no more axes than the rows can support."""

import numpy as np

from covey.compute.checks import as_weights, read_only
from covey.kmeans.search import nearest_centres
from covey.kmeans.totals import cluster_means
from covey.scores.labelling import encode

_ROWS_PER_AXIS = 30  # with fewer, some line through pure noise shows a valley
_MOST_AXES = 64
_WALL = 0.4  # of the distance between two centres: the least radius of their corridor


class Corridors:
    """The rows, of any cluster, that lie nearer the line through two centres than its parallels through the others.

    Two clusters alone make an hourglass even in uniform rows. A corridor is convex, so a log-concave cloud inside it
    has one peak along every line (Prékopa's theorem).
    """

    def __init__(self, rows: np.ndarray, labels: np.ndarray) -> None:
        self.labels, self.centres = labels, centres_of(rows, labels)
        self.products = self.centres @ rows.T
        self.own = self.products[labels, np.arange(len(rows))]

    def members(self, one: int, other: int) -> np.ndarray:
        return (self.labels == one) | (self.labels == other)

    def between(self, one: int, other: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows' numbers, and which of them belong to each of the two clusters."""
        offsets, labels = self.centres - self.centres[one], self.labels
        length = np.linalg.norm(offsets[other])
        along = offsets @ offsets[other] / (length**2 or 1)
        across = offsets - along[:, None] * offsets[other]
        distances = np.linalg.norm(across, axis=1)
        walls = distances * np.maximum(distances / 2, _WALL * length) + across @ self.centres[one]
        walls[distances <= 1e-6 * length] = np.inf
        base, step = self.products[one], self.products[other] - self.products[one]
        picks = np.flatnonzero(self.own - base - along[labels] * step <= walls[labels])  # a cheap first cull
        picks = picks[(self.products[:, picks] - base[picks] - np.outer(along, step[picks]) <= walls[:, None]).all(0)]
        return picks, labels[picks] == one, labels[picks] == other


def centres_of(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return cluster_means(read_only(rows), as_weights(None, len(rows)), labels, labels.max() + 1)


def main_axes(rows: np.ndarray) -> np.ndarray:
    """As columns, the principal axes that this many rows can support."""
    count = min(max(1, len(rows) // _ROWS_PER_AXIS), _MOST_AXES)
    return np.eye(rows.shape[1]) if count >= rows.shape[1] else axes_by_variance(rows)[:, :count]


def axes_by_variance(rows: np.ndarray) -> np.ndarray:
    offsets = rows - rows.mean(axis=0)
    if len(rows) < rows.shape[1]:
        return np.linalg.svd(offsets, full_matrices=False)[2].T
    return np.linalg.eigh(offsets.T @ offsets)[1][:, ::-1]


def adopted(rows: np.ndarray, labels: np.ndarray, loose: np.ndarray) -> np.ndarray:
    """Labels from 0, with each `loose` row in the cluster of its nearest firm row. Dropping them would open gaps."""
    labels = labels.copy()
    if loose.any() and not loose.all():
        labels[loose] = labels[~loose][nearest_centres(read_only(rows[loose]), rows[~loose])]
    return encode(labels)[1]
