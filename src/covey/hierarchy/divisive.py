"""DIANA's driver. Each round splits every cluster that is left, so that threads can share out the clusters."""

import numpy as np

from covey.compute.metrics import Metric
from covey.compute.progress import report
from covey.compute.simd import DOUBLE_LANES, aligned, round_up
from covey.compute.threads import run_blocks
from covey.hierarchy.merges import Merges, joined
from covey.hierarchy.splinter import DONE, GIVEN, UNSTARTED, Groups, splinter, survey

_LONGEST_CALL = 1e8  # rough nanoseconds; Ctrl-C is heard between calls


def divide(values: np.ndarray, metric: Metric) -> Merges:
    """The splits of rows, or of a square matrix if the metric is `GIVEN`, as merges from the lowest up."""
    clusters, splits = _Clusters(values, metric), [Merges.room_for(0)]
    while len(clusters.rows) > 1:
        report("dividing", len(values) - len(clusters.rows), len(values))
        diameters = clusters.diameters()
        splits.append(Merges(*clusters.part(clusters.splinter_groups(diameters)), diameters))
    merges = joined(*splits).take(slice(None, None, -1))
    return merges.take(np.argsort(merges.heights, kind="stable"))


class _Clusters:
    """The clusters of two rows or more, end to end. Each keeps its rows in their first order.

    A row inherits its sum and its reach from the cluster before, so that shedding a few rows costs a cluster only
    a few passes. Otherwise a tree that sheds one row at a time would take cubic time.
    """

    def __init__(self, values: np.ndarray, metric: Metric) -> None:
        count = len(values)
        self.values, self.metric, self.columns = values, metric, 0 if metric == GIVEN else values.shape[1]
        self.pair_cost = 1 if metric == GIVEN else (self.columns + 8) / 24
        self.rows = np.arange(count)
        self.sums = np.zeros(count)  # of a row's distances within its cluster
        self.surveyed_sums = np.zeros(count)  # the same, when last counted afresh
        self.reach = np.full(count, np.inf)  # at least a row's largest such distance; infinite asks for a survey
        self._lay_out(np.array([count]))

    def diameters(self) -> np.ndarray:
        """Survey the row of each cluster that may reach farthest, then all that may reach farther than it does."""
        likely = np.flatnonzero(self.reach == self._largest(self.reach)[self.owners])
        likely = likely[self.owners[likely].searchsorted(np.arange(len(self.sizes)))]
        self._survey(likely)
        self._survey(np.flatnonzero(self.reach > self.reach[likely][self.owners]))
        return self._largest(self.reach)

    def splinter_groups(self, diameters: np.ndarray) -> np.ndarray:
        """Which rows leave their clusters. Those that stay lose the leavers from their sums."""
        sums, near = np.append(self.sums, np.zeros(DOUBLE_LANES)), np.zeros(len(self.rows) + DOUBLE_LANES)
        groups = Groups(sums, near, np.where(diameters > 0, UNSTARTED, DONE), np.zeros_like(self.sizes))

        def grow(start: int, stop: int) -> None:
            room = round_up(int(self.sizes[start:stop].max()), DOUBLE_LANES)
            panels = aligned((room // DOUBLE_LANES, self.columns, DOUBLE_LANES), np.float64)
            some = groups._replace(movers=groups.movers[start:stop], sizes=groups.sizes[start:stop])
            pairs, gains = max(_LONGEST_CALL / self.pair_cost, 16.0 * room), aligned((room,), np.float64)
            splinter(self.values, self.metric, self.rows, self.bounds[start : stop + 1], some, pairs, panels, gains)

        while (groups.movers != DONE).any():
            run_blocks(grow, len(self.sizes), min(_LONGEST_CALL, np.mean(self.sizes**2.0) / 2 * self.pair_cost + 100))
        self.sums -= near[:-DOUBLE_LANES]
        # Any split of equal rows is as good as another, and halves keep the tree shallow.
        halves = np.arange(len(self.rows)) < (self.bounds[:-1] + self.sizes // 2)[self.owners]
        return np.where(diameters[self.owners] > 0, np.isinf(sums[:-DOUBLE_LANES]), halves)

    def part(self, leaving: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split every cluster, and give a row from each side of each."""
        sides = 2 * self.owners + leaving
        order, sizes = np.argsort(sides, kind="stable"), np.bincount(sides)
        firsts = self.rows[order[sizes.cumsum() - sizes]]
        self.reach[leaving & (self.reach > 0)] = np.inf
        kept = order[sizes[sides[order]] > 1]
        self.rows, self.sums, self.reach = self.rows[kept], self.sums[kept], self.reach[kept]
        self.surveyed_sums = self.surveyed_sums[kept]
        self._lay_out(sizes[sizes > 1])
        self.reach[self.sums < self.surveyed_sums / 2] = np.inf  # subtraction is eating into the sum's precision
        return firsts[::2], firsts[1::2]

    def _lay_out(self, sizes: np.ndarray) -> None:
        self.sizes, self.bounds, self.owners = sizes, np.append(0, sizes.cumsum()), np.arange(len(sizes)).repeat(sizes)

    def _largest(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.bounds[:-1])

    def _survey(self, places: np.ndarray) -> None:
        """Count the sums and reaches at these places afresh."""
        if not len(places):
            return
        picks, owners, found = self.rows[places], self.owners[places], np.empty((2, len(places)))

        def measure(start: int, stop: int) -> None:
            panel = aligned((self.columns, DOUBLE_LANES), np.float64)
            survey(start, stop, self.values, self.metric, self.rows, self.bounds, picks, owners, panel, found)

        run_blocks(measure, len(places), self.sizes[owners].max() * self.pair_cost, multiple=DOUBLE_LANES)
        self.sums[places], self.reach[places] = found
        self.surveyed_sums[places] = found[0]
