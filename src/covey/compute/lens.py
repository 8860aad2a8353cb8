"""The shift and scale that bring rows to where low precision serves them best."""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.compute.jit import inline
from covey.compute.panels import GATHERED, gather, locate
from covey.compute.simd import convert, full, store

# Seen through a lens, a distance is trusted only between these: float32 squares vanish below and overflow above.
NEAREST_SEEN = 1e-15
FARTHEST_SEEN = 1e10

# Factors that keep a bound true through a few float32 operations.
ROUND_DOWN = np.float32(1 - 2.0**-21)
ROUND_UP = np.float32(1 + 2.0**-21)


class Lens(NamedTuple):
    """A row is seen as ``(row - origin) * scale``. The scale is a power of two."""

    origin: np.ndarray
    scale: float


def lens_for(rows: np.ndarray) -> Lens:
    """Medians of a few rows, which outliers do not move. A poor lens costs time, never the answer."""
    sample = rows[:: max(len(rows) // 512, min(len(rows) // 32, 64)) + 1]  # a 64th, but from 32 to 512
    origin = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    with np.errstate(all="ignore"):
        spreads = np.sort(np.abs(sample - origin).max(axis=1))
    exponent = math.frexp(spreads[len(sample) // 2] or spreads[-1])[1]
    return Lens(origin, 2.0 ** -min(max(exponent, -400), 400))


@inline
def pack_seen(rows: np.ndarray, picks: np.ndarray | None, first: int, lens: Lens, panel: np.ndarray) -> Any:
    """Fill a panel with rows as the lens sees them, and give their squared norms."""
    starts, norms = locate(rows, picks, first, panel), full(panel.dtype, 0)
    for opening in range(0, len(panel), GATHERED):
        values = gather(starts, opening, len(panel))
        for offset in range(GATHERED):
            column = np.uint64(opening + offset)
            if column < len(panel):
                seen = convert((convert(values[offset], np.float64) - lens.origin[column]) * lens.scale, panel.dtype)
                store(panel, (column, 0), seen)
                norms += seen * seen
    return norms
