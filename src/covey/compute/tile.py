"""The register-blocked SIMD tile under every distance in covey.

A *panel* holds a few points column by column, ``panel[column, lane]``, so that each lane is one point and
sums and minima over other points need no shuffles. `tile` meets a panel with `TILE_ROWS` ordinary rows.
"""

from collections.abc import Callable
from functools import partial, reduce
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
    emit_prefetch,
    intrinsic,
    larger,
    length,
    prefetch,
    read,
    read_some,
    shuffle,
    store,
)

# Enough independent sums to hide the latency of a multiply-add, and few enough to stay in registers.
TILE_ROWS = 8 if "avx512f" in FEATURES else 4
GATHERED = 4  # columns that are read and transposed at a time

# What the tile accumulates over the columns.
SQUARED_DIFFERENCE = 0
ABSOLUTE_DIFFERENCE = 1
LARGEST_DIFFERENCE = 2
TEXTBOOK_SQUARE = 3  # rounds each square before adding it, so that (a, b) and (b, a) tie on every CPU
PRODUCT = 4
PAIRED_PRODUCT = 5  # each float32 is really two int16 columns; the sums are exact, then rounded to float32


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


def _row_numbers(context: Any, builder: Any, kinds: Any, values: Any, count: int) -> list[Any]:
    """`count` row numbers from ``(rows, picks, first)``. Past the end, the last one repeats."""
    (rows_kind, picks_kind, _), (rows, picks, first) = kinds, values
    direct = picks_kind == types.none
    end = length(context, builder, *((rows_kind, rows) if direct else (picks_kind, picks)))
    last = builder.sub(end, end.type(1))
    places = [call(builder, "smin", builder.add(first, first.type(offset)), last) for offset in range(count)]
    if direct:
        return places
    picked = (builder.load(address(context, builder, picks_kind, picks, [place])) for place in places)
    return [context.cast(builder, number, picks_kind.dtype, types.intp) for number in picked]


def _deal_columns(builder: Any, columns: Any, chains: int, add_column: Callable[[Any, int], None]) -> None:
    """Give each chain a column in turn, and the first chain any that are left over."""
    step = columns.type(chains)
    with cgutils.for_range(builder, builder.udiv(columns, step)) as turn:
        for chain in range(chains):
            add_column(builder.add(builder.mul(turn.index, step), step.type(chain)), chain)
    if chains > 1:
        left = builder.urem(columns, step)
        with cgutils.for_range(builder, left) as extra:
            add_column(builder.add(builder.sub(columns, left), extra.index), 0)


def _fetcher(context: Any, builder: Any, kinds: Any, values: Any, height: int) -> Callable[[Any], None]:
    """Fetches the rows after those at ``(rows, picks, first)``: a little at each column, so that no load waits."""
    following = [*values[:2], builder.add(values[2], values[2].type(height))]
    starts = [
        address(context, builder, kinds[0], values[0], [number, number.type(0)])
        for number in _row_numbers(context, builder, kinds, following, height)
    ]
    table = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, starts))

    def fetch(column: Any) -> None:
        turn = builder.urem(column, column.type(height))
        start = builder.load(builder.gep(table, [turn.type(0), turn]))
        emit_prefetch(builder, builder.gep(start, [column]))

    return fetch


def _tile_of(height: int, chains: int = 1, streaming: bool = False) -> Callable[..., Any]:
    @intrinsic
    def tile(_: Any, panel: Any, rows: Any, picks: Any, first: Any, term: Any) -> Any:
        """Accumulate `term` over the panel's columns, between its lanes and each of `height` rows.

        The rows are ``rows[first:]``, or ``rows[picks[first:]]`` unless `picks` is None; past the end, the last
        repeats. Gives a tuple with one vector a row. `term` is a constant.
        """
        if not isinstance(term, types.IntegerLiteral):
            return None
        vector, accumulate = Vector(panel.dtype), _TERMS[term.literal_value]
        result = types.UniTuple(vector, height)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = context.get_value_type(vector)
            numbers = _row_numbers(context, builder, signature.args[1:4], arguments[1:4], height)
            paired = term.literal_value == PAIRED_PRODUCT
            zeros = ir.Constant(ir.VectorType(ir.IntType(32), vector.lanes) if paired else kind, None)
            totals = [[cgutils.alloca_once_value(builder, zeros) for _ in numbers] for _ in range(chains)]
            fetch = _fetcher(context, builder, signature.args[1:4], arguments[1:4], height) if streaming else None

            def add_column(column: Any, chain: int) -> None:
                if fetch:
                    fetch(column)
                at = address(context, builder, panel, arguments[0], [column, column.type(0)], vector.lanes)
                lanes = read(builder, at, context.get_data_type(panel.dtype), vector.lanes)
                for number, total in zip(numbers, totals[chain], strict=True):
                    value = builder.load(address(context, builder, rows, arguments[1], [number, column]))
                    value = broadcast(builder, context.cast(builder, value, rows.dtype, vector.dtype), vector.lanes)
                    builder.store(accumulate(builder, builder.load(total), lanes, value), total)

            _deal_columns(builder, length(context, builder, panel, arguments[0]), chains, add_column)
            join = partial(larger, builder) if term.literal_value == LARGEST_DIFFERENCE else builder.fadd
            sums = [reduce(join, map(builder.load, parts)) for parts in zip(*totals, strict=True)]
            return context.make_tuple(
                builder, result, [builder.sitofp(each, kind) for each in sums] if paired else sums
            )

        return result(panel, rows, picks, types.intp, term), generate

    return tile


tile = _tile_of(TILE_ROWS)
streaming_tile = _tile_of(TILE_ROWS, streaming=True)  # for rows that are too many for the cache
row_tile = _tile_of(1)  # for a row that has no company
rough_row_tile = _tile_of(1, chains=4)  # faster, since no sum waits for the last, but it rounds differently


@intrinsic
def locate(_: Any, rows: Any, picks: Any, first: Any, panel: Any) -> Any:
    """The addresses of as many rows as `panel` has lanes, named as for `tile`."""
    result = types.UniTuple(types.CPointer(rows.dtype), Vector(panel.dtype).lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers = _row_numbers(context, builder, signature.args[:3], arguments[:3], len(result))
        starts = [address(context, builder, rows, arguments[0], [number, number.type(0)]) for number in numbers]
        return context.make_tuple(builder, result, starts)

    return result(rows, picks, types.intp, panel), generate


@intrinsic
def gather(_: Any, starts: Any, column: Any, columns: Any) -> Any:
    """`GATHERED` columns of located rows, from `column` on: one vector a column, and zeros past the last."""
    dtype, vector = starts.dtype.dtype, Vector(starts.dtype.dtype, len(starts))
    result = types.UniTuple(vector, GATHERED)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        left = builder.sub(arguments[2], arguments[1])
        zeros = ir.Constant(ir.VectorType(context.get_data_type(dtype), GATHERED), None)
        places = (builder.gep(start, [arguments[1]]) for start in cgutils.unpack_tuple(builder, arguments[0]))
        parts = [read_some(builder, at, left, zeros) for at in places]
        while len(parts) > 1:
            joined = range(2 * parts[0].type.count)
            parts = [shuffle(builder, low, high, joined) for low, high in zip(parts[::2], parts[1::2], strict=True)]
        (block,) = parts
        columns = [shuffle(builder, block, block, range(at, block.type.count, GATHERED)) for at in range(GATHERED)]
        return context.make_tuple(builder, result, columns)

    return result(starts, types.intp, types.intp), generate


@inline
def prefetch_row(rows: np.ndarray, row: int) -> None:
    """Start fetching a row's first cache lines and its last. The CPU follows a long row by itself."""
    last, line = rows.shape[1] - 1, 64 // rows.itemsize
    prefetch(rows, (row, 0))
    prefetch(rows, (row, min(line, last)))
    prefetch(rows, (row, last))


@inline
def pack(rows: np.ndarray, picks: np.ndarray | None, first: int, panel: np.ndarray) -> None:
    """Fill the panel's lanes with rows, named as for `tile`."""
    starts = locate(rows, picks, first, panel)
    for column in range(0, len(panel), GATHERED):
        values = gather(starts, column, len(panel))
        for offset in range(GATHERED):
            if column + offset < len(panel):
                store(panel, (column + offset, 0), values[offset])
