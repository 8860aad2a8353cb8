"""One sheet of a workbook, written back as xlsx among the others, with each cell's own type."""

import datetime
import io
import math
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Self

import polars as pl
import xlsxwriter
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from covey.tables.source import InputError, ReadOptions, append, cell_text, listed

TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_576, 16_384, 32_767

type Rows = Sequence[Sequence[Any]]


class Sheet:
    def __init__(self, raw: bytes, options: ReadOptions) -> None:
        try:
            self.sheets, self.hidden = _read_sheets(raw)
        except CalamineError as error:
            raise InputError(f"The workbook is damaged, locked or not a workbook ({error}).") from None
        self.name = self._choose(options.sheet)
        if not self.sheets[self.name]:
            raise InputError(f"The sheet {self.name!r} is empty.")
        columns = enumerate(zip(*self.sheets[self.name], strict=True))
        self.cells = pl.DataFrame([pl.Series(str(i), list(map(_text, cells)), pl.String) for i, cells in columns])
        self.suffix = ".xlsx"
        others = listed([repr(name) for name, rows in self.sheets.items() if rows and name != self.name])
        guessed = others and options.sheet is None
        self.notes = [f"Read the sheet {self.name!r}, and not {others} (--sheet)."] if guessed else []

    def _choose(self, wanted: str | None) -> str:
        if wanted is None and self.sheets:
            return max(self.sheets, key=lambda name: (name not in self.hidden, _size(self.sheets[name])))
        for name in self.sheets:
            if name.casefold() == str(wanted).casefold():
                return name
        raise InputError(f"There is no sheet {wanted!r}, only {listed(list(map(repr, self.sheets)), 20)}.")

    def extend(self, other: Self, start: int, order: list[int]) -> None:
        theirs = [[row[column] for column in order] for row in other.sheets[other.name][start:]]
        self.sheets[self.name] = [*self.sheets[self.name], *theirs]
        self.cells = append(self.cells, other.cells, start, order)

    def encode(self, header: int | None, names: list[str], added: pl.DataFrame, is_worded: Iterable[bool]) -> bytes:
        rows = list(self.sheets[self.name])
        if header is None:
            rows.insert(header := len(rows) - len(added), names)
        beside = [*[()] * header, added.columns, *added.rows()]
        labelled = [[*cells, *more] for cells, more in zip(rows, beside, strict=True)]
        return _encode_sheets(self.sheets | {self.name: labelled}, self.hidden - {self.name})


def encode_xlsx(frame: pl.DataFrame) -> bytes:
    return _encode_sheets({"Sheet1": [frame.columns, *frame.rows()]}, ())


def _encode_sheets(sheets: dict[str, Rows], hidden: Collection[str]) -> bytes:
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "remove_timezone": True}) as workbook:
        formats = {kind: workbook.add_format({"num_format": code}) for kind, code in TIME_FORMATS.items()}
        for name, rows in sheets.items():
            if len(rows) > MOST_ROWS or max(map(len, rows), default=0) > MOST_COLUMNS:
                raise InputError("The table is too large for a sheet of a workbook. Use CSV or Parquet.")
            sheet = workbook.add_worksheet(name if re.fullmatch(r"(?!')[^][:*?/\\]{1,31}(?<!')", name) else None)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    if cell is not None:
                        _write_cell(sheet, row, column, cell, formats)
            if name in hidden:
                sheet.hide()
        # The sheet that is open cannot be a hidden one.
        next(sheet for sheet in workbook.worksheets() if not sheet.hidden).activate()
    return buffer.getvalue()


def _write_cell(sheet: Any, row: int, column: int, cell: Any, formats: dict[type, Any]) -> None:
    if isinstance(cell, float) and math.isfinite(cell):
        sheet.write_number(row, column, _ExactFloat(cell))
    elif type(cell) in formats or (isinstance(cell, int) and abs(cell) < 10**15):
        sheet.write(row, column, cell, formats.get(type(cell)))
    elif len(text := _text(cell) or "") > MOST_CHARACTERS:
        raise InputError(f"Row {row + 1} has more text in one cell than a workbook holds. Use CSV or Parquet.")
    elif text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])  # Whole, xlsxwriter takes it for XML.
    else:
        sheet.write_string(row, column, text)


class _ExactFloat(float):
    """xlsxwriter formats numbers to 16 digits, and some need 17."""

    def __format__(self, _: str) -> str:
        return repr(self)


def _read_sheets(raw: bytes) -> tuple[dict[str, Rows], set[str]]:
    """Return every sheet's rows, and the names of the hidden ones."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    sheets: dict[str, Rows] = {}
    for about in workbook.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet:
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
            sheets[about.name] = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    return sheets, {about.name for about in workbook.sheets_metadata if about.visible != SheetVisibleEnum.Visible}


def _size(rows: Rows) -> int:
    return sum(cell is not None for row in rows for cell in row)


def _text(cell: Any) -> str | None:
    return cell.value if isinstance(cell, CellError) else cell_text(cell)
