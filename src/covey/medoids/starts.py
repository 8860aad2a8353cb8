"""Starting medoids: drawn as in k-means++, or PAM's greedy BUILD (Kaufman and Rousseeuw 1990)."""

import numpy as np

from covey.compute.distances import Nearest
from covey.compute.progress import report
from covey.medoids.changes import State
from covey.medoids.spaces import Searchable, Space
from covey.medoids.swaps import batches


def plus_plus(space: Space, weights: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    """Each row is drawn by its weight times its distance to the nearest drawn before."""
    medoids, closest, shares = np.empty(count, np.int64), np.full(len(weights), np.inf), weights.copy()
    for step in range(count):
        report("seeding", step, count)
        shares[medoids[:step]] = 0
        if shares.any():
            totals = np.cumsum(shares / shares.max())
            medoids[step] = totals.searchsorted(random.random_sample() * totals[-1], side="right")
        else:
            medoids[step] = _best_unused(np.zeros(len(weights)), weights, medoids[:step])
        np.minimum(closest, space.nearest(medoids[step : step + 1]).distance, out=closest)
        shares = weights / weights.max() * closest
    return medoids


def build(space: Searchable, weights: np.ndarray, count: int) -> np.ndarray:
    """Each row is the one that lowers the cost most. It takes a pass over all pairs."""
    rows = len(weights)
    medoids, labels, closest = np.empty(count, np.int64), np.zeros(rows, np.int32), np.full(rows, np.inf)
    found = Nearest(labels, np.zeros(rows), closest)  # replacing a medoid that is on every row costs the whole sum
    for step in range(count):
        report("seeding", step, count)
        changes = np.concatenate([space.swaps(batch, State(found, weights, 1)).change for batch in batches(rows)])
        medoids[step] = _best_unused(changes, weights, medoids[:step])
        closest = np.minimum(closest, space.nearest(medoids[step : step + 1]).distance)
        found = Nearest(labels, closest, closest)  # nothing is lost with a medoid that has a twin
    return medoids


def _best_unused(changes: np.ndarray, weights: np.ndarray, used: np.ndarray) -> int:
    """A row without weight is the last resort."""
    changes[weights == 0] = np.finfo(np.float64).max
    changes[used] = np.inf
    return int(changes.argmin())
