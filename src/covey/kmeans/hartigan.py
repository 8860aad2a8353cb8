"""Hartigan's method on a summary: move one point at a time whenever that lowers SSE, means included.

It needs fewer passes than Lloyd's algorithm and stops at better optima (Telgarsky and Vattani 2010). Each panel
meets only the centres near it, and only after one of them has changed, so a local change costs little.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.jit import inline, kernel
from covey.compute.metrics import squared_distance
from covey.compute.simd import bits, full, least, load, lowest_bit, minimum, store, where
from covey.compute.tile import SQUARED_DIFFERENCE, TILE_ROWS, tile

MASS, SIZE, ERROR, CHANGED = range(4)


class Partition(NamedTuple):
    """Everything that a move changes. A cluster of size 0 is a free slot."""

    labels: np.ndarray  # [panel, lane]
    means: np.ndarray  # [cluster, column], in float64
    books: np.ndarray  # [MASS, SIZE, ERROR or CHANGED, cluster]; CHANGED is a time on the clock
    centres: np.ndarray  # [cluster, column], the means in the panels' type
    centre_lanes: np.ndarray  # [column, cluster], the same, with free slots at infinity


class Points(NamedTuple):
    """The summary's panels, each inside a ball, and room to work."""

    panels: np.ndarray
    weights: np.ndarray
    middles: np.ndarray  # [panel, column]
    radii: np.ndarray
    visited: np.ndarray  # [panel], a time on the clock
    clock: np.ndarray  # one value, which counts work in rough nanoseconds
    point: np.ndarray  # [1, column]
    gaps: np.ndarray  # [cluster]
    near: np.ndarray  # [cluster]


@kernel
def sweep(points: Points, partition: Partition, enough: float, goal: float, deadline: float) -> bool:
    """Sweep until a pass gains no more than `enough`, or too little to reach an SSE of `goal` soon.

    False if the clock reached the `deadline` first.
    """
    count, sse, backwards = len(points.panels), np.inf, False
    while points.clock[0] < deadline:
        for turn in range(count):
            panel = count - 1 - turn if backwards else turn
            near = points.near[: _find_near(panel, points, partition)]
            if len(near):
                movers, rivals = _find_movers(panel, near, points, partition)
                while movers:
                    lane = lowest_bit(movers)
                    movers &= movers - 1
                    move(panel, lane, np.int64(rivals[lane]), points, partition)
        before, sse, backwards = sse, 0.0, not backwards
        for error in partition.books[ERROR]:
            sse += error
        if not before - sse > max(enough, (sse - goal) / 12):
            return True
    return False


@inline
def _find_near(panel: int, points: Points, partition: Partition) -> int:
    """List the centres that could be nearest to one of the panel's points. Give 0 if none has changed lately."""
    (columns, slots), lanes = partition.centre_lanes.shape, points.panels.shape[2]
    nearest = full(points.gaps.dtype, np.inf)
    for first in range(0, slots, lanes):
        squares = full(points.gaps.dtype, 0)
        for column in range(columns):
            offsets = load(partition.centre_lanes, (column, first)) - points.middles[panel, column]
            squares += offsets * offsets
        store(points.gaps, first, squares)
        nearest = minimum(squares, nearest)
    reach, count, changed = (np.sqrt(least(nearest)) * 1.1 + 2 * points.radii[panel]) ** 2, 0, 0.0
    for first in range(0, slots, lanes):
        within = bits(load(points.gaps, first) <= reach)
        while within:
            points.near[np.uint64(count)] = centre = np.uint64(first + lowest_bit(within))
            changed = max(changed, partition.books[CHANGED, centre])
            within &= within - 1
            count += 1
    count = count if changed >= points.visited[panel] else 0
    points.clock[0] += 15 + slots * columns / 64 + count * (2 + columns / 3)
    points.visited[panel] = points.clock[0]
    return count


@inline
def _find_movers(panel: int, near: np.ndarray, points: Points, partition: Partition) -> Any:
    """Each lane's nearest centre but its own, and a bit for each lane that seems to gain by moving there."""
    labels, weights = load(partition.labels, (panel, 0)), load(points.weights, (panel, 0))
    own = best = full(points.gaps.dtype, np.inf)
    rivals, own_share, best_share = labels, labels * 0, labels * 0
    for first in range(0, len(near), TILE_ROWS):
        squares = tile(points.panels[panel], partition.centres, near, first, SQUARED_DIFFERENCE)
        for offset in range(TILE_ROWS):
            centre = near[np.uint64(min(first + offset, len(near) - 1))]
            share, mine = 1 / partition.books[MASS, centre], labels == np.int32(centre)
            own, own_share = where(mine, squares[offset], own), where(mine, share, own_share)
            other = where(mine, np.inf, squares[offset])
            nearer = other < best
            best, best_share = minimum(other, best), where(nearer, share, best_share)
            rivals = where(nearer, np.int32(centre), rivals)
    return bits(best * (1 - weights * own_share) < own * (1 + weights * best_share)), rivals


@kernel
def move(panel: int, lane: int, target: int, points: Points, partition: Partition) -> None:
    """Move a point to the target cluster if that lowers SSE, as it does for a free slot."""
    books, means, point, only = partition.books, partition.means, points.point, np.int64(0)  # a literal compiles again
    source, weight = np.int64(partition.labels[panel, lane]), np.float64(points.weights[panel, lane])
    left = books[MASS, source] - weight
    if weight == 0 or books[SIZE, source] == 1 or not left > 1e-9 * weight or source == target:
        return
    for column in range(point.shape[1]):
        point[0, column] = points.panels[panel, column, lane]
    points.clock[0] += 20 + 2 * point.shape[1]
    saving = squared_distance(point, only, means, source) * weight * books[MASS, source] / left
    cost = squared_distance(point, only, means, target) * weight * books[MASS, target] / (books[MASS, target] + weight)
    if not cost < saving * (1 - 1e-9):
        return
    partition.labels[panel, lane] = target
    for cluster, sign, change in (source, -1, -saving), (target, 1, cost):
        books[MASS, cluster] += sign * weight
        books[SIZE, cluster] += sign
        books[ERROR, cluster] += change
        books[CHANGED, cluster] = points.clock[0]
        pull = sign * weight / books[MASS, cluster]
        for column in range(point.shape[1]):
            means[cluster, column] += (point[0, column] - means[cluster, column]) * pull
            partition.centres[cluster, column] = partition.centre_lanes[column, cluster] = means[cluster, column]
