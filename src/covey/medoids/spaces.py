"""Where a search gets its distances: from the rows as it goes, from a matrix, or from bounds and then the rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import Nearest, nearest, pairwise
from covey.compute.jit import kernel
from covey.compute.memory import can_spare
from covey.compute.metrics import Metric
from covey.compute.rows import take_rows
from covey.compute.threads import run_blocks
from covey.compute.tile import SQUARED_DIFFERENCE
from covey.medoids.bounds import lower_bounds
from covey.medoids.changes import State, Swaps, swaps_from_rows, swaps_from_slabs

# A matrix pays only when a distance costs more to compute than to fetch.
_WIDE = 48  # columns
_FEW = 1000  # rows, up to which exact distances are quick enough
_LARGEST_MATRIX = 2**30  # bytes


class Matrix(NamedTuple):
    """Columns in slabs: from row i to candidate j is ``slabs[j // width, i, j % width] * unit``."""

    slabs: np.ndarray
    unit: float = 1.0

    def nearest(self, medoids: np.ndarray, picks: np.ndarray | None = None) -> Nearest:
        rows = np.arange(self.slabs.shape[1]) if picks is None else picks
        found = Nearest(np.empty(len(rows), np.int32), np.empty(len(rows)), np.empty(len(rows)))
        numbers, columns = np.divmod(medoids, self.slabs.shape[2])

        def search(start: int, stop: int) -> None:
            _find_nearest(start, stop, self.slabs, self.unit, rows, numbers, columns, found)

        run_blocks(search, len(rows), 4 * len(medoids))
        return found

    def swaps(self, candidates: range, state: State) -> Swaps:
        return swaps_from_slabs(self.slabs, self.unit, candidates, state)

    def take(self, picks: np.ndarray) -> Matrix:
        numbers, columns = np.divmod(picks, self.slabs.shape[2])
        return whole_matrix(self.slabs[numbers, picks[:, None], columns], self.unit)

    def for_search(self) -> Matrix:
        return self


def whole_matrix(distances: np.ndarray, unit: float = 1.0) -> Matrix:
    return Matrix(read_only(np.ascontiguousarray(distances)[None]), unit)


class Rows(NamedTuple):
    """Prepared rows under one of the tile's metrics. Any `bounds` spare most candidates a look at the rows."""

    rows: np.ndarray
    metric: Metric
    bounds: Matrix | None = None

    def nearest(self, medoids: np.ndarray, picks: np.ndarray | None = None) -> Nearest:
        return nearest(self.rows, self.rows[medoids], self.metric, picks)

    def swaps(self, candidates: range, state: State) -> Swaps:
        """A change that is not negative may be only a lower bound."""
        if self.bounds is None:
            return swaps_from_rows(self.rows, self.metric, np.arange(candidates.start, candidates.stop), state)
        swaps = self.bounds.swaps(candidates, state)
        hopeful = np.flatnonzero(swaps.change < 0)
        exact = swaps_from_rows(self.rows, self.metric, candidates.start + hopeful, state)
        swaps.change[hopeful], swaps.leaving[hopeful] = exact
        return swaps

    def take(self, picks: np.ndarray) -> Rows:
        return Rows(take_rows(self.rows, picks), self.metric)

    def for_search(self) -> Rows | Matrix:
        count, columns = self.rows.shape
        bounded = self.metric.term == SQUARED_DIFFERENCE and count > _FEW
        size = count**2 * (4 if bounded else 8)
        if columns < _WIDE or size > _LARGEST_MATRIX or not can_spare(size):
            return self
        if bounded:
            return self._replace(bounds=Matrix(*lower_bounds(self.rows, self.metric)))
        return whole_matrix(pairwise(self.rows, self.rows, self.metric))


class Foreign(NamedTuple):
    """Rows under a metric that the tile lacks. `between` takes the numbers of rows and of targets."""

    between: Callable[[np.ndarray, np.ndarray], np.ndarray]
    numbers: np.ndarray

    def nearest(self, medoids: np.ndarray) -> Nearest:
        return whole_matrix(self.between(self.numbers, self.numbers[medoids])).nearest(np.arange(len(medoids)))

    def take(self, picks: np.ndarray) -> Foreign:
        return Foreign(self.between, self.numbers[picks])

    def for_search(self) -> Matrix:
        return whole_matrix(self.between(self.numbers, self.numbers))


type Searchable = Rows | Matrix
type Space = Rows | Matrix | Foreign


@kernel
def _find_nearest(
    start: int,
    stop: int,
    slabs: np.ndarray,
    unit: float,
    picks: np.ndarray,
    numbers: np.ndarray,
    columns: np.ndarray,
    found: Nearest,
) -> None:
    for place in range(start, stop):
        winner, best, second = 0, np.inf, np.inf
        for medoid in range(len(numbers)):
            distance = slabs[np.uint64(numbers[medoid]), np.uint64(picks[place]), np.uint64(columns[medoid])] * unit
            winner = medoid if distance < best else winner
            second = min(max(distance, best), second)
            best = min(distance, best)
        found.target[place], found.distance[place], found.runner_up[place] = winner, best, second
