"""One column of a table, as the later steps see it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

Kind = Literal["number", "category", "date", "text", "id", "constant"]


@dataclass(frozen=True)
class Column:
    """Both `values` and `words` have an entry for every row, and a gap in the rows that are not data."""

    name: str
    kind: Kind
    values: NDArray[np.float64]  # NaN in gaps and where a cell is no number; for a date, days since 1970
    words: pl.Series | None = None  # Null in gaps, with one spelling for each category; None for a number
    reason: str = ""  # a few words on why it has this kind


def category_key(words: pl.Series) -> pl.Series:
    """What cells of one category have in common, whatever their letter case, spaces and final full stop."""
    plain = words.str.normalize("NFKC").str.replace_all(r"[\s\x00\x{200b}\x{feff}]+", " ")
    return plain.str.strip_chars().str.strip_suffix(".").str.to_lowercase()
