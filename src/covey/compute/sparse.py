"""Sparse rows, as kernels take them."""

from typing import Any

import numpy as np

from covey.compute.checks import read_only


def take_rows(rows: Any, picks: np.ndarray) -> Any:
    """The picked rows, dense or sparse as they were."""
    return read_only(rows.take(picks, axis=0)) if isinstance(rows, np.ndarray) else rows[picks]


def dense_rows(rows: Any, picks: np.ndarray) -> np.ndarray:
    """The picked rows, dense and in float64."""
    picked = rows[picks]
    return (picked if isinstance(picked, np.ndarray) else picked.toarray()).astype(np.float64)
