"""What every file format offers, and the options that settle an ambiguous file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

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


class Source(Protocol):
    """A file's cells, kept as they came so that they can be written back."""

    cells: pl.DataFrame
    suffix: str
    notes: list[str]

    def write(self, path: Path, name: str, header: int | None, labels: pl.Series) -> None:
        """Write the cells with one more column: `name` in row `header`, and `labels` in the last rows."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: list[str], limit: int = 5) -> str:
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")
