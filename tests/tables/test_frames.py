"""Frames, arrays and several files make tables too."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from scipy import sparse

from covey.tables.source import InputError, ReadOptions
from covey.tables.table import read_table

LABELS = pl.DataFrame({"cluster": [0, 1, 0]})


def kinds(table):
    return {column.name: column.kind for column in table.columns}


def test_pandas_in_pandas_out(tmp_path):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 4], dtype="Int64"),
            "mixed": [12.669, "n/a", 3],
            "size": pd.Categorical([10, 20, 10]),
            "paid": [True, False, True],
            "day": pd.to_datetime(["1970-01-02", None, "1970-01-04"]).tz_localize("Asia/Tokyo"),
            "wait": pd.to_timedelta([1, 2, 4], unit="m"),
            7: [0.5, np.inf, 1.5],
            "cluster": ["a", None, "a"],
        },
        index=pd.Index(["Ayr", "Ely", "Rye"], name="town"),
    )
    before, table = frame.copy(), read_table(frame)
    assert " ".join(kinds(table).values()) == "id number number category category date number number constant"
    values = [table.find(name).values for name in ("count", "mixed", "day", "wait", "7")]
    assert_array_equal(values, [[1, nan, 4], [12.669, nan, 3], [1, nan, 3], [60, 120, 240], [0.5, nan, 1.5]])
    pd.testing.assert_frame_equal(table.labelled(LABELS), before.assign(cluster_2=[0, 1, 0]))
    pd.testing.assert_frame_equal(frame, before)
    for name in ("out.csv", "out.xlsx", "out.parquet"):
        table.write(tmp_path / name, LABELS)
        assert read_table(tmp_path / name).find("town").words.to_list() == ["Ayr", "Ely", "Rye"]


def test_a_column_of_vectors_is_read_as_numbers_and_kept_whole():
    frame = pl.DataFrame({"v": [[1.5, 2], [3.5, 1], [0.5, 7]], "day": [datetime.date(1970, 1, n) for n in (1, 2, 3)]})
    table = read_table(frame)
    assert kinds(table) == {"v[0]": "number", "v[1]": "number", "day": "date"}
    assert table.find("v[1]").values.tolist() == [2, 1, 7]
    assert table.labelled(LABELS).equals(frame.hstack(LABELS))


@pytest.mark.parametrize("dtype", ["u1", ">i4", "f2", "f4", "g"])
def test_an_array_is_all_numbers(read, dtype):
    array = np.column_stack([np.arange(30), np.arange(30) % 2]).astype(dtype)
    buffer = io.BytesIO()
    np.save(buffer, array)
    for table in (read_table(array), read(buffer.getvalue(), "table.npy")):
        assert kinds(table) == {"column 1": "number", "column 2": "number"}
        assert_array_equal(np.transpose([column.values for column in table.columns]), array)


@pytest.mark.parametrize(
    "data", [[[1, 2.5], [4, 3]], {"a": [1, 4], "b": [2.5, 3]}, [{"a": 1, "b": 2.5}, {"a": 4, "b": 3}]]
)
def test_plain_python(data):
    assert [column.values.tolist() for column in read_table(data).columns] == [[1, 4], [2.5, 3]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        ([], "rows and columns"),
        ([[1, 2], [3]], "differ in length"),
        (np.ones((2, 2), complex), "complex"),
        (sparse.eye_array(3), "dense array"),
        (None, "no rows"),
        (pd.DataFrame({"a": []}), "no rows"),
    ],
)
def test_what_is_no_table_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        read_table(data)


def test_pickles_are_never_loaded(read):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}], dtype=object))
    with pytest.raises(InputError, match="Python objects"):
        read(buffer.getvalue(), "table.npy")


@pytest.fixture
def files(tmp_path):
    def files(*contents):
        paths = [tmp_path / f"part{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return paths

    return files


def test_files_are_joined_by_column_name(files, tmp_path):
    table = read_table(files("id,x\n007,1.5\n008,2\n", "February\nX;ID\n3,5;009\n"))
    assert table.find("x").values.tolist() == [1.5, 2, 3.5]
    table.write(tmp_path / "out.csv", LABELS)
    assert (tmp_path / "out.csv").read_text() == 'id,x,cluster\n007,1.5,0\n008,2,1\n009,"3,5",0\n'


def test_workbooks_and_parquet_files_are_joined(files, workbook, tmp_path):
    def parquet(**columns):
        pl.DataFrame(columns).write_parquet(buffer := io.BytesIO())
        return buffer.getvalue()

    sheets = workbook(A=[["x", "y"], [1, 5], [2, 6]]), workbook(B=[["y", "x"], [7, 3.5]])
    for contents in (sheets, (parquet(x=[1, 2], y=[5, 6]), parquet(y=[7], x=[3.5]))):
        read_table(files(*contents)).write(tmp_path / "out", LABELS)
        written = read_table(tmp_path / "out")
        assert [column.values.tolist() for column in written.columns] == [[1, 2, 3.5], [5, 6, 7], [0, 1, 0]]


def test_files_that_differ_are_refused(files, workbook):
    with pytest.raises(InputError, match="part1: Unlike part0, it lacks 'y'"):
        read_table(files("x,y\n1,2\n", "x,z\n1,2\n"))
    with pytest.raises(InputError, match="one format"):
        read_table(files("x,y\n1,2\n", workbook(A=[["x", "y"], [1, 2]])))


def test_a_missing_code_may_be_too_large_for_its_column():
    table = read_table(np.arange(4, dtype=np.float32), ReadOptions(missing=[1e308]))
    assert table.columns[0].values.tolist() == [0, 1, 2, 3]
