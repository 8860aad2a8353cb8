"""The exact search for each row's nearest centre. On a tie, the lowest-numbered centre wins."""

from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from covey.compute.checks import as_rows, is_ready, largest_magnitude, magnitude, rescaled, safe_exponent
from covey.compute.distances import squared_errors
from covey.compute.progress import report
from covey.compute.rows import is_sparse
from covey.kmeans.direct import DirectSearch, suits_direct
from covey.kmeans.hamerly import HamerlySearch
from covey.kmeans.problem import is_ordinary, pose
from covey.kmeans.sparse import BoundlessSearch, SparseSearch
from covey.kmeans.yinyang import YinyangSearch

_TOO_NARROW_TO_ROUND, _TOO_WIDE_TO_PACK = 12, 192  # columns
_NARROW_BESIDE_MANY = 64  # columns, whose products take less time than noting group bounds would
_SLAB_BYTES = 2**28  # labelling needs room for one slab, however many rows there are
_CONVERTED_VALUES = 2**21  # in a slab, so that the search finds them in the cache


class Search(Protocol):
    """Follows each row's nearest centre as the centres move."""

    labels: np.ndarray

    def assign(self, centres: np.ndarray) -> bool:
        """Bring `labels` up to date. False if some row has no finite distance to any centre."""

    def relabel(self, rows: np.ndarray, labels: Any) -> None:
        """Overrule the labels of these rows until the next `assign`."""


def search_for(rows: Any, clusters: int, once: bool = False) -> Search:
    """The quickest search, for many passes or for one. All give the same labels."""
    if is_sparse(rows):
        return BoundlessSearch(rows) if once else SparseSearch(rows)
    if once and suits_direct(rows, clusters):
        return DirectSearch(rows)
    columns = rows.shape[1]
    many = clusters > 32 and columns >= 16 and clusters * columns > 4096  # group bounds repay their upkeep
    if many and once and columns <= _NARROW_BESIDE_MANY:
        return HamerlySearch(rows, coarse=True)
    if many or columns >= _TOO_WIDE_TO_PACK:
        return YinyangSearch(rows)
    return HamerlySearch(rows, coarse=columns > _TOO_NARROW_TO_ROUND and not once)


def nearest_centres(rows: Any, centres: np.ndarray) -> np.ndarray:
    """Label rows that no one has checked or converted yet: the search itself notices NaN and infinity."""
    exponent = safe_exponent(magnitude(centres))
    centres = np.require(rescaled(centres, exponent), requirements=["C", "A", "W"])
    count, labels = rows.shape[0], []
    height = count if is_sparse(rows) else _slab_height(rows, len(centres))
    for start in range(0, count, height):
        report("labelling", start, count)
        slab = rows if is_sparse(rows) else as_rows(rows[start : start + height])
        search = search_for(rescaled(slab, exponent), len(centres), once=True)
        if not search.assign(centres):
            largest = largest_magnitude(slab, first_row=start)
            raise ValueError(f"Overflow: the value {largest:g} in X is too far from every centre to measure")
        labels.append(search.labels)
    return labels[0] if len(labels) == 1 else np.concatenate(labels)


def _slab_height(rows: np.ndarray, clusters: int) -> int:
    if is_ready(rows):
        return max(1, _SLAB_BYTES // rows[0].nbytes)
    return max(_CONVERTED_VALUES // rows.shape[1], 16 * clusters)  # each slab prepares the centres again


def nearest_sse(rows: Any, sample_weight: Any, centres: np.ndarray) -> float:
    """The SSE of rows that no one has checked yet, at their nearest centres."""
    if sample_weight is None and is_ordinary(centres):
        with suppress(ValueError), np.errstate(over="ignore"):  # a scan of the rows would take as long as the search
            if (sse := float(squared_errors(rows, centres, nearest_centres(rows, centres)).sum())) < np.inf:
                return sse
    problem = pose(rows, sample_weight, centres)
    centres = problem.inward(centres)
    errors = squared_errors(problem.rows, centres, nearest_centres(problem.rows, centres))
    return float(problem.outward_sse((errors * problem.weights).sum()))
