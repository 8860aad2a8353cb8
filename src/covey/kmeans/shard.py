"""A shard owns rows, their labels and bounds. The driver sees only centres and totals."""

from functools import cached_property
from typing import Any

import numpy as np

from covey.compute.distances import squared_errors
from covey.compute.jit import kernel
from covey.compute.metrics import two_sum
from covey.kmeans.search import Search
from covey.kmeans.totals import Totals


class Shard:
    """Rows are dense or sparse. If `spherical`, they have length 1, and so do their centres."""

    def __init__(self, rows: Any, weights: np.ndarray, search: Search, spherical: bool = False) -> None:
        self.rows, self.weights, self.search, self.spherical = rows, weights, search, spherical

    @property
    def labels(self) -> np.ndarray:
        return self.search.labels

    def start(self, centres: np.ndarray) -> float:
        """Begin a run from these centres: as `assign`, but every row counts as moved."""
        self.totals = Totals(self.rows, self.weights, len(centres))
        return self.assign(centres)

    def assign(self, centres: np.ndarray) -> float:
        """Give each row to its nearest centre. Returns the weight of the rows that changed cluster."""
        self.search.assign(centres)
        return self.totals.update(self.labels)

    def hand_over(self, rows: np.ndarray, cluster: int) -> None:
        """Put these rows in `cluster` until the next `assign`."""
        self.search.relabel(rows, cluster)
        self.totals.update(self.labels)

    def means(self, centres: np.ndarray) -> np.ndarray:
        """Where each cluster's centre belongs. An empty one stays, as does one on a sphere whose mean is zero."""
        means = self.totals.means(centres)
        return on_sphere(means, centres) if self.spherical else means

    def errors(self, centres: np.ndarray) -> np.ndarray:
        """Each row's squared distance to its own centre."""
        return squared_errors(self.rows, centres, self.labels)

    def sse(self, centres: np.ndarray) -> float:
        errors = self.errors(centres)
        errors *= self.weights
        return float(errors.sum())

    def survey(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cluster's SSE, and its row nearest its centre: the first on a tie, and -1 if it has none."""
        sums, central_rows = np.zeros((2, len(centres))), np.full(len(centres), -1)
        _survey(self.errors(centres), self.weights, self.labels, sums, np.full(len(centres), np.inf), central_rows)
        return sums.sum(axis=0), central_rows

    @cached_property
    def variance(self) -> float:
        """The mean of the columns' weighted variances."""
        weights = self.totals.cluster_weights
        mean = np.einsum(
            "i,ij->j", weights / weights.sum(), self.totals.means(np.zeros((len(weights), self.rows.shape[1])))
        )
        errors = squared_errors(self.rows, mean[None], np.zeros_like(self.labels))
        errors *= self.weights
        return float(errors.sum() / weights.sum() / len(mean))


def on_sphere(points: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """The points scaled to length 1, and `otherwise` for any that has no direction."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
    return np.divide(points, lengths, out=np.broadcast_to(otherwise, points.shape).copy(), where=lengths > 0)


@kernel
def _survey(
    errors: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    least: np.ndarray,
    central: np.ndarray,
) -> None:
    for row in range(np.uint64(len(errors))):
        label = np.uint32(labels[row])
        sums[0, label], sums[1, label] = two_sum(sums[0, label], sums[1, label], errors[row] * weights[row])
        if errors[row] < least[label] and weights[row]:
            least[label], central[label] = errors[row], row
