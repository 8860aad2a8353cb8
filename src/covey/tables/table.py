"""A file as typed columns, and back with more columns: the steps that all formats share."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.tables.column import Column
from covey.tables.dates import ORDERS
from covey.tables.delimited import DelimitedText
from covey.tables.files import ENCODERS, open_table, save
from covey.tables.frames import Frame
from covey.tables.layout import find_data
from covey.tables.numbers import Mask, read_numbers
from covey.tables.recognise import Recogniser, Settled
from covey.tables.source import InputError, ReadOptions, Source, distinct_names, find_name, name_key


@dataclass(frozen=True)
class Table:
    """The rows under a file's header, typed, with notes on all that was skipped or assumed."""

    source: Source
    header: int | None
    names: list[str]  # of all the source's columns, those with neither a name nor a cell included
    headings: list[str]  # the same, as they were written
    columns: list[Column]
    notes: list[str]
    is_data: Mask  # False for totals, empty rows and the like
    is_total: Mask
    is_worded: Mask  # [column of the source], whether any cell is neither a number nor missing
    settled: dict[str, Any]  # JSON-able; give it as `ReadOptions.settled` to read new rows in the same way

    @property
    def height(self) -> int:
        return len(self.is_data)

    @property
    def suffix(self) -> str:
        """The file type that loses nothing of this table."""
        return self.source.suffix

    def find(self, name: str) -> Column:
        by_name = {column.name: column for column in self.columns}
        return by_name[find_name(name, list(by_name))]

    def labelled(self, added: pl.DataFrame) -> Any:
        """Every row and cell, and the added columns: a pandas frame if one was read, and otherwise a polars one."""
        added = self._renamed(added)
        return self.source.labelled(added) if isinstance(self.source, Frame) else self._records().hstack(added)

    def write(self, path: Path, added: pl.DataFrame) -> None:
        """Write the file as it came, with more columns; or in another format, if the path's suffix names one."""
        added, suffix = self._renamed(added).fill_nan(None), Path(path).suffix.lower()
        if suffix in ENCODERS and suffix != self.suffix:
            records = self.source.original if isinstance(self.source, Frame) else self._records()
            content = ENCODERS[suffix](records.hstack(added))
        else:
            if isinstance(self.source, DelimitedText) and self.settled["decimal"] == ",":
                added = added.with_columns(pl.selectors.float().cast(pl.String).str.replace(".", ",", literal=True))
            content = self.source.encode(self.header, self.names, added, self.is_worded)
        save(Path(path), content)

    def _renamed(self, added: pl.DataFrame) -> pl.DataFrame:
        return added.rename(dict(zip(added.columns, distinct_names(added.columns, self.names), strict=True)))

    def _records(self) -> pl.DataFrame:
        """The body of a sheet or text file, as numbers in the columns where that loses nothing, and else as text."""
        body = self.source.cells.tail(self.height)
        body.columns = self.names
        numbers = read_numbers(body, usual=self.settled["decimal"] or ".", units=self.settled["units"])
        columns = []
        for cells, values, is_word in zip(body, numbers.values, numbers.words, strict=True):
            if self.settled["kinds"].get(cells.name) != "number" or is_word.any() or (np.abs(values) >= 2**53).any():
                columns.append(cells)
            else:
                column = pl.Series(cells.name, values, nan_to_null=True)
                columns.append(column if (values % 1 > 0).any() else column.cast(pl.Int64))
        return pl.DataFrame(columns)


def read_table(data: Any, options: ReadOptions | None = None) -> Table:
    """Read a file, a list of files, a pandas or polars frame, or an array."""
    options = options or ReadOptions()
    if options.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {options.decimal!r}.")
    if options.date_order not in (None, *ORDERS):
        raise InputError(f"The date order must be one of {', '.join(ORDERS)}, not {options.date_order!r}.")
    earlier = Settled.from_data(options.settled)
    found = open_table(data, options, earlier)
    source, first_row = found.source, found.start + 1
    body = source.cells.slice(found.start)
    if body.is_empty():
        raise InputError("The table has no rows of data.")
    known = {name_key(name): name for name in earlier.kinds}
    body.columns = names = [known.get(name_key(name), name) for name in distinct_names(found.headings)]

    # Only a text file, or text in a sheet, comes from a place where a comma may be the decimal mark.
    plain = isinstance(source, Frame | DelimitedText) and source.separator in ", "
    numbers = read_numbers(body, options.decimal, earlier.decimal, plain, earlier.units)
    headings = None if isinstance(source, Frame) else found.headings
    is_data, is_total, row_notes = find_data(body, numbers, headings, first_row)
    is_worded = np.asarray(numbers.words.any(axis=1))
    if not is_data.any() and not (isinstance(source, Frame) and source.is_part):
        raise InputError("The table has no rows of data: its cells are all missing, or only notes and totals.")

    recogniser = Recogniser(names, numbers, options, earlier, first_row, is_data)
    stored = source.stored if isinstance(source, Frame) else {}
    columns = [
        recogniser.column(heading, cells, values, is_word, stored.get(heading))
        for heading, cells, values, is_word in zip(found.headings, body, numbers.values, numbers.words, strict=True)
        if heading.strip() or is_word.any() or np.isfinite(values).any()
    ]
    columns = recogniser.finish(columns, numbers.units)
    settled = recogniser.settled
    settled.decimal, settled.has_header = numbers.decimal, found.header is not None or isinstance(source, Frame)
    notes = found.notes + numbers.notes + row_notes + recogniser.notes()
    return Table(
        source, found.header, names, found.headings, columns, notes, is_data, is_total, is_worded, asdict(settled)
    )
