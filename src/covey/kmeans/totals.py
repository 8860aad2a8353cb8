"""Each cluster's weighted sum of rows, kept up to date from only the rows that move."""

import numpy as np

from covey.compute.jit import inline, kernel
from covey.compute.simd import fma, prefetch
from covey.compute.threads import run_blocks

_SAFE_FALL = 2.0**40  # a sum that has fallen further than this from its peak may have lost its low bits


class Totals:
    """Sums carry their own rounding errors (double-double), so that rows can come and go without a trace.

    Means are therefore correctly rounded, whatever the order of the moves and the number of threads.
    """

    def __init__(self, rows: np.ndarray, weights: np.ndarray, clusters: int) -> None:
        self.rows, self.weights = rows, weights
        self.counted = np.full(len(rows), -1, np.int32)
        self.sums = np.zeros((clusters, 2, rows.shape[1] + 1))  # [cluster, value or error, column or weight]
        self.sizes = np.zeros(clusters, np.int64)  # in rows that have any weight
        self.peaks = np.zeros((clusters, 2))

    @property
    def cluster_weights(self) -> np.ndarray:
        return self.sums[:, :, -1].sum(axis=1)

    def update(self, labels: np.ndarray) -> float:
        """Follow the new labels, and give the weight of the rows that moved."""
        moved = (labels != self.counted).nonzero()[0]
        clusters, _, columns = self.sums.shape

        def move(start: int, stop: int) -> None:
            _move(start, stop, self.rows, self.weights, moved, self.counted, labels, self.sums, self.sizes)

        # Threads share out clusters, not rows. With few columns that saves nothing.
        run_blocks(move, clusters, len(moved) * columns / clusters if columns > 32 else 0)
        return _accept(moved, labels, self.weights, self.counted)

    def means(self, centres: np.ndarray) -> np.ndarray:
        """The mean of each cluster. An empty one keeps its centre."""
        means = centres.copy()
        while not _divide(self.sums, self.sizes, self.peaks, means):
            labels = self.counted.copy()
            self.counted[:], self.sums[:], self.sizes[:], self.peaks[:] = -1, 0, 0, 0
            self.update(labels)
        return means


@inline
def _add(sums: np.ndarray, cluster: int, column: int, weight: float, value: float) -> None:
    """Add a product, and keep what both roundings lose (Knuth's two-sum)."""
    before, term = sums[cluster, 0, column], weight * value
    after = before + term
    taken = after - before
    sums[cluster, 0, column] = after
    sums[cluster, 1, column] += (before - (after - taken)) + (term - taken) + fma(weight, value, -term)


@kernel
def _move(
    start: int,
    stop: int,
    rows: np.ndarray,
    weights: np.ndarray,
    moved: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Take moved rows out of their old clusters and into their new ones, for clusters `start` to `stop`."""
    columns = np.uint64(rows.shape[1])
    for place in range(len(moved)):
        row, coming = np.uint64(moved[place]), moved[min(place + 8, len(moved) - 1)]
        prefetch(rows, (coming, 0))
        prefetch(weights, coming)
        for sign in range(-1, 2, 2):
            cluster, weight = new[row] if sign > 0 else old[row], sign * weights[row]
            if start <= cluster < stop and weight:
                sizes[cluster] += sign
                _add(sums, np.uint64(cluster), columns, weight, 1.0)
                for column in range(columns):
                    _add(sums, np.uint64(cluster), column, weight, np.float64(rows[row, column]))


@kernel
def _accept(moved: np.ndarray, labels: np.ndarray, weights: np.ndarray, counted: np.ndarray) -> float:
    weight = 0.0
    for row in moved:
        counted[row] = labels[row]
        weight += weights[row]
    return weight


@kernel
def _divide(sums: np.ndarray, sizes: np.ndarray, peaks: np.ndarray, means: np.ndarray) -> bool:
    """False if a huge row or weight has passed through some cluster, whose sums must then be counted afresh."""
    columns = means.shape[1]
    for cluster in range(len(means)):
        if sizes[cluster]:
            weight, weight_error = sums[cluster, 0, columns], sums[cluster, 1, columns]
            inverse, largest = 1 / (weight + weight_error), 0.0
            for column in range(columns):
                value, error = sums[cluster, 0, column], sums[cluster, 1, column]
                guess = (value + error) * inverse
                means[cluster, column] = guess + (fma(-guess, weight, value) + error - guess * weight_error) * inverse
                largest = max(largest, abs(value + error))
            peaks[cluster, 0], peaks[cluster, 1] = max(peaks[cluster, 0], largest), max(peaks[cluster, 1], weight)
            if peaks[cluster, 0] > _SAFE_FALL * largest or peaks[cluster, 1] > _SAFE_FALL * (weight + weight_error):
                return False
    return True
