"""Ways to give an empty cluster some rows. Equal rows always move together, so that weights equal repeats."""

from collections.abc import Callable

import numpy as np

from covey.compute.distances import nearest, squared_errors
from covey.compute.metrics import METRICS
from covey.compute.rows import dense_rows, take_rows
from covey.kmeans.shard import Shard


def _farthest(shard: Shard, centres: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The row with the largest error, and its copies."""
    worst = errors.argmax()
    alike = np.flatnonzero(errors == errors[worst])
    gaps = squared_errors(take_rows(shard.rows, alike), dense_rows(shard.rows, [worst]), np.zeros(len(alike), np.int32))
    return alike[gaps == 0]


def _split(shard: Shard, centres: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Of the cluster with the largest SSE, the rows on the same side of its centre as its worst row."""
    largest = np.bincount(shard.labels, errors * shard.weights).argmax()
    members = np.flatnonzero((shard.labels == largest) & (shard.weights > 0))
    worst = dense_rows(shard.rows, [members[errors[members].argmax()]])
    poles = np.concatenate([worst, 2 * centres[[largest]] - worst])
    return members[nearest(shard.rows, poles, METRICS["sqeuclidean"], members).target == 0]


REFILLS: dict[str, Callable[..., np.ndarray]] = {"farthest": _farthest, "split": _split}


def refill(shard: Shard, centres: np.ndarray, way: str) -> list[int]:
    """Refill the empty clusters, as far as there are distinct rows, and list those that were refilled."""
    sizes = shard.totals.sizes  # follows each hand-over
    if np.count_nonzero(sizes) == len(sizes):
        return []
    errors, refilled = None, []
    while not sizes.all():
        if errors is None:
            centres = shard.means(centres) if way == "split" else centres
            errors = np.where(shard.weights > 0, shard.errors(centres), 0)
        if not errors.any():
            break
        rows = REFILLS[way](shard, centres, errors)
        errors[rows] = 0
        if len(rows) < sizes[shard.labels[rows[0]]]:  # never empty one cluster to fill another
            refilled.append(int(sizes.argmin()))
            shard.hand_over(rows, refilled[-1])
            errors = None if way == "split" else errors
    return refilled
