"""The tile against the chip's peak: as many float32 multiply-adds, on values that never leave the registers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness.race import Race, Result, compete, require
from covey.compute.jit import kernel
from covey.compute.simd import LANES, aligned, fma, full, lane_numbers, store, total
from covey.compute.tile import PAIRED_PRODUCT, PRODUCT, SQUARED_DIFFERENCE, TILE_ROWS, tile

COLUMNS, ROWS, PASSES = 128, 256, 600
_CHAINS = 6  # of vectors: enough to hide the latency, and few enough for the registers


def races() -> Iterator[Race]:
    yield Race("Tile against the peak, float32 products", 0.7, partial(race, PRODUCT, np.float32, np.multiply))
    yield Race("Tile against the peak, int16 products", 1, partial(race, PAIRED_PRODUCT, np.int16, np.multiply))
    squares = partial(race, SQUARED_DIFFERENCE, np.float32, lambda left, right: (left - right) ** 2)
    yield Race("Tile against the peak, float32 squared differences", None, squares)


def race(term: int, dtype: type, formula: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Result:
    rng = np.random.default_rng(0)
    points, rows = (rng.integers(-9, 10, (count, COLUMNS)).astype(dtype) for count in (LANES, ROWS))
    panel, sums = aligned(points.view(np.float32).T.shape, np.float32), aligned((ROWS, LANES), np.float32)
    panel[:] = points.view(np.float32).T
    steps = PASSES * ROWS * COLUMNS

    def ours() -> np.ndarray:
        _meet(panel, rows.view(np.float32), term, sums)
        return sums

    def check(answer: np.ndarray, _: Any) -> str:
        require(np.array_equal(answer, formula(rows[:, None], points).sum(axis=2)), "the sums differ from NumPy's")
        return f"sums exact, {steps * LANES / 1e6:,.0f} million terms on one thread"

    return compete(ours, {"peak": partial(_multiply_add, steps // _CHAINS, np.float32(0.999))}, check, memory=False)


@kernel
def _meet(panel: np.ndarray, rows: np.ndarray, term: int, sums: np.ndarray) -> None:
    for _ in range(PASSES):
        for first in range(0, len(rows), TILE_ROWS):
            if term == PRODUCT:
                values = tile(panel, rows, None, first, PRODUCT)
            elif term == PAIRED_PRODUCT:
                values = tile(panel, rows, None, first, PAIRED_PRODUCT)
            else:
                values = tile(panel, rows, None, first, SQUARED_DIFFERENCE)
            for offset in range(TILE_ROWS):
                store(sums, (first + offset, 0), values[offset])


@kernel
def _multiply_add(turns: int, factor: float) -> float:
    # Every lane starts differently, or the compiler would work out only one.
    step, start = full(np.float32, factor), lane_numbers(np.float32)
    a, b, c, d, e, f = start, start + 0.1, start + 0.2, start + 0.3, start + 0.4, start + 0.5
    for _ in range(turns):
        a, b, c = fma(a, step, step), fma(b, step, step), fma(c, step, step)
        d, e, f = fma(d, step, step), fma(e, step, step), fma(f, step, step)
    return total(a + b + c + d + e + f)
