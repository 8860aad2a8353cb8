"""What every file format offers, and the options that settle an ambiguous file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import count
from typing import Any, Protocol, Self
from unicodedata import normalize

import polars as pl

_PATTERN = re.compile(r"\*|\^.*\$")  # polars takes such a name for a pattern of names.


class InputError(ValueError):
    """A file or an option that cannot be used. The message is one line, written for the user."""


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is not given is worked out from the file."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header_row: int | None = None  # From 1, as a spreadsheet counts; 0 says that there is no header.
    kinds: Mapping[str, str] = field(default_factory=dict)  # by column name
    missing: Sequence[str | float] = ()  # codes such as -200, for every column, or as "COLUMN=CODE" for one
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    settled: Mapping[str, Any] | None = None  # An earlier `Table.settled`: new rows are read as those were.


class Source(Protocol):
    """A file's cells, kept as they came so that they can be written back."""

    cells: pl.DataFrame
    suffix: str
    notes: list[str]

    def extend(self, other: Self, start: int, order: list[int]) -> None:
        """Append another file's rows from `start` on, with its columns in the given order."""

    def encode(self, header: int | None, names: list[str], added: pl.DataFrame, is_worded: Iterable[bool]) -> bytes:
        """The file with `added` beside its last rows, named in row `header`. Without one, `names` head the rest.

        `is_worded` says which columns hold more than numbers and gaps in those rows.
        """


def append(cells: pl.DataFrame, other: pl.DataFrame, start: int, order: list[int]) -> pl.DataFrame:
    rows = other[start:, order]
    rows.columns = cells.columns
    return pl.concat([cells, rows])


def name_key(name: str) -> str:
    """Column names match whatever their letter case and spacing, as in spreadsheets and databases."""
    return " ".join(normalize("NFKC", name).casefold().split())


def find_name(name: str, names: Sequence[str]) -> str:
    """Return the column name that is meant, or refuse with a suggestion."""
    if name in names:
        return name
    by_key = {name_key(known): known for known in names}
    key = name_key(str(name))
    if key in by_key:
        return by_key[key]
    close = get_close_matches(key, by_key, n=1) or [known for known in by_key if key and key in known]
    hint = f"Did you mean {by_key[close[0]]!r}?" if close else f"There are {listed(list(map(repr, names)), 12)}."
    raise InputError(f"There is no column {name!r}. {hint}")


def distinct_names(written: Iterable[str], beside: Iterable[str] = ()) -> list[str]:
    """Tidy column names, and number those that are empty or taken."""
    names, taken = [], set(map(name_key, beside))
    for position, cell in enumerate(written, 1):
        name = " ".join(cell.split()) or f"column {position}"
        candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
        free = (one for one in candidates if name_key(one) not in taken and not _PATTERN.fullmatch(one))
        names.append(next(free))
        taken.add(name_key(names[-1]))
    return names


def cell_text(cell: Any) -> str | None:
    """A typed value as text that reads back in only one way."""
    if not isinstance(cell, float):
        return None if cell is None else str(cell)
    text = repr(float(cell)).removesuffix(".0")
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text  # 12.669 might be twelve thousand


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):  # polars casts none of these
        return pl.Series(column.name, list(map(cell_text, column.to_list())), pl.String)
    return column.cast(pl.String)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: list[str], limit: int = 5) -> str:
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")
