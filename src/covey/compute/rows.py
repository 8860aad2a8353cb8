"""What works alike on dense rows and on sparse ones, which are scipy CSR arrays."""

from typing import Any

import numpy as np

from covey.compute.checks import as_rows, read_only
from covey.compute.threads import run_blocks


def is_sparse(rows: Any) -> bool:
    return not isinstance(rows, np.ndarray)


def as_sparse_rows(X: Any) -> Any:
    """A CSR matrix as a float64 CSR array without duplicate entries, copied only as far as it must be."""
    from scipy.sparse import csr_array

    rows = csr_array((np.ascontiguousarray(X.data, np.float64), X.indices, X.indptr), X.shape)
    rows.check_format(full_check=True)  # kernels trust the indices
    if not rows.has_canonical_format:
        rows = rows.tocsc().tocsr()  # a sorted copy, several times sooner than by sorting each row
        rows.sum_duplicates()
    return rows


def any_rows(X: Any) -> Any:
    """Dense or sparse rows, as kernels take them. NaN is the caller's to find."""
    return as_sparse_rows(X.tocsr()) if hasattr(X, "tocsr") and X.ndim == 2 else as_rows(X)


def take_rows(rows: Any, picks: np.ndarray) -> Any:
    """The picked rows, dense or sparse as they were."""
    if is_sparse(rows):
        return rows[picks]
    taken = np.empty((len(picks), rows.shape[1]), rows.dtype)

    def take(start: int, stop: int) -> None:
        rows.take(picks[start:stop], axis=0, out=taken[start:stop], mode="wrap")  # the default mode copies `out`

    run_blocks(take, len(picks), 5 + rows.shape[1] / 2)
    return read_only(taken)


def dense_rows(rows: Any, picks: Any) -> np.ndarray:
    """The picked rows, dense and in float64."""
    return rows[picks].toarray() if is_sparse(rows) else rows[picks].astype(np.float64)
