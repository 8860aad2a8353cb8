"""CSV and its relatives, read with every cell as text and written back in the same dialect."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import multimode

import chardet
import clevercsv
import polars as pl

from covey.tables.numbers import MISSING, NUMBER
from covey.tables.source import InputError, ReadOptions

# Left to choose among all that it knows, chardet garbles half of small Western files.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]
SEPARATORS = ",;\t|"
SAMPLE_ROWS = 100
SAMPLE_CHARACTERS = 30_000
FORMULA = r"^[\t\r\n]*[=+\-@]"


class DelimitedText:
    def __init__(self, raw: bytes, suffix: str, options: ReadOptions) -> None:
        text, self.encoding = _decode(raw, options.encoding)
        first_break = re.search(r"\r\n|\n|\r(?!\r*\n)", text)
        self.line_end = first_break[0] if first_break else "\n"
        declared = re.match(r"sep=(.)[\r\n]+", text)  # Excel's own way to name the separator
        text = text[declared.end() if declared else 0 :].rstrip("\r\n")
        self.separator = options.separator or (declared[1] if declared else _find_separator(text))
        if len(self.separator.encode()) != 1 or self.separator in '"\r\n':
            raise InputError(f"The separator must be one plain character, such as ';', not {self.separator!r}.")
        self.cells = _parse(text, self.separator, self.line_end)
        self.suffix = ".tsv" if suffix == ".tsv" else ".csv"
        guessed = not (options.encoding or raw.isascii() or self.encoding.lower().startswith("utf"))
        self.notes = [f"Read the text as {self.encoding} (--encoding)."] if guessed else []

    def write(self, path: Path, header: int | None, added: pl.DataFrame) -> None:
        rows = range(self.cells.height - len(added))
        above = {
            name: pl.Series([name if row == header else None for row in rows], dtype=pl.String)
            for name in added.columns
        }
        cells = _guard_formulas(self.cells.hstack(pl.concat([pl.DataFrame(above), added.cast(pl.String)])))
        text = cells.write_csv(include_header=False, separator=self.separator, line_terminator=self.line_end)
        path.write_bytes(text.encode(self.encoding))


def write_csv(path: Path, frame: pl.DataFrame) -> None:
    """Write a frame as plain CSV in which no text would run as a formula."""
    cells = pl.concat([pl.DataFrame({name: [name] for name in frame.columns}), frame.cast(pl.String)])
    _guard_formulas(cells).write_csv(path, include_header=False)


def _decode(raw: bytes, encoding: str | None) -> tuple[str, str]:
    encoding = encoding or chardet.detect(raw, include_encodings=ENCODINGS, max_bytes=len(raw))["encoding"]
    if encoding is None:
        raise InputError("The file is not CSV text, a workbook or Parquet. If it is text, give its --encoding.")
    try:
        return raw.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise InputError(f"There is no encoding called {encoding!r}.") from None
    except UnicodeError:
        raise InputError(f"The file is not valid {encoding} text. Name its encoding with --encoding.") from None


def _find_separator(text: str) -> str:
    sample = text if len(text) <= SAMPLE_CHARACTERS else text[:SAMPLE_CHARACTERS].rsplit("\n", 1)[0]
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=SEPARATORS)
    if dialect is None:
        raise InputError("Cannot tell what separates the columns. Name it with --separator.")
    # A file of one column has none, and any character that it lacks will do.
    return dialect.delimiter or min(SEPARATORS, key=sample.count)


def _parse(text: str, separator: str, line_end: str) -> pl.DataFrame:
    top = [row for _, row in islice(_rows(text, separator), SAMPLE_ROWS) if row] or [[""]]
    usual = max(multimode(map(len, top)))
    width = next(len(row) for row in top if len(row) >= usual)
    if len(top) > 1 and len(top[0]) == width - 1 > 1 and all(len(row) == width and row[-1] for row in top[1:]):
        text = separator + text  # R writes no header cell above its row names.
    schema = {str(column): pl.String for column in range(width)}
    try:
        return pl.read_csv(
            text.encode(),
            has_header=False,
            schema=schema,
            separator=separator,
            eol_char=line_end[-1],
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        # polars takes only RFC 4180. Spreadsheets also take 5" in a cell, and spare separators.
        rows = [_fit(row, width, line) for line, row in _rows(text, separator)]
        return pl.DataFrame(rows, schema=schema, orient="row")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the line that it starts on."""
    lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Line {line} has a quoted cell that does not end properly ({error}).") from None


def _fit(row: list[str], width: int, line: int) -> list[str | None]:
    if any(row[width:]):
        raise InputError(
            f"Line {line} has {len(row)} cells where the table has {width}. "
            "Put quotes around cells that hold the separator, or name the right one with --separator."
        )
    return [cell or None for cell in row[:width]] + [None] * (width - len(row))


def _guard_formulas(cells: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run."""
    harmless = f"{NUMBER}|{MISSING}|(?i)^[+-]inf(inity)?$"
    # All columns are tested as one: compiling the pattern for each is what costs on a wide table.
    stacked = pl.concat(cells.get_columns())
    suspects = stacked.str.contains(FORMULA).arg_true()
    formulas = suspects.filter(~stacked.gather(suspects).str.strip_chars().str.contains(harmless))
    if formulas.is_empty():
        return cells
    stacked = stacked.scatter(formulas, "'" + stacked.gather(formulas))
    return pl.DataFrame({name: stacked.slice(i * cells.height, cells.height) for i, name in enumerate(cells.columns)})
