"""Each row's nearest other rows, exactly: the walk proposes them, and float64 decides."""

from typing import NamedTuple

import numpy as np

from covey.compute.boxes import Boxes, box_order, build_boxes
from covey.compute.checks import largest_magnitude, read_only, refuse_overflow, require_memory, rescaled, safe_exponent
from covey.compute.distances import finished
from covey.compute.duplicates import first_copies
from covey.compute.jit import inline, kernel
from covey.compute.metrics import Metric, squared_distance
from covey.compute.rows import take_rows
from covey.compute.threads import run_blocks
from covey.compute.tile import ABSOLUTE_DIFFERENCE, LARGEST_DIFFERENCE, SQUARED_DIFFERENCE, TEXTBOOK_SQUARE, TILE_ROWS
from covey.compute.walk import CANDIDATE, QUERY, Walk, new_walk, next_candidate, set_reach, start_walk

_FORESIGHT = 4.0  # how far past its group's shortest link a point looks, so that later searches can skip it
_SMALL = 2**26  # steps; a scan this short takes milliseconds, and spares a first run the compiling of the walk


class Neighbours(NamedTuple):
    """For each row, nearest first, and the lowest-numbered first on a tie."""

    rows: np.ndarray
    distances: np.ndarray


class Lists(NamedTuple):
    """For each point, the nearest in other groups. Where a list ends early, it holds -1 and the value searched to."""

    points: np.ndarray
    values: np.ndarray  # the metric's, not yet finished

    @classmethod
    def room_for(cls, points: int, count: int) -> Lists:
        require_memory(points * count * 32, f"A list of {count:,} neighbours for each of {points:,} rows")
        return cls(np.empty((points, count), np.int32 if points < 2**31 else np.int64), np.empty((points, count)))


class Index(NamedTuple):
    """Rows as the points of a tree of boxes."""

    points: np.ndarray
    rows: np.ndarray  # each point's row number
    boxes: Boxes


def build_index(rows: np.ndarray) -> Index:
    require_memory(12 * rows.size, f"An index of {len(rows):,} rows of {rows.shape[1]:,} columns")
    rows = np.ascontiguousarray(rows, np.float64)
    order = box_order(rows)
    points = take_rows(rows, order)
    return Index(points, order, build_boxes(points))


def nearest_neighbours(rows: np.ndarray, count: int, metric: Metric) -> Neighbours:
    """Each of the prepared rows' `count` nearest other rows."""
    if not 0 < count < len(rows):
        raise ValueError(f"each of {len(rows)} rows cannot have {count} neighbours")
    exponent = safe_exponent(largest_magnitude(rows))
    small = len(rows) ** 2 * (rows.shape[1] + count + 8) <= _SMALL
    neighbours, values = (_by_scan if small else _by_walk)(rescaled(rows, exponent), count, metric)
    distances = finished(values, metric)
    if exponent:
        distances = rescaled(distances, -exponent * (2 if _sums_squares(metric) and not metric.root else 1))
        refuse_overflow(distances, "a distance")
    return Neighbours(neighbours, distances)


def _by_scan(rows: np.ndarray, count: int, metric: Metric) -> Lists:
    lists = Lists(np.full((len(rows), count), -1), np.full((len(rows), count), np.inf))
    _scan(read_only(np.ascontiguousarray(rows, np.float64)), np.arange(len(rows)), metric, lists)
    return lists


def _by_walk(rows: np.ndarray, count: int, metric: Metric) -> Lists:
    stand_ins = _stand_ins(rows, count)
    kept = np.flatnonzero(stand_ins == np.arange(len(rows)))
    index = build_index(rows if len(kept) == len(rows) else rows[kept])
    lists, points = Lists.room_for(len(kept), count), np.arange(len(kept))
    fill_lists(index, points, metric, np.full(len(kept), np.inf), lists)

    numbers, places = kept[index.rows], np.empty(len(rows), np.int64)
    places[numbers] = points
    places = places[stand_ins]
    return Lists(numbers[lists.points].take(places, axis=0), lists.values.take(places, axis=0))


def _sums_squares(metric: Metric) -> bool:
    return metric.term in (SQUARED_DIFFERENCE, TEXTBOOK_SQUARE)


def _stand_ins(rows: np.ndarray, count: int) -> np.ndarray:
    """After a row's first ``count + 1`` copies, the rest are no row's neighbours, and have those of the last."""
    stand_ins, firsts = np.arange(len(rows)), first_copies(rows)
    crowded = np.flatnonzero(np.bincount(firsts)[firsts] > count + 1)
    crowded = crowded[np.argsort(firsts[crowded], kind="stable")]
    starts = np.searchsorted(firsts[crowded], firsts[crowded])
    stand_ins[crowded] = crowded[np.minimum(np.arange(len(crowded)), starts + count)]
    return stand_ins


def fill_lists(index: Index, queries: np.ndarray, metric: Metric, shortest: np.ndarray, lists: Lists) -> None:
    """Fill the lists of some points, which are given in rising order.

    `shortest` is the least value known from each group to another. It limits the search, and falls as it goes on.
    Threads may overwrite each other's news of it, which costs a little work: any value there is a true link's.
    """

    def search(start: int, stop: int) -> None:
        _search(*index, new_walk(index.boxes), queries[start:stop], metric, shortest, lists)

    count, columns = index.points.shape
    met = min(count, 64 << min(columns, 40))  # points that a query may meet
    run_blocks(
        search, len(queries), 40 * lists.points.shape[1] + met * columns / 64, multiple=TILE_ROWS, step="neighbours"
    )


def count_candidates(index: Index, queries: np.ndarray, metric: Metric, groups: int) -> int:
    """How many points are measured exactly to find the nearest of these. No box rules out a point that ties."""
    unlimited, lists = np.full(groups, np.inf), Lists.room_for(len(index.points), 1)
    return _search(*index, new_walk(index.boxes), queries, metric, unlimited, lists)


@kernel
def _scan(points: np.ndarray, rows: np.ndarray, metric: Metric, lists: Lists) -> None:
    last = np.uint64(lists.points.shape[1] - 1)
    for point in range(np.uint64(len(points))):
        for candidate in range(np.uint64(len(points))):
            value = _exact_value(points, point, candidate, metric)
            if value < lists.values[point, last] and candidate != point:
                _insert(lists, rows, point, candidate, value)


@kernel
def _search(
    points: np.ndarray,
    rows: np.ndarray,
    boxes: Boxes,
    walk: Walk,
    queries: np.ndarray,
    metric: Metric,
    shortest: np.ndarray,
    lists: Lists,
) -> int:
    last, measured = lists.points.shape[1] - 1, 0
    for first in range(0, len(queries), TILE_ROWS):
        count = min(TILE_ROWS, len(queries) - first)
        start_walk(boxes, walk, queries, first, count, metric)
        for query in range(count):
            point, reach = np.uint64(walk.points[query]), shortest[walk.groups[query]] * _FORESIGHT
            for place in range(last + 1):
                lists.points[point, place], lists.values[point, place] = -1, reach
            set_reach(walk, query, reach, 0.0)
        while next_candidate(boxes, walk, metric):
            query, candidate = walk.state[QUERY], np.uint64(walk.state[CANDIDATE])
            point = np.uint64(walk.points[query])
            _insert(lists, rows, point, candidate, _exact_value(points, point, candidate, metric))
            set_reach(walk, query, lists.values[point, np.uint64(last)], 0.0)
            measured += 1
        for query in range(count):
            group, value = walk.groups[query], lists.values[walk.points[query], 0]
            if value < shortest[group]:
                shortest[group] = value
    return measured


@inline
def _insert(lists: Lists, rows: np.ndarray, point: int, candidate: int, value: float) -> None:
    length = lists.points.shape[1]
    for place in range(length, -1, -1):
        if place:
            other, farther = lists.points[point, np.uint64(place - 1)], lists.values[point, np.uint64(place - 1)]
            if value < farther or (value == farther and (other < 0 or rows[candidate] < rows[other])):
                if place < length:
                    lists.points[point, np.uint64(place)], lists.values[point, np.uint64(place)] = other, farther
                continue
        if place < length:
            lists.points[point, np.uint64(place)], lists.values[point, np.uint64(place)] = candidate, value
        return


@inline
def _exact_value(points: np.ndarray, one: int, other: int, metric: Metric) -> float:
    if metric.term == SQUARED_DIFFERENCE:
        return squared_distance(points, one, points, other)
    value = 0.0
    for column in range(points.shape[1]):
        gap = abs(points[one, column] - points[other, column])
        if metric.term == LARGEST_DIFFERENCE:
            value = max(value, gap)
        else:
            value += gap if metric.term == ABSOLUTE_DIFFERENCE else gap * gap
    return value
