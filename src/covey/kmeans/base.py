"""What every estimator that ends with `cluster_centers_` can do with them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.compute.checks import check_number, is_dask, refuse_overflow
from covey.compute.distances import pairwise
from covey.compute.estimators import rows_to_predict
from covey.compute.metrics import METRICS
from covey.compute.threads import using_threads
from covey.kmeans.problem import Problem, directions, is_ordinary, pose
from covey.kmeans.search import nearest_centres, nearest_sse

if TYPE_CHECKING:
    from covey.kmeans.dask.blocks import Blocks


class CentreModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """A subclass has an `n_jobs` argument, and its `fit` sets `cluster_centers_`."""

    metric = "euclidean"
    n_jobs: int | None
    cluster_centers_: np.ndarray

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and give `labels_`."""
        return self.fit(X, y, sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and give each row's distance to each centre."""
        return self.fit(X, y, sample_weight).transform(X)

    def predict(self, X: Any) -> Any:
        """Each row's nearest centre: a NumPy array, or a lazy Dask array for Dask rows."""
        if is_dask(X):
            return self._blocks(X).labels(self._centres())
        with using_threads(self.n_jobs):
            rows = self._rows(X) if self.metric == "cosine" else rows_to_predict(self, X, convert=False)
            return nearest_centres(rows, self._centres())

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to each centre: float32 for float32 input, and otherwise float64."""
        with using_threads(self.n_jobs):
            rows, centres, metric = self._rows(X), self._centres(), METRICS[self.metric]
            dtype = np.float32 if _is_single(X) else np.float64
            if is_ordinary(centres) and (distances := pairwise(rows, centres, metric, dtype)).max() < np.inf:
                return distances
            problem = pose(rows, centres=centres)
            distances = problem.outward(pairwise(problem.rows, problem.inward(centres), metric, dtype))
        refuse_overflow(distances.max(), "a distance")
        return distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows at their nearest centres."""
        if is_dask(X):
            sse = self._blocks(X, sample_weight).sse(self._centres())
        else:
            with using_threads(self.n_jobs):
                sse = nearest_sse(self._rows(X), sample_weight, self._centres())
        return -sse * METRICS[self.metric].factor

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
        at_centre = squares == 0
        shares = np.divide(squares.min(axis=1, keepdims=True), squares, out=squares, where=~at_centre)
        shares[at_centre] = 1
        shares **= 1 / (fuzziness - 1)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def __getstate__(self) -> dict[str, Any]:
        """Lazy labels would take the rows with them into a pickle."""
        return {name: value for name, value in super().__getstate__().items() if not is_dask(value)}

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

    def _blocks(self, X: Any, sample_weight: Any = None, fitting: bool = False) -> Blocks:
        """Dask rows. Dask is an extra, so it is imported only once someone has such rows."""
        from covey.kmeans.dask.blocks import blocks_of, columns_of

        if not fitting:
            check_is_fitted(self)
        validate_data(self, columns_of(X), reset=fitting, skip_check_array=True)
        return blocks_of(X, sample_weight, self.metric == "cosine")

    def _prepared(self, rows: Any) -> Any:
        return directions(rows) if self.metric == "cosine" else rows

    def _inertia(self, problem: Problem, sse: Any) -> Any:
        """In the user's units: the sum of squared distances, or of cosine distances."""
        return problem.outward_sse(sse) * METRICS[self.metric].factor

    def _centres(self) -> np.ndarray:
        return np.ascontiguousarray(self.cluster_centers_, np.float64)  # users may assign their own


def _is_single(X: Any) -> bool:
    """Whether `X` is a float32 array, matrix or frame."""
    return hasattr(X, "shape") and (X if hasattr(X, "dtype") else np.asarray(X[:1])).dtype == np.float32
