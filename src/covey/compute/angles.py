"""Rows that an angle cannot measure, for callers that pass over them where an estimator would refuse."""

from typing import Any

import numpy as np

ANGULAR = ("cosine", "correlation")


def has_direction(rows: np.ndarray, metric: Any) -> np.ndarray:
    """False for a row of zeros under cosine, and for a constant one under correlation."""
    if metric not in ANGULAR:
        return np.ones(len(rows), bool)
    return np.count_nonzero(rows != (rows[:, :1] if metric == "correlation" else 0), axis=1) > 0
