"""The bend in a curve of SSE against k."""

from typing import Any

import numpy as np

_LEAST_BEND = 0.05  # of the curve's whole fall


def elbow(ks: Any, sse: Any) -> int | None:
    """The k at which the curve lies furthest below the line between its ends, or None if it is nearly straight.

    Examples
    --------
    >>> elbow([1, 2, 3, 4], [100, 20, 15, 12])
    2
    """
    ks, sse = np.asarray(ks), np.asarray(sse, np.float64)
    if len(ks) < 3 or sse[0] <= sse[-1]:
        return None
    bends = (np.interp(ks, ks[[0, -1]], sse[[0, -1]]) - sse) / (sse[0] - sse[-1])
    return int(ks[bends.argmax()]) if bends.max() >= _LEAST_BEND else None
