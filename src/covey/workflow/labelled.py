"""A table with the columns that covey adds to it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.tables.table import Table
from covey.workflow.outputs import write_file, write_new_file


@dataclass(frozen=True, eq=False, repr=False)
class Labelled:
    source: Table
    added: pl.DataFrame  # under covey's own names, whichever of them the table has already
    files: list[Path]  # none for a frame
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.summary['rows']:,} rows in {self.summary['k']:,} clusters>"

    @cached_property
    def labels(self) -> np.ndarray:
        """Each row's cluster, or -1 if it was set aside."""
        return self.added["cluster"].to_numpy(writable=True)

    @cached_property
    def table(self) -> Any:
        """Every row and cell with the added columns: a pandas frame if one was given, and otherwise a polars one."""
        return self.source.labelled(self.added)

    @property
    def _stem(self) -> str:
        return stem_of(self.files)

    def _write_table(self, path: Path) -> None:
        self.source.write(path, self.added)


class Assignment(Labelled):
    """New rows as a model labelled them: `labels`, `table`, and a `summary` of each cluster's share then and now."""

    def write(self, path: str | Path | None = None, overwrite: bool = False) -> Path:
        """Write the labelled rows, by default to a new file in the working folder, and return its path."""
        if path is None:
            return write_new_file(f"{self._stem}-labelled", self.source.suffix, self._write_table)
        return write_file(Path(path), self._write_table, self.files, overwrite)


def stem_of(files: list[Path]) -> str:
    """What the results are named after."""
    return Path(files[0].name.removesuffix(".gz")).stem if files else "table"
