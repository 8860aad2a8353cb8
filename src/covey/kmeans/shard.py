"""A shard owns rows, their labels and bounds. The driver sees only centres and totals."""

from functools import cached_property

import numpy as np

from covey.compute.distances import squared_errors
from covey.kmeans.search import search_for
from covey.kmeans.totals import Totals


class Shard:
    def __init__(self, rows: np.ndarray, weights: np.ndarray, clusters: int) -> None:
        self.rows, self.weights = rows, weights
        self.search = search_for(rows, clusters)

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
        return self.totals.means(centres)

    def errors(self, centres: np.ndarray) -> np.ndarray:
        """Each row's squared distance to its own centre."""
        return squared_errors(self.rows, centres, self.labels)

    def sse(self, centres: np.ndarray) -> float:
        errors = self.errors(centres)
        errors *= self.weights
        return float(errors.sum())

    @cached_property
    def variance(self) -> float:
        """The mean of the columns' weighted variances."""
        weights = self.totals.cluster_weights
        mean = np.einsum("i,ij->j", weights / weights.sum(), self.means(np.zeros((len(weights), self.rows.shape[1]))))
        errors = squared_errors(self.rows, mean[None], np.zeros(len(self.rows), np.int32))
        errors *= self.weights
        return float(errors.sum() / weights.sum() / len(mean))
