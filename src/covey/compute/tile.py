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
    read,
    read_some,
    shuffle,
)

# Enough independent sums to hide the latency of a multiply-add, and few enough to stay in registers.
TILE_ROWS = 8 if "avx512f" in FEATURES else 4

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


def row_numbers(context: Any, builder: Any, kinds: Any, values: Any, count: int) -> list[Any]:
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


def _fetcher(context: Any, builder: Any, kinds: Any, values: Any, height: int, fold: int) -> Callable[[Any], None]:
    """Fetches the rows after those at ``(rows, picks, first)``: a little at each step, so that no load waits."""
    following = [*values[:2], builder.add(values[2], values[2].type(height))]
    starts = [
        address(context, builder, kinds[0], values[0], [number, number.type(0)])
        for number in row_numbers(context, builder, kinds, following, height)
    ]
    table, line = (
        cgutils.alloca_once_value(builder, cgutils.pack_array(builder, starts)),
        512 // kinds[0].dtype.bitwidth,
    )

    def fetch(step: Any) -> None:
        turn = builder.urem(step, step.type(height))
        start = builder.load(builder.gep(table, [turn.type(0), turn]))
        column = step if height * fold <= line else builder.mul(builder.sub(step, turn), step.type(fold))
        for ahead in range(0, height * fold, line):
            emit_prefetch(builder, builder.gep(start, [builder.add(column, column.type(ahead))]))

    return fetch


def _unfolded(builder: Any, sums: Any, fold: int, add: Callable[..., Any]) -> Any:
    """Add up each run of `fold` lanes. The results repeat to fill the vector."""
    lanes = sums.type.count
    for _ in range(fold.bit_length() - 1):
        sums = add(*(shuffle(builder, sums, sums, range(side, sums.type.count, 2)) for side in (0, 1)))
    return shuffle(builder, sums, sums, [lane % sums.type.count for lane in range(lanes)])


def _tile_of(height: int, chains: int = 1, streaming: bool = False, fold: int = 1) -> Callable[..., Any]:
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
            kind, named = (
                context.get_value_type(vector),
                (context, builder, signature.args[1:4], arguments[1:4], height),
            )
            numbers, fetch = row_numbers(*named), _fetcher(*named, fold) if streaming else None
            paired = term.literal_value == PAIRED_PRODUCT
            zeros = ir.Constant(ir.VectorType(ir.IntType(32), vector.lanes) if paired else kind, None)
            totals = [[cgutils.alloca_once_value(builder, zeros) for _ in numbers] for _ in range(chains)]

            def spread(number: Any, step: Any, left: Any) -> Any:
                """A row's values for this step, repeated across the lanes. Only `left` exist, unless that is None."""
                at = address(context, builder, rows, arguments[1], [number, builder.mul(step, step.type(fold))])
                if fold == 1:
                    return broadcast(
                        builder, context.cast(builder, builder.load(at), rows.dtype, panel.dtype), kind.count
                    )
                padding = ir.Constant(ir.VectorType(kind.element, fold), None)
                run = read(builder, at, kind.element, fold) if left is None else read_some(builder, at, left, padding)
                return shuffle(builder, run, run, [lane % fold for lane in range(kind.count)])

            def add_step(step: Any, chain: int, left: Any = None) -> None:
                if fetch:
                    fetch(step)
                at = address(context, builder, panel, arguments[0], [step, step.type(0)], vector.lanes)
                lanes = read(builder, at, kind.element, vector.lanes)
                for number, total in zip(numbers, totals[chain], strict=True):
                    builder.store(accumulate(builder, builder.load(total), lanes, spread(number, step, left)), total)

            steps = length(context, builder, panel, arguments[0])
            if fold == 1:
                _deal_columns(builder, steps, chains, add_step)
            else:
                last = builder.sub(steps, steps.type(1))
                _deal_columns(builder, last, chains, add_step)
                columns = length(context, builder, rows, arguments[1], 1)
                add_step(last, 0, builder.sub(columns, builder.mul(last, last.type(fold))))
            join = partial(larger, builder) if term.literal_value == LARGEST_DIFFERENCE else builder.fadd
            join = builder.add if paired else join
            sums = [reduce(join, map(builder.load, parts)) for parts in zip(*totals, strict=True)]
            sums = [_unfolded(builder, each, fold, join) for each in sums]
            return context.make_tuple(builder, result, [builder.sitofp(it, kind) if paired else it for it in sums])

        return result(panel, rows, picks, types.intp, term), generate

    return tile


tile = _tile_of(TILE_ROWS)
streaming_tile = _tile_of(TILE_ROWS, streaming=True)  # for rows that are too many for the cache
row_tile = _tile_of(1)  # for a row that has no company
rough_row_tile = _tile_of(1, chains=4)  # faster, since no sum waits for the last, but it rounds differently
_halved_tile, _quartered_tile = (_tile_of(TILE_ROWS, streaming=True, fold=fold) for fold in (2, 4))


def fold_for(points: int, lanes: int) -> int:
    """So few points would leave lanes idle, so each takes this many, for as many columns at a time.

    A *folded* panel holds a point's column at ``[column // fold, point * fold + column % fold]``, padded with zeros.
    """
    return 4 if 4 * points <= lanes else 2 if 2 * points <= lanes else 1


def _for_any_fold(term: int) -> Any:
    @inline
    def measure(panel: np.ndarray, fold: int, rows: np.ndarray, picks: np.ndarray | None, first: int) -> Any:
        """As `streaming_tile`, for a folded panel of the rows' type. Lanes past the points repeat the others."""
        if fold == 4:
            return _quartered_tile(panel, rows, picks, first, term)
        if fold == 2:
            return _halved_tile(panel, rows, picks, first, term)
        return streaming_tile(panel, rows, picks, first, term)

    return measure


folded_squares, folded_products = map(_for_any_fold, (SQUARED_DIFFERENCE, PAIRED_PRODUCT))
