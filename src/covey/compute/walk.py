"""A walk through `Boxes` that proposes near points to a few of its own points at once.

A point is proposed to a query unless it is certain that ``value > reach + slope * extra``, where the value is the
metric's tile's. The caller measures each candidate exactly, and may then shorten the query's reach::

    start_walk(boxes, walk, points, first, count, metric)
    while next_candidate(boxes, walk, metric):
        query, candidate = walk.state[QUERY], walk.state[CANDIDATE]
        set_reach(walk, query, ...)

Each query meets its own leaf first, for a short reach early. The walk then climbs from the first query's leaf to
the root, and on the way searches each node's other children, depth first and nearest first.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.boxes import Boxes, lane_count, leaf_count, locate_lane
from covey.compute.jit import inline
from covey.compute.metrics import Metric, metric_tile, rough_metric_row
from covey.compute.simd import (
    DOUBLE_LANES,
    aligned,
    bits,
    full,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    store,
    where,
)
from covey.compute.tile import SQUARED_DIFFERENCE, TEXTBOOK_SQUARE, TILE_ROWS

QUERY, CANDIDATE, VISITS = range(3)  # VISITS counts the nodes that any query has met
_COUNT, _UNSTARTED, _ASKED, _TOP = range(3, 7)  # sets of queries and of lanes are bits; _TOP is the level climbed to
_REACH, _SLOPE, _SLACK = range(0, 3 * TILE_ROWS, TILE_ROWS)
_LEVELS = 24
_NODE, _WAITING = _TOP + 1, _TOP + 1 + _LEVELS  # for each level
_HOME, _LANES = _WAITING + _LEVELS, _WAITING + _LEVELS + TILE_ROWS  # for each query: its leaf, the children it reaches
_LOOSENING = 2.0**-9  # (a + b)² <= (1 + t) a² + (1 + 1/t) b² keeps square roots out of the test


class Walk(NamedTuple):
    """One thread's scratch space. Small tables share an array, and so a register."""

    queries: np.ndarray  # [query, column]
    points: np.ndarray  # [query]
    groups: np.ndarray  # [query]
    limits: np.ndarray  # [entry + query]
    values: np.ndarray  # [level, query, lane], flattened
    corner: np.ndarray  # [column, lane]: each box's point nearest a query
    lane_bits: np.ndarray  # [lane]
    state: np.ndarray
    rounding: float


def new_walk(boxes: Boxes) -> Walk:
    (_, columns, lanes), dtype = boxes.lows.shape, boxes.lows.dtype.type
    return Walk(
        np.zeros((TILE_ROWS, columns), dtype),
        np.zeros(TILE_ROWS, np.int64),
        np.zeros(TILE_ROWS, boxes.groups.dtype),
        np.zeros(3 * TILE_ROWS, dtype),
        aligned((_LEVELS * TILE_ROWS * lanes,), dtype),
        aligned((columns, lanes), dtype),
        (1 << np.arange(lanes)).astype(boxes.groups.dtype),
        np.zeros(_LANES + DOUBLE_LANES, np.int64),
        float(np.finfo(dtype).eps),
    )


def group_size(boxes: Boxes) -> int:
    """Queries that should walk together. In few columns they share too few leaves to gain by it."""
    return TILE_ROWS if boxes.lows.shape[1] > 4 else 1


@inline
def start_walk(boxes: Boxes, walk: Walk, points: np.ndarray, first: int, count: int, metric: Metric) -> None:
    """For ``points[first : first + count]``, at most `TILE_ROWS`, each with no limit on its reach."""
    state, squared = walk.state, (metric.term == SQUARED_DIFFERENCE) | (metric.term == TEXTBOOK_SQUARE)
    for query in range(count):
        leaf, lane = locate_lane(boxes.lows, points[first + query])
        walk.points[query], state[_HOME + query], size = points[first + query], leaf, 0.0
        for column in range(boxes.lows.shape[1]):
            walk.queries[query, column] = value = boxes.lows[leaf, column, lane]
            size += value * value if squared else abs(value)
        # Rounding moves a point by a share of its size, and squares below the last term may vanish.
        slack = size * (1.5 * walk.rounding) ** 2 / _LOOSENING if squared else 2 * size * walk.rounding
        walk.limits[_SLACK + query] = slack + (1e-30 if walk.rounding > 1e-10 else 1e-300)
        walk.limits[_REACH + query], walk.limits[_SLOPE + query] = np.inf, 0
        walk.groups[query] = boxes.groups[leaf, lane]
    state[_COUNT], state[_UNSTARTED], state[_ASKED], state[_TOP] = count, (1 << count) - 1, 0, 0


@inline
def set_reach(walk: Walk, query: int, reach: float, slope: float) -> None:
    """Both are raised for rounding by a share of themselves, so a caller that subtracts must allow for its own."""
    loosening, slack, tight = _LOOSENING, np.float64(walk.limits[np.uint64(_SLACK + query)]), 8 * walk.rounding
    if slope == 0 and reach * tight > slack:  # from afar, a whole cluster may lie within the usual loosening
        loosening, slack = tight, slack * (_LOOSENING / tight)
    margin = 1 + loosening + (walk.queries.shape[1] + 8) * walk.rounding
    walk.limits[np.uint64(_REACH + query)] = reach * margin + slack
    walk.limits[np.uint64(_SLOPE + query)] = slope * margin


@inline
def _reaches(limits: np.ndarray, query: int, extras: Any) -> Any:
    return extras * limits[np.uint64(_SLOPE + query)] + limits[np.uint64(_REACH + query)]


@inline
def _slot(values: np.ndarray, level: int, query: int) -> int:
    return (level * TILE_ROWS + query) * lane_count(values)


@inline
def next_candidate(boxes: Boxes, walk: Walk, metric: Metric) -> bool:
    """Put a query and a candidate for it, never of its own group, in the state. False when there are no more."""
    state = walk.state
    while True:
        while state[_ASKED]:
            later = state[_ASKED] & (-2 << state[QUERY])  # queries take turns, so that their work overlaps
            query, leaf = lowest_bit(later if later else state[_ASKED]), state[_NODE]
            values = load(walk.values, _slot(walk.values, 0, query))
            values = where(load(boxes.groups, (leaf, 0)) == walk.groups[np.uint64(query)], np.inf, values)
            near = values < _reaches(walk.limits, query, load(boxes.extras, (leaf, 0)))
            lanes = bits(near)
            if lanes & (lanes - 1):
                values = where(near, values, np.inf)
                lanes = bits(values == least(values))
                values = where(load(walk.lane_bits, 0) == lanes & -lanes, np.inf, values)
                store(walk.values, _slot(walk.values, 0, query), values)
            else:
                state[_ASKED] ^= 1 << query
            if lanes:
                state[QUERY], state[CANDIDATE] = query, leaf * lane_count(walk.values) + lowest_bit(lanes)
                return True
        first, waiting, lane = _next_home(walk) if state[_UNSTARTED] else _next_leaves(boxes, walk, metric)
        if not waiting:
            return False
        _scan_leaves(boxes, walk, metric, first, waiting, lane)


@inline
def _next_home(walk: Walk) -> tuple[int, int, int]:
    """As `_next_leaves`, for the leaf of a query that has not started."""
    state, home = walk.state, walk.state[_HOME + lowest_bit(walk.state[_UNSTARTED])]
    for query in range(state[_COUNT]):
        state[_LANES + query] = state[_HOME + query] == home
        state[_UNSTARTED] &= ~(state[_LANES + query] << query)
    return home, 1, 0


@inline
def _next_leaves(boxes: Boxes, walk: Walk, metric: Metric) -> tuple[int, int, int]:
    """Go on to a node with leaves in reach. Give its first leaf, those leaves' lanes (none at the end), the nearest."""
    state, level = walk.state, 1
    while True:
        if level > state[_TOP]:
            place = boxes.parents[np.uint64(state[_NODE + level - 1 if level > 1 else _HOME])]
            if place < 0:
                return 0, 0, 0
            node, lane = locate_lane(walk.values, place)
            state[_TOP], asked, waiting = level, -1, ~(1 << lane) if level > 1 else -1
        else:
            waiting, lane = _choose_child(boxes, walk, level) if state[_WAITING + level] else (0, 0)
            if not waiting:
                state[_WAITING + level], level = 0, level + 1
                continue
            first = boxes.first_children[np.uint64(state[_NODE + level] - leaf_count(boxes))]
            if level == 1:
                return first, waiting, lane
            state[_WAITING + level] = waiting ^ (1 << lane)
            level, node, asked, waiting = level - 1, first + lane, _askers(state, lane), -1
        state[_NODE + level] = node
        state[_WAITING + level] = waiting & _measure_boxes(boxes, walk, metric, level, node, asked)


@inline
def _choose_child(boxes: Boxes, walk: Walk, level: int) -> tuple[int, int]:
    """Note the waiting children that each query still reaches. Give them all, and the nearest."""
    state, reached, closest = walk.state, 0, full(walk.values.dtype, np.inf)
    extras = load(boxes.extras, (state[_NODE + level], 0))
    for query in range(state[_COUNT]):
        values = load(walk.values, _slot(walk.values, level, query))
        state[_LANES + query] = bits(values < _reaches(walk.limits, query, extras))
        reached, closest = reached | state[_LANES + query], minimum(values, closest)
    reached &= state[_WAITING + level]
    if not reached & (reached - 1):
        return reached, lowest_bit(reached)
    closest = where(load(walk.lane_bits, 0) & reached == 0, np.inf, closest)
    return reached, lowest_bit(bits(closest == least(closest)))


@inline
def _askers(state: np.ndarray, lane: int) -> int:
    """The queries that reach a child, as last noted."""
    return ~bits(load(state, _LANES) & (1 << lane) == 0) & ((1 << state[_COUNT]) - 1)


@inline
def _measure_boxes(boxes: Boxes, walk: Walk, metric: Metric, level: int, node: int, asked: int) -> int:
    """Give the children that any query reaches, other than its own leaf and boxes of its own group."""
    reached = 0
    for query in range(walk.state[_COUNT]):
        values = full(walk.values.dtype, np.inf)
        if asked >> query & 1:
            for column in range(len(walk.corner)):
                highs = load(boxes.highs, (node - leaf_count(boxes), column, 0))
                nearest = maximum(load(boxes.lows, (node, column, 0)), minimum(highs, walk.queries[query, column]))
                store(walk.corner, (column, 0), nearest)
            values = rough_metric_row(walk.corner, walk.queries, query, metric)[0]
            parent, lane = locate_lane(walk.values, boxes.parents[walk.state[_HOME + query]])
            home = load(walk.lane_bits, 0) == (parent == node) << lane
            values = where(home | (load(boxes.groups, (node, 0)) == walk.groups[query]), np.inf, values)
            reached |= bits(values < _reaches(walk.limits, query, load(boxes.extras, (node, 0))))
            walk.state[VISITS] += 2
        store(walk.values, _slot(walk.values, level, query), values)
    return reached


@inline
def _scan_leaves(boxes: Boxes, walk: Walk, metric: Metric, first: int, waiting: int, lane: int) -> None:
    """Measure waiting leaves, from `lane` on, until one has a point in some query's reach."""
    reached = visits = leaf = 0
    while waiting and not reached:
        leaf, asked, waiting = first + lane, _askers(walk.state, lane), waiting ^ (1 << lane)
        panel, extras, others = boxes.lows[np.uint64(leaf)], load(boxes.extras, (leaf, 0)), asked & (asked - 1)
        if others & (others - 1):  # three or more share a tile
            tile = metric_tile(panel, walk.queries, 0, metric)
            for query in range(TILE_ROWS):
                store(walk.values, _slot(walk.values, 0, query), tile[query])
                reached |= (bits(tile[query] < _reaches(walk.limits, query, extras)) != 0) << query
            reached, asked, visits = reached & asked, 0, visits + TILE_ROWS // 2
        while asked:
            query, asked, visits = lowest_bit(asked), asked & (asked - 1), visits + 1
            values = rough_metric_row(panel, walk.queries, query, metric)[0]
            store(walk.values, _slot(walk.values, 0, query), values)
            reached |= (bits(values < _reaches(walk.limits, query, extras)) != 0) << query
        lane = lowest_bit(waiting)
    walk.state[_NODE], walk.state[_ASKED], walk.state[_WAITING + 1] = leaf, reached, waiting
    walk.state[VISITS] += visits
