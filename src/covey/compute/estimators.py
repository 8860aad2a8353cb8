"""What covey's scikit-learn estimators share. Only they import this, so that plain functions start without it."""

import warnings
from collections.abc import Callable
from functools import wraps
from numbers import Integral
from typing import Any, cast

import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.compute.checks import as_rows, check_integer, read_only, refuse_dask, require_memory
from covey.compute.rows import any_rows


def all_or_nothing[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """A fit that is refused or interrupted leaves the estimator as it was.

    Otherwise it would expect the new rows' columns, and hand such rows to a kernel with the old centres.
    """

    @wraps(fit)
    def guarded(estimator: Any, *arguments: Any, **options: Any) -> Any:
        before = dict(vars(estimator))
        try:
            return fit(estimator, *arguments, **options)
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast(Fit, guarded)


def rows_to_fit(estimator: Any, X: Any, convert: bool = True) -> Any:
    """`X` as kernels take it, with its columns noted on the estimator. NaN is the caller's to find.

    Sparse input is refused unless the estimator's tags allow it. Without `convert`, an array of numbers keeps its
    type and layout, and the caller passes a slab at a time through `as_rows`.
    """
    return _validated(estimator, X, convert, reset=True)


def rows_to_predict(estimator: Any, X: Any, convert: bool = True) -> Any:
    """As `rows_to_fit`, for a fitted estimator and the same columns."""
    if not hasattr(estimator, "n_features_in_"):
        check_is_fitted(estimator)
    rows = _validated(estimator, X, convert, reset=False)
    centres = getattr(estimator, "cluster_centers_", None)  # users may assign their own, and kernels check nothing
    if centres is not None and (np.shape(centres)[1:] != rows.shape[1:] or not len(centres)):
        raise ValueError(f"cluster_centers_ has shape {np.shape(centres)}, but X has {rows.shape[1]} features")
    return rows


def _validated(estimator: Any, X: Any, convert: bool, reset: bool) -> Any:
    refuse_dask(X)
    if _holds_plain_numbers(X):  # scikit-learn's checks of these take as long as labelling them
        if reset or not _has_fitted_columns(estimator, X):
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        return as_rows(X) if convert else read_only(np.asarray(X))
    sparse = get_tags(estimator).input_tags.sparse and "csr"
    plain = sparse and issparse(X) and X.format == "csr" and X.ndim == 2 and X.dtype.kind == "f" and min(X.shape) > 0
    rows = validate_data(
        estimator, X, reset=reset, skip_check_array=bool(plain), accept_sparse=sparse, ensure_all_finite=False
    )
    return any_rows(X if np.ma.is_masked(X) else rows, sort=reset)


def _holds_plain_numbers(X: Any) -> bool:
    """Whether it is an array or a pandas frame, with rows and columns, that NumPy takes as real numbers."""
    if not (type(X) in (np.ndarray, np.memmap) or hasattr(X, "iloc")) or X.ndim != 2 or not X.size:
        return False
    dtypes = {X.dtype} if isinstance(X, np.ndarray) else set(X.dtypes.tolist())
    kinds = "biuf" if len(dtypes) == 1 else "iuf"  # beside numbers, booleans would become objects
    return all(isinstance(dtype, np.dtype) and dtype.kind in kinds for dtype in dtypes)


def _has_fitted_columns(estimator: Any, X: Any) -> bool:
    fitted, given = getattr(estimator, "feature_names_in_", None), getattr(X, "columns", None)
    alike = fitted is given if fitted is None or given is None else fitted.tolist() == given.tolist()
    return alike and X.shape[1] == getattr(estimator, "n_features_in_", None)


def check_cluster_count(n_clusters: Any, rows: int) -> int:
    count = check_integer("n_clusters", n_clusters, 1)
    if count > rows:
        raise ValueError(f"n_samples={rows} should be >= n_clusters={count}")
    return count


def check_room_for_centres(count: int, columns: int) -> None:
    """Centres are dense, however sparse the rows, and a fit keeps sums and copies of them."""
    require_memory(32 * count * columns, f"Keeping {count:,} centres of {columns:,} columns")


def as_random(random_state: Any) -> np.random.RandomState:
    if isinstance(random_state, Integral):  # seeding the default generator takes as long as a small fit
        return np.random.RandomState(np.random.PCG64(check_integer("random_state", random_state, 0)))
    return check_random_state(random_state)


def warn_if_unfilled(filled: int, n_clusters: int) -> None:
    """Called by an `all_or_nothing` fit, whose caller the warning names."""
    if filled < n_clusters:
        message = f"X has only {filled} distinct rows, so {n_clusters - filled} of {n_clusters} clusters stay empty"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
