"""A table is written back as it came, with one more column."""

import csv
import datetime
import io
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from python_calamine import CalamineWorkbook

from covey.tables.files import write_csv
from covey.tables.source import ReadOptions
from covey.tables.table import read_table
from covey.tables.workbook import _ExactFloat


@pytest.fixture
def labelled(read, tmp_path):
    """Read a file, number its rows, and return the bytes that are written."""

    def labelled(content):
        table = read(content)
        table.write(tmp_path / "out", pl.DataFrame({"cluster": np.arange(table.height)}))
        return (tmp_path / "out").read_bytes()

    return labelled


def test_csv_cells_are_kept_as_typed(labelled):
    lines = ["code,country,x,note", '007,NA,1.50,"a, ""b"""', "010,,1e3, spaced ", '011,DE,-2,"two\nlines"']
    expected = [f"{line},{label}\n" for line, label in zip(lines, ["cluster", 0, 1, 2], strict=True)]
    assert labelled("\n".join(lines)).decode() == "".join(expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_csv_keeps_its_encoding_separator_and_line_ends(labelled, encoding):
    written = labelled("Straße;Größe\r\nMüller;1,5\r\nKöhler;2,5\r\n".encode(encoding))
    assert written == "Straße;Größe;cluster\r\nMüller;1,5;0\r\nKöhler;2,5;1\r\n".encode(encoding)


def test_rows_above_the_header_stay_unlabelled(labelled):
    assert labelled("Sales\nx,y\n1,2\n3,5\n") == b"Sales,,\nx,y,cluster\n1,2,0\n3,5,1\n"


@pytest.mark.parametrize(("header", "ours"), [("x,Cluster", "cluster_2"), ("cluster,cluster_2", "cluster_3")])
def test_a_name_that_is_taken_gains_a_number(labelled, header, ours):
    assert labelled(f"{header}\n1,2\n3,5\n").decode() == f"{header},{ours}\n1,2,0\n3,5,1\n"


def test_csv_guards_formulas_but_never_numbers(labelled):
    formulas, harmless = ["=1+1", "@SUM(A1)", "-2+3", "+A1", "\t=A1"], ["-5", "+1.5e3", "-$4", "-", "a=b"]
    text = "=note,x\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(formulas + harmless))
    written = [row[0] for row in csv.reader(labelled(text).decode().splitlines())]
    assert written == [f"'{cell}" for cell in ["=note", *formulas]] + harmless


def test_xlsx_keeps_types_and_writes_formulas_as_text(labelled, workbook):
    rows = [
        ["code", "note", "x", "day", "paid"],
        ["007", "=1+1", 1.234e-12, datetime.date(2024, 1, 31), True],
        ["010", "{=A1}", _ExactFloat(0.1 + 0.2), datetime.date(2024, 2, 1), False],
    ]
    written = labelled(workbook(Data=rows))
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(written)).get_sheet_by_name("Data", load_merged_cells=False)
    assert sheet.to_python() == [[*row, label] for row, label in zip(rows, ["cluster", 0, 1], strict=True)]
    assert b"<f" not in zipfile.ZipFile(io.BytesIO(written)).read("xl/worksheets/sheet1.xml")


def test_parquet_keeps_its_columns_and_types(labelled):
    frame = pl.DataFrame(
        {
            "code": ["007", "=1+1"],
            "big": [2**62 + 1, None],
            "x": pl.Series([1.5, 2.5], dtype=pl.Float32),
            "price": pl.Series(["1.10", "2.25"]).cast(pl.Decimal(5, 2)),
            "day": [datetime.date(2024, 1, 31), None],
            "kind": pl.Series(["a", "b"], dtype=pl.Categorical),
            "paid": [True, False],
            "tags": [["a"], []],
            "nothing": [None, None],
        }
    )
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    assert_frame_equal(pl.read_parquet(labelled(buffer.getvalue())), frame.with_columns(cluster=pl.Series([0, 1])))


def test_a_file_without_a_header_gains_one(labelled):
    assert labelled("1.5,2\n3.5,9\n") == b"column 1,column 2,cluster\n1.5,2,0\n3.5,9,1\n"


def test_added_columns_follow_the_file_and_are_guarded(read, tmp_path):
    table = read("Straße;Größe\nMüller;1,5\nKöhler;2,5\n".encode("cp1252"))
    table.write(tmp_path / "out.csv", pl.DataFrame({"score": [0.25, np.nan], "why": ["=A1", "Größe ≥ 2"]}))
    expected = "Straße;Größe;score;why\nMüller;1,5;0,25;'=A1\nKöhler;2,5;;Größe ≥ 2\n"
    assert (tmp_path / "out.csv").read_bytes() == expected.encode("utf-8-sig")


def test_xlsx_keeps_every_sheet(labelled, workbook):
    notes = [["<r>not XML & still text</r>"]]
    book = CalamineWorkbook.from_filelike(io.BytesIO(labelled(workbook(Notes=notes, Data=[["x"], [1], [2]]))))
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}
    assert sheets == {"Notes": notes, "Data": [["x", "cluster"], [1, 0], [2, 1]]}


def test_in_memory_numbers_are_numbers_and_the_rest_is_as_typed(read):
    frame = read("id;n;x\n007;1;1.234,5\n010;3;NA\n011;4;2\n").labelled(pl.DataFrame({"cluster": [0, 1, 1]}))
    assert frame.rows() == [("007", 1, 1234.5, 0), ("010", 3, None, 1), ("011", 4, 2.0, 1)]


def test_other_frames_are_guarded_too(tmp_path):
    write_csv(tmp_path / "out.csv", pl.DataFrame({"=name": ["@a", "-1-1"], "x": [-1e-30, None]}))
    assert (tmp_path / "out.csv").read_text() == "'=name,x\n'@a,-1e-30\n'-1-1,\n"
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


@settings(max_examples=30)
@given(st.lists(st.text(" ,;\"\n\t07.é'x", max_size=6), min_size=3, max_size=6), st.sampled_from(",;\t"))
def test_any_cell_comes_back(tmp_path_factory, cells, separator):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    rows = [["note", "x"], *([cell, f"{row}.5"] for row, cell in enumerate(cells))]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    table = read_table(path, ReadOptions(encoding="utf-8", decimal="."))
    table.write(path, pl.DataFrame({"cluster": range(table.height)}))
    with path.open(encoding="utf-8", newline="") as file:
        assert [row[:-1] for row in csv.reader(file, delimiter=separator)] == rows
