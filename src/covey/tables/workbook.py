"""One sheet of a workbook, written back as xlsx with each cell's own type."""

import datetime
import io
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from covey.tables.source import InputError, ReadOptions, listed

TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
MOST_COLUMNS = 16_384

Rows = list[list[Any]]


class Sheet:
    def __init__(self, raw: bytes, options: ReadOptions) -> None:
        try:
            sheets = _read_sheets(raw, options.sheet)
        except CalamineError as error:
            raise InputError(f"The workbook is damaged, locked or not a workbook ({error}).") from None
        if not sheets:
            raise InputError("The sheet is empty.")
        self.name = max(sheets, key=lambda name: _size(sheets[name]))
        self.rows = sheets[self.name]
        if len(self.rows[0]) >= MOST_COLUMNS:
            raise InputError("The sheet has no room for another column. Save it as CSV.")
        columns = enumerate(zip(*self.rows, strict=True))
        self.cells = pl.DataFrame([pl.Series(str(i), list(map(_text, cells)), pl.String) for i, cells in columns])
        self.suffix = ".xlsx"
        others = listed([repr(name) for name in sheets if name != self.name])
        self.notes = [f"Read the sheet {self.name!r}, and not {others} (--sheet)."] if others else []

    def write(self, path: Path, header: int | None, added: pl.DataFrame) -> None:
        above = [tuple(added.columns) if row == header else () for row in range(len(self.rows) - len(added))]
        # Built in memory, so that a full disk raises a plain OSError below.
        buffer = io.BytesIO()
        with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
            sheet = workbook.add_worksheet(self.name if self.name.isalnum() and len(self.name) < 32 else None)
            formats = {kind: workbook.add_format({"num_format": code}) for kind, code in TIME_FORMATS.items()}
            for row, (cells, label) in enumerate(zip(self.rows, above + added.fill_nan(None).rows(), strict=True)):
                for column, cell in enumerate([*cells, *label]):
                    if isinstance(cell, str | CellError):
                        sheet.write_string(row, column, _text(cell))
                    elif isinstance(cell, float):
                        sheet.write_number(row, column, _ExactFloat(cell))
                    else:
                        sheet.write(row, column, cell, formats.get(type(cell)))
        path.write_bytes(buffer.getvalue())


class _ExactFloat(float):
    """xlsxwriter formats numbers to 16 digits, and some need 17."""

    def __format__(self, _: str) -> str:
        return repr(self)


def _read_sheets(raw: bytes, wanted: str | None) -> dict[str, Rows]:
    """Read the wanted sheet, or else every visible one; empty sheets are left out."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    elif not (names := [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]):
        raise InputError(f"There is no sheet {wanted!r}, only {listed([repr(sheet.name) for sheet in sheets], 20)}.")
    return {
        sheet.name: sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        for sheet in (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        if sheet.height
    }


def _size(rows: Rows) -> tuple[int, int]:
    return sum(isinstance(cell, int | float) for row in rows for cell in row), len(rows)


def _text(cell: Any) -> str | None:
    if isinstance(cell, float):
        # With an exponent, a stored 12.669 cannot be taken for twelve thousand.
        return str(int(cell)) if cell.is_integer() else f"{cell:.16e}"
    if isinstance(cell, CellError):
        return cell.value
    return None if cell is None else str(cell)
