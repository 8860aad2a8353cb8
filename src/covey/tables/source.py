"""What every file format offers, and the options that settle an ambiguous file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import polars as pl


class InputError(ValueError):
    """A file or an option that cannot be used. The message is one line, written for the user."""


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the file when it is None."""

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

    def write(self, path: Path, header: int | None, added: pl.DataFrame) -> None:
        """Write the cells with more columns: their names in row `header`, and their cells in the last rows."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: list[str], limit: int = 5) -> str:
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")
