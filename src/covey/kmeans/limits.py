"""Limits on the clusters' sizes, and the labels with the least SSE within them (Bradley, Bennett and Demiriz 2000)."""

from functools import cached_property
from math import fsum, sqrt
from typing import Any

import numpy as np

from covey.compute.checks import check_integer, read_only
from covey.compute.distances import squared_errors
from covey.kmeans.moves import new_moves, survey
from covey.kmeans.transport import Ledger, open_ledger, settle

_THINNING = 6  # rows for each one in the sample
_COLLAPSE = 1024  # prices that shrink by more than this leave mostly their rounding errors


def check_limits(min_size: Any, max_size: Any, rows: int, clusters: int) -> tuple[int, int]:
    """The fewest and the most rows that a cluster may hold. None is no limit, but no cluster may be empty."""
    smallest = 1 if min_size is None else max(1, check_integer("min_size", min_size, 0))
    largest = rows if max_size is None else check_integer("max_size", max_size, 1)
    if smallest * clusters > rows:
        raise ValueError(
            f"min_size={smallest} needs {smallest * clusters:,} rows for {clusters:,} clusters, but there are {rows:,}"
        )
    if smallest > largest:
        raise ValueError(f"min_size={smallest} is greater than max_size={largest}")
    if largest * clusters < rows:
        raise ValueError(
            f"max_size={largest} leaves room for {largest * clusters:,} rows in {clusters:,} clusters, "
            f"but there are {rows:,}"
        )
    return smallest, min(largest, rows)


class LimitedSearch:
    """Follows the best labels within the limits as the centres move. Labels that are still the best are kept.

    The clusters' prices carry over from one assignment to the next, which leaves few rows to move one by one.
    """

    def __init__(self, rows: np.ndarray, clusters: int, min_size: int, max_size: int) -> None:
        self.rows, self.clusters, self.limits = rows, clusters, (min_size, max_size)
        self.labels, self.moves = np.zeros(len(rows), np.int32), new_moves(len(rows), clusters)
        self.prices = np.zeros(len(self.moves.floors))
        self.within_limits = False

    def assign(self, centres: np.ndarray) -> bool:
        """Bring `labels` up to date. False if the limits cannot be met at a finite SSE."""
        centres = read_only(np.ascontiguousarray(centres, np.float64))
        previous = self.labels.copy() if self.within_limits else None
        self.within_limits = self._solve(centres)
        if self.within_limits and previous is not None and not self._improves_on(previous, centres):
            self.labels[:] = previous
        return self.within_limits

    def relabel(self, rows: np.ndarray, labels: Any) -> None:
        self.labels[rows], self.within_limits = labels, False

    def sample(self, count: int, random: np.random.Generator) -> LimitedSearch:
        """The same problem on `count` of the rows."""
        total, (smallest, largest) = len(self.rows), self.limits
        rows = read_only(self.rows[np.sort(random.choice(total, count, replace=False))])
        return LimitedSearch(rows, self.clusters, max(1, smallest * count // total), -(-largest * count // total))

    def _solve(self, centres: np.ndarray) -> bool:
        ledger = self._survey(centres)
        if ledger and self._worth_sampling(ledger):
            self._sample.prices[:] = self.prices
            if self._sample._solve(centres):
                self.prices[:], self.moves.made[:] = self._sample.prices, self._sample.moves.made
                ledger = self._survey(centres)
        while ledger:
            dearest = np.abs(self.prices).max()
            if not settle(self.rows, centres, self.labels, self.moves, ledger):
                break
            if np.abs(self.prices).max() >= dearest / _COLLAPSE:
                return True
            ledger = self._survey(centres)
        return False

    def _survey(self, centres: np.ndarray) -> Ledger | None:
        if not survey(self.rows, centres, self.prices, self.labels, self.moves):
            return None
        return open_ledger(self.labels, self.clusters, self.prices, *self.limits)

    def _worth_sampling(self, ledger: Ledger) -> bool:
        count = len(self.rows)
        left_by_sample = 0.75 * sqrt(_THINNING * count * self.clusters)  # from counting noise, whatever the data
        return count > _THINNING * self.clusters and np.abs(ledger.surplus[:-1]).sum() > 2 * left_by_sample

    @cached_property
    def _sample(self) -> LimitedSearch:
        """It only suggests prices, so it cannot change the least SSE."""
        return self.sample(-(-len(self.rows) // _THINNING), np.random.default_rng(0))

    def _improves_on(self, previous: np.ndarray, centres: np.ndarray) -> bool:
        """Summed exactly, so that equal rows which only traded places gain nothing."""
        moved = np.flatnonzero(self.labels != previous)
        rows = read_only(self.rows[moved])
        before, after = (squared_errors(rows, centres, labels[moved]) for labels in (previous, self.labels))
        return fsum(np.concatenate([before, -after]).tolist()) > 0
