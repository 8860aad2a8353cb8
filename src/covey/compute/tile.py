"""The register-blocked SIMD tile under every distance in covey.

A *panel* holds a few points column by column, ``panel[column, lane]``, so that each lane is one point and
sums and minima over other points need no shuffles. `tile` meets a panel with `TILE_ROWS` ordinary rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from covey.compute.jit import inline
from covey.compute.simd import (
    FEATURES,
    Vector,
    address,
    broadcast,
    call,
    intrinsic,
    larger,
    read,
    shuffle,
    store,
)

# Enough independent sums to hide the latency of a multiply-add, and few enough to stay in registers.
TILE_ROWS = 8 if "avx512f" in FEATURES else 4

# What the tile accumulates over the columns.
SQUARED_DIFFERENCE = 0
ABSOLUTE_DIFFERENCE = 1
LARGEST_DIFFERENCE = 2
TEXTBOOK_SQUARE = 3  # rounds each square before adding it, so that (a, b) and (b, a) tie on every CPU
PRODUCT = 4
PAIRED_PRODUCT = 5  # each int32 holds two int16 columns


def _squared_difference(builder: Any, total: Any, left: Any, right: Any) -> Any:
    difference = builder.fsub(left, right)
    return call(builder, "fmuladd", difference, difference, total)


def _absolute_difference(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return builder.fadd(total, call(builder, "fabs", builder.fsub(left, right)))


def _largest_difference(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return larger(builder, total, call(builder, "fabs", builder.fsub(left, right)))


def _textbook_square(builder: Any, total: Any, left: Any, right: Any) -> Any:
    difference = builder.fsub(left, right)
    return builder.fadd(total, builder.fmul(difference, difference))


def _product(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return call(builder, "fmuladd", left, right, total)


def _paired_product(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """Written so that LLVM recognises x86's pmaddwd, which does twice the work of a float32 multiply-add."""
    count = 2 * total.type.count
    halves, wholes = ir.VectorType(ir.IntType(16), count), ir.VectorType(ir.IntType(32), count)
    products = builder.mul(*(builder.sext(builder.bitcast(side, halves), wholes) for side in (left, right)))
    even, odd = (shuffle(builder, products, products, range(first, count, 2)) for first in (0, 1))
    return builder.add(total, builder.add(even, odd))


_TERMS: dict[int, Callable[..., Any]] = {
    SQUARED_DIFFERENCE: _squared_difference,
    ABSOLUTE_DIFFERENCE: _absolute_difference,
    LARGEST_DIFFERENCE: _largest_difference,
    TEXTBOOK_SQUARE: _textbook_square,
    PRODUCT: _product,
    PAIRED_PRODUCT: _paired_product,
}


def _length(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return builder.extract_value(context.make_array(kind)(context, builder, array).shape, 0)


def _row_numbers(context: Any, builder: Any, kinds: Any, values: Any, count: int) -> list[Any]:
    """`count` row numbers from ``(rows, picks, first)``. Past the end, the last one repeats."""
    (rows_kind, picks_kind, _), (rows, picks, first) = kinds, values
    direct = picks_kind == types.none
    length = _length(context, builder, *((rows_kind, rows) if direct else (picks_kind, picks)))
    last = builder.sub(length, length.type(1))
    places = [call(builder, "smin", builder.add(first, first.type(offset)), last) for offset in range(count)]
    if direct:
        return places
    picked = (builder.load(address(context, builder, picks_kind, picks, [place])) for place in places)
    return [context.cast(builder, number, picks_kind.dtype, types.intp) for number in picked]


@intrinsic
def tile(_: Any, panel: Any, rows: Any, picks: Any, first: Any, term: Any) -> Any:
    """Accumulate `term` over the panel's columns, between its lanes and each of `TILE_ROWS` rows.

    The rows are ``rows[first:]``, or ``rows[picks[first:]]`` unless `picks` is None; past the end, the last
    repeats. Gives a tuple with one vector a row. `term` is a constant.
    """
    if not isinstance(term, types.IntegerLiteral):
        return None
    vector, accumulate = Vector(panel.dtype), _TERMS[term.literal_value]
    result = types.UniTuple(vector, TILE_ROWS)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(vector)
        numbers = _row_numbers(context, builder, signature.args[1:4], arguments[1:4], TILE_ROWS)
        totals = [cgutils.alloca_once_value(builder, ir.Constant(kind, None)) for _ in numbers]
        with cgutils.for_range(builder, _length(context, builder, panel, arguments[0])) as column:
            at = address(context, builder, panel, arguments[0], [column.index, column.index.type(0)], vector.lanes)
            lanes = read(builder, at, kind.element, vector.lanes)
            for number, total in zip(numbers, totals, strict=True):
                value = builder.load(address(context, builder, rows, arguments[1], [number, column.index]))
                value = broadcast(builder, context.cast(builder, value, rows.dtype, panel.dtype), vector.lanes)
                builder.store(accumulate(builder, builder.load(total), lanes, value), total)
        return context.make_tuple(builder, result, [builder.load(total) for total in totals])

    return result(panel, rows, picks, types.intp, term), generate


@intrinsic
def gather(_: Any, rows: Any, picks: Any, first: Any, column: Any, panel: Any) -> Any:
    """One column, in float64, of as many rows as `panel` has lanes. Rows are named as for `tile`."""
    vector = Vector(types.float64, Vector(panel.dtype).lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = ir.Constant(ir.VectorType(context.get_data_type(rows.dtype), vector.lanes), ir.Undefined)
        for lane, number in enumerate(_row_numbers(context, builder, signature.args[:3], arguments[:3], vector.lanes)):
            value = builder.load(address(context, builder, rows, arguments[0], [number, arguments[3]]))
            values = builder.insert_element(values, value, ir.IntType(32)(lane))
        return values if rows.dtype == types.float64 else builder.fpext(values, context.get_value_type(vector))

    return vector(rows, picks, types.intp, types.intp, panel), generate


@inline
def pack(rows: np.ndarray, picks: np.ndarray | None, first: int, panel: np.ndarray) -> None:
    """Fill the panel's lanes with rows, named as for `tile`."""
    for column in range(len(panel)):
        store(panel, (column, 0), gather(rows, picks, first, column, panel))
