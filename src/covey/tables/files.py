"""Which format a file has, where its header is, and how several files make one table."""

import gzip
import os
import zlib
from dataclasses import dataclass
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from covey.tables.delimited import DelimitedText, encode_csv
from covey.tables.frames import Frame, encode_parquet, from_memory, read_npy, read_parquet
from covey.tables.layout import find_header
from covey.tables.recognise import Settled
from covey.tables.source import InputError, ReadOptions, Source, counted, distinct_names, listed, name_key
from covey.tables.workbook import Sheet, encode_xlsx

ENCODERS = {
    ".csv": encode_csv,
    ".tsv": lambda frame: encode_csv(frame, "\t"),
    ".xlsx": encode_xlsx,
    ".parquet": encode_parquet,
}


@dataclass(frozen=True)
class Located:
    """A source, and where its table lies."""

    source: Source
    header: int | None
    start: int  # the first row of the body
    headings: list[str]  # as they were written
    notes: list[str]


def paths_in(data: Any) -> list[Path]:
    """The files that `data` names: none for a frame or an array. A pattern that is no file's name is expanded."""
    items = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return []
    return [path for item in items for path in _matches(Path(item)) or [Path(item)]]


def open_table(data: Any, options: ReadOptions, earlier: Settled) -> Located:
    if not (paths := paths_in(data)):
        return locate(from_memory(data), options, earlier)
    if len(paths) == 1:
        return locate(_open(paths[0], options), options, earlier)
    parts: list[Located] = []
    notes, sizes = [], []
    for path in paths:
        try:
            part = locate(_open(path, options), options, earlier)
            sizes.append(f"{path.name} ({counted(part.source.cells.height - part.start, 'row')})")
            if parts:
                _join(parts[0], part, paths[0].name)
            else:
                parts.append(part)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        notes += [f"{path.name}: {note}" for note in part.notes]
    parts[0].notes[:] = [f"Joined {listed(sizes)}.", *notes]
    return parts[0]


def save(path: Path, content: bytes) -> None:
    """Write a file that is complete before it takes its name."""
    if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
        path.write_bytes(content)
        return
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent, prefix=".covey-") as scratch:
        draft = Path(scratch, path.name)
        draft.write_bytes(content)
        draft.replace(path)


def write_csv(path: Path, frame: pl.DataFrame) -> None:
    """Write a frame as plain CSV in which no text would run as a formula."""
    save(Path(path), encode_csv(frame))


def _matches(pattern: Path) -> list[Path]:
    found = [] if pattern.exists() else glob(str(pattern), recursive=True)  # noqa: PTH207
    return [path for path in map(Path, sorted(found)) if not path.is_dir()]


def _open(path: Path, options: ReadOptions) -> Source:
    try:
        raw = path.read_bytes()
        raw = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if not raw or raw.isspace():
        raise InputError("The file is empty.")
    # Files are often misnamed, so their first bytes decide.
    if raw.startswith(b"PAR1") and (b"\0" in raw or path.suffix.lower() == ".parquet"):
        return read_parquet(raw)
    if raw.startswith(b"\x93NUMPY"):
        return read_npy(raw)
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Sheet(raw, options)
    return DelimitedText(raw, path.suffix.lower(), options)


def locate(source: Source, options: ReadOptions, earlier: Settled) -> Located:
    cells, notes, row = source.cells, list(source.notes), options.header_row
    if isinstance(source, Frame):
        return Located(source, None, 0, source.names, notes)
    if row is not None:
        if not 0 <= row <= cells.height:
            raise InputError(f"--header-row is {row}, but the file has {counted(cells.height, 'row')}.")
        header, start = (row - 1 if row else None), row
    else:
        header, start = _guess_header(cells, earlier, notes)
    unnamed = [f"column {number}" for number in range(1, cells.width + 1)]
    headings = unnamed if header is None else [cell or "" for cell in cells.row(header)]
    return Located(source, header, start, headings, notes)


def _guess_header(cells: pl.DataFrame, earlier: Settled, notes: list[str]) -> tuple[int | None, int]:
    header, start = find_header(cells, earlier.kinds)
    if header is not None and not earlier.has_header and "column 1" not in cells.row(header):
        start, header = header, None
    if header is None:
        notes.append(f"Found no header, and took row {start + 1} as the first row of data (--header-row).")
    elif header:
        notes.append(f"Took row {header + 1} as the header, and skipped the rows above it (--header-row).")
    elif all(cell and cell.isdigit() for cell in cells.row(0)):
        notes.append("Took the numbers in row 1 as the names of the columns (--header-row).")
    return header, start


def _join(first: Located, other: Located, first_name: str) -> None:
    if type(other.source) is not type(first.source):
        raise InputError(f"Its format is not that of {first_name}. Save the files in one format.")
    ours, theirs = ({name_key(name): name for name in distinct_names(part.headings)} for part in (first, other))
    for verb, these, those in (("lacks", ours, theirs), ("has", theirs, ours)):
        if odd := [repr(name) for key, name in these.items() if key not in those]:
            raise InputError(f"Unlike {first_name}, it {verb} {listed(odd)}. The files must have the same columns.")
    positions = {key: position for position, key in enumerate(theirs)}
    first.source.extend(other.source, other.start, [positions[key] for key in ours])
