import io

import pytest
import xlsxwriter

from covey.tables.source import ReadOptions
from covey.tables.table import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it as a table."""

    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture
def workbook():
    """Make the bytes of an xlsx file from each sheet's rows."""

    def workbook(**sheets):
        buffer = io.BytesIO()
        options = {"in_memory": True, "default_date_format": "yyyy-mm-dd"}
        with xlsxwriter.Workbook(buffer, options) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                sheet.add_write_handler(str, type(sheet).write_string)  # never as a formula
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return buffer.getvalue()

    return workbook
