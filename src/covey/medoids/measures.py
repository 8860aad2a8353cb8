"""The three kinds of `metric` argument. Each checks its input, and gives a space to fit or distances to predict.

A space comes with an exponent: its distances times ``2**exponent`` are in the user's units.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from covey.compute.checks import largest_magnitude, require_memory, rescaled, safe_exponent
from covey.compute.distances import nearest, pairwise
from covey.compute.metrics import METRICS, metric_name, prepare
from covey.compute.threads import run_blocks, using_threads
from covey.medoids.spaces import Foreign, Rows, Space, whole_matrix


class Tiled(NamedTuple):
    name: str

    def space(self, rows: np.ndarray) -> tuple[Space, int]:
        (rows,), exponent = self._prepared(rows)
        return Rows(rows, METRICS[self.name]), exponent

    def distances(self, rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
        (rows, centres), exponent = self._prepared(rows, centres)
        return np.ldexp(pairwise(rows, centres, METRICS[self.name]), exponent)

    def nearest(self, rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (rows, centres), exponent = self._prepared(rows, centres)
        found = nearest(rows, centres, METRICS[self.name])
        return found.target, np.ldexp(found.distance, exponent)

    def _prepared(self, *tables: np.ndarray) -> tuple[list[np.ndarray], int]:
        exponent = safe_exponent(max(map(largest_magnitude, tables)))
        if self.name in ("cosine", "correlation"):
            return [prepare(table, self.name) for table in tables], 0
        return [rescaled(table, exponent) for table in tables], exponent * (2 if self.name == "sqeuclidean" else 1)


class Precomputed:
    """Its targets are the medoids' row numbers."""

    def space(self, rows: np.ndarray) -> tuple[Space, int]:
        rows = prepare(rows, "precomputed")
        exponent = max(0, safe_exponent(largest_magnitude(rows)))
        if rows.shape[0] != rows.shape[1]:
            raise ValueError(f"A precomputed matrix must be square, but has shape {rows.shape}")
        return whole_matrix(rows, 2.0**-exponent), exponent

    def distances(self, rows: np.ndarray, medoids: np.ndarray) -> np.ndarray:
        return prepare(rows, "precomputed")[:, medoids].astype(np.float64)

    def nearest(self, rows: np.ndarray, medoids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _least(self.distances(rows, medoids))


class FromScipy(NamedTuple):
    """Another of scipy's metrics, or a function of two rows."""

    metric: Any
    parameters: dict[str, Any]

    def space(self, rows: np.ndarray) -> tuple[Space, int]:
        largest_magnitude(rows)

        def between(picks: np.ndarray, targets: np.ndarray) -> np.ndarray:
            return self._between(rows, picks, rows[targets], "row", targets)

        return Foreign(between, np.arange(len(rows))), 0

    def distances(self, rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
        largest_magnitude(rows)
        return self._between(rows, np.arange(len(rows)), centres, "medoid", np.arange(len(centres)))

    def nearest(self, rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _least(self.distances(rows, centres))

    def _between(
        self, rows: np.ndarray, picks: np.ndarray, targets: np.ndarray, kind: str, numbers: np.ndarray
    ) -> np.ndarray:
        require_memory(8 * len(picks) * len(targets), f"A {len(picks):,} x {len(targets):,} matrix of distances")
        distances, targets = np.empty((len(picks), len(targets))), targets.astype(np.float64)

        def fill(start: int, stop: int) -> None:
            block = rows[picks[start:stop]].astype(np.float64)
            distances[start:stop] = cdist(block, targets, self.metric, **self.parameters)

        with using_threads(1 if callable(self.metric) else None):  # a user's function may not be safe in threads
            run_blocks(fill, len(picks), 10 * targets.size, step="distances")
        if not 0 <= distances.min() <= distances.max() < np.inf:
            row, target = np.unravel_index(((distances >= 0) & (distances < np.inf)).argmin(), distances.shape)
            pair = f"from row {picks[row]} to {kind} {numbers[target]} is {distances[row, target]}"
            raise ValueError(f"Distances must be finite and not negative, but that {pair}")
        return distances


type Measure = Tiled | Precomputed | FromScipy


def choose_measure(metric: Any, parameters: Any, rows: np.ndarray, weights: np.ndarray) -> Measure:
    if parameters is not None and not isinstance(parameters, dict):
        raise ValueError(f"metric_params must be a dict or None, not {parameters!r}")
    if not (isinstance(metric, str) or callable(metric)):
        raise ValueError(f"metric must be a name or a function of two rows, not {metric!r}")
    try:
        name = metric_name(metric)
    except ValueError:
        return FromScipy(metric, with_spread(metric, parameters or {}, rows, weights))
    if name == "precomputed":
        if parameters:
            raise ValueError("metric_params cannot be used with metric='precomputed'")
        return Precomputed()
    return FromScipy("cityblock" if name == "manhattan" else name, parameters) if parameters else Tiled(name)


def with_spread(metric: Any, parameters: dict[str, Any], rows: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """scipy would estimate the spread anew from each block of rows, so fix it at that of the rows being fitted."""
    name = str(getattr(metric, "__name__", metric)).lower()
    key = "V" if name in ("seuclidean", "se", "s") else "VI" if name in ("mahalanobis", "mahal", "mah") else None
    if key is None or key in parameters or not (isinstance(metric, str) or metric.__module__ == cdist.__module__):
        return parameters
    largest_magnitude(rows)
    centred, total = rows - np.average(rows, axis=0, weights=weights), weights.sum()
    shares = weights / (total - 1 if total >= 2 else total)
    if key == "V":
        return {**parameters, key: shares @ centred**2}
    covariance = (centred.T * shares) @ centred
    if np.linalg.matrix_rank(covariance) < len(covariance):
        raise ValueError("The covariance of X is singular, so metric='mahalanobis' is undefined without a given VI")
    return {**parameters, key: np.linalg.inv(covariance)}


def _least(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return distances.argmin(axis=1).astype(np.int32), distances.min(axis=1)
