"""A file as typed columns: the one step that all formats share."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.tables.column import Column
from covey.tables.delimited import DelimitedText
from covey.tables.kinds import kind_of_numbers, kind_of_words
from covey.tables.layout import find_header, find_totals
from covey.tables.numbers import MISSING, Mask, Numbers, read_numbers
from covey.tables.parquet import Parquet
from covey.tables.source import InputError, ReadOptions, Source, counted, listed
from covey.tables.workbook import Sheet

NUMBERS_PER_WORD = 3  # A column with more words among its numbers is not a column of numbers.


@dataclass(frozen=True)
class Table:
    """The rows under a file's header, typed, with notes on all that was skipped or assumed."""

    source: Source
    header: int | None
    columns: list[Column]
    notes: list[str]
    is_data: Mask  # False for totals, empty rows and the like
    settled: dict[str, Any]  # JSON-able; give it as `ReadOptions.settled` to read new rows in the same way

    @property
    def height(self) -> int:
        return len(self.is_data)

    @property
    def suffix(self) -> str:
        """The file type that `write` produces."""
        return self.source.suffix

    def find(self, name: str) -> Column:
        names = [column.name for column in self.columns]
        if name not in names:
            raise InputError(f"There is no column {name!r}.")
        return self.columns[names.index(name)]

    def labelled(self, added: pl.DataFrame) -> Any:
        """Every row and cell of the input, and the added columns."""
        body = self.source.cells.tail(self.height)
        body.columns = [column.name for column in self.columns]
        return body.hstack(self._renamed(added))

    def write(self, path: Path, added: pl.DataFrame) -> None:
        """Write the file as it came, with more columns."""
        self.source.write(path, self.header, self._renamed(added))

    def _renamed(self, added: pl.DataFrame) -> pl.DataFrame:
        taken = {column.name.casefold() for column in self.columns}
        return added.rename(lambda name: _unused(name, taken))


def read_table(path: Any, options: ReadOptions | None = None) -> Table:
    """Read a file, several files, a pandas or polars frame, or a 2-D array."""
    options = options or ReadOptions()
    if options.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {options.decimal!r}.")
    if isinstance(path, list | tuple) and len(path) == 1:
        path = path[0]
    source = _open(Path(path), options) if isinstance(path, str | Path) else Parquet(pl.DataFrame(path))
    notes = list(source.notes)
    if isinstance(source, Parquet):
        header, start, written = None, 0, source.cells.columns
    else:
        header, start = _locate(source.cells, options.header_row, notes)
        unnamed = [f"column {number}" for number in range(1, source.cells.width + 1)]
        written = unnamed if header is None else [cell or "" for cell in source.cells.row(header)]
    body = source.cells.slice(start)
    if body.is_empty():
        raise InputError("The file has no rows of data.")
    body.columns = _distinct_names(written)
    body = body.cast({pl.Categorical: pl.String, pl.Enum: pl.String, pl.Boolean: pl.String})

    numbers = _numbers(body, options.decimal, isinstance(source, DelimitedText) and source.separator == ",")
    notes += numbers.notes
    is_data = _data_rows(body, numbers, start, notes)
    numbers.values[:, ~is_data] = np.nan
    words = numbers.words & is_data
    data = body.filter(is_data)

    columns, strays = [], []
    for name, cells, values, is_word in zip(written, data, numbers.values, words, strict=True):
        finite = values[np.isfinite(values)]
        is_numeric = cells.dtype.is_numeric() or len(finite) >= max(NUMBERS_PER_WORD * is_word.sum(), 1)
        kind = kind_of_numbers(name, finite, cells) if is_numeric else kind_of_words(name, cells)
        columns.append(
            Column(cells.name, kind, values, None if kind == "number" else _words(body[cells.name], is_data))
        )
        if kind == "number" and is_word.any():
            row = int(is_word.argmax())
            example = f"{body.item(row, cells.name)!r:.40} in row {start + row + 1}"
            strays.append(f"{counted(is_word.sum(), 'cell')} of {cells.name!r} ({example})")
    if strays:
        notes.append(f"Took cells that are not numbers as gaps: {listed(strays)}.")
    return Table(source, header, columns, notes, is_data, {})


def _words(cells: pl.Series, is_data: Mask) -> pl.Series:
    text = (
        cells.cast(pl.String).str.strip_chars()
        if not cells.dtype.is_nested()
        else pl.Series([None] * len(cells), dtype=pl.String)
    )
    return text.set(text.str.contains(MISSING).fill_null(True) | pl.Series(~is_data), None)


def _open(path: Path, options: ReadOptions) -> Source:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not raw or raw.isspace():
        raise InputError("The file is empty.")
    # Files are often misnamed, so their first bytes decide.
    if raw.startswith(b"PAR1") and (b"\0" in raw or path.suffix.lower() == ".parquet"):
        return Parquet(raw)
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Sheet(raw, options)
    return DelimitedText(raw, path.suffix.lower(), options)


def _locate(cells: pl.DataFrame, header_row: int | None, notes: list[str]) -> tuple[int | None, int]:
    if header_row is not None:
        if not 0 <= header_row <= cells.height:
            raise InputError(f"--header-row is {header_row}, but the file has {counted(cells.height, 'row')}.")
        return (header_row - 1 if header_row else None), header_row
    header, start = find_header(cells)
    if header is None:
        notes.append(f"Found no header, and took row {start + 1} as the first row of data (--header-row).")
    elif header:
        notes.append(f"Took row {header + 1} as the header, and skipped the rows above it (--header-row).")
    return header, start


def _distinct_names(written: list[str]) -> list[str]:
    names, taken = [], set[str]()
    for number, name in enumerate(written, 1):
        names.append(_unused(" ".join(name.split()) or f"column {number}", taken))
        taken.add(names[-1].casefold())
    return names


def _unused(name: str, taken: set[str]) -> str:
    """Letter case is ignored, as spreadsheets and databases ignore it."""
    candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate.casefold() not in taken)


def _numbers(body: pl.DataFrame, decimal: str | None, comma_separated: bool) -> Numbers:
    """Parse the columns of text, and take those that are stored as numbers as they are."""
    if all(dtype == pl.String for dtype in body.dtypes):
        return read_numbers(body, decimal, comma_separated)
    values = np.full((body.width, body.height), np.nan)
    for column, cells in enumerate(body):
        if cells.dtype.is_numeric():
            values[column] = cells.cast(pl.Float64).to_numpy()
    words = np.isinf(values)
    values[words] = np.nan
    if not (text := [column for column, dtype in enumerate(body.dtypes) if dtype == pl.String]):
        return Numbers(values, words, [])
    parsed = read_numbers(body[:, text], decimal)
    values[text], words[text] = parsed.values, parsed.words
    return Numbers(values, words, parsed.notes)


def _data_rows(body: pl.DataFrame, numbers: Numbers, start: int, notes: list[str]) -> Mask:
    """All rows but totals, and those without a number: empty rows, units, footnotes and repeated headers."""
    values = numbers.values[numbers.mostly_numbers()]
    if not len(values):
        return np.ones(body.height, dtype=bool)
    text = [cells for cells, words in zip(body, numbers.words, strict=True) if words.any() and cells.dtype == pl.String]
    totals = find_totals(pl.DataFrame(text), values)
    if totals.any():
        rows = listed([str(start + row + 1) for row in np.flatnonzero(totals)])
        notes.append(f"Set aside {counted(totals.sum(), 'row')} of totals: row {rows}.")
    return np.isfinite(values).any(axis=0) & ~totals
