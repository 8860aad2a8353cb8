"""The escape from local optima: add centres where the error is large, then merge the pairs that are least missed.

This is Fritzke's breathing k-means (2020), with Hartigan's moves for Lloyd's and Ward's cost for his utility.
"""

import numpy as np

from covey.compute.jit import kernel
from covey.compute.metrics import squared_distance
from covey.compute.progress import report
from covey.compute.simd import aligned, round_up
from covey.kmeans.hartigan import CHANGED, ERROR, MASS, SIZE, Partition, Points, move, sweep
from covey.kmeans.summary import Summary, summarise

P = {
    "depth": 5,
    "tin": 3e-3,
    "tout": 1e-4,
    "pat": 20,
    "patk": 1,
    "power": 2,
    "noise": 0.5,
    "bud": 1,
    "ok": 1e-3,
    "sq": 0,
}
_BETWEEN_REPORTS = 1e8  # on the clock


def relocate(
    rows: np.ndarray, weights: np.ndarray, centres: np.ndarray, effort: float, random: np.random.RandomState
) -> np.ndarray:
    """Better centres to start Lloyd's algorithm from. Twice the `effort` searches about twice as long."""
    count = len(centres)
    summary = summarise(rows, weights, centres, random)
    if not 1 < count < np.count_nonzero(summary.weights):
        return centres
    search = _Search(summary, count, random)
    search.settle(P["tout"] / count)
    best, least, failures = search.save(), search.sse, 0
    patience = effort * (P["pat"] + P["patk"] * count)
    budget = effort * P["bud"] * _budget(rows.shape, count)
    depth = min(P["depth"], count)
    while failures < patience and search.clock < budget and least > 0:
        report("relocating", int(search.clock), int(budget))
        search.split(random.randint(depth) + 1)
        search.settle(P["tin"] / count)
        search.merge_down_to(count)
        search.settle(P["tout"] / count, goal=least)
        failures = 0 if search.sse < least * (1 - P["ok"] / count) else failures + 1
        if search.sse < least:
            best, least = search.save(), search.sse
        else:
            search.restore(best)
    found = best.means[best.books[SIZE] > 0] / summary.lens.scale + summary.lens.origin
    return np.concatenate([found, centres[len(found) :]])


def _budget(shape: tuple[int, int], count: int) -> float:
    rows, columns = shape
    return 1e6 + count * 1e5 + min(rows, 50000) * (count + 20) * (columns + 16) * 0.8 * (count / 20) ** P["sq"]


class _Search:
    def __init__(self, summary: Summary, count: int, random: np.random.RandomState) -> None:
        panels, (_, columns, lanes), dtype = summary.panels, summary.panels.shape, summary.panels.dtype.type
        slots, self.random = round_up(count + P["depth"], lanes), random
        middles = panels.mean(axis=2)
        self.points = Points(
            panels,
            summary.weights,
            middles,
            np.zeros(len(panels)),
            np.zeros(len(panels)),
            np.zeros(1),
            np.empty((1, columns)),
            aligned((slots,), dtype),
            np.empty(slots, np.uint64),
        )
        self.partition = Partition(
            summary.labels,
            np.zeros((slots, columns)),
            np.zeros((4, slots)),
            aligned((slots, columns), dtype),
            aligned((columns, slots), dtype),
        )
        _open_books(self.points, self.partition)
        self._publish()
        self.split(count - int(np.count_nonzero(self.partition.books[SIZE])))

    @property
    def sse(self) -> float:
        return self.partition.books[ERROR].sum()

    @property
    def clock(self) -> float:
        return self.points.clock[0]

    def save(self) -> Partition:
        return Partition(*(array.copy() for array in self.partition))

    def restore(self, saved: Partition) -> None:
        for array, values in zip(self.partition, saved, strict=True):
            array[:] = values

    def settle(self, tolerance: float, goal: float = np.inf) -> None:
        while not sweep(self.points, self.partition, tolerance * abs(self.sse), goal, self.clock + _BETWEEN_REPORTS):
            report("relocating", 0, 1)

    def split(self, count: int) -> None:
        """Start new clusters, each at a random point of a cluster that is drawn by its error."""
        books, labels = self.partition.books, self.partition.labels.reshape(-1)
        urge = books[ERROR] * (books[SIZE] > 1) / self.random.standard_exponential(books.shape[1]) ** (1 / P["power"])
        for source, free in zip(np.argsort(-urge)[:count], (books[SIZE] == 0).nonzero()[0], strict=False):
            if urge[source] > 0:
                members = (labels == source).nonzero()[0]
                point = int(members[int(self.random.random_sample() * len(members))])
                move(*divmod(point, self.points.panels.shape[2]), int(free), self.points, self.partition)

    def merge_down_to(self, count: int) -> None:
        books, means, labels = self.partition.books, self.partition.means, self.partition.labels
        noise = 1 + P["noise"] * self.random.random_sample(books.shape[1])
        for _ in range(np.count_nonzero(books[SIZE]) - count):
            kept, freed, cost = _cheapest_pair(means, books, noise)
            means[kept] += (means[freed] - means[kept]) * (
                books[MASS, freed] / (books[MASS, kept] + books[MASS, freed])
            )
            books[:, kept] += books[:, freed]
            books[ERROR, kept] += cost
            books[:, freed], books[CHANGED, kept], labels[labels == freed] = 0, self.clock, kept
        self._publish()

    def _publish(self) -> None:
        self.partition.centres[:] = self.partition.means
        self.partition.centre_lanes[:] = np.where(self.partition.books[SIZE] > 0, self.partition.means.T, np.inf)


@kernel
def _open_books(points: Points, partition: Partition) -> None:
    """Add each point to its cluster (Welford's update), and measure the panels' radii."""
    books, means = partition.books, partition.means
    for panel in range(len(points.panels)):
        for lane in range(points.panels.shape[2]):
            cluster, weight = np.int64(partition.labels[panel, lane]), np.float64(points.weights[panel, lane])
            if weight > 0:
                books[MASS, cluster] += weight
                books[SIZE, cluster] += 1
                pull, error, reach = weight / books[MASS, cluster], 0.0, 0.0
                for column in range(means.shape[1]):
                    offset = points.panels[panel, column, lane] - means[cluster, column]
                    means[cluster, column] += offset * pull
                    error += offset * offset
                    reach += (points.panels[panel, column, lane] - points.middles[panel, column]) ** 2
                books[ERROR, cluster] += error * weight * (1 - pull)
                points.radii[panel] = max(points.radii[panel], np.sqrt(reach))


@kernel
def _cheapest_pair(means: np.ndarray, books: np.ndarray, noise: np.ndarray) -> tuple[int, int, float]:
    """The two clusters whose merger adds least to SSE, as their `noise` factors distort it, and what it really adds."""
    best, least = (0, 0, 0.0), np.inf
    for one in range(len(means)):
        for other in range(one if books[SIZE, one] else 0):
            if books[SIZE, other]:
                cost = squared_distance(means, one, means, other) / (1 / books[MASS, one] + 1 / books[MASS, other])
                if cost * noise[one] * noise[other] < least:
                    best, least = (other, one, cost), cost * noise[one] * noise[other]
    return best
