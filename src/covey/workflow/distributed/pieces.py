"""A file as pieces that a worker can read one at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from covey.tables.delimited import DelimitedText
from covey.tables.files import Located, locate, open_table
from covey.tables.frames import Frame, from_memory
from covey.tables.recognise import Settled
from covey.tables.source import InputError, ReadOptions, distinct_names

# Reading and labelling a piece takes some ten times its size.
PIECE_CELLS, PIECE_BYTES = 2**21, 2**24
HEAD_BYTES = 2**18  # of a text file: all that its dialect and header are told from

# A quote opens a cell only at the cell's start, so the one in 5" does not.
_QUOTED = re.compile(rb'(?:(?<![^,;\t|\n])|(?<=[,;\t|] ))"(?:[^"]++|"")*+("?)')


class Whole(NamedTuple):
    """A small file, or one that cannot be entered in the middle."""

    path: Path

    def read(self, options: ReadOptions) -> pl.DataFrame:
        return _body(open_table(self.path, options, Settled.from_data(options.settled)))


class ParquetRows(NamedTuple):
    path: Path
    start: int
    stop: int

    def read(self, options: ReadOptions) -> pl.DataFrame:
        return _scan(self.path)[self.start : self.stop].collect()


class ArrayRows(NamedTuple):
    path: Path
    start: int
    stop: int

    def read(self, options: ReadOptions) -> pl.DataFrame:
        return from_memory(np.load(self.path, mmap_mode="r")[self.start : self.stop]).original


class TextLines(NamedTuple):
    """Whole records. They are read behind the file's head, so that every piece is taken for the same dialect."""

    path: Path
    head: int  # bytes
    start: int
    stop: int
    skipped: int  # rows
    names: list[str]

    def read(self, options: ReadOptions) -> pl.DataFrame:
        with self.path.open("rb") as file:
            head = file.read(self.head)
            file.seek(self.start)
            cells = DelimitedText(head + file.read(self.stop - self.start), self.path.suffix.lower(), options).cells
        return cells.slice(self.skipped).rename(dict(zip(cells.columns, self.names, strict=True)))


type Piece = Whole | ParquetRows | ArrayRows | TextLines


class Survey(NamedTuple):
    pieces: list[Piece]
    heights: list[int] | None  # unless only reading will tell
    columns: pl.DataFrame  # without rows
    separator: str | None
    notes: list[str]


def survey(options: ReadOptions, path: Path) -> Survey:
    with reading(path), path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        if head.startswith(b"PAR1") and b"\0" in head:
            return _in_rows(ParquetRows, path, _scan(path).select(pl.len()).collect().item(), options)
        if head.startswith(b"\x93NUMPY"):
            return _in_rows(ArrayRows, path, len(np.load(path, mmap_mode="r")), options)
        earlier = Settled.from_data(options.settled)
        if path.stat().st_size <= PIECE_BYTES or b"\0" in head or b"\n" not in head:
            body = _body(found := open_table(path, options, earlier))
            return Survey([Whole(path)], [body.height], body.clear(), _separator(found), found.notes)
        file.seek(0)
        head = _records(file, HEAD_BYTES)
        found, cuts = locate(DelimitedText(head, path.suffix.lower(), options), options, earlier), [len(head)]
        while _records(file, PIECE_BYTES):
            cuts.append(file.tell())
        body = _body(found)
        pieces: list[Piece] = []
        for start, stop in pairwise(cuts if len(cuts) > 1 else cuts * 2):
            skipped = found.source.cells.height if pieces else found.start
            pieces.append(TextLines(path, len(head), start, stop, skipped, body.columns))
        return Survey(pieces, None, body.clear(), _separator(found), found.notes)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Among many files, an error must say which."""
    try:
        yield
    except (ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path}: {error}".splitlines()[0]) from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        with naming(path):
            yield
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name its files with a pattern, such as '{path / '*'}'.") from None
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"A worker cannot read {path}: {reason}. Workers must see the same files.") from None


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _in_rows(kind: type[ParquetRows | ArrayRows], path: Path, height: int, options: ReadOptions) -> Survey:
    first = kind(path, 0, 1).read(options)
    step = max(1, PIECE_CELLS // max(Frame(first).cells.width, 8))  # A vector is a column for each of its numbers.
    ranges = list(pairwise([*range(0, height, step), height]))
    heights = [stop - start for start, stop in ranges]
    return Survey([kind(path, *rows) for rows in ranges], heights, first.clear(), None, [])


def _body(found: Located) -> pl.DataFrame:
    if isinstance(found.source, Frame):
        return found.source.original
    cells = found.source.cells.slice(found.start)
    return cells.rename(dict(zip(cells.columns, distinct_names(found.headings), strict=True)))


def _separator(found: Located) -> str | None:
    return found.source.separator if isinstance(found.source, DelimitedText) else None


def _records(file: BinaryIO, size: int) -> bytes:
    """The next `size` bytes or more, up to the end of a line that is neither blank nor inside quotes."""
    text, more = b"", size
    while addition := file.read(more) + file.readline():
        text += addition
        is_open = b'"' in text and any(not match[1] for match in _QUOTED.finditer(text))
        if not is_open and not (b"\n" + text[-3:]).endswith((b"\n\n", b"\n\r\n")):
            break
        more = max(len(text) - size, 0)  # doubling, so that a quote that never closes costs no search at each line
    return text
