"""Three ways to tell whether two clusters stand apart: by their numbers, their categories, or their links."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import nearest
from covey.compute.metrics import METRICS
from covey.scores.connectivity import neighbour_rows
from covey.selection.columns import spread_ties
from covey.selection.geometry import Corridors, axes_by_variance, main_axes
from covey.selection.valleys import valley_depth

type Apart = Callable[[int, int], bool]

FEWEST_ROWS = 4  # a smaller cluster is a stray, neither a group nor a bridge between groups
LINKS = 15
_SHALLOW = 0.75  # a valley's density over that of the clusters' cores
_NECK, _WIDE_NECK = 0.1, 0.5  # of the links that halving a cluster would cut; the wider needs a valley too
_BORDER_ROWS = 1000


class Numbers:
    """Two clusters stand apart if there is a valley in the corridor between their centres."""

    def __init__(self, rows: np.ndarray, random: np.random.Generator) -> None:
        spread = np.column_stack([spread_ties(column, random) for column in rows.T])
        self.rows = spread @ main_axes(spread)

    def test(self, labels: np.ndarray) -> Apart:
        return partial(self._apart, Corridors(self.rows, labels))

    def _apart(self, corridors: Corridors, one: int, other: int) -> bool:
        picks, low, high = corridors.between(one, other)
        if min(low.sum(), high.sum()) < FEWEST_ROWS:
            return False
        members = corridors.members(one, other)
        pair, in_one = self.rows[members], corridors.labels[members] == one
        axes = main_axes(pair)
        rows, freedom = self.rows[picks] @ axes, axes.shape[1] / len(pair)
        found = any(valley_depth(rows @ line, low, high, freedom) < _SHALLOW for line in _lines(rows[low], rows[high]))
        return found and not _is_bend(pair[in_one] @ axes, pair[~in_one] @ axes)


class Categories:
    """As `Numbers`, but the line is blurred by the longest step that one column can make along it.

    So a single column, however cleanly it splits the rows, never makes a valley: several must agree.
    """

    def __init__(self, rows: np.ndarray, columns: list[np.ndarray], random: np.random.Generator) -> None:
        self.rows, self.blur = rows[:, np.concatenate(columns)], random.random(len(rows))
        self.starts, self.axes = np.cumsum([0, *map(len, columns[:-1])]), main_axes(self.rows)
        self.reduced = self.rows @ self.axes

    def test(self, labels: np.ndarray) -> Apart:
        return partial(self._apart, Corridors(self.reduced, labels))

    def _apart(self, corridors: Corridors, one: int, other: int) -> bool:
        picks, low, high = corridors.between(one, other)
        if min(low.sum(), high.sum()) < FEWEST_ROWS:
            return False
        pair = self.reduced[corridors.members(one, other)]
        axes = main_axes(pair)
        line = self.axes @ (axes @ ((corridors.centres[other] - corridors.centres[one]) @ axes))
        parts = np.add.reduceat(self.rows[picks] * line, self.starts, axis=1)
        places = parts.sum(axis=1) + np.ptp(parts, axis=0).max() * self.blur[picks]
        return valley_depth(places, low, high, axes.shape[1] / len(pair)) < _SHALLOW


class Links:
    """Two clusters of any shape stand apart if far fewer neighbour links join them than join the halves of either."""

    def __init__(self, numbers: Numbers) -> None:
        self.numbers, self.rows, self.neighbours = numbers, numbers.rows, neighbour_rows(numbers.rows, LINKS)

    def crossings(self, labels: np.ndarray) -> np.ndarray:
        """The links between each two clusters."""
        count = labels.max() + 1
        links = np.bincount((labels[:, None] * count + labels[self.neighbours]).ravel(), minlength=count**2)
        return links.reshape(count, count) + links.reshape(count, count).T

    def test(self, labels: np.ndarray) -> Apart:
        crossings, waist = self.crossings(labels), cache(lambda cluster: self._waist(labels == cluster))
        has_valley = self.numbers.test(labels)

        def apart(one: int, other: int) -> bool:
            links, usual = crossings[one, other], min(waist(one), waist(other))
            return links <= _NECK * usual or (links <= _WIDE_NECK * usual and has_valley(one, other))

        return apart

    def _waist(self, members: np.ndarray) -> int:
        places = self.rows[members] @ axes_by_variance(self.rows[members])[:, 0]
        halves = np.zeros(len(members), np.intp)
        halves[members] = 1 + (places > np.median(places))
        return int(np.count_nonzero(halves[members, None] + halves[self.neighbours[members]] == 3))


def _lines(low: np.ndarray, high: np.ndarray) -> Iterator[np.ndarray]:
    """The line between the centres, and then Fisher's, which sees between clusters that lie aslant."""
    yield (line := high.mean(axis=0) - low.mean(axis=0))
    offsets = np.vstack([low - low.mean(axis=0), high - high.mean(axis=0)])
    yield np.linalg.lstsq(offsets.T @ offsets, line)[0]


def _is_bend(low: np.ndarray, high: np.ndarray) -> bool:
    """Two arcs of one ring cast a valley on a line, but show none in their distances from each other."""
    low, high = (read_only(np.ascontiguousarray(rows[:: len(rows) // _BORDER_ROWS + 1])) for rows in (low, high))
    metric = METRICS["euclidean"]
    places = np.append(-nearest(low, high, metric).distance, nearest(high, low, metric).distance)
    is_low = np.arange(len(places)) < len(low)
    return valley_depth(places, is_low, ~is_low, low.shape[1] / len(places), narrowest=0.5) >= _SHALLOW
