"""The nearest of a few centres, for wide rows that are searched once. To pack or round them would cost more."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.jit import inline, kernel
from covey.compute.metrics import squared_distance
from covey.compute.rows import take_rows
from covey.compute.simd import VECTOR_BYTES, aligned, bits, least, load, lowest_bit, store
from covey.compute.threads import run_blocks
from covey.compute.tile import TILE_ROWS, fold_for, folded_squares

_NARROWEST = 24  # columns
_TIED = -1
_SHARE = 2.0**-14  # (a + b)² is at most a² (1 + share) + b² (1 + 1 / share)
_ROUNDING, _UNDERFLOW = 2.0**-50, 1e-300  # of a float64 sum of squares: for each column, and in all


class _Targets(NamedTuple):
    """In the rows' type. A centre can be the nearest only if its square is within ``least * factor + margin``."""

    panel: np.ndarray  # [column, centre], but folded
    fold: int
    factor: np.floating
    margin: np.floating


def suits_direct(rows: np.ndarray, clusters: int) -> bool:
    return rows.shape[1] >= _NARROWEST and clusters * rows.itemsize <= VECTOR_BYTES


class DirectSearch:
    """The centres lie in the lanes of one panel, and meet the rows where they are. No bounds are kept.

    What float64 leaves in doubt goes to the search that a fit would use, so that ties fall as they do there.
    """

    def __init__(self, rows: np.ndarray, fit_search: Callable[[np.ndarray, int], Any]) -> None:
        self.rows, self.fit_search = read_only(rows), fit_search
        self.labels = np.empty(len(rows), np.int32)

    def assign(self, centres: np.ndarray) -> bool:
        """Bring `labels` up to date. False if some row has no finite distance to any centre."""
        rows, labels = self.rows, self.labels
        if not suits_direct(rows, len(centres)):  # a stream adds centres for a while
            labels[:] = _TIED
        elif not self._label(read_only(centres)):
            return True
        tied = np.flatnonzero(labels == _TIED)
        search = self.fit_search(take_rows(rows, tied), len(centres))
        finite, labels[tied] = search.assign(centres), search.labels
        return finite

    def relabel(self, rows: np.ndarray, labels: Any) -> None:
        self.labels[rows] = labels

    def _label(self, centres: np.ndarray) -> int:
        rows, columns, kind = self.rows, self.rows.shape[1], np.finfo(self.rows.dtype)
        dtype, lanes = rows.dtype.type, VECTOR_BYTES // rows.itemsize
        fold = fold_for(len(centres), lanes)
        panel = aligned((-(-columns // fold), lanes), dtype)
        panel[-1], panel[:, len(centres) * fold :] = 0, np.inf
        growth = (1 + float(kind.eps)) ** (2 * columns + 8)
        margin = 4 * _fill_panel(centres, panel, fold) * (1 + 1 / _SHARE) + 4 * columns * float(kind.tiny)
        with np.errstate(over="ignore"):
            targets = _Targets(panel, fold, dtype(growth * (1 + _SHARE)), dtype(growth * margin))

        def label(start: int, stop: int) -> int:
            squares = aligned((TILE_ROWS, lanes), dtype)
            return _label(rows[start:stop], centres, targets, squares, self.labels[start:stop])

        return sum(run_blocks(label, len(rows), 8 + rows[0].nbytes / 12))


@kernel
def _fill_panel(centres: np.ndarray, panel: np.ndarray, fold: int) -> float:
    """Give the largest squared distance by which rounding moved a centre."""
    largest = 0.0
    for centre in range(len(centres)):
        moved = 0.0
        for column in range(centres.shape[1]):
            at = np.uint64(column >> lowest_bit(fold)), np.uint64(centre * fold + (column & fold - 1))
            panel[at] = centres[centre, column]
            moved += (panel[at] - centres[centre, column]) ** 2
        largest = max(largest, moved)
    return largest


@kernel
def _label(rows: np.ndarray, centres: np.ndarray, targets: _Targets, squares: np.ndarray, labels: np.ndarray) -> int:
    """Give the count of tied rows."""
    tied = 0
    for first in range(0, len(rows), TILE_ROWS):
        sums = folded_squares(targets.panel, targets.fold, rows, None, first)
        for offset in range(TILE_ROWS):
            store(squares, (offset, 0), sums[offset])
        for offset in range(min(TILE_ROWS, len(rows) - first)):
            row, values = np.uint64(first + offset), load(squares, (offset, 0))
            limit = least(values) * targets.factor + targets.margin
            close = bits(values <= limit) & (1 << len(centres)) - 1
            labels[row] = lowest_bit(close)
            if close & (close - 1) or not limit < np.inf:
                labels[row] = _settle(rows, row, centres, close)
                tied += labels[row] == _TIED
    return tied


@inline
def _settle(rows: np.ndarray, row: int, centres: np.ndarray, close: int) -> int:
    """The clear winner in float64 among the centres whose bits are set, if there is one."""
    winner, best, second = _TIED, np.inf, np.inf
    for centre in range(len(centres)):
        if close >> centre & 1:
            square = squared_distance(rows, row, centres, centre)
            winner = centre if square < best else winner
            best, second = min(square, best), min(max(square, best), second)
    return winner if best * (1 + rows.shape[1] * _ROUNDING) + _UNDERFLOW < second else _TIED
