"""Lower bounds on all distances among wide rows, from int16 products: each pair is visited once."""

import numpy as np

from covey.compute.checks import read_only
from covey.compute.jit import kernel
from covey.compute.lens import NEAREST_SEEN, lens_for
from covey.compute.metrics import Metric, finish
from covey.compute.panels import GATHERED, gather, locate, pack
from covey.compute.quantised import NORM, STEP, quantise, relative_error
from covey.compute.simd import LANES, aligned, load, maximum, round_up, store
from covey.compute.threads import run_blocks
from covey.compute.tile import PAIRED_PRODUCT, TILE_ROWS, tile

_FLOAT32_SLACK = 2.0**-20  # for rounding in the bound's own arithmetic


def lower_bounds(rows: np.ndarray, metric: Metric) -> tuple[np.ndarray, float]:
    """Slabs of `LANES` columns, and their unit. The metric is one of those built on squared differences."""
    (count, columns), lens = rows.shape, lens_for(rows)
    coarse, total = quantise(rows, lens), round_up(count, LANES) // LANES
    slabs = aligned((total, count, LANES), np.float32)
    kept = np.float32(1 - relative_error(columns) - _FLOAT32_SLACK)

    def fill(start: int, stop: int) -> None:
        panel, block = aligned((coarse.shape[1], LANES), np.float32), aligned((LANES, LANES), np.float32)
        for turn in range(start, stop):
            number = total - 1 - turn // 2 if turn % 2 else turn // 2  # short and long in turn, to even out the work
            _fill_slab(number, coarse, kept, metric, panel, panel[:STEP], block, slabs)

    run_blocks(fill, total, LANES * count * (columns + 50) / 400, step="distances")
    return read_only(slabs), lens.scale ** (-1 if metric.root else -2)


@kernel
def _fill_slab(
    number: int,
    coarse: np.ndarray,
    kept: np.float32,
    metric: Metric,
    panel: np.ndarray,
    integers: np.ndarray,
    block: np.ndarray,
    slabs: np.ndarray,
) -> None:
    """Fill a slab down to the diagonal, and the mirror image of that."""
    count, opening = len(coarse), number * LANES
    pack(coarse, None, opening, panel)
    steps = load(panel, (len(panel) + STEP, 0)) * 2
    norms = load(panel, (len(panel) + NORM, 0)) * kept - NEAREST_SEEN**2
    for other in range(number + 1):
        for first in range(0, LANES, TILE_ROWS):
            products = tile(integers, coarse, None, other * LANES + first, PAIRED_PRODUCT)
            for offset in range(TILE_ROWS):
                row = min(other * LANES + first + offset, count - 1)
                squares = norms + coarse[row, NORM] * kept - products[offset] * (steps * coarse[row, STEP])
                bounds = finish(maximum(squares, 0), metric)
                store(block, (first + offset, 0), bounds)
                store(slabs, (number, row, 0), bounds)
        starts = locate(block, None, 0, block)
        for lane in range(0, LANES if other < number else 0, GATHERED):
            mirrored = gather(starts, lane, LANES)
            for offset in range(GATHERED):
                store(slabs, (other, min(opening + lane + offset, count - 1), 0), mirrored[offset])
