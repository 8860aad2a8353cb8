"""A SIMD vector type for Numba kernels, in portable LLVM instructions.

A `Vector` holds one value per lane and supports arithmetic, comparisons (which give masks), `&`, `|` and indexing.
A scalar beside a vector stands for that value in every lane, in the vector's type. Arrays are C-contiguous, and an
index is an integer or a tuple that names the first of consecutive elements.
"""

import math
import operator
from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic as _intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _intrinsic(prefer_literal=True)

_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
FEATURES = {feature[1:] for feature in _FEATURES.split(",") if feature.startswith("+")}

# A vector spans two registers on x86 and four on Arm, so that each broadcast value is used more than once.
VECTOR_BYTES = 128 if "avx512f" in FEATURES else 64 if "avx" in FEATURES or not _TRIPLE.startswith("x86") else 32
REGISTER_BYTES = 64 if "avx512f" in FEATURES else 32 if "avx" in FEATURES else 16
LANES = VECTOR_BYTES // 4  # of float32 or int32
DOUBLE_LANES = VECTOR_BYTES // 8  # of float64

_INT32 = ir.IntType(32)


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    buffer = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, buffer, -addressof(c_char.from_buffer(buffer.data)) % 64)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype, self.lanes = dtype, lanes or VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype} x {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


# Building blocks for intrinsics. They take and give LLVM values.


def call(builder: Any, name: str, *arguments: Any, returns: Any = None) -> Any:
    """Call the LLVM intrinsic `name`, overloaded on the type of its first argument."""
    kind = arguments[0].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if isinstance(kind, ir.VectorType) else kind.intrinsic_name
    signature = ir.FunctionType(returns or kind, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), arguments)


def shuffle(builder: Any, left: Any, right: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes)))


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined), scalar, _INT32(0))
    return shuffle(builder, first, first, [0] * lanes)


def address(context: Any, builder: Any, kind: Any, array: Any, index: list[Any], span: int = 1) -> Any:
    """The address of ``array[index]``. With bounds checking on, `span` elements from there must exist."""
    parts = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(span - 1))]
        cgutils.get_item_pointer(context, builder, kind, parts, last, boundscheck=True)
    return cgutils.get_item_pointer(context, builder, kind, parts, index)


def read(builder: Any, at: Any, element: Any, lanes: int) -> Any:
    kind = ir.VectorType(element, lanes)
    return builder.load(builder.bitcast(at, kind.as_pointer()), align=1, typ=kind)


def _masked(builder: Any, action: str, kind: Any, returns: Any, arguments: list[Any]) -> Any:
    name = f"llvm.masked.{action}.v{kind.count}{kind.element.intrinsic_name}.p0"
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    numbers = ir.Constant(ir.VectorType(_INT32, lanes), list(range(lanes)))
    return builder.icmp_signed("<", numbers, broadcast(builder, builder.trunc(count, _INT32), lanes))


def read_some(builder: Any, at: Any, count: Any, padding: Any) -> Any:
    """Read the first `count` lanes, and take the others from the vector `padding`."""
    kind, mask = padding.type, _first_lanes(builder, count, padding.type.count)
    return _masked(builder, "load", kind, kind, [builder.bitcast(at, kind.as_pointer()), _INT32(1), mask, padding])


def emit_prefetch(builder: Any, at: Any) -> None:
    """For reading, into every data cache."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(at, cgutils.voidptr_t), _INT32(0), _INT32(3), _INT32(1)])


def length(context: Any, builder: Any, kind: Any, array: Any, axis: int = 0) -> Any:
    return builder.extract_value(context.make_array(kind)(context, builder, array).shape, axis)


def _locate(context: Any, builder: Any, signature: Any, arguments: Any, span: int) -> Any:
    """The address named by an intrinsic's first two arguments: an array and an index."""
    kinds, values = [signature.args[1]], [arguments[1]]
    if isinstance(kinds[0], types.BaseTuple):
        kinds, values = list(signature.args[1]), cgutils.unpack_tuple(builder, values[0])
    index = [context.cast(builder, value, kind, types.intp) for kind, value in zip(kinds, values, strict=True)]
    return address(context, builder, signature.args[0], arguments[0], index, span)


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if source == target:
        return value
    kind = ir.VectorType(context.get_value_type(target), value.type.count)
    wider = target.bitwidth > source.bitwidth
    if source in types.real_domain and target in types.real_domain:
        return builder.fpext(value, kind) if wider else builder.fptrunc(value, kind)
    if target in types.real_domain:
        return builder.sitofp(value, kind)
    if source in types.real_domain:
        return builder.fptosi(value, kind)
    return builder.sext(value, kind) if wider else builder.trunc(value, kind)


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _as_vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    like = _first_vector(*kinds)
    return [
        value if kind == like else broadcast(builder, context.cast(builder, value, kind, like.dtype), like.lanes)
        for kind, value in zip(kinds, values, strict=True)
    ]


def smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_compare("<", builder, left, right), left, right)


def larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_compare(">", builder, left, right), left, right)


def _compare(symbol: str, builder: Any, left: Any, right: Any) -> Any:
    integer = isinstance(left.type.element, ir.IntType)
    return (builder.icmp_signed if integer else builder.fcmp_ordered)(symbol, left, right)


# Memory


def _loader(vector_of: Callable[[Any], Vector]) -> Callable[..., Any]:
    def load(_: Any, array: Any, index: Any) -> Any:
        vector = vector_of(array.dtype)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            at = _locate(context, builder, signature, arguments, vector.lanes)
            values = read(builder, at, context.get_data_type(array.dtype), vector.lanes)
            return _convert(context, builder, values, array.dtype, vector.dtype)

        return vector(array, index), generate

    return intrinsic(load)


load = _loader(Vector)
load_doubles = _loader(lambda _: Vector(types.float64))


@intrinsic
def load_padded(_: Any, rows: Any, index: Any, padding: Any) -> Any:
    """As `load_doubles` from ``rows[row, column]``, with `padding` in the lanes past the end of the row."""
    vector = Vector(types.float64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row, column = cgutils.unpack_tuple(builder, arguments[1])
        left = builder.sub(length(context, builder, rows, arguments[0], 1), column)
        at = builder.gep(address(context, builder, rows, arguments[0], [row, row.type(0)]), [column])
        values = read_some(builder, at, left, broadcast(builder, arguments[2], vector.lanes))
        return _convert(context, builder, values, rows.dtype, vector.dtype)

    return vector(rows, index, rows.dtype), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the lanes from `index` on, converted to the array's type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = _convert(context, builder, arguments[2], vector.dtype, array.dtype)
        at = _locate(context, builder, signature, arguments, vector.lanes)
        builder.store(values, builder.bitcast(at, values.type.as_pointer()), align=1)

    return types.void(array, index, vector), generate


@intrinsic
def store_some(_: Any, array: Any, index: Any, vector: Any, count: Any) -> Any:
    """As `store`, for only the first `count` lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = _convert(context, builder, arguments[2], vector.dtype, array.dtype)
        at = builder.bitcast(_locate(context, builder, signature, arguments, 1), values.type.as_pointer())
        mask = _first_lanes(builder, arguments[3], vector.lanes)
        _masked(builder, "store", values.type, ir.VoidType(), [values, at, _INT32(1), mask])

    return types.void(array, index, vector, types.intp), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_prefetch(builder, _locate(context, builder, signature, arguments, 1))

    return types.void(array, index), generate


# Making and converting vectors


@intrinsic
def full(_: Any, dtype: Any, value: Any) -> Any:
    """`value` in every lane of a vector of `dtype`."""
    vector = Vector(dtype.dtype)
    return vector(dtype, vector.dtype), lambda _, builder, __, arguments: broadcast(builder, arguments[1], vector.lanes)


@intrinsic
def lane_numbers(_: Any, dtype: Any) -> Any:
    """0, 1, 2... in a vector of `dtype`."""
    vector = Vector(dtype.dtype)
    return vector(dtype), lambda context, *_: ir.Constant(context.get_value_type(vector), list(range(vector.lanes)))


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """The same values as `dtype`. Floats become integers by truncation."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _convert(context, builder, arguments[0], vector.dtype, dtype.dtype)

    return Vector(dtype.dtype, vector.lanes)(vector, dtype), generate


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as `dtype`."""
    result = Vector(dtype.dtype, vector.lanes)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), generate


# Lane by lane


def _lanewise(function: Any, emit: Callable[..., Any], gives_mask: bool = False) -> Any:
    """Teach Numba a `function` of two vectors, or of a vector and a scalar."""

    def result(left: Any, right: Any) -> Any:
        like = _first_vector(left, right)
        if like is None or not all(kind == like or isinstance(kind, types.Number) for kind in (left, right)):
            return None
        return Vector(types.boolean, like.lanes) if gives_mask else like

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_as_vectors(context, builder, signature.args, arguments))

    type_callable(function)(lambda _: result)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(generate)


def _instruction(for_floats: str, for_integers: str) -> Callable[..., Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, for_integers if isinstance(left.type.element, ir.IntType) else for_floats)(left, right)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: _compare(symbol, builder, left, right)


def minimum(left: Any, right: Any) -> Any:
    """The smaller in each lane; `right` where either is NaN."""


def maximum(left: Any, right: Any) -> Any:
    """The larger in each lane; `right` where either is NaN."""


_add = _instruction("fadd", "add")
_lanewise(minimum, smaller)
_lanewise(maximum, larger)
_lanewise(operator.add, _add)
_lanewise(operator.iadd, _add)
_lanewise(operator.sub, _instruction("fsub", "sub"))
_lanewise(operator.mul, _instruction("fmul", "mul"))
_lanewise(operator.truediv, _instruction("fdiv", "sdiv"))
_lanewise(operator.and_, _instruction("and_", "and_"))
_lanewise(operator.or_, _instruction("or_", "or_"))
_lanewise(operator.lt, _comparison("<"), gives_mask=True)
_lanewise(operator.le, _comparison("<="), gives_mask=True)
_lanewise(operator.eq, _comparison("=="), gives_mask=True)


@type_callable(operator.getitem)
def _type_lane(_: Any) -> Any:
    return lambda vector, lane: vector.dtype if isinstance(vector, Vector) else None


@lower_builtin(operator.getitem, Vector, types.Integer)
def _lane(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
    return builder.extract_element(*arguments)


@intrinsic
def where(_: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], *_as_vectors(context, builder, signature.args[1:], arguments[1:]))

    return _first_vector(then, otherwise)(mask, then, otherwise), generate


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, arguments: call(builder, "sqrt", *arguments)


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """``left * right + addend``, rounded once. All three have one type: scalars or vectors."""
    return left(left, left, left), lambda _, builder, __, arguments: call(builder, "fma", *arguments)


# Across lanes


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Fold halves together, always in the same order."""

    def reduce(_: Any, vector: Any) -> Any:
        def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
            (values,) = arguments
            while half := values.type.count // 2:
                low, high = (shuffle(builder, values, values, range(at, at + half)) for at in (0, half))
                values = combine(builder, low, high)
            return builder.extract_element(values, _INT32(0))

        return vector.dtype(vector), generate

    return intrinsic(reduce)


total = _reduction(_add)
least = _reduction(smaller)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def lowest_bit(_: Any, integer: Any) -> Any:
    """The position of the lowest set bit."""
    return integer(integer), lambda _, builder, __, arguments: call(builder, "cttz", *arguments, cgutils.false_bit)
