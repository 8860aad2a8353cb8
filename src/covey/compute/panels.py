"""From ordinary rows to the panels that the tile takes: transposing in registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from covey.compute.jit import inline
from covey.compute.simd import REGISTER_BYTES, Vector, address, intrinsic, prefetch, read_some, shuffle, store
from covey.compute.tile import row_numbers

GATHERED = 4  # columns that are read and transposed at a time


@intrinsic
def locate(_: Any, rows: Any, picks: Any, first: Any, panel: Any) -> Any:
    """The addresses of as many rows as `panel` has lanes, named as for `tile`."""
    result = types.UniTuple(types.CPointer(rows.dtype), Vector(panel.dtype).lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers = row_numbers(context, builder, signature.args[:3], arguments[:3], len(result))
        starts = [address(context, builder, rows, arguments[0], [number, number.type(0)]) for number in numbers]
        return context.make_tuple(builder, result, starts)

    return result(rows, picks, types.intp, panel), generate


def _joined(builder: Any, parts: Any) -> Any:
    while len(parts) > 1:
        lanes = range(2 * parts[0].type.count)
        parts = [shuffle(builder, low, high, lanes) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """The columns of short rows. Each step interleaves within a row's width, which is one instruction anywhere."""
    vectors = [_joined(builder, rows[first::GATHERED]) for first in range(GATHERED)]
    lanes, half = len(rows), GATHERED // 2
    low = [lane - lane % GATHERED + lane % GATHERED // 2 + lane % 2 * lanes for lane in range(lanes)]
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [shuffle(builder, *pair, [lane + shift for lane in low]) for pair in pairs for shift in (0, half)]
    return vectors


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
        side = max(GATHERED, REGISTER_BYTES * 8 // dtype.bitwidth)
        pieces = [_transposed(builder, parts[first : first + side]) for first in range(0, len(parts), side)]
        columns = [_joined(builder, column) for column in zip(*pieces, strict=True)]
        return context.make_tuple(builder, result, columns)

    return result(starts, types.intp, types.intp), generate


@inline
def prefetch_row(rows: np.ndarray, row: int) -> None:
    """Start fetching a row's first cache lines and its last. The CPU follows a long row by itself."""
    last, line = rows.shape[1] - 1, 16 if rows.itemsize == 4 else 8  # Numba would divide as it runs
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
