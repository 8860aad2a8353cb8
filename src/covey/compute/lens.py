"""The shift and scale that bring rows to where low precision serves them best."""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.compute.jit import inline
from covey.compute.simd import convert, full, store
from covey.compute.tile import gather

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
    sample = rows[:: len(rows) // 32 + 1]
    middle = len(sample) // 2
    magnitude = np.sort(np.abs(sample).max(axis=1))[middle]
    exponent = min(max(math.frexp(magnitude)[1], -400), 400)
    return Lens(np.sort(sample, axis=0)[middle].astype(np.float64), 2.0**-exponent)


@inline
def pack_seen(rows: np.ndarray, picks: np.ndarray | None, first: int, lens: Lens, panel: np.ndarray) -> Any:
    """Fill a float32 panel with rows as the lens sees them, and give their squared norms."""
    norms = full(np.float32, 0)
    for column in range(len(panel)):
        seen = convert((gather(rows, picks, first, column, panel) - lens.origin[column]) * lens.scale, np.float32)
        store(panel, (column, 0), seen)
        norms += seen * seen
    return norms
