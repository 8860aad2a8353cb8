"""Rows together with the metric that they are scored under."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import largest_magnitude, read_only, rescaled, safe_exponent
from covey.compute.distances import pairwise
from covey.compute.metrics import ALIASES, METRICS, Metric, in_safe_units, prepare, rounding_error
from covey.compute.rows import dense_rows, is_sparse, take_rows
from covey.medoids.measures import with_spread
from covey.scores.centres import near_origin
from covey.scores.labelling import Labelling

_SPARSE_METRICS = "euclidean", "sqeuclidean", "cosine"


class Space(NamedTuple):
    """Its distances may all differ from the user's by one factor, which changes no score."""

    rows: Any
    metric: Any  # a `Metric` for covey's kernels, "precomputed", or a name or function for scikit-learn
    parameters: dict[str, Any]

    @classmethod
    def of(cls, rows: Any, metric: Any, parameters: dict[str, Any], labelling: Labelling) -> Space:
        if not (isinstance(metric, str) or callable(metric)):
            raise ValueError(f"metric must be a name or a function of two rows, not {metric!r}")
        name = ALIASES.get(metric, metric) if isinstance(metric, str) else None
        if name == "precomputed":
            return cls(_checked_matrix(rows), name, {})
        if name and not parameters and name in (_SPARSE_METRICS if is_sparse(rows) else METRICS):
            return cls(_prepared(rows, name), METRICS[name], {})
        from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS

        largest_magnitude(rows)
        if not is_sparse(rows):
            parameters = with_spread(metric, parameters, rows, labelling.weights / labelling.unit)
        return cls(rows.astype(bool if name in PAIRWISE_BOOLEAN_FUNCTIONS else float, copy=False), metric, parameters)

    @property
    def tiled(self) -> bool:
        return isinstance(self.metric, Metric) and not is_sparse(self.rows)

    def take(self, picks: np.ndarray) -> Space:
        square = self.metric == "precomputed"
        return self._replace(rows=self.rows[np.ix_(picks, picks)] if square else take_rows(self.rows, picks))

    def distances(self, picks: np.ndarray) -> np.ndarray:
        """A new matrix, from the picked rows to all rows."""
        if isinstance(self.metric, Metric):
            return pairwise(self.rows, dense_rows(self.rows, picks), self.metric).T
        distances = dense_rows(self.rows, picks) if self.metric == "precomputed" else self._foreign(picks)
        distances[np.arange(len(picks)), picks] = 0
        if not 0 <= distances.min() <= distances.max() < np.inf:
            row, other = np.argwhere(~((distances >= 0) & (distances < np.inf)))[0]
            pair = f"from row {picks[row]} to row {other} is {distances[row, other]}"
            raise ValueError(f"Distances must be finite and not negative, but that {pair}")
        return distances

    def _foreign(self, picks: np.ndarray) -> np.ndarray:
        from sklearn.metrics import pairwise_distances

        metric = "cityblock" if self.metric == "manhattan" else self.metric
        return pairwise_distances(self.rows[picks], self.rows, metric, **self.parameters)


def _prepared(rows: Any, name: str) -> Any:
    if not is_sparse(rows):
        return near_origin(read_only(in_safe_units(rows, name)[0]))
    exponent = safe_exponent(largest_magnitude(rows))
    rows = prepare(rows, name) if name == "cosine" else rescaled(rows, exponent)
    used, columns = np.unique(rows.indices, return_inverse=True)  # a row made dense then has no idle columns
    return type(rows)((rows.data, columns.astype(rows.indices.dtype), rows.indptr), (rows.shape[0], len(used) or 1))


def _checked_matrix(matrix: Any) -> Any:
    """As in scikit-learn, it need not be symmetric, and what a sparse one leaves out is at distance 0."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"A precomputed matrix of distances must be square, but has shape {matrix.shape}")
    largest = largest_magnitude(matrix)
    if (apart := np.abs(matrix.diagonal()) > rounding_error(matrix.dtype, max(1, largest))).any():
        raise ValueError(f"The precomputed matrix has non-zero elements on the diagonal, first at row {apart.argmax()}")
    return rescaled(matrix, safe_exponent(largest))
