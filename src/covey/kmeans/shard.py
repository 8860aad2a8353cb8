"""A shard owns rows, their labels and bounds. The driver sees only centres and totals."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from covey.compute.distances import squared_errors
from covey.compute.jit import kernel
from covey.compute.metrics import two_sum
from covey.compute.rows import dense_rows
from covey.kmeans.search import Search
from covey.kmeans.totals import Sums, Totals

type Claim = Callable[[Shard], np.ndarray]  # picks rows by their values, so that it can be sent to wherever they are


class WorstRow(NamedTuple):
    error: float
    cluster: int
    values: np.ndarray  # [1, column]


class AnyShard(ABC):
    """All that the driver may ask, wherever the rows are. If `spherical`, they and their centres have length 1."""

    spherical: bool
    columns: int
    totals: Totals | Sums

    @property
    @abstractmethod
    def labels(self) -> Any:
        """Each row's cluster."""

    @abstractmethod
    def start(self, centres: np.ndarray) -> float:
        """Begin a run from these centres: as `assign`, but every row counts as moved."""

    @abstractmethod
    def assign(self, centres: np.ndarray) -> float:
        """Give each row to its nearest centre. Returns the weight of the rows that changed cluster."""

    @abstractmethod
    def sse(self, centres: np.ndarray) -> float:
        """The weighted sum of each row's squared distance to its own centre."""

    @abstractmethod
    def scatter(self, point: np.ndarray) -> float:
        """The same, to one point."""

    @abstractmethod
    def survey(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cluster's SSE, and its row nearest its centre: the first on a tie, and -1 if it has none."""

    @abstractmethod
    def worst_row(self, centres: np.ndarray, among: np.ndarray) -> WorstRow:
        """The first row with the largest error in a mask of clusters. If there is none, its error is 0."""

    @abstractmethod
    def count(self, claim: Claim) -> int:
        """How many rows are claimed."""

    @abstractmethod
    def hand_over(self, claim: Claim, cluster: int) -> None:
        """Put the claimed rows in `cluster` until the next `assign`."""

    def means(self, centres: np.ndarray) -> np.ndarray:
        """Where each cluster's centre belongs. An empty one stays, as does one on a sphere whose mean is zero."""
        means = self.totals.means(centres)
        return on_sphere(means, centres) if self.spherical else means

    @cached_property
    def variance(self) -> float:
        """The mean of the columns' weighted variances."""
        weights = self.totals.cluster_weights
        mean = np.einsum("i,ij->j", weights / weights.sum(), self.totals.means(np.zeros((len(weights), self.columns))))
        return float(self.scatter(mean) / weights.sum() / self.columns)


class Shard(AnyShard):
    """Dense or sparse rows in this process."""

    totals: Totals

    def __init__(self, rows: Any, weights: np.ndarray, search: Search, spherical: bool = False) -> None:
        self.rows, self.weights, self.search, self.spherical = rows, weights, search, spherical
        self.columns = rows.shape[1]
        self._blamed: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def labels(self) -> np.ndarray:
        return self.search.labels

    def start(self, centres: np.ndarray) -> float:
        self.totals = Totals(self.rows, self.weights, len(centres))
        return self.assign(centres)

    def assign(self, centres: np.ndarray) -> float:
        self._blamed = None
        self.search.assign(centres)
        return self.totals.update(self.labels)

    def errors(self, centres: np.ndarray) -> np.ndarray:
        """Each row's squared distance to its own centre."""
        return squared_errors(self.rows, centres, self.labels)

    def blame(self, centres: np.ndarray) -> np.ndarray:
        """The errors of the rows that have weight. One pass serves all the refills from the same centres."""
        if self._blamed is None or self._blamed[0] is not centres:
            self._blamed = centres, np.where(self.weights > 0, self.errors(centres), 0)
        return self._blamed[1]

    def sse(self, centres: np.ndarray) -> float:
        return self._weighted_sum(self.errors(centres))

    def scatter(self, point: np.ndarray) -> float:
        return self._weighted_sum(squared_errors(self.rows, point[None], np.zeros_like(self.labels)))

    def survey(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums, central_rows = np.zeros((2, len(centres))), np.full(len(centres), -1)
        _survey(self.errors(centres), self.weights, self.labels, sums, np.full(len(centres), np.inf), central_rows)
        return sums.sum(axis=0), central_rows

    def worst_row(self, centres: np.ndarray, among: np.ndarray) -> WorstRow:
        errors = np.where(among[self.labels], self.blame(centres), 0)
        row = errors.argmax()
        return WorstRow(errors[row], self.labels[row], dense_rows(self.rows, [row]))

    def count(self, claim: Claim) -> int:
        return len(claim(self))

    def hand_over(self, claim: Claim, cluster: int) -> None:
        self.search.relabel(claim(self), cluster)
        self.totals.update(self.labels)

    def _weighted_sum(self, errors: np.ndarray) -> float:
        errors *= self.weights
        return float(errors.sum())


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
