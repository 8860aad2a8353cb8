"""Mini-batch k-means (Sculley 2010), with centres that move to wherever they would save more SSE than they do."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array

from covey.compute.checks import read_only, refuse_overflow, rescaled
from covey.compute.distances import squared_errors
from covey.compute.rows import is_sparse
from covey.kmeans.pieces import ERROR, GAIN, MASS, absorb, joined, merge_down, new_clusters, split
from covey.kmeans.problem import Problem
from covey.kmeans.search import Search, search_for
from covey.kmeans.starts import starting_centres

_NOISE = 1.25  # a batch's mean error may exceed the stream's by this factor without being news
_GROWTH = 1.5  # of the stream's mass between searches for centres to relocate
_URGENT = 2  # a split that gains this many times what a merger costs does not wait for that


class Stream:
    """All that is remembered of the batches so far, in the units of the last `Problem`."""

    def __init__(self, centres: np.ndarray, exponent: int, random: np.random.RandomState) -> None:
        self.clusters, self.random = new_clusters(centres), random
        self.exponent, self.weight_exponent = exponent, 0
        self.merge_cost = 0.0  # of the cheapest pair of clusters, when last looked for
        self.mass = self.sse = 0.0  # of the rows as they arrived
        self.due = 0.0  # the mass at which to look again

    @property
    def centres(self) -> np.ndarray:
        return self.clusters.centres

    def learn(self, batch: Problem, relocate: bool) -> tuple[float, Search]:
        """Take in a batch. Gives its SSE at the old centres, and a search that can label it again cheaply."""
        weights, count = self._adopt_units(batch), len(self.centres)
        rows, mass = batch.rows, float(weights.sum())
        search = search_for(rows, count, once=True)
        errors, sse = self._measure(search, rows, weights)
        surprise, settled_sse = sse - _NOISE * self.sse * (mass / self.mass) if self.mass else 0, sse
        if relocate and surprise > self.merge_cost:  # the batch may hold groups that have no centre yet
            urge = read_only(weights * (errors / errors.max()))
            extra = min(count, np.count_nonzero(urge), surprise / self.merge_cost if self.merge_cost else count)
            seeds = starting_centres("k-means++", batch._replace(weights=urge), int(extra), self.random)
            self.clusters = joined(self.clusters, new_clusters(seeds))
            errors, settled_sse = self._measure(search, rows, weights)
        self._absorb(rows, weights, search.labels, errors)
        self.mass, self.sse = self.mass + mass, self.sse + settled_sse
        if relocate:
            self._relocate(count)
        return sse, search

    def _measure(self, search: Search, rows: Any, weights: np.ndarray) -> tuple[np.ndarray, float]:
        search.assign(self.centres)
        errors = squared_errors(rows, self.centres, search.labels)
        return errors, float((errors * weights).sum())

    def _absorb(self, rows: Any, weights: np.ndarray, labels: np.ndarray, errors: np.ndarray) -> None:
        if is_sparse(rows):  # pieces are dense, so each cluster's sparse rows arrive as their mean
            count = len(self.centres)
            masses, lengths = read_only(np.bincount(labels, weights, count)), np.diff(rows.indptr)
            shares = np.divide(weights, masses[labels], out=np.zeros(len(labels)), where=weights > 0)
            terms = rows.data * shares.repeat(lengths), (labels.repeat(lengths), rows.indices)
            rows = read_only(coo_array(terms, self.centres.shape).toarray())
            weights, labels = masses, np.arange(count, dtype=np.int32)
            errors = squared_errors(rows, self.centres, labels)
        absorb(self.clusters, rows, weights, labels, errors)

    def _relocate(self, count: int) -> None:
        """Split the clusters that gain more by it than a merger costs, then merge back down to `count`."""
        if len(self.centres) == count:
            if self.clusters.books[:, GAIN].max() <= self.merge_cost * (_URGENT if self.mass < self.due else 1):
                return
            self.clusters, self.merge_cost = merge_down(self.clusters, count)  # the cost is out of date
        self.due = self.mass * _GROWTH
        parents = (self.clusters.books[:, GAIN] > self.merge_cost).nonzero()[0]
        if len(parents) or len(self.centres) > count:
            self.clusters, self.merge_cost = merge_down(split(self.clusters, parents), count)

    def _adopt_units(self, batch: Problem) -> np.ndarray:
        """Follow the batch's unit of length, and give its weights in the first batch's unit."""
        if not self.mass:
            self.weight_exponent = batch.weight_exponent
        weights = rescaled(batch.weights, self.weight_exponent - batch.weight_exponent)
        if weights is not batch.weights and not 1e-150 < weights.max() < 1e150:
            raise ValueError("Overflow: sample_weight is too far in size from the weights of the first batch")
        if shift := self.exponent - batch.exponent:
            centres, books, means, tallies = self.clusters
            refuse_overflow(np.ldexp(self.sse, 2 * shift), "the sum of squared errors")
            for lengths in centres, means:
                np.ldexp(lengths, shift, out=lengths)
            for squares in books[:, ERROR], books[:, GAIN], tallies[:, :, ERROR]:
                np.ldexp(squares, 2 * shift, out=squares)
            self.sse, self.merge_cost = np.ldexp([self.sse, self.merge_cost], 2 * shift).tolist()
            self.exponent = batch.exponent
        return weights

    def adopt(self, centres: np.ndarray, masses: np.ndarray, sse: float) -> None:
        """Begin from clusters that were learnt elsewhere, as one piece each."""
        self.centres[:] = self.clusters.means[:, 0, : centres.shape[1]] = centres
        self.mass, self.sse = float(masses.sum()), sse
        tallies = np.column_stack([masses, masses * (sse / self.mass)])
        self.clusters.tallies[:, 0] = self.clusters.books[:, [MASS, ERROR]] = tallies

    def place(self, centres: np.ndarray) -> None:
        """Put the centres here. Each cluster that moves takes its pieces along."""
        self.clusters.means[:, :, : centres.shape[1]] += (centres - self.centres)[:, None]
        self.centres[:] = centres

    def reweigh(self, mass: float, weight_exponent: int) -> None:
        """Let the rows so far count as this much weight."""
        factor, self.weight_exponent = mass / self.mass, weight_exponent
        self.clusters.tallies[:] *= factor
        self.clusters.books[:, [MASS, ERROR, GAIN]] *= factor
        self.mass, self.sse, self.merge_cost, self.due = mass, self.sse * factor, self.merge_cost * factor, 0
