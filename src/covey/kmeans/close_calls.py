"""The last word on rows that a filter leaves in doubt. Every search ranks centres as `squared_distance` does."""

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import Nearest, nearest
from covey.compute.jit import inline, kernel
from covey.compute.metrics import Metric, squared_distance
from covey.compute.simd import DOUBLE_LANES
from covey.compute.threads import run_blocks
from covey.compute.tile import SQUARED_DIFFERENCE, TEXTBOOK_SQUARE

_ROUNDING, _UNDERFLOW = 2.0**-50, 1e-150  # of a distance: for each column, and in all


def settle(rows: np.ndarray, centres: np.ndarray, picks: np.ndarray) -> Nearest:
    """The nearest centres of the picked rows, from the float64 tile wherever its rounding cannot matter."""
    columns = rows.shape[1]
    if columns < DOUBLE_LANES:  # the tile can sum in the very same way
        return nearest(rows, centres, Metric(TEXTBOOK_SQUARE, root=True), picks)
    found = nearest(rows, centres, Metric(SQUARED_DIFFERENCE, root=True), picks)
    tied = np.flatnonzero(found.runner_up <= found.distance * (1 + columns * _ROUNDING) + _UNDERFLOW)

    def rank(start: int, stop: int) -> None:
        _rank_all(read_only(rows), read_only(centres), picks, tied[start:stop], found.target)

    if len(tied):
        run_blocks(rank, len(tied), len(centres) * (6 + columns / 8))
    return found


@inline
def closer(rows: np.ndarray, row: int, centres: np.ndarray, centre: int, winner: int, best: float) -> tuple[int, float]:
    """The winner and its squared distance, once this centre has had its turn."""
    square = squared_distance(rows, row, centres, centre)
    return (centre, square) if square < best or (square == best and centre < winner) else (winner, best)


@kernel
def _rank_all(rows: np.ndarray, centres: np.ndarray, picks: np.ndarray, tied: np.ndarray, labels: np.ndarray) -> None:
    for place in tied:
        winner, best = np.int64(0), np.inf
        for centre in range(len(centres)):
            winner, best = closer(rows, picks[place], centres, centre, winner, best)
        labels[place] = winner
