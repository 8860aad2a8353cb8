"""How any labelling predicts: a new row takes the cluster of its nearest prototype, a mean of several rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from covey.compute.angles import ANGULAR
from covey.compute.checks import largest_magnitude, read_only, rescaled, safe_exponent
from covey.compute.distances import nearest, squared_errors
from covey.compute.metrics import METRICS, prepare
from covey.compute.rows import dense_rows, take_rows
from covey.compute.tile import SQUARED_DIFFERENCE
from covey.kmeans.problem import pose
from covey.kmeans.search import nearest_centres
from covey.kmeans.shard import on_sphere
from covey.kmeans.totals import cluster_means

FEWEST_ROWS = 3  # behind a prototype, unless its whole cluster has fewer
_EXTRA, _EXTRA_VALUES = 256, 2**21  # whichever allows fewer sets the default limit, beyond one a cluster
_SAMPLE, _SAMPLE_OF_CLUSTER = 16_000, 64  # rows from which cells are cut: in all, and at least from each cluster
_PRICE = 2e-4  # the agreement that another prototype must bring
_ROUNDS, _SETTLING = 24, 2


class Prototypes(NamedTuple):
    """Plain values that a saved model can store. Prototypes are in the order of their clusters."""

    points: np.ndarray  # [prototype, column]; of length 1 under cosine and correlation
    clusters: np.ndarray  # [prototype], its label
    weights: np.ndarray  # [prototype], adding up to each cluster's weight; from a sample if there are many rows
    sizes: np.ndarray  # [prototype], the rows of which it is the mean
    metric: str  # a key of METRICS
    agreement: float  # the share of all labelled rows, by weight, for which `predict` gives their label

    def predict(self, rows: Any) -> np.ndarray:
        """The cluster of each row's nearest prototype; on a tie, the lowest-numbered."""
        largest_magnitude(rows)
        return self.clusters[_nearest_points(prepare(rows, self.metric), self.points, self.metric)]


class _Labelled(NamedTuple):
    rows: Any
    weights: np.ndarray  # all positive
    labels: np.ndarray  # from 0, with none missing
    metric: str

    def means(self, cells: np.ndarray) -> np.ndarray:
        return cluster_means(self.rows, self.weights, cells, int(cells.max()) + 1)

    def points(self, cells: np.ndarray) -> np.ndarray:
        means = self.means(cells)
        return on_sphere(means, np.eye(1, means.shape[1])) if self.metric in ANGULAR else means

    def owners(self, cells: np.ndarray) -> np.ndarray:
        """Each cell's label."""
        owners = np.empty(cells.max() + 1, np.int64)
        owners[cells] = self.labels
        return owners

    def agreement(self, guesses: np.ndarray) -> float:
        return float(1 - self.weights[guesses != self.labels].sum() / self.weights.sum())


def find_prototypes(
    rows: Any,
    labels: np.ndarray,
    weights: np.ndarray | None = None,
    metric: str = "euclidean",
    *,
    limit: int | None = None,
    random: np.random.RandomState | None = None,
) -> Prototypes:
    """Start from each cluster's mean, and cut cells in two wherever the nearest prototype is of the wrong cluster.

    `rows` are as `as_rows` or `as_sparse_rows` gives them. Those of negative label or no weight are ignored. There
    are at most `limit` prototypes, but always one a cluster. Without `random`, the seed is fixed.
    """
    if np.shape(labels) != (rows.shape[0],):
        raise ValueError(f"labels have shape {np.shape(labels)}, but there are {rows.shape[0]} rows")
    largest_magnitude(rows)
    problem = pose(prepare(rows, metric), weights)
    kept = np.flatnonzero((labels >= 0) & (problem.weights > 0))
    if not len(kept):
        raise ValueError("No row has both a cluster and a weight, so there are no prototypes")
    names, numbers = np.unique(labels[kept], return_inverse=True)
    rows = problem.rows if len(kept) == len(labels) else take_rows(problem.rows, kept)
    whole = _Labelled(rows, read_only(problem.weights[kept]), numbers, metric)
    best = _prototypes(whole, whole.labels, whole)
    limit = len(names) + min(_EXTRA, _EXTRA_VALUES // rows.shape[1]) if limit is None else limit
    if best.agreement < 1 - _PRICE and limit > len(names):
        sample = _sample(whole, random or np.random.RandomState(0))
        finer = _prototypes(sample, _best_cells(sample, limit), whole)
        best = max(best, finer, key=lambda found: _worth(found.agreement, len(found.points), len(names)))
    return best._replace(
        points=problem.outward(best.points),
        clusters=names[best.clusters],
        weights=np.ldexp(best.weights, problem.weight_exponent),
    )


def _worth(agreement: float, prototypes: int, clusters: int) -> float:
    return agreement - _PRICE * (prototypes - clusters) * min(1, 10 / clusters)


def _prototypes(part: _Labelled, cells: np.ndarray, whole: _Labelled) -> Prototypes:
    owners = part.owners(cells)
    order = np.argsort(owners, kind="stable")
    points, clusters = part.points(cells)[order], owners[order]
    agreement = whole.agreement(clusters[_nearest_points(whole.rows, points, whole.metric)])
    weights, sizes = np.bincount(cells, part.weights)[order], np.bincount(cells)[order]
    return Prototypes(points, clusters, weights, sizes, whole.metric, agreement)


def _nearest_points(rows: Any, points: np.ndarray, metric: str) -> np.ndarray:
    if METRICS[metric].term == SQUARED_DIFFERENCE:
        return nearest_centres(rows, points)
    exponent = safe_exponent(max(largest_magnitude(rows), np.abs(points).max()))
    return nearest(rescaled(rows, exponent), rescaled(points, exponent), METRICS[metric]).target


def _sample(whole: _Labelled, random: np.random.RandomState) -> _Labelled:
    """Rows of every cluster, heavy ones more surely, weighted so that each cluster keeps its weight."""
    labels = whole.labels
    if len(labels) <= _SAMPLE:
        return whole
    sizes, masses = np.bincount(labels), np.bincount(labels, whole.weights)
    quotas = np.maximum(sizes * (_SAMPLE / len(labels)), _SAMPLE_OF_CLUSTER)
    chances = np.minimum(quotas[labels] * np.maximum(whole.weights / masses[labels], 1 / sizes[labels]), 1)
    picks = np.flatnonzero(random.random_sample(len(labels)) < chances)
    labels, weights = labels[picks], whole.weights[picks] / chances[picks]
    weights *= (masses / np.bincount(labels, weights))[labels]
    return _Labelled(take_rows(whole.rows, picks), read_only(weights), labels, whole.metric)


def _best_cells(sample: _Labelled, limit: int) -> np.ndarray:
    """A ring gains nothing from its first few cuts, so the search goes on while any later round could be the best."""
    clusters, best, most = int(sample.labels.max()) + 1, sample.labels, -np.inf
    for cells, agreement in _ever_finer(sample, limit):
        count = int(cells.max()) + 1
        if (worth := _worth(agreement, count, clusters)) > most:
            best, most = cells, worth
        if _worth(1, count + 1, clusters) <= most:
            break
    return best


def _ever_finer(sample: _Labelled, limit: int) -> Iterator[tuple[np.ndarray, float]]:
    """Each round's cells, which never mix clusters, and their agreement."""
    cells = sample.labels
    for _ in range(_ROUNDS):
        owners = sample.owners(cells)
        for _ in range(_SETTLING):
            found = _nearest_points(sample.rows, sample.points(cells), sample.metric)
            measured, cells = cells, _settled(cells, found, owners)
        yield measured, sample.agreement(owners[found])
        # A wrong guess is the fault of the row's own cell, and less so of the one that took it.
        wrong, count = sample.weights * (owners[found] != sample.labels), len(owners)
        blame = np.bincount(cells, wrong, count) + np.bincount(found, wrong, count) / 2
        blame[np.bincount(cells) < 2 * FEWEST_ROWS] = 0
        worst = np.argsort(-blame, kind="stable")[: min(limit - count, count // 2 + 1)]
        if not len(worst := worst[blame[worst] > 0]):
            return
        cells = _cut_in_two(sample, cells, worst)


def _settled(cells: np.ndarray, found: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """One of Lloyd's steps within each cluster. A cell that would keep too few rows keeps them all."""
    moving = (found != cells) & (owners[found] == owners[cells])
    moving &= (np.bincount(cells[~moving], minlength=len(owners)) >= FEWEST_ROWS)[cells]
    return np.where(moving, found, cells)


def _cut_in_two(sample: _Labelled, cells: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Cut each chosen cell through its mean, across the line to its farthest row. Both sides keep enough rows."""
    numbers = np.full(cells.max() + 1, -1, np.int32)
    numbers[chosen] = np.arange(len(chosen))
    picks = np.flatnonzero(numbers[cells] >= 0)
    part = _Labelled(take_rows(sample.rows, picks), read_only(sample.weights[picks]), numbers[cells[picks]], "")
    means, sizes = part.means(part.labels), np.bincount(part.labels)
    ends, errors = sizes.cumsum(), squared_errors(part.rows, means, part.labels)
    farthest = np.lexsort((errors, part.labels))[ends - 1]
    along = (
        errors + errors[farthest][part.labels] - squared_errors(part.rows, dense_rows(part.rows, farthest), part.labels)
    )
    leaving = np.clip(np.bincount(part.labels, along > 0), FEWEST_ROWS, sizes - FEWEST_ROWS)
    order = np.lexsort((along, part.labels))
    leavers = order[np.arange(len(order)) >= (ends - leaving).repeat(sizes)]
    cells = cells.copy()
    cells[picks[leavers]] = len(numbers) + part.labels[leavers]
    return cells
