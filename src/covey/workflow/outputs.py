"""Writing that loses nothing: files appear whole or not at all, and replace others only on request."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from covey.tables.source import InputError

RESULTS = ["summary.json", "clusters.csv", "model.covey", "report.html"]
RESULTS += [f"labelled.{suffix}" for suffix in ("csv", "tsv", "xlsx", "parquet")]

type Writer = Callable[[Path], object]


def write_folder(
    folder: Path | None, stem: str, writers: Mapping[str, Writer], inputs: Sequence[Path], overwrite: bool
) -> list[Path]:
    """Write a run's files, by default into a new folder, and remove what is left of the run that they replace."""
    with _writing_to(folder), _new(f"{stem}-clusters", "", Path.mkdir, Path.rmdir, unless=folder) as folder:
        earlier = check_folder(folder, inputs, overwrite)
        written = _write_together(folder, writers)
        for stale in set(earlier) - set(written):
            shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
    return written


def write_file(path: Path, writer: Writer, inputs: Sequence[Path], overwrite: bool) -> Path:
    check_file(path, inputs, overwrite)
    with _writing_to(path):
        return _write_together(path.parent, {path.name: writer})[0]


def write_new_file(stem: str, suffix: str, writer: Writer) -> Path:
    """Write into the working folder, under a name that is not taken."""
    with _writing_to(None), _new(stem, suffix, lambda path: path.touch(exist_ok=False), Path.unlink) as path:
        return write_file(path, writer, [], overwrite=True)


def check_folder(folder: Path, inputs: Sequence[Path], overwrite: bool) -> list[Path]:
    """The earlier results that writing to `folder` would replace, if they may be replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and --out must name a folder.")
    earlier = [folder / name for name in RESULTS if (folder / name).exists()]
    for allowed in (True, overwrite):  # An input among them is the graver fault, so it is told first.
        for path in earlier:
            check_file(path, inputs, allowed)
    return earlier


def check_file(path: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    if not path.exists():
        return
    if not path.is_file() and not _is_partitioned(path):
        raise InputError(f"{path} is {'a folder' if path.is_dir() else 'not an ordinary file'}. Name another --out.")
    if any(source.exists() and any(map(path.samefile, [source, source.resolve().parent])) for source in inputs):
        raise InputError(f"Writing {path} would replace the input. Name another --out.")
    if not overwrite:
        raise InputError(f"{path} already exists. Replace it with --overwrite, or name another --out.")


def _write_together(folder: Path, writers: Mapping[str, Writer]) -> list[Path]:
    """Every file is complete before any takes its name."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".covey-") as scratch:
        for name, write in writers.items():
            write(Path(scratch, name))
        return [_replace(Path(scratch, name), folder / name) for name in writers]


def _replace(draft: Path, path: Path) -> Path:
    """A folder can neither replace nor be replaced, so the old one is moved to go with the scratch folder."""
    if path.exists() and (path.is_dir() or draft.is_dir()):
        path.rename(draft.with_name(f"{draft.name}.old"))
    return draft.replace(path)


def _is_partitioned(path: Path) -> bool:
    """Whether this is a folder that workers wrote, with nothing else in it."""
    names = [part.name for part in path.iterdir()] if path.is_dir() else []
    return bool(names) and all(re.fullmatch(r"part-\d+\.parquet", name) for name in names)


@contextmanager
def _new(stem: str, suffix: str, create: Writer, remove: Writer, unless: Path | None = None) -> Iterator[Path]:
    """A path that was free, and is freed again on failure. Creating it is the test, so two runs cannot share one."""
    if unless:
        yield unless
        return
    for number in count(1):
        path = Path(f"{stem}-{number}{suffix}" if number > 1 else stem + suffix)
        with suppress(FileExistsError):
            create(path)
            break
    try:
        yield path
    except BaseException:
        remove(path)
        raise


@contextmanager
def _writing_to(place: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {place or 'the working folder'}: {error.strerror or error}.") from None
