"""A column of categories as one feature for each common category."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.tables.column import Column, category_key, loose_key
from covey.tables.features.step import Encoded, Step, fewest_rows, literal, words_of
from covey.tables.source import InputError, counted

MOST_CATEGORIES = 50
WEIGHT, ASSOCIATED_WEIGHT = 0.5, 1.0


@dataclass(frozen=True)
class CategoryStep(Step):
    """A gap, a rare category and an unseen one all take the common categories' shares, and so favour no cluster."""

    keys: list[str]
    shares: list[float]

    kind = "category"

    @property
    def width(self) -> int:
        return len(self.keys)

    def is_sound(self) -> bool:
        return len(set(self.keys)) == len(self.keys) == len(self.shares) > 0

    def encode(self, column: Column) -> Encoded:
        words = words_of(column)
        spellings = words.unique().drop_nulls()
        # Each file settles on its own spelling of a category.
        by_key = dict(zip(loose_key(pl.Series(self.keys)), range(self.width), strict=True))
        places = loose_key(spellings).replace_strict(by_key, default=self.width)
        codes = words.replace_strict(spellings, places, default=self.width, return_dtype=pl.Int64).to_numpy()
        values = np.vstack([np.eye(self.width), self.shares])[codes]
        return Encoded(values, words.is_not_null().to_numpy(), codes < self.width)

    def sql(self, place: str) -> list[str]:
        """What `encode` does, to an expression that is a place in `keys` or NULL."""
        return [f"COALESCE(CAST({place} = {n} AS INTEGER), {literal(share)})" for n, share in enumerate(self.shares)]


def fit_category(column: Column, most: int) -> tuple[CategoryStep, str]:
    keys, counts = common_categories(column, most)
    if not keys:
        raise InputError(f"No category of {column.name!r} is shared by enough rows to cluster on.")
    words = words_of(column)
    said = (
        f"one feature for each of {len(keys)} categories" if len(keys) > 1 else "one feature, for its common category"
    )
    if rare := words.count() - sum(counts):
        said += f"; {counted(rare, 'cell')} of rarer ones taken as gaps"
    return CategoryStep(column.name, WEIGHT, keys, [count / words.count() for count in counts]), said


def common_categories(column: Column, most: int = MOST_CATEGORIES) -> tuple[list[str], list[int]]:
    """Keys and counts, commonest first. A rare category could name a person, so none is kept."""
    words = words_of(column).drop_nulls()
    spellings = words.rename("key").value_counts(name="rows")
    counts = spellings.group_by(category_key(spellings["key"]).alias("word")).agg(pl.sum("rows"))
    common = counts.filter(pl.col("rows") >= fewest_rows(len(words)))
    common = common.sort("rows", "word", descending=[True, False]).head(most)
    return common["word"].to_list(), common["rows"].to_list()
