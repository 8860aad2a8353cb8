"""From a list of merges to scipy's linkage matrix."""

from typing import NamedTuple

import numpy as np

from covey.compute.jit import inline, kernel
from covey.compute.simd import prefetch

_AHEAD = 16  # merges whose rows are on their way from memory


class Merges(NamedTuple):
    """Each side of a merge is named by any one of its rows."""

    left: np.ndarray
    right: np.ndarray
    heights: np.ndarray

    @classmethod
    def room_for(cls, count: int) -> Merges:
        return cls(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count))

    def of_rows(self, rows: np.ndarray) -> Merges:
        """The same merges, where what was number i is ``rows[i]``."""
        return Merges(rows[self.left], rows[self.right], self.heights)

    def take(self, picks: np.ndarray | slice) -> Merges:
        return Merges(*(array[picks] for array in self))


def joined(*parts: Merges) -> Merges:
    return Merges(*map(np.concatenate, zip(*parts, strict=True)))


def rising_order(heights: np.ndarray) -> np.ndarray:
    """A stable argsort. NumPy's SIMD sort of leading bits and places leaves its slower, stable one little to do."""
    places = (1 << len(heights).bit_length()) - 1
    keys = np.abs(heights).view(np.int64) & ~places | np.arange(len(heights))
    keys.sort()
    keys &= places
    return keys[heights[keys].argsort(kind="stable")]


def linkage_matrix(left: np.ndarray, right: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Merges stay in the order given, in which each side must already be whole."""
    matrix = np.empty((len(heights), 4))
    matrix[:, 2] = heights
    sets = np.empty((len(heights) + 1, 2), np.int64)
    sets[:, 0], sets[:, 1] = -1, np.arange(len(sets))
    _name_clusters(np.ascontiguousarray(left, np.int64), np.ascontiguousarray(right, np.int64), sets, matrix)
    return matrix


@inline
def _root(sets: np.ndarray, row: int) -> int:
    while sets[row, 0] >= 0:
        row = sets[row, 0]
    return row


@kernel
def _name_clusters(left: np.ndarray, right: np.ndarray, sets: np.ndarray, matrix: np.ndarray) -> None:
    """Union by size. A root holds minus its size and its cluster's number; any other row holds its parent."""
    for merge in range(len(matrix)):
        far, near = min(merge + 2 * _AHEAD, len(matrix) - 1), min(merge + _AHEAD, len(matrix) - 1)
        for side in left, right:
            prefetch(sets, (side[far], 0))
            prefetch(sets, (max(sets[side[near], 0], 0), 0))
        one, other = _root(sets, left[merge]), _root(sets, right[merge])
        matrix[merge, 0], matrix[merge, 1] = min(sets[one, 1], sets[other, 1]), max(sets[one, 1], sets[other, 1])
        if sets[one, 0] > sets[other, 0]:
            one, other = other, one
        sets[one, 0] += sets[other, 0]
        sets[one, 1], sets[other, 0], matrix[merge, 3] = len(sets) + merge, one, -sets[one, 0]
