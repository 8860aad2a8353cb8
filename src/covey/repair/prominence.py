"""Merge pieces into a tree: the least prominent cluster always joins the neighbour across its saddle.

A cluster's *saddle* is its densest link to any other. Its *prominence* is the weighted sum, over its rows, of the
square of how far each stands above the saddle. A few outliers have little, for want of weight, and so has half of a
blob, for want of a valley.
"""

import heapq

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from covey.compute.jit import kernel
from covey.compute.progress import report
from covey.hierarchy.merges import Merges, rising_order

_HEADROOM = 0.25  # rows this far below the saddle still count, so that size decides where there is no valley


def merge_pieces(links: Merges, pieces: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> Merges:
    """Heights are square roots of prominence per unit of all weight. Of equal clusters, the lowest-numbered goes."""
    count, shares = int(pieces.max()) + 1, weights / weights.sum()
    owners, exits = np.arange(count), _exits(links, count)
    members = np.split(rising_order(pieces * 1.0), np.bincount(pieces).cumsum()[:-1])
    # Merging never lowers a prominence, so a stale one is a lower bound, and is put right only when it comes first.
    queue, stale, merges = [(0.0, piece) for piece in range(count)], np.ones(count, bool), Merges.room_for(count - 1)
    while len(queue) > 1:
        prominence, cluster = heapq.heappop(queue)
        while owners[exits[cluster][0][1]] == cluster:
            heapq.heappop(exits[cluster])
        (saddle, beyond), rows = exits[cluster][0], members[cluster]
        if stale[cluster]:
            heapq.heappush(queue, (max(prominence, _prominence(rows, levels, shares, saddle)), cluster))
            stale[cluster] = False
            continue
        host, done = owners[beyond], count - 1 - len(queue)
        merges.left[done], merges.right[done], merges.heights[done] = cluster, host, np.sqrt(prominence)
        owners[owners == cluster], stale[host] = host, True
        members[host], members[cluster] = np.concatenate([members[host], rows]), np.empty(0, rows.dtype)
        while exits[cluster]:
            heapq.heappush(exits[host], exits[cluster].pop())
        report("merging pieces", done, count - 1)
    return merges


@kernel
def _prominence(rows: np.ndarray, levels: np.ndarray, shares: np.ndarray, saddle: float) -> float:
    prominence = 0.0
    for row in rows:
        prominence += shares[row] * max(saddle + _HEADROOM - levels[row], 0.0) ** 2
    return prominence


def _exits(links: Merges, count: int) -> list[list[tuple[float, int]]]:
    """For each piece, a heap of levels and the pieces beyond. Only links of the spanning tree can be saddles."""
    links = links.take(rising_order(links.heights - links.heights.min(initial=0)))
    pairs = links.left * np.float64(count) + links.right
    ranks = rising_order(pairs)
    ranks = ranks[np.diff(pairs[ranks], prepend=-1) > 0]  # scipy would add up repeated links
    graph = coo_array((ranks + 1.0, (links.left[ranks], links.right[ranks])), (count, count))
    spanning = links.take(np.sort(minimum_spanning_tree(graph).data).astype(np.int64) - 1)
    exits: list[list[tuple[float, int]]] = [[] for _ in range(count)]
    for left, right, level in zip(*(column.tolist() for column in spanning), strict=True):
        heapq.heappush(exits[left], (level, right))
        heapq.heappush(exits[right], (level, left))
    return exits
