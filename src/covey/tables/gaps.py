"""Cells that only look filled, and cells that only look missing."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.tables.column import category_key
from covey.tables.kinds import MANY
from covey.tables.numbers import MISSING, Mask
from covey.tables.source import find_name

BLANK = "(blank)"
TICKS = {"x", "y", "yes", "true", "ja", "oui", "✓", "✔"}
NINES = {10.0**digits - 1 for digits in range(2, 10)}
COMMON = 0.05  # of a column's cells


def codes_by_column(codes: Sequence[str | float], names: list[str]) -> dict[str, list[str]]:
    """Share out codes such as '-200' and 'Income=0'."""
    found: dict[str, list[str]] = {}
    for given in [codes] if isinstance(codes, str | int | float) else codes:
        name, _, code = str(given).rpartition("=")
        for column in [find_name(name, names)] if name else names:
            found.setdefault(column, []).append(code)
    return found


def holds_code(cells: pl.Series, values: NDArray[np.float64], codes: list[str]) -> Mask:
    """The code -200 also matches -200.0 and -200,0."""
    found = np.zeros(len(values), dtype=bool)
    for code in codes:
        with suppress(ValueError), np.errstate(over="ignore"):
            number = float(code.replace(",", "."))
            found |= values == (np.float32(number) if cells.dtype == pl.Float32 else number)
    if cells.dtype == pl.String:
        others = cells.filter(np.isnan(values)).unique()
        spellings = others.filter(category_key(others).is_in(category_key(pl.Series(codes)).to_list()))
        found |= cells.is_in(spellings.to_list()).fill_null(False).to_numpy()
    return found


class Code(NamedTuple):
    value: float
    is_sure: bool


def likely_code(numbers: NDArray[np.float64]) -> Code | None:
    """A round value that recurs well outside the range of a column's other values, such as -200 or 9999."""
    for end in (float(numbers.min()), float(numbers.max())):
        if not (abs(end) in NINES or (end < 0 and end % 100 == 0)):
            continue
        others = np.unique(numbers[numbers != end])
        count = np.count_nonzero(numbers == end)
        if count < 2 or len(others) < 2:
            continue
        with np.errstate(over="ignore"):
            apart = np.abs(others - end).min() > np.ptp(others)
        # Readings may dip a little below zero.
        if apart or (end < 0 and end / 4 < others[0]):
            # A rare 999 is left to be flagged as an outlier, and among prices like 29 and 49 it is one more.
            fits_in = end > 0 and (count < COMMON * len(numbers) or np.mean(others % 10 >= 9) > 0.5)
            is_sure = (apart and len(others) >= MANY and not fits_in) or (-end in NINES and (apart or others[0] >= 0))
            return Code(end, bool(is_sure))
    return None


def false_gaps(text: pl.Series) -> dict[str, str]:
    """Spellings of missing that the column's other values give a meaning, each with the word that it stands for."""
    is_gap = text.str.contains(MISSING)
    if not is_gap.any():
        return {}
    gaps, others = set(text.filter(is_gap).unique()), text.filter(~is_gap).unique()
    # Namibia among countries, or North America among regions.
    if "NA" in gaps and (others.str.contains("^[A-Z]{2}$").sum() > 1 or others.is_in(["EU", "EMEA", "APAC"]).any()):
        return {"NA": "NA"}
    if "-" in gaps and "+" in others:
        return {"-": "-"}
    # A box that is ticked, or left blank.
    keys = set(category_key(others.head(5)))
    return {"": BLANK} if "" in gaps and len(keys) == 1 and keys <= TICKS else {}
