"""Ways to give an empty cluster some rows. Equal rows always move together, so that weights equal repeats."""

from collections.abc import Callable

import numpy as np

from covey.kmeans.shard import Shard


def _farthest(shard: Shard, errors: np.ndarray) -> np.ndarray:
    """The row with the largest error, and its copies."""
    worst = errors.argmax()
    alike = np.flatnonzero(errors == errors[worst])
    return alike[(shard.rows[alike] == shard.rows[worst]).all(axis=1)]


def _split(shard: Shard, errors: np.ndarray) -> np.ndarray:
    """Of the cluster with the largest SSE, the rows on the same side of its mean as its worst row."""
    largest = np.bincount(shard.labels, errors * shard.weights).argmax()
    members = np.flatnonzero((shard.labels == largest) & (shard.weights > 0))
    offsets = shard.rows[members] - np.average(shard.rows[members], axis=0, weights=shard.weights[members])
    worst = offsets[np.einsum("ij,ij->i", offsets, offsets).argmax()]
    return members[np.einsum("ij,j->i", offsets, worst) >= 0]


REFILLS: dict[str, Callable[[Shard, np.ndarray], np.ndarray]] = {"farthest": _farthest, "split": _split}


def refill(shard: Shard, centres: np.ndarray, way: str) -> list[int]:
    """Refill the empty clusters, as far as there are distinct rows, and list those that were refilled."""
    sizes = shard.totals.sizes  # follows each hand-over
    if np.count_nonzero(sizes) == len(sizes):
        return []
    errors, refilled = np.where(shard.weights > 0, shard.errors(centres), 0), []
    while not sizes.all() and errors.any():
        rows = REFILLS[way](shard, errors)
        errors[rows] = 0
        if len(rows) < sizes[shard.labels[rows[0]]]:  # never empty one cluster to fill another
            refilled.append(int(sizes.argmin()))
            shard.hand_over(rows, refilled[-1])
            if way == "split":
                errors = np.where(shard.weights > 0, shard.errors(shard.means(centres)), 0)
    return refilled
