"""Mini-batch k-means on wide sparse rows, at a cost for each batch that follows its non-zeros alone.

A centre is kept as the sum of its rows and their mass, so that a row changes it only in the row's own columns.
"""

from typing import Any

import numpy as np

from covey.compute.distances import squared_errors
from covey.compute.jit import kernel
from covey.compute.rows import dense_rows, is_sparse
from covey.compute.simd import DOUBLE_LANES, round_up
from covey.compute.sparse import Csr, as_csr, dot_products, transpose
from covey.compute.threads import run_blocks
from covey.kmeans.problem import Problem
from covey.kmeans.search import nearest_centres
from covey.kmeans.slabs import Slabs

_WIDE = 20_000  # values in all the centres; with fewer, a pass over them costs less than a batch
_SEED_MASS = 2.0**-60  # a starting centre gives way to its first row
_EVERY = 4  # batches between reassignments


def suits_sums(slabs: Slabs, centres: np.ndarray, random: np.random.RandomState) -> bool:
    """Whether the rows are sparse and wide, and near enough to the origin for dot products to measure their errors."""
    if not is_sparse(slabs.rows) or centres.size < _WIDE:
        return False
    rows = slabs.draw(100, random).rows
    errors = squared_errors(rows, centres, nearest_centres(rows, centres))
    return errors.sum() > 1e-6 * np.square(rows.data).sum()


class SparseSums:
    def __init__(self, centres: np.ndarray, reassignment_ratio: float, random: np.random.RandomState) -> None:
        self.ratio, self.random, self.steps, self.sse = reassignment_ratio, random, 0, 0.0
        self.flat, self.masses = transpose(centres, _SEED_MASS, np.float64), np.full(len(centres), _SEED_MASS)
        self.sums = self.flat[: centres.size].reshape(centres.shape[::-1]).T
        self.norms = np.einsum("ij,ij->i", centres, centres) * _SEED_MASS**2  # of the sums, squared

    @property
    def centres(self) -> np.ndarray:
        return np.divide(self.sums, self.masses[:, None], order="C")

    def learn(self, batch: Problem) -> float:
        """Take in a batch, and give its SSE at the old centres."""
        rows, size, count = as_csr(batch.rows), len(batch.weights), len(self.masses)
        labels, errors = np.empty(size, np.int64), np.empty(size)
        factors, norms = 2 / self.masses, self.norms / self.masses**2

        def label(start: int, stop: int) -> None:
            products = np.empty(round_up(count, DOUBLE_LANES))
            _label(start, stop, rows, self.flat, factors, norms, products, labels, errors)

        run_blocks(label, size, (count + 16) * (1 + batch.rows.nnz / size / 16))
        self.steps += 1
        if self.steps % _EVERY == 0:
            self._reassign(batch.rows, labels)
        _add_rows(rows, batch.weights, labels, self.flat, self.masses, self.norms)
        sse = float((errors * batch.weights).sum())
        self.sse += sse
        return sse

    def _reassign(self, rows: Any, labels: np.ndarray) -> None:
        """A centre that is too light starts afresh from the half of the largest cluster most like one of its rows.

        That row alone would not do: in many columns, it lies farther from the others than any mean does.
        """
        for light in np.flatnonzero(self.masses < min(self.ratio, 1) * self.masses.max()):
            members = np.flatnonzero(labels == np.bincount(labels).argmax())
            if len(members) > 1:
                self.sums[light] = self.masses[light] = self.norms[light] = 0
                likeness = (rows @ dense_rows(rows, [self.random.choice(members)])[0])[members]
                labels[members[np.argsort(likeness, kind="stable")[len(members) // 2 :]]] = light


@kernel
def _label(
    start: int,
    stop: int,
    rows: Csr,
    sums: np.ndarray,
    factors: np.ndarray,
    norms: np.ndarray,
    products: np.ndarray,
    labels: np.ndarray,
    errors: np.ndarray,
) -> None:
    for row in range(start, stop):
        norm, winner, best = dot_products(rows, row, sums, len(norms), products), 0, np.inf
        for centre in range(len(norms)):
            score = norms[centre] - products[centre] * factors[centre]
            if score < best:
                winner, best = centre, score
        labels[row], errors[row] = winner, max(best + norm, 0.0)


@kernel
def _add_rows(
    rows: Csr, weights: np.ndarray, labels: np.ndarray, sums: np.ndarray, masses: np.ndarray, norms: np.ndarray
) -> None:
    for row in range(len(labels)):
        label, weight, growth = labels[row], weights[row], 0.0
        for place in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            at, term = np.uint64(rows.columns[place] * len(masses) + label), rows.values[place] * weight
            growth += term * (2 * sums[at] + term)
            sums[at] += term
        masses[label] += weight
        norms[label] += growth
