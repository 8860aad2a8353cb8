"""The nearest of a few centres, for wide rows that are searched once. To pack or round them would cost more."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.jit import kernel
from covey.compute.simd import VECTOR_BYTES, aligned, bits, least, load, lowest_bit, store
from covey.compute.threads import run_blocks
from covey.compute.tile import TILE_ROWS, fold_for, folded_squares
from covey.kmeans.close_calls import closer, settle

_NARROWEST = 24  # columns
_SHARE = 2.0**-14  # (a + b)² is at most a² (1 + share) + b² (1 + 1 / share)


class _Targets(NamedTuple):
    """In the rows' type. A centre can be the nearest only if its square is within ``least * factor + margin``."""

    panel: np.ndarray  # [column, centre], but folded
    fold: int
    factor: np.floating
    margin: np.floating


def suits_direct(rows: np.ndarray, clusters: int) -> bool:
    return rows.shape[1] >= _NARROWEST and clusters * rows.itemsize <= VECTOR_BYTES


class DirectSearch:
    """The centres lie in the lanes of one panel, and meet the rows where they are. No bounds are kept."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, self.labels = read_only(rows), np.empty(len(rows), np.int32)

    def assign(self, centres: np.ndarray) -> bool:
        """Bring `labels` up to date. False if some row has no finite distance to any centre."""
        if suits_direct(self.rows, len(centres)):
            return self._label(read_only(centres))
        self.labels, distances, _ = settle(self.rows, centres, np.arange(len(self.rows)))  # a stream has added centres
        return bool(distances.max() < np.inf)

    def relabel(self, rows: np.ndarray, labels: Any) -> None:
        self.labels[rows] = labels

    def _label(self, centres: np.ndarray) -> bool:
        rows, columns, kind = self.rows, self.rows.shape[1], np.finfo(self.rows.dtype)
        dtype, lanes = rows.dtype.type, VECTOR_BYTES // rows.itemsize
        fold = fold_for(len(centres), lanes)
        panel = aligned((-(-columns // fold), lanes), dtype)
        panel[-1], panel[:, len(centres) * fold :] = 0, np.inf
        growth = (1 + float(kind.eps)) ** (2 * columns + 8)
        margin = 4 * _fill_panel(centres, panel, fold) * (1 + 1 / _SHARE) + 4 * columns * float(kind.tiny)
        with np.errstate(over="ignore"):
            targets = _Targets(panel, fold, dtype(growth * (1 + _SHARE)), dtype(growth * margin))

        def label(start: int, stop: int) -> bool:
            squares = aligned((TILE_ROWS, lanes), dtype)
            return _label(rows[start:stop], centres, targets, squares, self.labels[start:stop])

        return all(run_blocks(label, len(rows), 8 + rows[0].nbytes / 12))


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
def _label(rows: np.ndarray, centres: np.ndarray, targets: _Targets, squares: np.ndarray, labels: np.ndarray) -> bool:
    finite = True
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
                winner, best = np.int64(0), np.inf
                for centre in range(len(centres)):
                    if close >> centre & 1 or not limit < np.inf:
                        winner, best = closer(rows, row, centres, centre, winner, best)
                labels[row], finite = winner, finite and best < np.inf
    return finite
