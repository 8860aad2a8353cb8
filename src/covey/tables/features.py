"""Typed columns to the matrix that is clustered."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covey.tables.source import InputError, counted, listed
from covey.tables.table import Column


@dataclass(frozen=True)
class Features:
    names: list[str]
    usable: NDArray[np.bool_]  # the table's rows that have a cell in any of these columns
    original: NDArray[np.float64]  # the usable rows in their own units, with gaps filled
    scaled: NDArray[np.float64]
    notes: list[str]


def make_features(columns: list[Column]) -> Features:
    """Standardise the columns of numbers, with medians in their gaps."""
    used = [column for column in columns if column.kind == "number"]
    if not used:
        found = listed([f"{column.name!r:.60} ({column.kind})" for column in columns])
        raise InputError(f"There is no column of numbers to cluster on, only {found}.")
    values = np.stack([column.values for column in used])
    usable = np.asarray(np.isfinite(values).any(axis=0))
    values = values.compress(usable, axis=1)
    gaps = np.isnan(values)
    gapped = np.flatnonzero(gaps.any(axis=1))
    for column in gapped:
        values[column, gaps[column]] = np.nanmedian(values[column])

    notes = []
    if gapped.size:
        where = listed([f"{used[column].name!r} ({gaps[column].sum():,})" for column in gapped])
        notes.append(f"Filled {counted(gaps.sum(), 'gap')} with the column's median: {where}.")
    return Features([column.name for column in used], usable, values.T, standardise(values.T), notes)


def standardise(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give each column mean 0 and variance 1, whatever its magnitude. A flat column becomes zeros."""
    # Scaling by a power of two is exact, and keeps the squares from overflowing or vanishing.
    _, exponent = np.frexp(np.abs(values).max(axis=0))
    scaled = np.ldexp(values, -exponent, order="C")
    # The mean of equal numbers may be rounded; their differences are exactly zero.
    scaled -= scaled[0].copy()
    scaled -= scaled.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", scaled, scaled) / len(scaled))
    scaled /= np.where(spread > 0, spread, 1)
    return scaled
