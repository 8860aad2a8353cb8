"""A walk through `Boxes` that proposes near points to a few of its own points at once.

A point is proposed to a query unless it is certain that ``value > reach + slope * extra``, where the value is the
metric's tile's. The caller measures each candidate exactly, and may then shorten the query's reach::

    start_walk(boxes, walk, points, first, count, metric)
    while next_candidate(boxes, walk, metric):
        query, candidate = walk.state[QUERY], walk.state[CANDIDATE]
        set_reach(walk, query, ...)
"""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.boxes import Boxes, leaf_count
from covey.compute.jit import inline
from covey.compute.metrics import Metric, metric_row, metric_tile
from covey.compute.simd import (
    aligned,
    bits,
    full,
    lane_numbers,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    store,
    where,
)
from covey.compute.tile import SQUARED_DIFFERENCE, TILE_ROWS

QUERY, CANDIDATE, VISITS, _COUNT, _STARTED, _ASKED = range(6)  # VISITS counts the nodes that any query has met
_REACH, _SLOPE, _SLACK = range(3)
_NODE, _WAITING, _HOME = range(3)
_LEVELS = 24
_LOOSENING = 2.0**-9  # (a + b)² <= (1 + t) a² + (1 + 1/t) b² keeps square roots out of the test


class Walk(NamedTuple):
    """One thread's scratch space."""

    queries: np.ndarray  # [query, column]
    points: np.ndarray  # [query]
    limits: np.ndarray  # [query, entry]
    values: np.ndarray  # [level, query, lane]
    path: np.ndarray  # [level, entry]
    corner: np.ndarray  # [column, lane]: each box's point nearest a query
    state: np.ndarray
    rounding: float


def new_walk(boxes: Boxes) -> Walk:
    (_, columns, lanes), dtype = boxes.lows.shape, boxes.lows.dtype.type
    return Walk(
        np.zeros((TILE_ROWS, columns), dtype),
        np.zeros(TILE_ROWS, np.int64),
        np.zeros((TILE_ROWS, 3), dtype),
        aligned((_LEVELS, TILE_ROWS, lanes), dtype),
        np.zeros((_LEVELS, 3), np.int64),
        aligned((columns, lanes), dtype),
        np.zeros(6, np.int64),
        float(np.finfo(dtype).eps),
    )


def group_size(boxes: Boxes) -> int:
    """Queries that should walk together. In few columns they share too few leaves to gain by it."""
    return TILE_ROWS if boxes.lows.shape[1] > 4 else 1


@inline
def start_walk(boxes: Boxes, walk: Walk, points: np.ndarray, first: int, count: int, metric: Metric) -> None:
    """For ``points[first : first + count]``, at most `TILE_ROWS`, each with no limit on its reach."""
    lanes, squared = boxes.lows.shape[2], metric.term == SQUARED_DIFFERENCE
    for query in range(count):
        walk.points[query], size = points[first + query], 0.0
        leaf, lane = divmod(walk.points[query], lanes)
        for column in range(boxes.lows.shape[1]):
            walk.queries[query, column] = value = boxes.lows[leaf, column, lane]
            size += value * value if squared else abs(value)
        # Rounding moves a point by a share of its size, and squares below the last term may vanish.
        slack = size * (1.5 * walk.rounding) ** 2 / _LOOSENING if squared else 2 * size * walk.rounding
        walk.limits[query, _SLACK] = slack + (1e-30 if walk.rounding > 1e-10 else 1e-300)
        set_reach(walk, query, np.inf, 0.0)
    walk.state[_COUNT], walk.state[_STARTED], walk.state[_ASKED] = count, 0, 0


@inline
def set_reach(walk: Walk, query: int, reach: float, slope: float) -> None:
    """Both are raised for rounding by a share of themselves, so a caller that subtracts must allow for its own."""
    margin = 1 + _LOOSENING + (walk.queries.shape[1] + 8) * walk.rounding
    walk.limits[query, _REACH] = reach * margin + walk.limits[query, _SLACK]
    walk.limits[query, _SLOPE] = slope * margin


@inline
def _within_reach(boxes: Boxes, walk: Walk, query: int, node: int, values: Any) -> Any:
    return values < load(boxes.extras, (node, 0)) * walk.limits[query, _SLOPE] + walk.limits[query, _REACH]


@inline
def next_candidate(boxes: Boxes, walk: Walk, metric: Metric) -> bool:
    """Put a query and a candidate for it, never itself, in the state. False when there are no more."""
    while walk.state[_ASKED] or _next_leaf(boxes, walk, metric):
        query, leaf = lowest_bit(walk.state[_ASKED]), walk.path[0, _NODE]
        values = load(walk.values, (0, query, 0))
        near = _within_reach(boxes, walk, query, leaf, values)
        if not bits(near):
            walk.state[_ASKED] &= walk.state[_ASKED] - 1
            continue
        values = where(near, values, np.inf)
        lane = lowest_bit(bits(values == least(values)))
        store(walk.values, (0, query, 0), where(lane_numbers(walk.values.dtype) == lane, np.inf, values))
        point = leaf * boxes.lows.shape[2] + lane
        if point != walk.points[query]:
            walk.state[QUERY], walk.state[CANDIDATE] = query, point
            return True
    return False


@inline
def _next_leaf(boxes: Boxes, walk: Walk, metric: Metric) -> bool:
    """Go on to a leaf that holds a point in some query's reach, if there is one.

    Each query's own leaf comes first, for a short reach early. The rest go depth first, starting near home.
    """
    state, path, root = walk.state, walk.path, len(boxes.lows) - 1
    level, count = 0, state[_COUNT]
    while True:
        started = state[_STARTED]
        if started < count:
            level, node, asked = 0, walk.points[started] // boxes.lows.shape[2], 1 << started
            state[_STARTED] += 1
        elif started == count:
            level, node, asked = _trace_home(boxes, walk), root, (1 << count) - 1
            state[_STARTED] += 1
        else:
            level = max(level, 1)
            while not path[level, _WAITING]:
                if path[level, _NODE] == root:
                    return False
                level += 1
            node, asked = _next_child(boxes, walk, level)
            if not asked:
                continue
            level -= 1
        path[level, _NODE] = node
        if level:
            path[level, _WAITING] = _measure_boxes(boxes, walk, metric, level, node, asked)
            continue
        state[_ASKED] = _measure_points(boxes, walk, metric, node, asked)
        if state[_ASKED]:
            return True


@inline
def _trace_home(boxes: Boxes, walk: Walk) -> int:
    """Note the lanes that lead to the first query, and give the root's level."""
    level, place = 0, boxes.parents[walk.points[0] // boxes.lows.shape[2]]
    while place >= 0:
        level += 1
        node, walk.path[level, _HOME] = divmod(place, boxes.lows.shape[2])
        place = boxes.parents[node]
    return level


@inline
def _next_child(boxes: Boxes, walk: Walk, level: int) -> tuple[int, int]:
    """Take a waiting child of the node at this level, and give it with the queries that can still reach it."""
    node, waiting, lanes = walk.path[level, _NODE], walk.path[level, _WAITING], boxes.lows.shape[2]
    onward = waiting >> walk.path[level, _HOME] << walk.path[level, _HOME]
    lane = lowest_bit(onward if onward else waiting)
    walk.path[level, _WAITING] = waiting ^ (1 << lane)
    child, extra, asked = boxes.first_children[node - leaf_count(boxes)] + lane, boxes.extras[node, lane], 0
    for query in range(walk.state[_COUNT]):
        near = walk.values[level, query, lane] < extra * walk.limits[query, _SLOPE] + walk.limits[query, _REACH]
        asked |= (near & (np.uint64(walk.points[query] - child * lanes) >= lanes or level > 1)) << query
    return child, asked


@inline
def _measure_boxes(boxes: Boxes, walk: Walk, metric: Metric, level: int, node: int, asked: int) -> int:
    """Give the children that any query reaches, as bits."""
    reached = 0
    for query in range(walk.state[_COUNT]):
        values = full(walk.values.dtype, np.inf)
        if asked >> query & 1:
            for column in range(len(walk.corner)):
                highs = load(boxes.highs, (node - leaf_count(boxes), column, 0))
                nearest = maximum(load(boxes.lows, (node, column, 0)), minimum(highs, walk.queries[query, column]))
                store(walk.corner, (column, 0), nearest)
            values = metric_row(walk.corner, walk.queries, query, metric)[0]
            reached |= bits(_within_reach(boxes, walk, query, node, values))
            walk.state[VISITS] += 2
        store(walk.values, (level, query, 0), values)
    return reached


@inline
def _measure_points(boxes: Boxes, walk: Walk, metric: Metric, leaf: int, asked: int) -> int:
    """Give the queries that reach any of the leaf's points, as bits."""
    reached, others = 0, asked & (asked - 1)
    if others & (others - 1):  # three or more share a tile
        tile = metric_tile(boxes.lows[leaf], walk.queries, 0, metric)
        for query in range(TILE_ROWS):
            reached |= _keep(boxes, walk, query, leaf, tile[query])
        walk.state[VISITS] += TILE_ROWS // 2
        return reached & asked
    while asked:
        query, asked = lowest_bit(asked), asked & (asked - 1)
        reached |= _keep(boxes, walk, query, leaf, metric_row(boxes.lows[leaf], walk.queries, query, metric)[0])
        walk.state[VISITS] += 1
    return reached


@inline
def _keep(boxes: Boxes, walk: Walk, query: int, leaf: int, values: Any) -> int:
    store(walk.values, (0, query, 0), values)
    return (bits(_within_reach(boxes, walk, query, leaf, values)) != 0) << query
