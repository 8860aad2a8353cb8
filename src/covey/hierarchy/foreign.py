"""Distances under the metrics that the tile lacks: scipy's others, or a function of two rows."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from covey.compute.checks import largest_magnitude, require_memory
from covey.compute.threads import run_blocks, using_threads
from covey.medoids.measures import with_spread


def condensed_distances(rows: np.ndarray, metric: Any) -> np.ndarray:
    """What `pdist` gives, but a few rows at a time, so that threads share the work and Ctrl-C is heard."""
    count, metric = len(rows), "cityblock" if metric == "manhattan" else metric
    largest_magnitude(rows)
    require_memory(12 * count**2, f"The matrix of {count:,} rows under metric={metric!r}")  # and its square, to merge
    rows, distances = rows.astype(np.float64), np.empty(count * (count - 1) // 2)
    parameters = with_spread(metric, {}, rows, np.ones(count))

    def fill(start: int, stop: int) -> None:
        for row in range(start, stop):
            first, later = row * (2 * count - 1 - row) // 2, rows[row + 1 :]
            distances[first : first + len(later)] = cdist(rows[row, None], later, metric, **parameters)[0]

    with using_threads(1 if callable(metric) else None):  # a user's function may not be safe in threads
        run_blocks(fill, count - 1, 10 * rows.size, step="distances")
    return distances
