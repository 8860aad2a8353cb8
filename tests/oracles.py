"""Slow, obvious float64 versions of what covey does quickly."""

from typing import NamedTuple

import numpy as np


def squared_distances(rows, targets):
    """Summed column by column, as a textbook would."""
    rows, targets = np.asarray(rows, np.float64), np.asarray(targets, np.float64)
    squares = np.zeros((len(rows), len(targets)))
    for column in range(rows.shape[1]):
        squares += (rows[:, column, None] - targets[:, column]) ** 2
    return squares


def nearest(rows, centres):
    """The lowest-numbered of each row's nearest centres."""
    return squared_distances(rows, centres).argmin(axis=1)


def errors(rows, centres, labels):
    return ((np.asarray(rows, np.float64) - centres[labels]) ** 2).sum(axis=1)


class Step(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    sse: float


def lloyd(rows, centres, max_iter=300):
    """The start, and the state after each move of the centres, until no row changes cluster."""
    rows, centres = np.asarray(rows, np.float64), np.asarray(centres, np.float64)
    steps = []
    while True:
        labels = nearest(rows, centres)
        assert len(set(labels)) == len(centres), "this oracle does not refill empty clusters"
        steps.append(Step(centres, labels, errors(rows, centres, labels).sum()))
        if len(steps) > max_iter or (len(steps) > 1 and np.array_equal(labels, steps[-2].labels)):
            return steps
        centres = np.array([rows[labels == cluster].mean(axis=0) for cluster in range(len(centres))])
