"""The escape from local optima: add centres where the error is large, then merge the pairs that are least missed.

This is Fritzke's breathing k-means (2020), with Hartigan's moves for Lloyd's and Ward's cost for his utility.
"""

from functools import partial

import numpy as np

from covey.compute.checks import read_only
from covey.compute.jit import kernel
from covey.compute.metrics import squared_distance
from covey.compute.progress import report
from covey.compute.simd import aligned, round_up
from covey.compute.threads import run_blocks
from covey.kmeans.hartigan import CHANGED, ERROR, MASS, SIZE, Balls, Coarse, Partition, Points, move, sweep
from covey.kmeans.summary import Outset, Summary, summarise

# A sweep ends when a pass gains under this share of an average cluster's SSE.
_AFTER_SPLITS, _AFTER_MERGES, _AT_LAST = 0.03, 1e-3, 1e-4
_WORTHWHILE = 0.02  # the same share, for a breath
_PATIENCE, _PATIENCE_PER_CLUSTER = 30, 4  # breaths in a row without a worthwhile gain; few clusters allow few breaths
_MANY_ROWS = 2000  # to a cluster; past this, breaths are cheap beside the rest of the fit, and patience grows
_APART = 8  # the cheapest merger's cost over the largest SSE. Rows without groups reach 6, if spread along a line
_BETWEEN_REPORTS = 1e8  # on the clock


def relocate(
    rows: np.ndarray, weights: np.ndarray, centres: np.ndarray, effort: float, random: np.random.RandomState
) -> np.ndarray:
    """Better centres to start Lloyd's algorithm from. Twice the `effort` searches about twice as long."""
    count = len(centres)
    if count == 1:
        return centres
    outset = Outset.of(rows, weights, centres)
    books = np.ones((CHANGED, count))
    books[MASS], books[ERROR] = outset.masses, np.bincount(outset.labels, outset.errors, count)
    if outset.masses.all() and _stand_apart(outset.means, books):
        return outset.means
    summary = summarise(rows, weights, outset, random)
    del outset
    if np.count_nonzero(summary.weights) <= count:
        return centres
    depth = min(count, max(4, count // 16))
    search = _Search(summary, count, depth, effort * _budget(len(rows), rows.shape[1], count), random)
    search.settle(_AFTER_MERGES)
    best, least, failures, apart = search.save(), search.sse, 0, search.stand_apart()
    patience = effort * min(_PATIENCE, _PATIENCE_PER_CLUSTER * count)
    patience *= min(3, max(1, len(rows) / count / _MANY_ROWS))
    while failures < patience and search.clock < search.budget and least > 0 and not apart:
        report("relocating", int(search.clock), int(search.budget))
        search.split(random.randint(depth) + 1)
        search.settle(_AFTER_SPLITS)
        search.merge_extra()
        search.settle(_AFTER_MERGES, goal=least)
        failures = 0 if (sse := search.sse) < least * (1 - _WORTHWHILE / count) else failures + 1
        if sse < least:
            best, least, apart = search.save(), sse, not failures and search.stand_apart()
        else:
            search.restore(best)
    search.settle(_AT_LAST)
    found = search.partition.means[search.partition.books[SIZE] > 0] / summary.lens.scale + summary.lens.origin
    return np.concatenate([found, centres[len(found) :]])


def _stand_apart(means: np.ndarray, books: np.ndarray) -> bool:
    """Whether any merger would cost several times what any split could gain, so that no breath is worth trying."""
    return bool(_mergers(means, books, noise=np.ones(len(means)))[1].min() > _APART * books[ERROR].max())


def _mergers(means: np.ndarray, books: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    partners, costs = np.empty(len(means), np.int64), np.full(len(means), np.inf)
    run_blocks(partial(_find_partners, read_only(means), books, noise, partners, costs), len(means), means.size / 4)
    return partners, costs


def _budget(rows: int, columns: int, count: int) -> float:
    """Work in rough nanoseconds, counted and never timed: a few of Lloyd's runs on small jobs, under one on large."""
    work = min(rows, 20_000) * (count + 20) * (columns + 16) * (count / 20) ** 0.25
    return 2e6 + count * 1e5 + min(work, np.sqrt(work * 3e8))


class _Search:
    def __init__(self, summary: Summary, count: int, depth: int, budget: float, random: np.random.RandomState) -> None:
        rows, weights, dtype = summary.points, summary.weights, summary.weights.dtype.type
        columns, lanes, rounded = rows.shape[1], weights.shape[1], rows.dtype == np.int16
        self.count, self.budget, self.random, slots = count, budget, random, round_up(count + depth, lanes)
        panels = _panels(rows, lanes)
        self.points = Points(rows, panels, weights, np.zeros(len(panels)), np.zeros(1), np.empty(slots, np.uint64))
        self.partition = Partition(
            summary.labels,
            np.zeros((slots, columns)),
            np.zeros((4, slots)),
            np.zeros((slots, round_up(columns, 1 + rounded)), rows.dtype),
            aligned((0 if rounded else columns, slots), dtype),
            np.zeros(slots, dtype),
        )
        self.kind: tuple[Balls | None, Coarse | None]
        if rounded:
            norms = np.einsum("ij,ij->i", rows, rows, dtype=np.int32).astype(dtype).reshape(weights.shape)
            self.kind = None, Coarse(norms, self.partition.centres.view(np.float32))
        else:
            self.kind = Balls(*_balls(panels), aligned((slots,), dtype)), None
        _open_books(summary, self.partition)
        self._publish()
        self.split(count - int(np.count_nonzero(self.partition.books[SIZE])))

    @property
    def sse(self) -> float:
        return float(np.add.reduce(self.partition.books[ERROR]))

    @property
    def clock(self) -> float:
        return self.points.clock.item()

    def stand_apart(self) -> bool:
        return _stand_apart(self.partition.means, self.partition.books)

    def save(self) -> Partition:
        return Partition(*(array.copy() for array in self.partition))

    def restore(self, saved: Partition) -> None:
        for array, values in zip(self.partition, saved, strict=True):
            array[:] = values

    def settle(self, tolerance: float, goal: float = np.inf) -> None:
        """Sweep until little is gained, the `goal` is out of reach, or the budget is well overdrawn."""
        enough, end = tolerance * abs(self.sse) / self.count, 1.25 * self.budget
        while not sweep(self.points, *self.kind, self.partition, enough, goal, min(self.clock + _BETWEEN_REPORTS, end)):
            if self.clock >= end:
                return
            report("relocating", int(self.clock), int(end))

    def split(self, count: int) -> None:
        """Start new clusters, each at a random point of a cluster that is drawn by its error."""
        books, labels = self.partition.books, self.partition.labels.reshape(-1)
        urge = books[ERROR] * (books[SIZE] > 1) / self.random.standard_exponential(books.shape[1])
        for source, free in zip((-urge).argsort()[:count].tolist(), (books[SIZE] == 0).nonzero()[0], strict=False):
            if urge[source] > 0:
                members = (labels == source).nonzero()[0]
                point = int(members[int(self.random.random_sample() * len(members))])
                move(*divmod(point, self.points.panels.shape[2]), int(free), self.points, *self.kind, self.partition)

    def merge_extra(self) -> None:
        """Merge the cheapest pairs until there are `count` clusters. Noise on the costs varies the choice."""
        books, means, labels = self.partition.books, self.partition.means, self.partition.labels
        noise = 1 + 0.5 * self.random.random_sample(len(means))
        while (extra := np.count_nonzero(books[SIZE]) - self.count) > 0:
            (partners, costs), merged = _mergers(means, books, noise), set()
            self.points.clock[0] += 5e4 + means.size * len(means) / 20
            for kept in costs.argsort()[:extra].tolist():
                if (freed := int(partners[kept])) not in merged and kept not in merged:
                    merged |= {kept, freed}
                    _merge(kept, freed, self.clock, means, books)
                    labels[labels == freed] = kept
        self._publish()

    def _publish(self) -> None:
        _, means, books, centres, centre_lanes, norms = self.partition
        if centres.dtype == np.int16:
            centres[:, : means.shape[1]] = rounded = np.rint(means)
            norms[:] = np.einsum("ij,ij->i", rounded, rounded)
        else:
            centres[:], centre_lanes[:] = means, np.where(books[SIZE] > 0, means.T, np.inf)


def _panels(rows: np.ndarray, lanes: int) -> np.ndarray:
    """The rows as [panel, column, lane]. Columns of int16 go in pairs."""
    if rows.dtype == np.int16:
        rows = (np.pad(rows, [(0, 0), (0, 1)]) if rows.shape[1] % 2 else rows).view(np.float32)
    panels = aligned((len(rows) // lanes, rows.shape[1], lanes), rows.dtype.type)
    panels[:] = rows.reshape(len(panels), lanes, -1).transpose(0, 2, 1)
    return panels


def _balls(panels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle and the radius of each panel."""
    middles, squares = np.einsum("pcl->pc", panels) / panels.shape[2], np.empty(len(panels))
    height = max(1, 2**16 // panels[0].size)
    for part in (slice(start, start + height) for start in range(0, len(panels), height)):
        offsets = panels[part] - middles[part, :, None]
        squares[part] = np.einsum("pcl,pcl->pl", offsets, offsets).max(axis=1)
    return middles, np.sqrt(squares)


def _open_books(summary: Summary, partition: Partition) -> None:
    """Find each cluster's mean, mass, size and error. The summary lists its points cluster by cluster."""
    weights = summary.weights.reshape(-1)
    sizes, start = np.bincount(summary.labels.reshape(-1).astype(np.intp)), 0
    for cluster, stop in enumerate(sizes.cumsum().tolist()):
        members, start = start + np.flatnonzero(weights[start:stop]), stop
        if len(members):
            points = summary.points[members]
            shares = weights[members].astype(np.float64)
            mean = partition.means[cluster] = np.einsum("i,ij->j", shares / shares.sum(), points)
            points = points - mean
            error = (shares * np.einsum("ij,ij->i", points, points)).sum()
            partition.books[:CHANGED, cluster] = shares.sum(), len(members), error


@kernel
def _find_partners(
    means: np.ndarray,
    books: np.ndarray,
    noise: np.ndarray,
    partners: np.ndarray,
    costs: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """For each cluster, the lower-numbered one that is cheapest to merge with."""
    for one in range(start, stop):
        for other in range(one if books[SIZE, one] else 0):
            cost = squared_distance(means, one, means, np.int32(other))  # in the types that a fit has compiled
            cost = cost / (1 / books[MASS, one] + 1 / books[MASS, other]) * (noise[one] * noise[other])
            if books[SIZE, other] and cost < costs[one]:
                partners[one], costs[one] = other, cost


def _merge(kept: int, freed: int, time: float, means: np.ndarray, books: np.ndarray) -> None:
    gap = means[freed] - means[kept]
    pull = books[MASS, freed] / (books[MASS, kept] + books[MASS, freed])
    books[ERROR, kept] += np.add.reduce(gap * gap) * books[MASS, kept] * pull
    means[kept] += gap * pull
    books[:, kept] += books[:, freed]
    books[:, freed], books[CHANGED, kept] = 0, time
