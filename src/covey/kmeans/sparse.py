"""The search and the seeding for sparse rows."""

from typing import Any

import numpy as np

from covey.compute.distances import nearest, squared_moves
from covey.compute.metrics import METRICS
from covey.compute.progress import on_progress, report
from covey.compute.rows import dense_rows
from covey.compute.sparse import fill_squares


class SparseSearch:
    """Follows each row's nearest centre as the centres move, with Hamerly's bound as `HamerlySearch` keeps it."""

    def __init__(self, rows: Any) -> None:
        self.rows, self.centres = rows, np.empty((0, 0))
        self.labels, self.slack = np.zeros(rows.shape[0], np.int32), np.zeros(rows.shape[0])

    def assign(self, centres: np.ndarray) -> bool:
        if centres.shape == self.centres.shape:
            drift = np.sqrt(squared_moves(self.centres, centres))
            self.slack -= (drift + drift.max())[self.labels] * (1 + 1e-9)
            self.centres[:] = centres
        else:
            self.slack[:], self.centres = 0, centres.copy()
        picks = np.flatnonzero(~(self.slack > 0))
        found = nearest(self.rows, centres, METRICS["euclidean"], picks)
        with np.errstate(invalid="ignore"):
            self.labels[picks], self.slack[picks] = found.target, found.runner_up * (1 - 1e-9) - found.distance
        return bool(np.isfinite(found.distance).all())

    def relabel(self, rows: np.ndarray, labels: Any) -> None:
        self.labels[rows], self.slack[rows] = labels, 0


class BoundlessSearch:
    """For rows that are searched once. Bounds would cost more passes over the dense centres than they could save."""

    def __init__(self, rows: Any) -> None:
        self.rows, self.labels = rows, np.empty(0, np.int32)

    def assign(self, centres: np.ndarray) -> bool:
        found = nearest(self.rows, centres, METRICS["sqeuclidean"])
        self.labels = found.target
        return bool(found.distance.max() < np.inf)

    def relabel(self, rows: np.ndarray, labels: Any) -> None:
        self.labels[rows] = labels


def sparse_plus_plus(rows: Any, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Greedy k-means++ from one uniform draw for each trial of each centre."""
    closest, chosen = np.full(len(weights), np.inf), np.empty(len(draws), np.int64)
    for step, uniform in enumerate(draws):
        report("seeding", step, len(draws))
        shares = np.cumsum(weights * closest if step and closest[weights > 0].any() else weights)
        trials = shares.searchsorted((1 - (uniform if step else uniform[:1])) * shares[-1])
        with on_progress(None):
            fill_squares(rows, dense_rows(rows, trials), squares := np.empty((len(weights), len(trials))), np.float32)
        np.minimum(squares, closest[:, None], out=squares)
        winner = np.einsum("i,ij->j", weights, squares).argmin()
        chosen[step], closest = trials[winner], squares[:, winner].copy()
    return chosen
