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
        normal, made = np.empty((1, columns), np.float32), 0

        def add(start: int, stop: int) -> None:
            _add_far_side(
                start, stop, self.panels, self.shares, normal, offset, aligned((columns, LANES), np.float32), sums
            )

        while made < passes:
            normal[0] = seen[1] - seen[0]
            offset = float((normal[0] * (seen[0] + seen[1])).sum() / 2)
            run_blocks(add, len(sums), _PART * LANES * columns / 16)
            moment = sums.sum(axis=0)
            if not (1e-4 < moment[-1] < 1 - 1e-4 and np.isfinite(moment).all()):  # beyond float32
                break
            before, seen, made = seen, moment[:-1] / [[moment[-1] - 1], [moment[-1]]], made + 1
            if np.square(seen - before).sum() <= shift * scale**2:
                break
        return seen / scale + origin if made else centres, made


@kernel
def _pack(start: int, stop: int, rows: np.ndarray, lens: Lens, panels: np.ndarray) -> None:
    for panel in range(start, stop):
        pack_seen(rows, None, panel * LANES, lens, panels[panel])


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
