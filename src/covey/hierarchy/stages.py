"""Agglomeration without a matrix. Each stage merges a share of the clusters, and the boxes are then built afresh."""

import numpy as np

from covey.compute.boxes import box_order, build_boxes
from covey.compute.checks import read_only, require_memory
from covey.compute.jit import kernel
from covey.compute.memory import can_spare
from covey.compute.metrics import Metric
from covey.compute.progress import report
from covey.compute.threads import run_blocks
from covey.compute.tile import TILE_ROWS
from covey.compute.walk import group_size, new_walk
from covey.hierarchy.clusters import Clusters, Members, Scratch, list_rows, needs_rows
from covey.hierarchy.links import Links
from covey.hierarchy.matrix import merge_matrix
from covey.hierarchy.merges import Merges, joined
from covey.hierarchy.methods import GREATEST, Method
from covey.hierarchy.search import Forest, Searcher, advance, extra_of, merge_mutual
from covey.hierarchy.squares import Groups, square_of_groups

_STAGE = 0.4  # the share of the clusters that a stage merges away
_FEWEST_IN_A_ROUND = 32
_PROBES, _ROUNDS = 7, 5  # trial searches, and what a whole tree costs in searches of every row
_MOST_IN_A_CALL = 2**14  # merges, which count as no work; Ctrl-C is heard between calls
_FEW = 1000  # clusters, whose matrix costs next to nothing
_MODEST_MATRIX = 2**30  # bytes


def matrix_cost(count: int) -> float:
    """Of merging so many clusters in a matrix, in rough nanoseconds. A large one has to save far more time."""
    size = 8 * count**2
    if count > 2 * _FEW and not can_spare(size):
        return np.inf
    return 6 * count**2 * (1 if size <= _MODEST_MATRIX else 30)


def merge_rows(rows: np.ndarray, masses: np.ndarray, method: Method, metric: Metric) -> Merges:
    """Where a dissimilarity takes every pair of rows, a matrix takes over once searches cost more than it would."""
    require_memory(5 * rows.nbytes, f"Merging {len(rows):,} rows of {rows.shape[1]:,} columns")
    order = box_order(rows)
    rows, count = read_only(rows[order]), len(rows)
    members = Members(rows, np.arange(count), np.ones(count))
    clusters = Clusters(np.arange(count), rows.copy(), np.zeros_like(rows), masses[order], np.zeros(count))
    links, parts, centres = Links.of(np.zeros(count), np.ones(count, np.int64)), [], rows
    while True:
        boxes = build_boxes(centres, extra_of(clusters, method, metric, slice(None)))
        stage = _Stage(Forest(clusters, members, links, boxes, method, metric), count)
        stage.run()
        parts.append(stage.merges.take(slice(stage.done)).of_rows(clusters.names))
        if len(left := np.flatnonzero(links.sizes)) == 1:
            break
        if stage.too_costly():
            parts.append(_finish_in_matrix(stage.forest, left))
            break
        centres = clusters.anchors[left] + clusters.offsets[left]
        picks = box_order(read_only(centres))
        centres, left = read_only(centres[picks]), left[picks]
        clusters, links = Clusters(*(array[left] for array in clusters)), links.take(left)
    return joined(*parts).of_rows(order)


class _Stage:
    def __init__(self, forest: Forest, rows: int) -> None:
        self.forest, self.rows, self.count = forest, rows, len(forest.links.keys)
        self.merges, self.done, self.work = Merges.room_for(self.count - 1), 0, 0.0
        self.goal = int(self.count * _STAGE) if self.count > _FEW // 2 else self.count - 1
        self.search_cost = 50 + self.count * forest.clusters.anchors.shape[1] / 100
        self.futile = self.count == rows and self._foreseen_work() > matrix_cost(rows)

    def run(self) -> None:
        """Rounds of searches, shared among threads, for as long as they merge enough. Then one at a time."""
        if self.futile:
            return
        if not self.forest.method.reducible:
            self._search(np.flatnonzero(self.forest.links.stale()))
        while self.forest.method.reducible and self._going():
            before, wanted = self.done, self.forest.links.stale()
            while len(queries := np.flatnonzero(wanted)) >= _FEWEST_IN_A_ROUND and self._going():
                self._search(queries)
                wanted[:] = False
                self.done = merge_mutual(self.forest, queries, wanted, self.merges, self.done)
                wanted &= self.forest.links.stale()
            if self.done - before <= self.count / 16:
                break
        while self._going():
            self.done, work = self._advance(np.arange(0), 1, min(self.goal, self.done + _MOST_IN_A_CALL))
            self.work += work

    def too_costly(self) -> bool:
        left = self.count - self.done
        spent = left < _FEW or self.work > matrix_cost(left)
        return self.futile or (spent and needs_rows(self.forest.method, self.forest.metric))

    def _foreseen_work(self) -> float:
        """Where boxes rule out little, one round may cost many matrices. A few searches show that in time."""
        probes = np.arange(_PROBES)[:, None] * self.count // _PROBES
        typical = sorted(self._advance(probe, 1, goal=0)[1] for probe in probes)[_PROBES // 2]
        rounds = 1 if needs_rows(self.forest.method, self.forest.metric) else _ROUNDS  # these can give up later
        return typical * self.count * rounds

    def _going(self) -> bool:
        report("merging", self.rows - self.count + self.done, self.rows - 1)
        return self.done < self.goal and not self.too_costly()

    def _advance(self, queries: np.ndarray, together: int, goal: int) -> tuple[int, float]:
        walk, scratch = new_walk(self.forest.boxes), Scratch.fitting(self.forest.members.rows)
        searcher = Searcher(walk, scratch, np.empty(TILE_ROWS), np.empty(TILE_ROWS, np.int64), np.empty(1, np.int64))
        return advance(self.forest, searcher, queries, together, self.merges, self.done, goal)

    def _search(self, queries: np.ndarray) -> None:
        together = group_size(self.forest.boxes)

        def search_block(start: int, stop: int) -> float:
            return self._advance(queries[start:stop], together, goal=0)[1]

        work = sum(run_blocks(search_block, len(queries), self.search_cost, multiple=together))
        self.work, self.search_cost = self.work + work, 50 + work / max(len(queries), 1)


def _finish_in_matrix(forest: Forest, left: np.ndarray) -> Merges:
    left = left[np.argsort(forest.links.sizes[left], kind="stable")]  # a thread's share of the pairs is then even
    names, picks = forest.clusters.names[left], np.empty(len(forest.members.rows), np.int64)
    _list_all(forest.members, names, picks)
    groups = Groups.of(forest.members.rows[picks], forest.members.shares[picks], forest.links.sizes[left])
    values = square_of_groups(groups, forest.metric, forest.method.combine == GREATEST)
    return merge_matrix(values, forest.clusters.masses[left], forest.method, forest.links.keys[left]).of_rows(names)


@kernel
def _list_all(members: Members, names: np.ndarray, picks: np.ndarray) -> None:
    listed = 0
    for name in names:
        listed = list_rows(members, name, picks, listed)
