"""A zip of JSON and arrays. It may come from anyone, so reading it runs nothing and unpacks a bounded amount."""

import io
import json
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np

INDEX = "model.json"
MOST_BYTES, MOST_JSON_BYTES = 2**30, 2**26
# What zipfile, json and NumPy's header parser raise on bad bytes. RuntimeError covers passwords and deep nesting.
DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, TypeError, OverflowError, SyntaxError, TokenError)

type Arrays = dict[str, np.ndarray]


def write_archive(path: Path, data: dict[str, Any], arrays: Arrays) -> None:
    """The same contents give the same bytes, since no entry has a date."""
    with ZipFile(path, "w") as archive:
        archive.writestr(ZipInfo(INDEX), json.dumps(data, indent=1, allow_nan=False), ZIP_DEFLATED)
        for name, array in arrays.items():
            np.save(buffer := io.BytesIO(), array, allow_pickle=False)
            archive.writestr(ZipInfo(f"{name}.npy"), buffer.getvalue(), ZIP_DEFLATED)


def read_archive(path: Path) -> tuple[Any, Arrays]:
    """Raises one of `DAMAGE`, KeyError for a missing index, or OSError."""
    with ZipFile(path) as archive:
        entries = archive.infolist()
        if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
            raise ValueError("it is packed by an unknown method")  # zipfile cannot bound the others
        if sum(entry.file_size for entry in entries) > MOST_BYTES or archive.getinfo(INDEX).file_size > MOST_JSON_BYTES:
            raise ValueError("it unpacks to more than any model does")
        data = json.loads(_unpacked(archive, archive.getinfo(INDEX)), parse_constant=_refuse_constant)
        json.dumps(data, ensure_ascii=False).encode()  # JSON can spell half a character, which no table or query holds.
        stored = [entry for entry in entries if entry.filename.endswith(".npy")]
        return data, {entry.filename.removesuffix(".npy"): _array(_unpacked(archive, entry)) for entry in stored}


def _unpacked(archive: ZipFile, entry: ZipInfo) -> bytes:
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)  # Without a size, zipfile would unpack all there is and then trim it.


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it holds {name}")


def _array(raw: bytes) -> np.ndarray:
    """Unlike `np.load`, this cannot be made to allocate whatever a header claims."""
    file = io.BytesIO(raw)
    np.lib.format.read_magic(file)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind not in "fiub":
        raise ValueError("an array holds something other than numbers")
    values = np.frombuffer(raw, dtype, offset=file.tell()).reshape(shape, order="F" if by_column else "C")
    return values.astype(dtype.newbyteorder("="), order="C")
