"""What covey's scikit-learn estimators share. Only they import this, so that plain functions start without it."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.compute.checks import as_rows, check_integer, refuse_dask
from covey.compute.rows import as_sparse_rows


def rows_to_fit(estimator: Any, X: Any) -> Any:
    """`X` as kernels take it, with its columns noted on the estimator. NaN is the caller's to find.

    Sparse input is refused unless the estimator's tags allow it.
    """
    return _validated(estimator, X, reset=True)


def rows_to_predict(estimator: Any, X: Any) -> Any:
    """As `rows_to_fit`, for a fitted estimator and the same columns."""
    check_is_fitted(estimator)
    return _validated(estimator, X, reset=False)


def _validated(estimator: Any, X: Any, reset: bool) -> Any:
    refuse_dask(X)
    if issparse(X) and get_tags(estimator).input_tags.sparse:
        return as_sparse_rows(validate_data(estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=False))
    plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind == "f"
    checked = validate_data(estimator, X, reset=reset, skip_check_array=plain, ensure_all_finite=False)
    return as_rows(X if np.ma.is_masked(X) else checked)


def check_cluster_count(n_clusters: Any, rows: int) -> int:
    count = check_integer("n_clusters", n_clusters, 1)
    if count > rows:
        raise ValueError(f"n_samples={rows} should be >= n_clusters={count}")
    return count


def as_random(random_state: Any) -> np.random.RandomState:
    if isinstance(random_state, Integral):  # seeding the default generator takes as long as a small fit
        return np.random.RandomState(np.random.PCG64(check_integer("random_state", random_state, 0)))
    return check_random_state(random_state)


def warn_if_unfilled(filled: int, n_clusters: int) -> None:
    if filled < n_clusters:
        message = f"X has only {filled} distinct rows, so {n_clusters - filled} of {n_clusters} clusters stay empty"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
