"""The minimum spanning tree by Prim's scan, which measures each pair once and is indifferent to ties."""

from typing import Any

import numpy as np

from covey.compute.distances import finished
from covey.compute.jit import inline, kernel
from covey.compute.metrics import Metric, rough_metric_row
from covey.compute.panels import pack
from covey.compute.progress import report
from covey.compute.simd import DOUBLE_LANES, aligned, bits, full, least, load, lowest_bit, minimum, store, where
from covey.hierarchy.merges import Merges

_VALUES_BETWEEN_REPORTS = 2**28


def suits_scan(rows: np.ndarray) -> bool:
    """Each step reads all the rows, so they must be few and stay in the cache."""
    return len(rows) <= 3000 and rows.nbytes <= 2**20


def scanned_tree(rows: np.ndarray, metric: Metric) -> Merges:
    """The links between prepared rows. The tree grows from the last row, and the others wait in panels."""
    count, columns = len(rows) - 1, rows.shape[1]
    panels, links = aligned((count // DOUBLE_LANES + 1, columns, DOUBLE_LANES), np.float64), Merges.room_for(count + 1)
    keys, sources = aligned((2, len(panels) * DOUBLE_LANES), np.float64)
    keys[:], sources[:], links.right[:] = np.inf, count, np.arange(count + 1)
    for done in range(0, count, step := _VALUES_BETWEEN_REPORTS // rows.size + 1):
        report("merging", done, count)
        _grow(rows, metric, panels, keys, sources, links, count - done, max(count - done - step, 0))
    return links._replace(heights=finished(links.heights[:count], metric)).take(slice(count))


def tree_of_matrix(values: np.ndarray, count: int) -> Merges:
    """The links in a matrix from `covey.hierarchy.squares`. Each of its rows is read once."""
    links, (keys, sources, floors) = Merges.room_for(count), aligned((3, len(values)), np.float64)
    keys[:], sources[:], floors[:], links.right[0] = np.inf, 0, 0, 0
    for done in range(1, count, step := _VALUES_BETWEEN_REPORTS // count + 1):
        report("merging", done, count)
        _grow_in_matrix(values, keys, sources, floors, links, done, min(done + step, count))
    return links.take(slice(1, None))


@inline
def _offer(values: Any, newest: int, first: int, keys: np.ndarray, sources: np.ndarray, best: Any) -> Any:
    """Lower some keys to the newest row's values. `best` is each lane's least key so far, and its vector's place."""
    store(sources, first, where(values < load(keys, first), newest, load(sources, first)))
    values = minimum(values, load(keys, first))
    store(keys, first, values)
    return minimum(values, best[0]), where(values < best[0], first, best[1])


@inline
def _place_of(best: Any) -> int:
    """Of equal keys the first wins, whatever the number of lanes."""
    places = where(best[0] == least(best[0]), best[1], np.inf)
    return np.int64(least(places)) + lowest_bit(bits(places == least(places)))


@kernel
def _grow_in_matrix(
    values: np.ndarray, keys: np.ndarray, sources: np.ndarray, floors: np.ndarray, links: Merges, start: int, stop: int
) -> None:
    """A row in the tree has an infinite floor under its values."""
    for done in range(start, stop):
        newest, best = links.right[done - 1], (full(np.float64, np.inf), full(np.float64, 0))
        keys[newest] = floors[newest] = np.inf
        for first in range(0, len(keys), DOUBLE_LANES):
            best = _offer(load(values, (newest, first)) + load(floors, first), newest, first, keys, sources, best)
        place = _place_of(best)
        links.left[done], links.right[done], links.heights[done] = sources[place], place, keys[place]


@kernel
def _grow(
    rows: np.ndarray,
    metric: Metric,
    panels: np.ndarray,
    keys: np.ndarray,
    sources: np.ndarray,
    links: Merges,
    start: int,
    stop: int,
) -> None:
    """``links.right`` lists the rows that wait, and then those in the tree, newest first."""
    numbers = links.right
    for panel in range(len(panels) if start == len(rows) - 1 else 0):
        pack(rows, None, panel * DOUBLE_LANES, panels[panel])
    for waiting in range(start, stop, -1):
        newest, last = numbers[waiting], waiting - 1
        for spare in range(waiting % DOUBLE_LANES, DOUBLE_LANES):
            panels[waiting // DOUBLE_LANES, 0, spare] = np.inf
        best = full(np.float64, np.inf), full(np.float64, 0)
        for first in range(0, waiting, DOUBLE_LANES):
            values = rough_metric_row(panels[first // DOUBLE_LANES], rows, newest, metric)[0]
            best = _offer(values, newest, first, keys, sources, best)
        place = _place_of(best)
        links.left[last], links.heights[last] = sources[place], keys[place]
        numbers[place], numbers[last] = numbers[last], numbers[place]
        keys[place], sources[place] = keys[last], sources[last]
        keys[last] = np.inf
        for column in range(rows.shape[1]):
            panels[place // DOUBLE_LANES, column, place % DOUBLE_LANES] = rows[numbers[place], column]
