"""Two-means in float32, which brings a large split so near its end that the exact run needs only a step or two.

With two centres, bounds prune little, while a pass is one dot product a row and one masked sum.
"""

import math

import numpy as np

from covey.compute.jit import kernel
from covey.compute.lens import Lens, pack_seen
from covey.compute.simd import LANES, aligned, full, load, round_up, store, total, where
from covey.compute.threads import run_blocks
from covey.compute.tile import PRODUCT, row_tile

_PART = 64  # panels that are summed together, whatever the thread count


class Halves:
    """Dense rows about their weighted `mean`, in units near their spread."""

    def __init__(self, rows: np.ndarray, weights: np.ndarray, mean: np.ndarray, variance: float) -> None:
        (count, columns), panels = rows.shape, round_up(len(rows), LANES) // LANES
        self.lens = Lens(mean, 2.0 ** -(math.frexp(variance)[1] // 2))
        self.panels, self.shares = aligned((panels, columns, LANES), np.float32), aligned((panels, LANES), np.float32)
        self.shares[-1] = 0
        np.divide(weights, weights.sum(), out=self.shares.reshape(-1)[:count], casting="same_kind")
        run_blocks(lambda start, stop: _pack(start, stop, rows, self.lens, self.panels), panels, LANES * columns)

    def settle(self, centres: np.ndarray, shift: float, passes: int) -> tuple[np.ndarray, int]:
        """Move two centres until their squared moves add up to at most `shift`. Also gives the passes made."""
        (origin, scale), (panels, columns, _) = self.lens, self.panels.shape
        seen, sums = (centres - origin) * scale, np.empty((round_up(panels, _PART) // _PART, columns + 1))
        normal, scratch, made = np.empty((1, columns), np.float32), aligned((columns, LANES), np.float32), 0

        def add(start: int, stop: int) -> None:
            lanes = scratch if stop - start == len(sums) else aligned((columns, LANES), np.float32)
            _add_far_side(start, stop, self.panels, self.shares, normal, offset, lanes, sums)

        while made < passes:
            offset = _dividing_plane(seen, normal)
            run_blocks(add, len(sums), _PART * LANES * columns / 16)
            if (moved := _move_to_means(sums, seen)) < 0:
                break
            made += 1
            if moved <= shift * scale**2:
                break
        return seen / scale + origin if made else centres, made


@kernel
def _pack(start: int, stop: int, rows: np.ndarray, lens: Lens, panels: np.ndarray) -> None:
    for panel in range(start, stop):
        pack_seen(rows, None, panel * LANES, lens, panels[panel])


@kernel
def _dividing_plane(centres: np.ndarray, normal: np.ndarray) -> float:
    """Fill in its normal, and give its offset."""
    offset = 0.0
    for column in range(centres.shape[1]):
        normal[0, column] = centres[1, column] - centres[0, column]
        offset += normal[0, column] * (centres[0, column] + centres[1, column]) / 2
    return offset


@kernel
def _move_to_means(sums: np.ndarray, centres: np.ndarray) -> float:
    """Give the sum of the squared moves, or -1 and make none if the sides are beyond float32."""
    finite, moved = True, 0.0
    for part in range(len(sums)):
        for column in range(sums.shape[1]):
            sums[0, column] += sums[part, column] if part else 0.0
            finite &= abs(sums[0, column]) < np.inf
    weight = sums[0, -1]
    if not (finite and 1e-4 < weight < 1 - 1e-4):
        return -1.0
    for side in range(2):
        for column in range(centres.shape[1]):
            mean = sums[0, column] / (weight + side - 1)
            moved += (mean - centres[side, column]) ** 2
            centres[side, column] = mean
    return moved


@kernel
def _add_far_side(
    start: int,
    stop: int,
    panels: np.ndarray,
    shares: np.ndarray,
    normal: np.ndarray,
    offset: float,
    lanes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each part, the weighted sum of the rows beyond the plane, and last their weight."""
    for part in range(start, stop):
        weight = full(np.float32, 0)
        for column in range(len(lanes)):
            store(lanes, (column, 0), weight)
        for panel in range(part * _PART, min((part + 1) * _PART, len(panels))):
            beyond = where(offset < row_tile(panels[panel], normal, None, 0, PRODUCT)[0], load(shares, (panel, 0)), 0)
            weight += beyond
            for column in range(len(lanes)):
                store(lanes, (column, 0), load(lanes, (column, 0)) + beyond * load(panels, (panel, column, 0)))
        for column in range(len(lanes)):
            sums[part, column] = total(load(lanes, (column, 0)))
        sums[part, len(lanes)] = total(weight)
