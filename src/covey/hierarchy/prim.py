"""The minimum spanning tree by Prim's scan, which measures each pair once and is indifferent to ties."""

import numpy as np

from covey.compute.distances import finished
from covey.compute.jit import kernel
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
        lowest = places = full(np.float64, np.inf)
        for first in range(0, waiting, DOUBLE_LANES):
            values = rough_metric_row(panels[first // DOUBLE_LANES], rows, newest, metric)[0]
            store(sources, first, where(values < load(keys, first), newest, load(sources, first)))
            values = minimum(values, load(keys, first))
            store(keys, first, values)
            places, lowest = where(values < lowest, first, places), minimum(values, lowest)
        # Of equal keys the first wins, whatever the number of lanes.
        places = where(lowest == least(lowest), places, np.inf)
        place = np.int64(least(places)) + lowest_bit(bits(places == least(places)))
        links.left[last], links.heights[last] = sources[place], keys[place]
        numbers[place], numbers[last] = numbers[last], numbers[place]
        keys[place], sources[place] = keys[last], sources[last]
        keys[last] = np.inf
        for column in range(rows.shape[1]):
            panels[place // DOUBLE_LANES, column, place % DOUBLE_LANES] = rows[numbers[place], column]
