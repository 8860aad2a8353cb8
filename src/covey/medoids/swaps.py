"""FasterPAM (Schubert and Rousseeuw 2021): swap medoids for other rows until no swap lowers the cost."""

from typing import NamedTuple

import numpy as np

from covey.compute.progress import report
from covey.medoids.changes import State
from covey.medoids.spaces import Rows, Searchable

BATCH = 256  # candidates that are scored together; whole slabs on every CPU


class Run(NamedTuple):
    medoids: np.ndarray
    cost: float
    passes: int
    converged: bool


def batches(count: int) -> list[range]:
    return [range(start, min(start + BATCH, count)) for start in range(0, count, BATCH)]


def faster_pam(
    space: Searchable, weights: np.ndarray, start: np.ndarray, max_iter: int, random: np.random.RandomState
) -> Run:
    """Bounds, if there are any, stand in for the distances first. That leaves few swaps to make exactly."""
    passes = 0
    if isinstance(space, Rows) and space.bounds is not None and max_iter > 1:
        rough = _descend(_Medoids(space.bounds, weights, start), max_iter - 1, random)
        passes = rough.passes
        tried = [_Medoids(space, weights, medoids) for medoids in (start, rough.medoids)]
        medoids = min(tried, key=lambda each: each.cost)  # loose bounds can mislead
    else:
        medoids = _Medoids(space, weights, start)
    run = _descend(medoids, max_iter - passes, random)
    return run._replace(passes=passes + run.passes)


def _descend(medoids: _Medoids, max_iter: int, random: np.random.RandomState) -> Run:
    """Go round the batches until each in turn has offered no swap. Tables are often sorted, so shuffle them."""
    ordered = batches(len(medoids.weights))
    order, quiet, turn = random.permutation(len(ordered)), 0, 0
    while quiet < len(order) and turn < max_iter * len(order):
        report("k-medoids", turn % len(order), len(order))
        # With a single batch, taking only its best swap is the original PAM.
        improved = medoids.improve(ordered[order[turn % len(order)]], eager=len(order) > 1)
        quiet, turn = 0 if improved else quiet + 1, turn + 1
    return Run(medoids.numbers, medoids.cost, -(-turn // len(order)), quiet == len(order))


class _Medoids:
    """The present medoids, each row's distances to its nearest two, and the cost."""

    def __init__(self, space: Searchable, weights: np.ndarray, start: np.ndarray) -> None:
        self.space, self.weights, self.numbers = space, weights, start.copy()
        self.found = space.nearest(start)
        self.cost = float((weights * self.found.distance).sum())

    def improve(self, batch: range, eager: bool) -> bool:
        """Make the batch's best swap. If `eager`, go on to try the best that it had for each other medoid."""
        change, leaving = self.space.swaps(batch, State(self.found, self.weights, len(self.numbers)))
        hopeful = np.flatnonzero((change < 0) & (self.weights[batch.start : batch.stop] > 0))
        served: set[int] = set()
        for place in hopeful[change[hopeful].argsort(kind="stable")]:
            if leaving[place] not in served and (self._swap_in(batch[place]) or served):
                served.add(leaving[place])
                if not eager:
                    break
        return bool(served)

    def _swap_in(self, candidate: int) -> bool:
        """The cost is summed afresh and must fall, so rounding can never send the search round in a circle."""
        labels, closest, second = self.found
        arriving = self._distances_to(candidate)
        staying, moving = np.minimum(arriving, closest), np.minimum(arriving, second)
        leaving = np.bincount(labels, self.weights * (moving - staying), len(self.numbers)).argmin()
        cost = float((self.weights * np.where(labels == leaving, moving, staying)).sum())
        if not cost < self.cost:
            return False
        touched = np.flatnonzero(np.minimum(arriving, self._distances_to(self.numbers[leaving])) <= second)
        self.numbers[leaving], self.cost = candidate, cost
        labels[touched], closest[touched], second[touched] = self.space.nearest(self.numbers, touched)
        return True

    def _distances_to(self, row: int) -> np.ndarray:
        return self.space.nearest(np.array([row])).distance
