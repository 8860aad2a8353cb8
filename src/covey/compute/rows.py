"""What works alike on dense rows and on sparse ones, which are scipy CSR arrays."""

from typing import Any

import numpy as np

from covey.compute.checks import as_rows, read_only
from covey.compute.threads import run_blocks


def is_sparse(rows: Any) -> bool:
    return not isinstance(rows, np.ndarray)


def as_sparse_rows(X: Any, sort: bool = True) -> Any:
    """A CSR matrix as a float64 CSR array without duplicate entries, copied only as far as it must be.

    Without `sort`, a row's columns may stay out of order, as vectorisers leave them. The arrays are then read-only,
    since scipy's arithmetic would sort them in place.
    """
    from scipy.sparse import csr_array

    parts = np.ascontiguousarray(X.data, np.float64), np.ascontiguousarray(X.indices), np.ascontiguousarray(X.indptr)
    if not sort:
        from covey.compute.sparse import is_sound  # it loads Numba

        if is_sound(rows := csr_array(tuple(map(read_only, parts)), X.shape)):
            return rows
    rows = csr_array(parts, X.shape)
    rows.check_format(full_check=True)  # kernels trust the indices
    if not rows.has_canonical_format:
        rows = rows.tocsc().tocsr()  # a sorted copy, several times sooner than by sorting each row
        rows.sum_duplicates()
    return rows


def any_rows(X: Any, sort: bool = True) -> Any:
    """Dense or sparse rows, as kernels take them. NaN is the caller's to find."""
    return as_sparse_rows(X.tocsr(), sort) if hasattr(X, "tocsr") and X.ndim == 2 else as_rows(X)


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
