"""Numbers as people write them: decimal commas, thousands marks, currency, units and spellings of missing.

All columns are stacked and read as one, so that a wide table costs no more than a tall one.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.tables.source import InputError, listed

MISSING = (
    r"(?i:^(?:|[-\x{2013}\x{2014}.?]+|n/?a|n\.[ad]\.?|k\.a\.|nan|null|none|nil|missing|unknown|<na>|\\N"
    r"|#(?:n/a|div/0!|value!|ref!|name\?|num!|null!))$)"
)

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?)"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)"
NUMBER = (
    rf"^(?<before>[(+\-\x{{2212}}\x{{2013}}]?\s*(?<currency>{_CURRENCY})?\s*[(+\-\x{{2212}}]?)"
    rf"(?<digits>(?:[0-9]{{1,3}}(?:[\s'\x{{2019}}][0-9]{{3}})+|[.,]?[0-9]+)(?:[.,][0-9]*)*{_EXPONENT}?)"
    r"(?<after>[)\-]?)\s*(?<unit>\p{Sc}|%|[°\p{L}][\p{L}/²³]{0,7})?\)?$"
)

# A cell without marks fits both notations, and so does 1,234 or 12.669.
_POINT = rf"^[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:,[0-9]{{2,3}})*,[0-9]{{3}})(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}?$"
_COMMA = rf"^[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}})+)(?:,[0-9]+)?|,[0-9]+){_EXPONENT}?$"

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Numbers:
    """Each array has one row for each column of the table."""

    values: NDArray[np.float64]  # NaN where the cell is not a finite number
    words: Mask  # cells that are neither numbers nor missing
    notes: list[str]

    def mostly_numbers(self) -> Mask:
        return np.isfinite(self.values).sum(axis=1) > self.words.sum(axis=1)


def read_numbers(cells: pl.DataFrame, decimal: str | None = None, comma_separated: bool = False) -> Numbers:
    """Read every cell of a table of text as a number, where it is one."""
    shape = (cells.width, cells.height)
    digits = pl.concat(cells.get_columns()).alias("digits")
    point, comma, marked = _notations(digits, shape)
    words = np.zeros(shape, dtype=bool)

    dressed = np.flatnonzero(~(point | comma).ravel() & digits.is_not_null().to_numpy())
    if dressed.size:
        text = digits.gather(dressed).str.normalize("NFKC").str.strip_chars().str.strip_chars("\"'")
        words.flat[dressed] = ~text.str.contains(MISSING).to_numpy()
        column = dressed // cells.height
        bare = _undress(text, column, plain_count=point.sum(axis=1)[column])
        point.flat[dressed], comma.flat[dressed], marked.flat[dressed] = _notations(bare, dressed.shape)
        digits = digits.scatter(dressed, bare)

    ambiguous = point & comma & marked
    ambiguous[(point | comma).sum(axis=1) <= (words & ~point & ~comma).sum(axis=1)] = False  # a column of text
    notes: list[str] = []
    if decimal is None:
        comma_columns, notes = _settle(cells, point, comma, marked, ambiguous, comma_separated)
    else:
        comma_columns = np.full(cells.width, decimal == ",")

    values = digits.cast(pl.Float64, strict=False).to_numpy(writable=True).reshape(shape)
    with_comma = comma & (~point | ambiguous & comma_columns[:, None])
    for where, thousands in ((point & np.isnan(values), ","), (with_comma, ".")):
        plain = digits.gather(np.flatnonzero(where)).str.replace_all(thousands, "", literal=True)
        values[where] = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    words |= np.isinf(values)
    values[np.isinf(values)] = np.nan
    return Numbers(values, words & np.isnan(values), notes)


def _notations(digits: pl.Series, shape: tuple[int, ...]) -> list[Mask]:
    """Which cells are numbers under a decimal point, which under a decimal comma, and which hold either mark."""
    patterns = {"point": _POINT, "comma": _COMMA, "marked": "[.,]"}
    tests = {name: pl.first().str.contains(pattern).fill_null(False) for name, pattern in patterns.items()}
    return [test.to_numpy(writable=True).reshape(shape) for test in digits.to_frame().select(**tests)]


def _undress(text: pl.Series, column: NDArray[np.intp], plain_count: NDArray[np.intp]) -> pl.Series:
    """Reduce '($1 200.50)' to '-1200.50'. Null where a cell is no number, or has a unit unlike its column's."""
    parts = text.str.extract_groups(NUMBER).struct.unnest().with_columns(column=pl.Series(column))
    negative = pl.concat_str("before", "after").str.contains(r"[(\-\x{2212}\x{2013}]")
    digits = pl.col("digits").str.replace_all(r"[\s'\x{2019}]", "")
    unit = pl.coalesce("unit", "currency").str.to_lowercase()
    usual = unit.drop_nulls().mode().sort().first().over("column")
    # Among plain numbers, 1.2k or 12B is not 1.2 or 12: a unit in letters must be on most of the column.
    widespread = (unit.count().over("column") > pl.Series(plain_count)) | unit.str.contains(r"\p{Sc}")
    readable = unit.is_null() | (unit == usual) & widespread
    return parts.select(pl.when(readable).then(pl.when(negative).then("-" + digits).otherwise(digits))).to_series()


def _settle(
    cells: pl.DataFrame, point: Mask, comma: Mask, marked: Mask, ambiguous: Mask, comma_separated: bool
) -> tuple[Mask, list[str]]:
    """Find the columns whose decimal mark is a comma: from their other cells, or else from the other columns."""
    lean = np.sign((comma & ~point).sum(axis=1) - (point & ~comma).sum(axis=1))
    unsettled = np.flatnonzero((lean == 0) & ambiguous.any(axis=1)).tolist()
    if not unsettled:
        return lean > 0, []
    examples = {column: cells.item(int(ambiguous[column].argmax()), column) for column in unsettled}
    witnesses = set(lean[(point | comma).mean(axis=1) > 0.5].tolist()) - {0}
    if len(witnesses) == 1:
        lean[unsettled] = witnesses.pop()
    else:
        for column, example in examples.items():
            # Safe to assume: 1,234 where commas also part the cells, and three decimals on every number.
            if not (comma_separated if "," in example else marked[column, point[column]].all()):
                raise InputError(
                    f"{example!r} in column {cells.columns[column]!r} could hold a decimal mark or a thousands mark. "
                    "Name the decimal mark with --decimal . or --decimal ,"
                )
    mark = "comma" if lean[unsettled[0]] > 0 else "point"
    names = listed([repr(cells.columns[column]) for column in unsettled])
    return lean > 0, [f"Assumed a decimal {mark} for cells like {examples[unsettled[0]]!r} in {names} (--decimal)."]
