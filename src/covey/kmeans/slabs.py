"""Rows that are only ever read a few at a time, so that a memory map of any type or layout is never copied whole."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from covey.compute.checks import as_rows, as_weights, largest_magnitude, read_only, rescaled, safe_exponent
from covey.compute.distances import squared_errors
from covey.compute.progress import report
from covey.compute.rows import dense_rows, is_sparse, take_rows
from covey.kmeans.problem import Problem
from covey.kmeans.search import nearest_centres
from covey.kmeans.totals import cluster_means

_SLAB_VALUES = 2**21


class Slabs:
    """Checks the rows and weights as `pose` does, and serves parts of them as problems with the same units."""

    def __init__(self, rows: Any, sample_weight: Any = None, centres: np.ndarray | None = None) -> None:
        self.rows, self.count = rows, rows.shape[0]
        self.weights, weight_exponent = None, 0
        if sample_weight is not None:
            weights = as_weights(sample_weight, self.count)
            weight_exponent = safe_exponent(weights.max())
            self.weights = rescaled(weights, weight_exponent)
        self.mass = float(self.count if self.weights is None else self.weights.sum())
        largest = max(largest_magnitude(self._read(part), first_row=part.start) for part in self._parts("checking"))
        exponent = safe_exponent(max(largest, 0 if centres is None else np.abs(centres).max()))
        self.units = Problem(None, np.empty(0), exponent, weight_exponent)

    def draw(self, size: int, random: np.random.RandomState, weight: float = 1) -> Problem:
        """Rows drawn by weight with replacement. Each then has the same `weight`."""
        points = random.random_sample(size) * self.mass
        if self.weights is None:
            picks = points.astype(np.int64)
        else:
            picks = self._running_weights.searchsorted(
                np.minimum(points, self._running_weights[-1] * (1 - 2**-53)), "right"
            )
        rows = rescaled(self._read(picks), self.units.exponent)
        return Problem(rows, read_only(np.full(size, float(weight))), self.units.exponent, 0)

    def sample(self, size: int, random: np.random.RandomState) -> Problem:
        """As `draw`, or every row if there are no more than `size`."""
        return self.draw(size, random) if size < self.count else self._problem(slice(0, self.count))

    def label(self, centres: np.ndarray) -> tuple[np.ndarray, float]:
        """Each row's nearest centre, and the SSE."""
        labels, sse = np.empty(self.count, np.int32), 0.0
        for part in self._parts("labelling"):
            slab = self._problem(part)
            labels[part] = nearest_centres(slab.rows, centres)
            sse += float((squared_errors(slab.rows, centres, labels[part]) * slab.weights).sum())
        return labels, sse

    def label_filled(self, centres: np.ndarray) -> tuple[np.ndarray, float, int]:
        """As `label`, after moving any centres that have no rows onto the worst rows. Also counts those with rows."""
        while True:
            labels, sse = self.label(centres)
            filled = np.zeros(len(centres), bool)
            for part in self._parts("labelling"):
                filled |= (
                    np.bincount(labels[part], None if self.weights is None else self.weights[part], len(filled)) > 0
                )
            if filled.all() or not len(worst := self._worst_rows(centres, labels, int((~filled).sum()))):
                return labels, sse, int(filled.sum())
            centres[np.flatnonzero(~filled)[: len(worst)]] = worst

    def variance(self) -> float:
        """The mean of the columns' weighted variances, pooled over the slabs."""
        mass, mean, sse = 0.0, np.zeros((1, self.rows.shape[1])), 0.0
        for slab in map(self._problem, self._parts("measuring")):
            if weight := float(slab.weights.sum()):
                labels = np.zeros(len(slab.weights), np.int32)
                middle = cluster_means(slab.rows, slab.weights, labels, 1)
                sse += (squared_errors(slab.rows, middle, labels) * slab.weights).sum()
                sse += np.square(middle - mean).sum() * mass * (weight / (mass + weight))
                mass += weight
                mean += (middle - mean) * (weight / mass)
        return sse / mass / mean.size

    def _worst_rows(self, centres: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
        """At most `count` different rows that lie farthest from their centres, and not on them."""
        worst, errors = centres[:0], np.empty(0)
        for part in self._parts("refilling"):
            slab = self._problem(part)
            found = squared_errors(slab.rows, centres, labels[part]) * (slab.weights > 0)
            picks = np.argsort(-found, kind="stable")[: min(count, np.count_nonzero(found))]
            worst, errors = np.concatenate([worst, dense_rows(slab.rows, picks)]), np.append(errors, found[picks])
            order = np.argsort(-errors, kind="stable")[:count]
            worst, errors = worst[order], errors[order]
        return np.array(list({row.tobytes(): row for row in worst + 0.0}.values()))  # `np.unique` is slow on wide rows

    @cached_property
    def _running_weights(self) -> np.ndarray:
        assert self.weights is not None
        return self.weights.cumsum()

    def _parts(self, step: str) -> Iterator[slice]:
        height = max(1, _SLAB_VALUES // (self.rows.size // self.count + 4))  # a sparse size counts only stored values
        for start in range(0, self.count, height):
            report(step, start, self.count)
            yield slice(start, min(start + height, self.count))

    def _problem(self, part: slice) -> Problem:
        weights = as_weights(None, part.stop - part.start) if self.weights is None else self.weights[part]
        return self.units._replace(rows=rescaled(self._read(part), self.units.exponent), weights=weights)

    def _read(self, which: Any) -> Any:
        if is_sparse(self.rows):
            return self.rows[which]
        if isinstance(which, slice) or not (self.rows.flags.c_contiguous and self.rows.flags.aligned):
            return as_rows(self.rows[which])  # `take` is quicker, but would first copy all of such an array
        return as_rows(take_rows(self.rows, which))
