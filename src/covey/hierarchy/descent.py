"""Dense rows go down a tree of centres one at a time, so that each is read from memory once."""

from typing import NamedTuple

import numpy as np

from covey.compute.jit import kernel
from covey.compute.metrics import squared_distance
from covey.compute.threads import run_blocks

_TOGETHER = 16  # rows that take each step in turn, so that their waits overlap
_VANISHING = 1e-280  # a square near this may have lost its terms


class Forks(NamedTuple):
    centres: np.ndarray  # [node, column]
    children: np.ndarray  # [node]: the start and stop of a range, which is empty for a leaf
    labels: np.ndarray  # [node]


def clear_descent(rows: np.ndarray, forks: Forks) -> np.ndarray:
    """Each row's leaf, or -1 where rounding could decide a step or a distance is not finite."""
    labels = np.full(len(rows), -1, np.int32)
    if len(forks.labels) > 1:
        cost = (10 + rows.shape[1] / 4) * len(forks.labels).bit_length()
        run_blocks(lambda start, stop: _descend(rows[start:stop], forks, labels[start:stop]), len(rows), cost)
    return labels


@kernel
def _descend(rows: np.ndarray, forks: Forks, labels: np.ndarray) -> None:
    """A row's label holds its node on the way."""
    margin = 1 + (rows.shape[1] + 4) * 2.0**-50
    for first in range(0, len(rows), _TOGETHER):
        stop, going = min(first + _TOGETHER, len(rows)), True
        for row in range(first, stop):
            labels[row] = 0
        while going:
            going = False
            for row in range(np.uint64(first), np.uint64(stop)):
                node = labels[row]
                if node < 0 or not forks.children[node, 1]:
                    continue
                nearest, best, second = -1, np.inf, np.inf
                for child in range(forks.children[node, 0], forks.children[node, 1]):
                    value = squared_distance(rows, row, forks.centres, np.uint64(child))
                    nearest = child if value < best else nearest
                    best, second = min(best, value), min(second, max(best, value))
                labels[row], going = nearest if best * margin + _VANISHING < second else -1, True
        for row in range(first, stop):
            labels[row] = forks.labels[labels[row]] if labels[row] >= 0 else -1
