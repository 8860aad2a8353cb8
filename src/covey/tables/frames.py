"""Tables whose columns come with their types: Parquet, .npy, data frames and arrays."""

import io
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self

import numpy as np
import polars as pl

from covey.tables.delimited import encode_csv
from covey.tables.kinds import Verdict
from covey.tables.source import InputError, as_text, cell_text, distinct_names


class Frame:
    """`original` is written back, and `cells` is what is read: a vector is a column for each of its numbers."""

    separator = ","  # or that of the text file from which the cells were taken
    is_part = False  # of a larger table, so that it may be without any data

    def __init__(self, original: pl.DataFrame, suffix: str | None = None, pandas: Any = None) -> None:
        self.original, self.pandas = original, pandas
        self.suffix = suffix or (".parquet" if any(dtype.is_nested() for dtype in original.dtypes) else ".csv")
        self.notes: list[str] = []
        self.stored: dict[str, Verdict] = {
            name: ("category", "stored as one")
            for name, dtype in original.schema.items()
            if dtype in (pl.Categorical, pl.Enum, pl.Boolean)
        }
        self._flatten()

    def _flatten(self) -> None:
        parts = [(column.name, part) for column in self.original for part in _plain_columns(column.alias(""))]
        self.names = [name + part.name for name, part in parts]
        self.cells = pl.DataFrame([part.alias(str(position)) for position, (_, part) in enumerate(parts)])

    def extend(self, other: Self, start: int, order: list[int]) -> None:
        try:
            theirs = other.original if self.names == other.names else other.original.select(self.original.columns)
            self.original = pl.concat([self.original, theirs], how="vertical_relaxed")
        except pl.exceptions.PolarsError as error:
            raise InputError(f"The files' columns differ in name or type ({_first_line(error)}).") from None
        self._flatten()

    def encode(self, header: int | None, names: list[str], added: pl.DataFrame, is_worded: Iterable[bool]) -> bytes:
        return (encode_parquet if self.suffix == ".parquet" else encode_csv)(self.original.hstack(added))

    def labelled(self, added: pl.DataFrame) -> Any:
        if self.pandas is None:
            return self.original.hstack(added)
        frame, lower_levels = self.pandas.copy(deep=False), [""] * (self.pandas.columns.nlevels - 1)
        for column in added:
            frame[(column.name, *lower_levels) if lower_levels else column.name] = column.to_numpy()
        return frame


def read_parquet(raw: bytes) -> Frame:
    try:
        return Frame(pl.read_parquet(raw), ".parquet")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"The file is damaged or not Parquet ({_first_line(error)}).") from None


def encode_parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


def read_npy(raw: bytes) -> Frame:
    try:
        array = np.load(io.BytesIO(raw), allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"The .npy file is damaged or holds Python objects ({_first_line(error)}).") from None
    return _from_array(array)


def from_memory(data: Any) -> Frame:
    if isinstance(data, Frame):
        return data
    # Whoever holds a pandas frame has imported pandas, and nobody else needs it.
    if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame | pandas.Series):
        return _from_pandas(pandas.DataFrame(data))
    if isinstance(data, pl.Series):
        return Frame(data.to_frame(data.name or "column 1"))
    if isinstance(data, pl.LazyFrame):
        return Frame(data.collect())
    if isinstance(data, list | tuple) and len({len(row) for row in data if isinstance(row, list | tuple)}) > 1:
        raise InputError("The rows differ in length.")
    try:
        if isinstance(data, np.ndarray | list | tuple) and not any(isinstance(row, dict) for row in data[:1]):
            return _from_array(data if isinstance(data, np.ndarray) else np.array(data, dtype=object))
        return Frame(pl.DataFrame(data, infer_schema_length=None))
    except (TypeError, IndexError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"Cannot make a table of this {type(data).__name__} ({_first_line(error)}). "
            "Give a path, a data frame or a dense array."
        ) from None


def _from_array(array: np.ndarray) -> Frame:
    if array.dtype.names and array.ndim == 1:
        return Frame(pl.DataFrame([_series(name, array[name]) for name in array.dtype.names]))
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"An array must have rows and columns, but this one has the shape {array.shape}.")
    columns = np.asanyarray(array).reshape(len(array), -1).T
    frame = Frame(pl.DataFrame([_series(f"column {number}", column) for number, column in enumerate(columns, 1)]))
    if all(dtype.is_numeric() for dtype in frame.original.dtypes):
        frame.stored = dict.fromkeys(frame.names, ("number", "part of an array"))
    return frame


def _from_pandas(data: Any) -> Frame:
    index = data.index
    levels = [] if index.names == [None] and index.dtype.kind in "iu" else range(index.nlevels)
    columns = [index.get_level_values(level).to_series() for level in levels] + [cells for _, cells in data.items()]
    headings = ["index" if name is None else name for name in index.names[: len(levels)]] + list(data.columns)
    written = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in headings]
    # The frame's own columns keep their names, and its index gives way.
    own = distinct_names(written[len(levels) :])
    names = distinct_names(written[: len(levels)], beside=own) + own
    arrays = [
        cells.to_numpy()
        if isinstance(cells.dtype, np.dtype) and cells.dtype != object
        else cells.astype(object).where(cells.notna().to_numpy(), None).to_numpy()
        for cells in columns
    ]
    frame = Frame(pl.DataFrame(list(map(_series, names, arrays, strict=True))), pandas=data)
    for name, cells in zip(names, columns, strict=True):
        if cells.dtype.name == "category":
            frame.stored[name] = "category", "stored as one"
    frame.stored.update(dict.fromkeys(names[: len(levels)], ("id", "the frame's index")))
    return frame


def _series(name: str, array: np.ndarray) -> pl.Series:
    kind = array.dtype.kind
    if kind in "cV":
        raise InputError(f"Column {name!r} holds values of type {array.dtype}, which cannot be clustered.")
    if kind in "biuf" and not np.ma.is_masked(array):
        native = np.float64 if kind == "f" and array.itemsize not in (4, 8) else array.dtype.newbyteorder("=")
        return pl.Series(name, np.ascontiguousarray(array, dtype=native), nan_to_null=True)
    if kind in "Mm":
        return pl.Series(name, array.astype(f"{kind}8[us]"))
    cells = (array.astype(str) if kind == "S" else array).tolist()
    # polars would force cells of mixed types into the first one's.
    if len(set(map(type, cells)) - {type(None)}) <= 1:
        with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            if (series := pl.Series(name, cells)).dtype != pl.Object:
                return series
    return pl.Series(name, list(map(cell_text, cells)), pl.String)


def _plain_columns(column: pl.Series) -> list[pl.Series]:
    """Reduce a nameless column to numbers, dates, truth values or text."""
    dtype = column.dtype
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        lists = column.cast(pl.List(dtype.inner))
        if len(lengths := lists.list.len().drop_nulls().unique()) == 1 and lengths[0]:
            return [lists.list.get(i).alias(f"[{i}]") for i in range(lengths[0])]
    if dtype == pl.Duration:
        return [column.dt.total_microseconds() / 1e6]
    return [column if dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Boolean) else as_text(column)]


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]
