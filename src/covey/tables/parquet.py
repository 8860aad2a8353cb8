"""Parquet, whose columns come with their names and types."""

import io
from pathlib import Path

import polars as pl

from covey.tables.source import InputError


class Parquet:
    def __init__(self, raw: bytes | pl.DataFrame) -> None:
        try:
            self.cells = pl.read_parquet(raw) if isinstance(raw, bytes) else raw
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(f"The file is damaged or not Parquet ({str(error).splitlines()[0]}).") from None
        self.suffix = ".parquet"
        self.notes: list[str] = []

    def write(self, path: Path, header: int | None, added: pl.DataFrame) -> None:
        # Built in memory, so that a full disk raises a plain OSError below.
        buffer = io.BytesIO()
        self.cells.hstack(added).write_parquet(buffer)
        path.write_bytes(buffer.getvalue())
