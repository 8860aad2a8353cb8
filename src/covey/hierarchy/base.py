"""What the estimators that build a tree over all their rows share: metrics, cutting and `predict`."""

import inspect
import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import squareform
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS, distance_metrics
from sklearn.utils.validation import check_is_fitted

from covey.compute.checks import as_rows, largest_magnitude, read_only, require_memory
from covey.compute.estimators import rows_to_fit, rows_to_predict
from covey.compute.metrics import METRIC_NAMES, metric_name, refuse_distances_as_rows
from covey.compute.threads import using_threads
from covey.hierarchy.foreign import condensed_distances
from covey.hierarchy.tree import Tree
from covey.kmeans.prototypes import Prototypes, find_prototypes


class TreeModel(ClusterMixin, BaseEstimator):
    """A subclass has `metric` and `n_jobs` arguments, and its `fit` ends with `_keep`."""

    metric: Any
    n_jobs: int | None

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row's nearest prototype. ``prototypes_.agreement`` says how often that is `labels_`."""
        prototypes = self.prototypes_
        if prototypes is None:
            raise ValueError(f"predict needs means of rows, which metric={self.metric!r} does not have")
        with using_threads(self.n_jobs):
            return prototypes.predict(rows_to_predict(self, X))

    @property
    def prototypes_(self) -> Prototypes | None:
        check_is_fitted(self)
        with using_threads(self.n_jobs):
            return self._prototypes.get()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _rows(self, X: Any) -> np.ndarray:
        rows = rows_to_fit(self, X)
        largest_magnitude(rows)
        if self.metric is None:
            refuse_distances_as_rows(rows)
        return rows

    def _metric_name(self) -> str:
        """A metric that is not one of covey's own counts as precomputed."""
        if self.metric is None:
            return "euclidean"
        return metric_name(self.metric) if self.metric in METRIC_NAMES else "precomputed"

    def _measured(self, rows: np.ndarray) -> np.ndarray:
        """The rows, or their matrix if the metric is not one of covey's own."""
        if self.metric is None or self.metric in METRIC_NAMES:
            return rows
        if not (isinstance(self.metric, str) or callable(self.metric)):
            raise ValueError(f"metric must be a name, a function or None, not {self.metric!r}")
        require_memory(16 * len(rows) ** 2, f"The matrix of {len(rows):,} rows under metric={self.metric!r}")
        measure = distance_metrics().get(self.metric, self.metric)
        if not _takes_all_rows(measure):
            values = (rows != 0).astype(float) if measure in PAIRWISE_BOOLEAN_FUNCTIONS else rows
            return read_only(squareform(condensed_distances(values, measure)))
        matrix = as_rows(measure(rows.astype(np.float64)))
        if len(matrix) != len(rows):
            raise ValueError(f"metric gave a matrix of shape {matrix.shape} for {len(rows):,} rows")
        return matrix

    def _warn_if_copies_part(self, clusters: int) -> None:
        """Called by an `all_or_nothing` fit, whose caller the warning names."""
        if clusters > (distinct := np.count_nonzero(self.tree_.linkage[:, 2]) + 1):
            message = f"X has only {distinct} distinct rows, so {clusters} clusters must part equal ones"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _keep(self, rows: np.ndarray, tree: Tree, labels: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.tree_, self.labels_, name = tree, labels, self._metric_name()
        self._prototypes = _Deferred(
            None
            if name == "precomputed"
            else partial(find_prototypes, read_only(rows.copy()), labels.copy(), weights, name)
        )


def _takes_all_rows(metric: Any) -> bool:
    """scikit-learn's trees call a metric with all the rows at once, and everything else calls it with two."""
    try:
        inspect.signature(metric).bind(None)
    except TypeError, ValueError:
        return False
    return True


class _Deferred:
    """Prototypes are found on first use, so that `fit` does not pay for them. The rows are then let go."""

    def __init__(self, value: partial[Prototypes] | Prototypes | None) -> None:
        self.value = value

    def get(self) -> Prototypes | None:
        if isinstance(value := self.value, partial):
            value = self.value = value()
        return value

    def __reduce__(self) -> Any:
        """A pickled model holds the prototypes, and never the rows."""
        return _Deferred, (self.get(),)
