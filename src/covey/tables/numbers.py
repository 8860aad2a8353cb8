"""Numbers as people write them: decimal commas, thousands marks, currency, units and spellings of missing.

All columns are stacked and read as one, so that a wide table costs no more than a tall one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.tables.source import InputError, listed
from covey.tables.units import factors_into

_NOTHING = (
    r"[-\x{2013}\x{2014}.?\x{2026}]*|n/?a|n\.[ad]\.?|k\.a\.|nan|null|missing|<na>|\\N"
    r"|#(?:n/a|nv|div/0!|value!|ref!|name\?|num!|null!)"
)
MISSING = rf"(?i:^\s*(?:{_NOTHING})\s*$)"
# Among words, None and Unknown are answers like any other.
_NO_NUMBER = rf"(?i:^\s*(?:{_NOTHING}|none|nil|unknown)\s*$)"

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?)"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)"
NUMBER = (
    rf"""^[\s"']*(?<before>[(+\-\x{{2212}}\x{{2013}}]?\s*(?<currency>{_CURRENCY})?\s*[(+\-\x{{2212}}]?)"""
    rf"(?<digits>(?:\d{{1,3}}(?:[\s'\x{{2019}}]\d{{3}})+|[.,]?\d+)(?:[.,\x{{ff0e}}]\d*)*{_EXPONENT}?)"
    r"""(?<after>[)\-]?)(?<unit>\s*(?:\p{Sc}|%|[°\p{L}][\p{L}/²³23]{0,7}))?\)?[\s"'\x00]*$"""
)
LIMIT_SIGNS = "<>≤≥"  # They make no number of a cell by themselves, since <=50K and >50K are two categories.
MAGNITUDES = {"k": "e3", "K": "e3", "M": "e6", "B": "e9", "bn": "e9"}

# A cell without marks fits both notations, and so does 1,234 or 12.669.
_POINT = rf"^[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}?|[1-9]\d?\d?(?:,\d{{2,3}})*,\d{{3}}(?:\.\d*)?)$"
_COMMA = rf"^[+-]?(?:(?:[0-9]*,)?[0-9]+{_EXPONENT}?|[1-9][0-9]?[0-9]?(?:\.[0-9]{{3}})+(?:,[0-9]+)?)$"
POINT, COMMA = -1, 1  # the way that a column leans; 0 if its cells do not tell
TOP_ROWS = 200

type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Numbers:
    """Each array has one row for each column of the table."""

    values: NDArray[np.float64]  # NaN where the cell is not a finite number
    words: Mask  # cells that are neither numbers nor missing
    decimal: str | None  # the mark, if the columns agree on one
    notes: list[str]
    units: dict[str, str]  # of the values, by column name, where the cells have one


def read_numbers(
    cells: pl.DataFrame,
    decimal: str | None = None,
    usual: str | None = None,
    comma_separated: bool = False,
    units: Mapping[str, str] | None = None,
) -> Numbers:
    """Read every cell as a number, where it is one. The `usual` decimal mark serves if no cell tells.

    Values are converted to a column's entry in `units` if they can be, and otherwise to its commonest unit.
    """
    is_text = np.array([dtype == pl.String for dtype in cells.dtypes])
    if is_text.all():
        return _read_text(cells, decimal, usual, comma_separated, units or {})
    values = np.full((cells.width, cells.height), np.nan)
    words = np.zeros(values.shape, dtype=bool)
    for position, column in enumerate(cells):
        if column.dtype.is_numeric():
            values[position] = column.cast(pl.Float64).to_numpy()
        elif not is_text[position]:
            words[position] = column.is_not_null().to_numpy()
    words |= np.isinf(values)
    values[words] = np.nan
    if not is_text.any():
        return Numbers(values, words, None, [], {})
    parsed = _read_text(cells[:, np.flatnonzero(is_text).tolist()], decimal, usual, comma_separated, units or {})
    values[is_text], words[is_text] = parsed.values, parsed.words
    return replace(parsed, values=values, words=words)


def stack(cells: pl.DataFrame) -> pl.Series:
    return pl.concat(cells.get_columns()).alias("cell")


def matches(cells: pl.Series, pattern: str) -> Mask:
    return _evaluate(cells, pl.first().str.contains(pattern).fill_null(False)).to_numpy(writable=True)


def match_cells(text: pl.DataFrame, pattern: str) -> Mask:
    """[column, row]"""
    return matches(stack(text), pattern).reshape(text.width, -1)


def _evaluate(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    """The streaming engine shares even one column among threads."""
    return cells.to_frame().lazy().select(expression).collect(engine="streaming").to_series()


def _read_text(
    cells: pl.DataFrame, decimal: str | None, usual: str | None, comma_separated: bool, wanted: Mapping[str, str]
) -> Numbers:
    lean = _lean_of_top(cells) if decimal is None else np.full(cells.width, COMMA if decimal == "," else POINT)
    values, doubtful = _read_plain(cells, lean)
    text = stack(cells).filter(doubtful.ravel())
    words = doubtful.copy()
    words[doubtful] = ~matches(text, _NO_NUMBER)

    numeric = matches(text, NUMBER)
    column, row = np.divmod(np.flatnonzero(doubtful)[numeric], cells.height)
    plain_count = np.isfinite(values).sum(axis=1)
    parts = _undress(text.filter(numeric), column)
    factors, units = _conversions(parts, cells.columns, plain_count, wanted)
    point, comma = (reading * factors for reading in _both_readings(parts["digits"]))

    def tally(chosen: Mask) -> NDArray[np.intp]:
        return np.bincount(column[chosen], minlength=cells.width)

    has_point, has_comma = np.isfinite(point), np.isfinite(comma)
    readable = tally(has_point | has_comma)
    of_numbers = plain_count + readable > words.sum(axis=1) - readable
    lean = np.where(lean, lean, np.sign(tally(has_comma & ~has_point) - tally(has_point & ~has_comma)))
    unsettled = np.flatnonzero(has_point & has_comma & (point != comma) & (of_numbers & (lean == 0))[column])
    firsts = unsettled[np.unique(column[unsettled], return_index=True)[1]]
    examples = {cells.columns[column[i]]: cells.item(int(row[i]), int(column[i])) for i in firsts}
    marks = {"," if side == COMMA else "." for side in set(lean[of_numbers].tolist()) - {0}}
    # Safe to assume a point: where commas part the cells, and where every number has three decimals.
    always_dotted = not plain_count[column[firsts]].any() and not any("," in cell for cell in examples.values())
    always_dotted &= bool((tally(point == comma)[column[firsts]] == 0).all())
    mark, notes = _settle(examples, marks, usual, "." if comma_separated or always_dotted else None)

    prefers_comma = np.where(lean, lean == COMMA, mark == ",")[column]
    values[column, row] = np.where(has_comma & (prefers_comma | ~has_point), comma, np.where(has_point, point, np.nan))
    words[column, row] = ~(has_point | has_comma)
    return Numbers(values, words, decimal or mark, notes, units)


def _lean_of_top(cells: pl.DataFrame) -> NDArray[np.intp]:
    """The decimal mark of each column whose first rows prove one, and never the other."""
    top = stack(cells.head(TOP_ROWS))
    point, comma = (matches(top, pattern).reshape(cells.width, -1) for pattern in (_POINT, _COMMA))
    return np.asarray((comma & ~point).any(axis=1).astype(np.intp) - (point & ~comma).any(axis=1))


def _read_plain(cells: pl.DataFrame, lean: NDArray[np.intp]) -> tuple[NDArray[np.float64], Mask]:
    """Read the cells that a cast gets right, which is nearly all, and mark the filled cells that are left."""
    columns = [
        column.str.replace(",", ".", literal=True) if side == COMMA else column
        for column, side in zip(cells, lean, strict=True)
    ]
    cast = _evaluate(pl.concat(columns), pl.first().cast(pl.Float64, strict=False))
    values = cast.to_numpy(writable=True).reshape(cells.width, -1)
    doubtful = ~np.isfinite(values) & stack(cells).is_not_null().to_numpy().reshape(values.shape)
    if unproven := np.flatnonzero(lean != POINT).tolist():
        doubtful[unproven] |= matches(stack(cells[:, unproven]), r"\.").reshape(len(unproven), -1)
    values[doubtful] = np.nan
    return values, doubtful


def _undress(text: pl.Series, column: NDArray[np.intp]) -> pl.DataFrame:
    """Reduce '($1 200.50)' to the `digits` '-1200.50' and the `unit` '$'."""
    parts = _evaluate(text, pl.first().str.normalize("NFKC").str.extract_groups(NUMBER)).struct.unnest()
    negative = pl.concat_str("before", "after").str.contains(r"[(\-\x{2212}\x{2013}]")
    # 12B is a seat, unless it stands among sums of money or thousands.
    abbreviates = (pl.col("unit").is_in(["k", "K"]).any() | pl.col("currency").is_not_null().any()).over("column")
    magnitude = pl.when(abbreviates).then(pl.col("unit").replace_strict(MAGNITUDES, default=None))
    parts = parts.with_columns(column=column).with_columns(magnitude=magnitude)
    return parts.select(
        "column",
        digits=pl.concat_str(
            pl.when(negative).then(pl.lit("-")),
            pl.col("digits").str.replace_all(r"[\s'\x{2019}]", ""),
            "magnitude",
            ignore_nulls=True,
        ),
        unit=pl.coalesce(pl.when(pl.col("magnitude").is_null()).then("unit"), "currency")
        .str.strip_chars()
        .str.to_lowercase()
        .str.replace(r"(...)s$", "$1"),
    )


def _conversions(
    parts: pl.DataFrame, names: list[str], plain_count: NDArray[np.intp], wanted: Mapping[str, str]
) -> tuple[NDArray[np.float64], dict[str, str]]:
    """Each cell's factor into its column's unit, or NaN if it has none; and those units by name."""
    factors, units = np.where(parts["unit"].is_null(), 1.0, np.nan), {}
    cell_counts = plain_count + np.bincount(parts["column"], minlength=len(names))
    for (column,), own in parts.with_row_index().drop_nulls("unit").group_by("column", maintain_order=True):
        usual = str(own["unit"].mode().min())
        unit = wanted.get(names[column], usual)
        # Among plain numbers, 5 lb is not 5: a unit in letters must be on most of the column.
        if 2 * len(own) > cell_counts[column] or pl.Series([usual]).str.contains(r"\p{Sc}").item():
            unit = unit if usual in factors_into(unit) else usual
        elif names[column] not in wanted:
            continue
        factors[own["index"]] = own["unit"].replace_strict(factors_into(unit), default=np.nan, return_dtype=pl.Float64)
        units[names[column]] = unit
    return factors, units


def _both_readings(digits: pl.Series) -> list[NDArray[np.float64]]:
    """Each cell's value under a decimal point and under a decimal comma; NaN where it has none."""
    readings = []
    for pattern, thousands in ((_POINT, ","), (_COMMA, ".")):
        plain = pl.first().str.replace_all(thousands, "", literal=True).str.replace(",", ".", literal=True)
        value = pl.when(pl.first().str.contains(pattern)).then(plain.cast(pl.Float64, strict=False))
        readings.append(_evaluate(digits, value).to_numpy())
    return readings


def _settle(
    examples: dict[str, str], marks: set[str], usual: str | None, safe: str | None
) -> tuple[str | None, list[str]]:
    """Choose the decimal mark for columns whose cells all fit both, given the marks that other columns prove."""
    proven = min(marks) if len(marks) == 1 else None
    if not examples:
        return proven, []
    name, example = next(iter(examples.items()))
    mark = proven or usual or safe
    if mark is None:
        raise InputError(
            f"{example!r} in column {name!r} could hold a decimal mark or a thousands mark. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )
    if mark == usual or proven == safe == mark:
        return mark, []
    word, names = "comma" if mark == "," else "point", listed(list(map(repr, examples)))
    return mark, [f"Assumed a decimal {word} for cells like {example!r} in {names} (--decimal)."]
