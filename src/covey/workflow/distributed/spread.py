"""Many files as one table, of which only the workers ever hold more than a sample."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from dask.delayed import Delayed

from covey.compute.progress import report
from covey.kmeans.dask.tasks import each, gathered
from covey.tables.frames import Frame
from covey.tables.source import InputError, ReadOptions, listed, name_key
from covey.tables.table import Table, read_table
from covey.workflow.distributed.pieces import Piece, naming, reading, survey

SAMPLE_ROWS, SAMPLE_CELLS, FEWEST_SAMPLED = 100_000, 2**22, 2_000


class Reader(NamedTuple):
    """How the cells of any piece, or of a sample, are read and typed alike."""

    schema: pl.Schema
    separator: str  # of text files, which says whether a comma may be the decimal mark
    options: ReadOptions

    def cells(self, piece: Piece, rows: np.ndarray | slice = slice(None)) -> pl.DataFrame:
        with reading(piece.path):
            frame = _ordered(piece.read(self.options), self.schema.names())[rows]
            return frame if frame.schema == self.schema else frame.cast(self.schema)

    def typed(self, cells: pl.DataFrame, is_part: bool = False) -> Table:
        frame = Frame(cells, ".parquet")
        frame.separator, frame.is_part = self.separator, is_part
        return read_table(frame, self.options)

    def apply(self, function: Callable[[Table, int], Any], piece: Piece, first_row: int) -> Any:
        cells = self.cells(piece)
        with naming(piece.path):
            return function(self.typed(cells, is_part=True), first_row)


class Spread(NamedTuple):
    pieces: list[Piece]
    starts: np.ndarray  # each piece's first row, and then the table's height
    reader: Reader
    notes: list[str]

    @property
    def height(self) -> int:
        return int(self.starts[-1])

    def settled_as(self, settled: dict[str, Any]) -> Spread:
        """With every piece typed by these decisions."""
        options = replace(self.reader.options, kinds={}, settled=settled)
        return self._replace(reader=self.reader._replace(options=options))

    def each(self, function: Callable[[Table, int], Any]) -> list[Delayed]:
        """Lazily, ``function(table, number of its first row)`` of each piece."""
        return each(partial(self.reader.apply, function), self.pieces, self.starts[:-1].tolist())

    def fair_rows(self, seed: int) -> np.ndarray:
        """The numbers of some rows. All are equally likely, however the files divide them."""
        width = Frame(self.cells(np.zeros(1, int))).cells.width
        size = min(self.height, SAMPLE_ROWS, max(SAMPLE_CELLS // width, FEWEST_SAMPLED))
        return np.sort(np.random.default_rng(seed).choice(self.height, size, replace=False))

    def cells(self, rows: np.ndarray) -> pl.DataFrame:
        """The rows with these rising numbers."""
        report("sampling", 0, 1)
        by_piece = np.split(rows, rows.searchsorted(self.starts[1:-1]))
        wanted = [number for number, own in enumerate(by_piece) if len(own)]
        pieces, picks = [self.pieces[at] for at in wanted], [by_piece[at] - self.starts[at] for at in wanted]
        return pl.concat(gathered(each(self.reader.cells, pieces, picks)), rechunk=True)


def open_spread(paths: Sequence[Path], options: ReadOptions) -> Spread:
    report("reading", 0, 1)
    surveys = gathered(each(partial(survey, options), [path.absolute() for path in paths]))
    pieces = [piece for found in surveys for piece in found.pieces]
    unknown = [piece for found in surveys if found.heights is None for piece in found.pieces]
    counted = iter(gathered(each(partial(_count, options), unknown)))
    heights = [height for found in surveys for height in found.heights or [next(counted) for _ in found.pieces]]
    if not any(heights):
        raise InputError("The table has no rows of data.")
    reader = Reader(_common_schema([found.columns for found in surveys], paths), surveys[0].separator or ",", options)
    notes = list(dict.fromkeys(note for found in surveys for note in found.notes))
    return Spread(list(compress(pieces, heights)), np.cumsum([0, *filter(None, heights)]), reader, notes)


def _common_schema(frames: list[pl.DataFrame], paths: Sequence[Path]) -> pl.Schema:
    """The first file's columns, in types that hold every file's cells."""
    common = frames[0]
    for frame, path in zip(frames, paths, strict=True):
        if odd := sorted(set(map(name_key, common.columns)) ^ set(map(name_key, frame.columns))):
            names = listed(list(map(repr, odd)))
            raise InputError(f"{path} and {paths[0].name} differ in {names}. The files must have the same columns.")
        with naming(path):
            common = pl.concat([common, _ordered(frame, common.columns)], how="vertical_relaxed")
    return common.schema


def _ordered(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    own = {name_key(name): name for name in frame.columns}
    return frame if frame.columns == names else pl.DataFrame({name: frame[own[name_key(name)]] for name in names})


def _count(options: ReadOptions, piece: Piece) -> int:
    with reading(piece.path):
        return piece.read(options).height
