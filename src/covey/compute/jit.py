"""The compile policy for every kernel, and a cache that is never stale."""

import gc
import hashlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Kernels allocate nothing, so they need no reference counting (_nrt), which halves the time to compile them.
_POLICY: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial function that Python calls. It releases the GIL and is cached on disk."""
    compiled: Any = numba.njit(nogil=True, pipeline_class=_LeanCompiler, **_POLICY)(function)
    with suppress(RuntimeError):  # Numba found no folder that it can write to
        compiled._cache = _KernelCache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, and that becomes part of them."""
    policy: dict[str, Any] = {**_POLICY, "forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(pipeline_class=_LeanCompiler, **policy)(function)


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _InlineLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        """Left to the kernels that take this code in."""

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps the copy that kernels get
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM makes no machine code for these
        super()._finalize_specific()


class _LeanCompiler(Compiler):
    """Numba optimises each function three times, and makes machine code even for one that is only ever inlined.

    Here a kernel is optimised once, with its helpers in place. Should Numba rename a method that the libraries
    override, compiling only takes longer.
    """

    def compile_extra(self, function: Any) -> Any:
        library = _InlineLibrary if self.state.flags.forceinline else _KernelLibrary
        self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # compiling makes objects so fast that the collector would scan the whole heap again and again
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


@cache
def _source_stamp(path: Path) -> str:
    """Numba watches only a kernel's own file, but a kernel holds code and constants from all that it imports."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())  # type: ignore[attr-defined]
    sources = [path]
    for source in sources:
        digest.update(text := source.read_bytes())
        for package, module in re.findall(rb"^from covey\.(\w+)(?:\.| import )(\w+)", text, re.MULTILINE):
            imported = _PACKAGE / package.decode() / f"{module.decode()}.py"
            if imported not in sources and imported.exists():
                sources.append(imported)
    return digest.hexdigest()


class _FilePerEntry(IndexDataCacheFile):
    """Files named by what they hold. Numba's shared index can mix up entries that two processes save at once."""

    def _name(self, key: Any) -> str:
        digest = hashlib.sha256(f"{self._source_stamp} {key}".encode())
        return self._data_name(int(digest.hexdigest()[:16], 16))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # absent or damaged: compile again
            return self._load_data(self._name(key))

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name(key), data)


class _KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _source_stamp(Path(inspect.getfile(function)))
        self._cache_file = _FilePerEntry(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full or read-only disk means uncached
            super().save_overload(sig, data)
