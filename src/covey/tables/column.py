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
    doubt: str = ""  # Why the values may be misread. Whatever would depend on them refuses with this message.


def category_key(words: pl.Series) -> pl.Series:
    """What cells of one category have in common, whatever their letter case and spaces."""
    return words.str.replace_all(r"\s+", " ").str.strip_chars().str.to_lowercase()


def loose_key(words: pl.Series) -> pl.Series:
    """As `category_key`, whatever the Unicode form, apostrophes and final full stop too."""
    plain = words.str.normalize("NFKC").str.replace_all(r"[\x00\x{200b}\x{feff}]", "").str.strip_suffix(".")
    return category_key(plain.str.replace_all(r"\x{2019}", "'"))


def one_spelling(words: pl.Series) -> pl.Series:
    """Spell each category in its most common way."""
    counts = words.drop_nulls().alias("word").value_counts().sort("count", "word", descending=[True, False])
    # The spelling of a code such as 1.0 depends on the program that saved it.
    tidy = counts["word"].str.replace(r"^(-?[0-9]+)[.,]00?$", "$1")
    key = loose_key(tidy)
    usual = pl.DataFrame({"word": tidy, "key": key}).select(pl.col("word").first().over("key")).to_series()
    return words if usual.equals(counts["word"]) else words.replace(counts["word"], usual)
