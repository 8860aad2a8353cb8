"""Compiled kernels on disk: never stale, safe among processes, and cleared of what older sources left."""

import hashlib
import inspect
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.runtime import rtsys

_PACKAGE = Path(__file__).parents[1]


def cache_folder() -> Path:
    """The folder under which compiled kernels are kept."""
    try:
        folder = Path(caching.FunctionCache(cache_folder).cache_path)
    except RuntimeError:
        raise OSError("No folder for compiled kernels can be written to. Name one in NUMBA_CACHE_DIR.") from None
    return _PACKAGE if folder.is_relative_to(_PACKAGE) else folder.parent


class _FirstChoice:
    """The folder that Numba tries first, even if it is read-only: an image may hold it ready filled."""

    @staticmethod
    def from_function(function: Callable[..., Any], source: str) -> Any:
        named = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        return (caching.UserProvidedCacheLocator if named else caching.InTreeCacheLocator)(function, source)


class KernelCache(caching.FunctionCache):
    """Saves in the first folder that can be written to, and loads from there or from the first choice."""

    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes: Any = (*caching.CompileResultCacheImpl._locator_classes, _FirstChoice)

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _FilePerEntry(self.cache_path, function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import its whole compiler, which machine code does not need."""
        with suppress(Exception):  # absent or damaged: compile again
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full or read-only disk means uncached
            super().save_overload(sig, data)


class _FilePerEntry(caching.IndexDataCacheFile):
    """Files named MODULE.KERNEL.STAMP.KEY.nbc. Numba's shared index can mix up entries that two processes save."""

    def __init__(self, folder: str, function: Callable[..., Any]) -> None:
        source = Path(inspect.getfile(function))
        self.folder, self.module, self.stamp = Path(folder), source.stem, _source_stamp(source)
        self.kernel = f"{function.__name__.strip('<>')}-{function.__code__.co_firstlineno}"
        self.first_choice = Path(_FirstChoice.from_function(function, str(source)).get_cache_path())
        super().__init__(folder, f"{self.module}.{self.kernel}", self.stamp)

    def load(self, key: Any) -> Any:
        own = self.folder / self._name(key)
        return pickle.loads((own if own.exists() else self.first_choice / own.name).read_bytes())

    def save(self, key: Any, data: Any) -> None:
        for entry in self.folder.glob(f"{self.module}.*.nbc"):
            if self.stamp not in entry.name:
                entry.unlink(missing_ok=True)
        self._save_data(self._name(key), data)

    def _name(self, key: Any) -> str:
        """Builds for other CPUs, Pythons and Numbas differ by key, so they can share a folder."""
        build = sys.implementation.cache_tag, numba.__version__, numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
        return f"{self.module}.{self.kernel}.{self.stamp}.{_digest(f'{build} {key}'.encode())}.nbc"


@cache
def _source_stamp(path: Path) -> str:
    """Numba watches only a kernel's own file, but a kernel holds code and constants from all that it imports."""
    sources = [path]
    for source in sources:
        sources += [imported for imported in _imports(source) if imported not in sources]
    return _digest(b"".join(source.read_bytes() for source in sources))


@cache
def _imports(source: Path) -> list[Path]:
    found = []
    for module, names in re.findall(r"^from covey\.(\S+) import (\([^)]*|.*)", source.read_text("utf-8"), re.MULTILINE):
        home = _PACKAGE.joinpath(*module.split("."))
        found += [home / name for name in ["__init__", *re.findall(r"\w+", names)]] if home.is_dir() else [home]
    return [path for stem in found if (path := stem.with_suffix(".py")).exists()]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
