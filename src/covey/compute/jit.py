"""The compile policy for every kernel: Numba's pipeline, without the work that kernels never need."""

import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from covey.compute.cache import KernelCache

COMPILING = "covey: compiling for this CPU. Later runs will not wait for it."

# Kernels allocate nothing, so they need no reference counting (_nrt), which halves the time to compile them.
_POLICY: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# These serve `with`, closures, array expressions and Numba's own inlining, none of which a kernel may use.
_IDLE_PASSES = {"with_lifting", "inline_closure_likes", "nopython_rewrites"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial function that Python calls. It releases the GIL and is cached on disk."""
    compiled: Any = numba.njit(nogil=True, pipeline_class=_LeanCompiler, **_POLICY)(function)
    with suppress(RuntimeError, OSError):  # no source file, or no folder that Numba may use
        compiled._cache = KernelCache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, and that becomes part of them."""
    policy: dict[str, Any] = {**_POLICY, "forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(pipeline_class=_LeanCompiler, **policy)(function)


class _KernelLibrary(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # it only unpacks Python's arguments, at length
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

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


class _Typing:
    """A typing context that remembers. Numba searches all its templates again for each `a + b` that it meets."""

    def __init__(self, context: Any) -> None:
        self._context, self._signatures = context, dict[Any, Any]()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        call = function, tuple(arguments), tuple(dict(keywords).items())
        if self._signatures.get(call) is None:
            self._signatures[call] = self._context.resolve_function_type(function, arguments, keywords)
        return self._signatures[call]


_typing_for = cache(_Typing)


class _LeanCompiler(Compiler):
    """Numba optimises each function three times, and makes machine code even for one that is only ever inlined.

    Here a kernel is optimised once, with its helpers in place. Should Numba rename a pass or a method that is
    overridden here, compiling only takes longer.
    """

    def define_pipelines(self) -> Any:
        pipelines = super().define_pipelines()
        for pipeline in pipelines:
            pipeline.passes = [entry for entry in pipeline.passes if entry[0].name() not in _IDLE_PASSES]
        return pipelines

    def compile_extra(self, function: Any) -> Any:
        _tell_terminal()
        library = _InlineLibrary if self.state.flags.forceinline else _KernelLibrary
        self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        self.state.typingctx = _typing_for(self.state.typingctx)
        collecting = gc.isenabled()
        gc.disable()  # compiling makes objects so fast that the collector would scan the whole heap again and again
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


@cache
def _tell_terminal() -> None:
    with suppress(AttributeError, OSError, ValueError):  # standard error may be absent or closed
        if sys.stderr.isatty():
            print(COMPILING, file=sys.stderr)
