"""A clustered table, and the folder that it is written to."""

import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.compute.progress import report
from covey.tables.source import InputError
from covey.tables.table import Table

OUTPUTS = ["summary.json", "labelled.csv", "labelled.tsv", "labelled.xlsx", "labelled.parquet"]


@dataclass(frozen=True)
class Result:
    path: Path
    table: Table
    labels: NDArray[np.intp]  # one for each row under the header
    summary: dict[str, Any]

    def write(self, folder: Path | None = None, overwrite: bool = False) -> list[Path]:
        """Write the labelled file and the summary, by default into a new folder, and return their paths."""
        report("writing", 0, 1)
        try:
            folder = folder or _new_folder(self.path.stem)
            earlier = check_folder(folder, self.path, overwrite)
            folder.mkdir(parents=True, exist_ok=True)
            written = self._write_files(folder)
            for stale in set(earlier) - set(written):
                stale.unlink()
        except OSError as error:
            raise InputError(f"Cannot write to {folder or 'the working folder'}: {error.strerror}.") from None
        return written

    def _write_files(self, folder: Path) -> list[Path]:
        # Both files are complete before either takes its name.
        with TemporaryDirectory(dir=folder, prefix=".covey-") as scratch:
            labelled, summary = Path(scratch, f"labelled{self.table.source.suffix}"), Path(scratch, "summary.json")
            self.table.write(labelled, pl.DataFrame({"cluster": self.labels}))
            summary.write_text(json.dumps(self.summary, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
            return [file.replace(folder / file.name) for file in (labelled, summary)]


def check_folder(folder: Path, source: Path, overwrite: bool) -> list[Path]:
    """Return the earlier results that writing to `folder` would replace, or refuse to replace them."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and --out must name a folder.")
    earlier = [folder / name for name in OUTPUTS if (folder / name).exists()]
    if source.exists() and any(file.samefile(source) for file in earlier):
        raise InputError(f"Writing to {folder} would replace the input. Name another folder with --out.")
    if earlier and not overwrite:
        raise InputError(f"{earlier[0]} already exists. Replace it with --overwrite, or name another --out.")
    return earlier


def _new_folder(stem: str) -> Path:
    numbers = count(2)
    folder = Path(f"{stem}-clusters")
    while True:
        # Creating it is the test, so that two runs at once cannot choose the same one.
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        folder = Path(f"{stem}-clusters-{next(numbers)}")
