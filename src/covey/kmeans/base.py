"""What every estimator that ends with `cluster_centers_` can do with them."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from covey.compute.checks import check_number, largest_magnitude, refuse_overflow
from covey.compute.distances import pairwise, squared_errors
from covey.compute.estimators import rows_to_predict
from covey.compute.metrics import METRICS, unit_rows
from covey.compute.threads import using_threads
from covey.kmeans.problem import Problem, pose
from covey.kmeans.search import nearest_centres


class CentreModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """A subclass has an `n_jobs` argument, and its `fit` sets `cluster_centers_`."""

    metric = "euclidean"
    n_jobs: int | None
    cluster_centers_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest centre."""
        with using_threads(self.n_jobs):
            return nearest_centres(self._rows(X), self._centres())

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to each centre: float32 for float32 input, and otherwise float64."""
        with using_threads(self.n_jobs):
            problem = pose(self._rows(X), centres=self._centres())
            single = _is_single(X)
            centres, dtype = problem.inward(self._centres()), np.float32 if single else np.float64
            distances = problem.outward(pairwise(problem.rows, centres, METRICS[self.metric], dtype))
        refuse_overflow(distances.max(), "a distance")
        return distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows at their nearest centres."""
        with using_threads(self.n_jobs):
            problem = pose(self._rows(X), sample_weight, self._centres())
            centres = problem.inward(self._centres())
            errors = squared_errors(problem.rows, centres, nearest_centres(problem.rows, centres))
        return -float(self._inertia(problem, (errors * problem.weights).sum()))

    def membership(self, X: Any, fuzziness: float = 2.0) -> np.ndarray:
        """Each row's share in each cluster, by fuzzy c-means' formula at the fitted centres. A row's shares sum to 1.

        A share is proportional to ``squared_distance ** (-1 / (fuzziness - 1))``, so a `fuzziness` near 1 gives
        nearly hard labels. The shares are not probabilities.
        """
        if check_number("fuzziness", fuzziness, 1) == 1:
            raise ValueError("fuzziness must be above 1")
        with using_threads(self.n_jobs):
            problem = pose(self._rows(X), centres=self._centres())
            squares = pairwise(problem.rows, problem.inward(self._centres()), METRICS["sqeuclidean"])
        shares = np.divide(squares.min(axis=1, keepdims=True), squares, out=np.ones_like(squares), where=squares > 0)
        shares **= 1 / (fuzziness - 1)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _rows(self, X: Any) -> Any:
        return self._prepared(rows_to_predict(self, X))

    def _prepared(self, rows: Any) -> Any:
        if self.metric != "cosine":
            return rows
        largest_magnitude(rows)
        return unit_rows(rows)

    def _inertia(self, problem: Problem, sse: Any) -> Any:
        """In the user's units: the sum of squared distances, or of cosine distances."""
        return problem.outward_sse(sse) * METRICS[self.metric].factor

    def _centres(self) -> np.ndarray:
        return np.ascontiguousarray(self.cluster_centers_, np.float64)  # users may assign their own


def _is_single(X: Any) -> bool:
    """Whether `X` is a float32 array, matrix or frame."""
    return hasattr(X, "shape") and (X if hasattr(X, "dtype") else np.asarray(X[:1])).dtype == np.float32
