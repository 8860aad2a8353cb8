"""Three ways to tell whether two clusters stand apart: by their numbers, their categories, or their links."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from covey.compute.checks import as_weights, read_only
from covey.compute.distances import nearest
from covey.compute.metrics import METRICS
from covey.kmeans.totals import cluster_means
from covey.scores.connectivity import neighbour_rows
from covey.selection.columns import spread_ties
from covey.selection.valleys import valley_depth

Apart = Callable[[int, int], bool]

FEWEST_ROWS = 4  # a smaller cluster is a stray, neither a group nor a bridge between groups
LINKS = 15
_SHALLOW, _DEEP = 0.75, 0.25  # a valley's density over that of the clusters' cores
_ROWS_PER_AXIS = 30  # with fewer, some line through pure noise shows a valley
_NOTCH = 4  # fitting a border clears a strip whose width goes as sqrt(axes / rows). A valley is this much wider
_MOST_AXES = 64
_WALL = 0.4  # of the distance between two centres: the least radius of the corridor that joins them
_NECK = 0.1  # of the links that halving a cluster would cut
_BORDER_ROWS = 1000


class Numbers:
    """Two clusters stand apart if there is a valley in the corridor between their centres."""

    def __init__(self, rows: np.ndarray, random: np.random.Generator) -> None:
        spread = np.column_stack([spread_ties(column, random) for column in rows.T])
        self.rows = spread @ _main_axes(spread)

    def test(self, labels: np.ndarray) -> Apart:
        return partial(self._apart, _Corridors(self.rows, labels))

    def _apart(self, corridors: "_Corridors", one: int, other: int) -> bool:
        picks, low, high = corridors.between(one, other)
        if min(low.sum(), high.sum()) < FEWEST_ROWS:
            return False
        pair = self.rows[corridors.members(one, other)]
        rows = self.rows[picks] @ _main_axes(pair)
        narrowest = _NOTCH * np.sqrt(rows.shape[1] / len(pair))
        line = rows[high].mean(axis=0) - rows[low].mean(axis=0)
        depth = valley_depth(rows @ line, low, high, narrowest)
        if depth >= _DEEP:
            depth = min(depth, valley_depth(rows @ _discriminant(rows[low], rows[high], line), low, high, narrowest))
        return depth < _DEEP or (depth < _SHALLOW and not _is_bend(rows[low], rows[high]))


class Categories:
    """As `Numbers`, but the line is blurred by the longest step that one column can make along it.

    So a single column, however cleanly it splits the rows, never makes a valley: several must agree.
    """

    def __init__(self, rows: np.ndarray, columns: list[np.ndarray], random: np.random.Generator) -> None:
        self.rows, self.blur = rows[:, np.concatenate(columns)], random.random(len(rows))
        self.starts, self.axes = np.cumsum([0, *map(len, columns[:-1])]), _main_axes(self.rows)
        self.reduced = self.rows @ self.axes

    def test(self, labels: np.ndarray) -> Apart:
        return partial(self._apart, _Corridors(self.reduced, labels))

    def _apart(self, corridors: "_Corridors", one: int, other: int) -> bool:
        picks, low, high = corridors.between(one, other)
        if min(low.sum(), high.sum()) < FEWEST_ROWS:
            return False
        pair = self.reduced[corridors.members(one, other)]
        axes = _main_axes(pair)
        line = self.axes @ (axes @ ((corridors.centres[other] - corridors.centres[one]) @ axes))
        parts = np.add.reduceat(self.rows[picks] * line, self.starts, axis=1)
        places = parts.sum(axis=1) + np.ptp(parts, axis=0).max() * self.blur[picks]
        return valley_depth(places, low, high, _NOTCH * np.sqrt(axes.shape[1] / len(pair))) < _SHALLOW


class Links:
    """Two clusters of any shape stand apart if far fewer neighbour links join them than join the halves of either."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, self.neighbours = rows, neighbour_rows(rows, LINKS)

    def crossings(self, labels: np.ndarray) -> np.ndarray:
        """The links between each two clusters."""
        count = labels.max() + 1
        links = np.bincount((labels[:, None] * count + labels[self.neighbours]).ravel(), minlength=count**2)
        return links.reshape(count, count) + links.reshape(count, count).T

    def test(self, labels: np.ndarray) -> Apart:
        crossings, waist = self.crossings(labels), cache(lambda cluster: self._waist(labels == cluster))
        return lambda one, other: crossings[one, other] <= _NECK * min(waist(one), waist(other))

    def _waist(self, members: np.ndarray) -> int:
        places = self.rows[members] @ _axes_by_variance(self.rows[members])[:, 0]
        halves = np.zeros(len(members), np.intp)
        halves[members] = 1 + (places > np.median(places))
        return int(np.count_nonzero(halves[members, None] + halves[self.neighbours[members]] == 3))


class _Corridors:
    """The rows, of any cluster, that lie nearer the line through two centres than its parallels through the others.

    Two clusters alone make an hourglass even in uniform rows. A corridor is convex, so a log-concave cloud inside it
    has one peak along every line (Prékopa's theorem).
    """

    def __init__(self, rows: np.ndarray, labels: np.ndarray) -> None:
        self.labels, self.centres = labels, centres_of(rows, labels)
        self.products = self.centres @ rows.T
        self.own = self.products[labels, np.arange(len(rows))]

    def members(self, one: int, other: int) -> np.ndarray:
        return (self.labels == one) | (self.labels == other)

    def between(self, one: int, other: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows' numbers, and which of them belong to each of the two clusters."""
        offsets, labels = self.centres - self.centres[one], self.labels
        length = np.linalg.norm(offsets[other])
        along = offsets @ offsets[other] / (length**2 or 1)
        across = offsets - along[:, None] * offsets[other]
        distances = np.linalg.norm(across, axis=1)
        walls = distances * np.maximum(distances / 2, _WALL * length) + across @ self.centres[one]
        walls[distances <= 1e-6 * length] = np.inf
        base, step = self.products[one], self.products[other] - self.products[one]
        picks = np.flatnonzero(self.own - base - along[labels] * step <= walls[labels])  # a cheap first cull
        picks = picks[(self.products[:, picks] - base[picks] - np.outer(along, step[picks]) <= walls[:, None]).all(0)]
        return picks, labels[picks] == one, labels[picks] == other


def centres_of(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return cluster_means(read_only(rows), as_weights(None, len(rows)), labels, labels.max() + 1)


def _main_axes(rows: np.ndarray) -> np.ndarray:
    """As columns, the principal axes that this many rows can support."""
    count = min(max(1, len(rows) // _ROWS_PER_AXIS), _MOST_AXES)
    return np.eye(rows.shape[1]) if count >= rows.shape[1] else _axes_by_variance(rows)[:, :count]


def _axes_by_variance(rows: np.ndarray) -> np.ndarray:
    offsets = rows - rows.mean(axis=0)
    if len(rows) < rows.shape[1]:
        return np.linalg.svd(offsets, full_matrices=False)[2].T
    return np.linalg.eigh(offsets.T @ offsets)[1][:, ::-1]


def _discriminant(low: np.ndarray, high: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Fisher's direction, which sees between clusters that lie aslant."""
    offsets = np.vstack([low - low.mean(axis=0), high - high.mean(axis=0)])
    return np.linalg.lstsq(offsets.T @ offsets, line)[0]


def _is_bend(low: np.ndarray, high: np.ndarray) -> bool:
    """Two arcs of one ring cast a shallow valley on a line, but show none in their distances from each other."""
    low, high = (read_only(np.ascontiguousarray(rows[:: len(rows) // _BORDER_ROWS + 1])) for rows in (low, high))
    metric = METRICS["euclidean"]
    places = np.append(-nearest(low, high, metric).distance, nearest(high, low, metric).distance)
    is_low = np.arange(len(places)) < len(low)
    return valley_depth(places, is_low, ~is_low, 0.25) >= _SHALLOW
