"""Successive shortest paths (Ahuja, Magnanti and Orlin 1993, section 9.7) on the graph of clusters.

Every row sits where its squared distance plus the cluster's *price* is least, so the labels are optimal for the
sizes that they have. Rows pass along the cheapest chains of moves until each cluster holds its *quota*. One more
node, the *pool*, trades quota at no cost within the limits: a cluster dearer than the pool is as large as it
may be, and a cheaper one as small.
"""

from typing import NamedTuple

import numpy as np

from covey.compute.jit import inline, kernel
from covey.compute.simd import DOUBLE_LANES, full, lane_numbers, least, load, maximum, minimum, store, where
from covey.kmeans.moves import Members, Moves, has_move, list_members, make_move

_WORK_PER_CALL = 200_000_000  # rough nanoseconds; Ctrl-C is heard between calls


class Ledger(NamedTuple):
    smallest: int
    largest: int
    prices: np.ndarray  # of the clusters, then the pool, then padding
    quotas: np.ndarray
    surplus: np.ndarray  # rows beyond the quota; for the pool, quota beyond the rows


class _Paths(NamedTuple):
    distances: np.ndarray  # of the settled nodes; infinite for the others
    tentative: np.ndarray  # NaN once settled, which fails every comparison
    parents: np.ndarray
    costs: np.ndarray  # of the step from each node's parent


def open_ledger(labels: np.ndarray, clusters: int, prices: np.ndarray, smallest: int, largest: int) -> Ledger:
    sizes, premiums = np.bincount(labels, minlength=clusters), prices[:clusters] - prices[clusters]
    quotas = np.where(premiums > 0, largest, np.where(premiums < 0, smallest, sizes.clip(smallest, largest)))
    return Ledger(smallest, largest, prices, quotas, np.append(sizes - quotas, quotas.sum() - len(labels)))


def settle(rows: np.ndarray, centres: np.ndarray, labels: np.ndarray, moves: Moves, ledger: Ledger) -> bool:
    """Move rows until no surplus is left. False if that takes a move of infinite cost."""
    pool, prices = len(centres), ledger.prices
    moves.floors[:pool, pool] = np.where(ledger.quotas < ledger.largest, 0, np.inf)
    moves.floors[pool, :pool] = np.where(ledger.quotas > ledger.smallest, 0, np.inf)
    paths = _Paths(*np.empty((4, len(prices))))
    size = len(rows) // pool
    step_cost = pool * pool // 8 + (pool + size // 8) * (rows.shape[1] + 16)
    steps = min(1 + _WORK_PER_CALL // step_cost, 2 * size + 256)
    while ledger.surplus.any():
        members = list_members(labels, pool, spare=steps)  # a step brings each cluster at most one row
        if not _send(rows, centres, members, moves, ledger, paths, steps):
            return False
    # Rounding must not part a price from the pool's, since the next ledger would take that for a limit reached.
    lowest = np.where(ledger.quotas > ledger.smallest, prices[pool], -np.inf)
    prices[:pool] = prices[:pool].clip(lowest, np.where(ledger.quotas < ledger.largest, prices[pool], np.inf))
    prices[: pool + 1] -= np.sort(prices[:pool])[pool // 2]
    return True


@kernel
def _send(
    rows: np.ndarray, centres: np.ndarray, members: Members, moves: Moves, ledger: Ledger, paths: _Paths, steps: int
) -> bool:
    """Try `steps` times to send one unit of surplus. A path serves for as long as its steps cost what they did."""
    pool, surplus = len(centres), ledger.surplus
    source, sink, usable = 0, 0, False
    for _ in range(steps):
        if not (usable and surplus[source] > 0 > surplus[sink]):
            for node in range(pool + 1):
                if surplus[node] > surplus[source]:
                    source = node
            if surplus[source] == 0:
                break
            sink = _shortest_path(moves.floors, ledger, source, paths)
            if sink < 0:
                return False
        node, usable = sink, True
        while node != source:
            parent = int(paths.parents[node])
            if max(parent, node) < pool:
                usable &= has_move(rows, centres, members, moves, parent, node, paths.costs[node])
            else:
                usable &= moves.floors[parent, node] == 0
            node = parent
        if usable:
            node = sink
            while node != source:  # backwards, so that a cluster gives its row before it gets one
                parent = int(paths.parents[node])
                if max(parent, node) < pool:
                    make_move(rows, centres, members, moves, parent, node)
                else:
                    cluster = min(parent, node)
                    ledger.quotas[cluster] += 1 if node == pool else -1
                    moves.floors[cluster, pool] = 0 if ledger.quotas[cluster] < ledger.largest else np.inf
                    moves.floors[pool, cluster] = 0 if ledger.quotas[cluster] > ledger.smallest else np.inf
                node = parent
            surplus[source] -= 1
            surplus[sink] += 1
    return True


@inline
def _shortest_path(floors: np.ndarray, ledger: Ledger, source: int, paths: _Paths) -> int:
    """Dijkstra's search for the nearest node short of rows, or -1. Prices rise to make the path to it free."""
    prices = ledger.prices
    for node in range(len(prices)):
        paths.distances[node] = paths.tentative[node] = np.inf
    node, reach = source, 0.0
    while ledger.surplus[node] >= 0:
        paths.distances[node], paths.tentative[node] = reach, np.nan
        best, winner = full(np.float64, np.inf), full(np.float64, 0)
        for first in range(0, len(prices), DOUBLE_LANES):
            through = maximum(load(floors, (node, first)) + (load(prices, first) - prices[node]), 0) + reach
            known = load(paths.tentative, first)
            store(paths.parents, first, where(through < known, node, load(paths.parents, first)))
            known = minimum(through, known)
            store(paths.tentative, first, known)
            winner = where(known < best, lane_numbers(np.float64) + first, winner)
            best = minimum(known, best)
        reach = least(best)
        if reach == np.inf:
            return -1
        node = int(least(where(best == reach, winner, np.inf)))
        paths.costs[node] = floors[int(paths.parents[node]), node]
    for settled in range(len(prices)):
        prices[settled] += max(reach - paths.distances[settled], 0.0)
    return node
