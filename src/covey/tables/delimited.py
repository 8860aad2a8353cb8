"""CSV and its relatives, read with every cell as text and written back in the same dialect."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress, islice
from statistics import multimode
from typing import Self

import chardet
import polars as pl

from covey.tables.numbers import MISSING, NUMBER, matches, stack
from covey.tables.source import InputError, ReadOptions, append, as_text, distinct_names

# Left to choose among all that it knows, chardet garbles half of small Western files.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]
SEPARATORS = ",;\t|"
ONE_COLUMN = "\x1f"  # a separator that no text holds
SAMPLE_ROWS = 100
SAMPLE_CHARACTERS = 5_000
FORMULA = r"^\s*(?:[=@]|[+-][0-9.]*[^0-9.])"
OTHER_FORMAT = re.compile(r'(?i)\s*(?:\[?\s*\{\s*"|<(?:\?xml|!doctype|html|table)\b)')


class DelimitedText:
    def __init__(self, raw: bytes, suffix: str, options: ReadOptions) -> None:
        text, self.encoding = _decode(raw, options.encoding)
        if OTHER_FORMAT.match(text) and not options.separator:
            raise InputError("The file holds JSON, XML or HTML. Save it as CSV, xlsx or Parquet.")
        first_break = re.search(r"\r\n|\n|\r(?!\r*\n)", text)
        self.line_end = first_break[0] if first_break else "\n"
        declared = re.match(r"sep=(.)[\r\n]+", text)  # Excel's own way to name the separator
        self.preamble = declared[0] if declared else ""
        text = text[len(self.preamble) :].rstrip("\r\n\x1a")
        self.separator = options.separator or (declared[1] if declared else _find_separator(text))
        if len(self.separator.encode()) != 1 or self.separator in '"\r\n':
            raise InputError(f"The separator must be one plain character, such as ';', not {self.separator!r}.")
        if self.separator == " " and '"' not in text:  # Columns that are lined up have runs of spaces between them.
            text = self.line_end.join(" ".join(line.split()) for line in text.splitlines())
        self.cells = _parse(text, self.separator, self.line_end)
        if self.separator == ONE_COLUMN:  # The added columns need a real one.
            self.separator = "\t" if suffix == ".tsv" else ";" if re.search(r"(?m)^-?[0-9.]+,[0-9]", text) else ","
        self.suffix = ".tsv" if suffix == ".tsv" else ".csv"
        guessed = not (options.encoding or self.encoding.lower().startswith("utf"))
        self.notes = [f"Read the text as {self.encoding} (--encoding)."] if guessed else []

    def extend(self, other: Self, start: int, order: list[int]) -> None:
        self.cells = append(self.cells, other.cells, start, order)

    def encode(self, header: int | None, names: list[str], added: pl.DataFrame, is_worded: Iterable[bool]) -> bytes:
        start = self.cells.height - added.height
        heading = names if header is None else self.cells.row(header)
        titles = self.cells.head(start if header is None else header)
        body = self.cells.slice(start).hstack(added.rename(lambda name: f"+{name}"))
        top = pl.concat([titles, _row([*heading, *added.columns], body.columns)], how="diagonal")
        worded = [*compress(self.cells.columns, is_worded), *(f"+{name}" for name in _not_numeric(added))]
        content = self.preamble.encode() + _encode_rows(top, body, worded, self.separator, self.line_end)
        if self.encoding == "utf-8":
            return content
        try:
            return content.decode().encode(self.encoding)
        except UnicodeEncodeError:  # The added text has a character that the file's own encoding lacks.
            return content.decode().encode("utf-8-sig")


def encode_csv(frame: pl.DataFrame, separator: str = ",") -> bytes:
    body = frame.clone()
    body.columns = distinct_names(frame.columns)
    return _encode_rows(_row(frame.columns, body.columns), body, _not_numeric(body), separator, "\n")


def _not_numeric(frame: pl.DataFrame) -> list[str]:
    return [name for name, dtype in frame.schema.items() if not dtype.is_numeric()]


def _decode(raw: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding is None:
        plain = raw.isascii() and b"\0" not in raw  # as most large files are, and chardet would take a second to say so
        encoding = (
            "utf-8" if plain else chardet.detect(raw, include_encodings=ENCODINGS, max_bytes=len(raw))["encoding"]
        )
        if (
            encoding
            and encoding.endswith("1251")
            and raw.decode(encoding, "replace") == raw.decode("cp1252", "replace")
        ):
            encoding = "cp1252"  # Signs such as ° are the same in both, and are no hint of Cyrillic.
    if encoding is None:
        raise InputError("The file is not CSV text, a workbook, Parquet or .npy. If it is text, give its --encoding.")
    try:
        return raw.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise InputError(f"There is no encoding called {encoding!r}.") from None
    except UnicodeError:
        raise InputError(f"The file is not valid {encoding} text. Name its encoding with --encoding.") from None


def _find_separator(text: str) -> str:
    # Whole lines, unless they are so long that only a title would be left.
    sample = text[: max(text.find("\n", SAMPLE_CHARACTERS, 2 * SAMPLE_CHARACTERS), 0) or 2 * SAMPLE_CHARACTERS]
    first, *lines = re.sub(r'"[^"]*"?', "q", text[: 50 * SAMPLE_CHARACTERS]).splitlines()[:SAMPLE_ROWS] or [""]
    lines = [line for line in lines if line]
    if lines and not any(mark in first for mark in SEPARATORS):
        if all(re.fullmatch(r"-?[0-9.]*(,[0-9]+)?", line) for line in lines):
            return ONE_COLUMN  # a name over cells like 12,5
        if not any(_is_regular(lines[len(lines) // 3 :], mark) for mark in SEPARATORS):
            aligned = len({len(line.split()) for line in [first, *lines]}) == 1
            numbers = all(re.search(r"\S +-?[0-9.][0-9.eE+-]* *$", line) for line in lines[:-1] or lines)
            return " " if aligned and numbers else ONE_COLUMN
    marks = [mark for mark in SEPARATORS if any(mark in line for line in [first, *lines])]
    if len(marks) == 1 and marks[0] in first and _is_regular(lines, marks[0]):
        return marks[0]
    import clevercsv  # Its import tests every Unicode character, which takes longer than reading most files.

    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=SEPARATORS)
    if dialect is None:
        raise InputError("Cannot tell what separates the columns. Name it with --separator.")
    return dialect.delimiter or min(SEPARATORS, key=sample.count)


def _is_regular(lines: list[str], mark: str) -> bool:
    """Whether most lines hold the mark equally often, as those of a table do and sentences do not."""
    counts = Counter(line.count(mark) for line in lines)
    return any(count and 2 * often > len(lines) for count, often in counts.items())


def _parse(text: str, separator: str, line_end: str) -> pl.DataFrame:
    sample_rows = SAMPLE_ROWS if text.count(separator, 0, text.find("\n")) < 1000 else 5  # Wide rows are slow.
    top = [row for _, row in islice(_rows(text, separator), sample_rows) if any(row)] or [[""]]
    usual = max(multimode(map(len, top)))
    first = next(position for position, row in enumerate(top) if len(row) >= usual)
    # A title may hold more separators than the table does.
    width = max(len(row) for row in top[: max(first, [len(row) for row in top].index(usual)) + 1])
    if len(top) > 1 and len(top[0]) == width - 1 > 1 and all(len(row) == width and row[-1] for row in top[1:]):
        if len({row[0] for row in top[1:]}) < len(top) - 1:
            raise InputError(f"The header has {width - 1} cells, and the rows under it have {width}. Add a name.")
        text = separator + text  # R writes no header cell above its row names.
    schema = {str(column): pl.String for column in range(width)}
    try:
        cells = pl.read_csv(
            text.encode(),
            has_header=False,
            schema=schema,
            separator=separator,
            eol_char=line_end[-1],
            missing_columns="insert",
        )
        if f'{separator} "' not in text[:SAMPLE_CHARACTERS]:
            return cells
    except pl.exceptions.PolarsError:
        pass
    # polars takes only RFC 4180. Spreadsheets also take 5" in a cell, spaces before quotes and spare separators.
    rows = (_fit(row, width, line) for line, row in _rows(text, separator))
    return pl.DataFrame(rows, schema=schema, orient="row")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the line that it starts on. The csv module limits a cell's size, by a global setting."""
    end, mark, pad = r"\r*\n|\r|\Z", re.escape(separator), "" if separator == " " else " *+"
    unquoted_line = re.compile(rf'([^"\r\n]*+)(?:{end})')
    cell = re.compile(rf'(?:{pad}"((?:[^"]++|"")*+)"{pad}|([^{mark}\r\n]*+))(?:({mark})|{end})')
    position, line = 0, 1
    while position < len(text):
        start = position
        if match := unquoted_line.match(text, position):
            row, position = match[1].split(separator), match.end()
        else:
            row, more = [], separator
            while more and (match := cell.match(text, position)):
                quoted, bare, more = match.groups()
                if bare and bare.startswith('"') and bare.count('"') % 2 and separator != "\t":
                    raise InputError(f"Line {line} has a quoted cell that does not end properly.")
                row.append(bare if quoted is None else quoted.replace('""', '"'))
                position = match.end()
        yield line, row
        line += text.count("\n", start, position) or 1


def _fit(row: list[str], width: int, line: int) -> list[str | None]:
    if any(row[width:]):
        raise InputError(
            f"Line {line} has {len(row)} cells where the table has {width}. "
            "Put quotes around cells that hold the separator, or name the right one with --separator."
        )
    return [cell or None for cell in row[:width]] + [None] * (width - len(row))


def _row(cells: list[str | None] | list[str], names: list[str]) -> pl.DataFrame:
    return pl.DataFrame([cells], schema=dict.fromkeys(names, pl.String), orient="row")


def _encode_rows(top: pl.DataFrame, body: pl.DataFrame, worded: list[str], separator: str, line_end: str) -> bytes:
    """Only the `worded` columns of the body are searched for formulas, which takes as long as writing them."""
    buffer = io.BytesIO()
    if worded:
        body = body.with_columns(_guard_formulas(pl.DataFrame([as_text(body[name]) for name in worded])).get_columns())
    for rows in (_guard_formulas(top), body):
        rows.write_csv(buffer, include_header=False, separator=separator, line_terminator=line_end)
    return buffer.getvalue()


def _guard_formulas(cells: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run."""
    harmless = rf"{NUMBER}|{MISSING}|(?i)^\s*[+-](?:inf(?:inity)?)?\s*$"
    # All columns are tested as one: compiling the pattern for each is what costs on a wide table.
    stacked = stack(cells)
    formulas = matches(stacked, FORMULA)
    formulas[formulas] = ~matches(stacked.filter(formulas), harmless)
    return cells.with_columns(
        column.zip_with(pl.Series(~mask), "'" + column)
        for column, mask in zip(cells, formulas.reshape(cells.width, -1), strict=True)
        if mask.any()
    )
