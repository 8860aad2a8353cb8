"""Equal rows, which searches set aside because no box can tell them apart."""

import numpy as np

from covey.compute.checks import read_only
from covey.compute.jit import inline, kernel
from covey.compute.simd import prefetch
from covey.compute.threads import run_blocks

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_AHEAD = 32  # rows whose slots are on their way from memory


def first_copies(rows: np.ndarray) -> np.ndarray:
    """For each row, the number of the first row that equals it."""
    rows, codes = read_only(rows), np.empty(len(rows), np.int64)
    run_blocks(lambda start, stop: _hash_rows(rows[start:stop], codes[start:stop]), len(rows), 2 * rows.shape[1])
    firsts, table = np.empty(len(rows), np.int64), np.full(2 << len(rows).bit_length(), -1)
    _look_up(rows, codes, table, firsts)
    return firsts


@kernel
def _hash_rows(rows: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(rows)):
        code = np.uint64(0)
        for column in range(rows.shape[1]):
            code = (code ^ np.float64(rows[row, column] + 0.0).view(np.uint64)) * _MIXER
            code ^= code >> np.uint64(32)
        code *= _MIXER
        codes[row] = (code ^ code >> np.uint64(32)) >> np.uint64(1)


@kernel
def _look_up(rows: np.ndarray, codes: np.ndarray, table: np.ndarray, firsts: np.ndarray) -> None:
    """Linear probing. An entry is a row's code, with the row's number in place of the bits that chose its slot."""
    low = len(table) - 1
    for row in range(len(rows)):
        prefetch(table, codes[min(row + _AHEAD, len(rows) - 1)] & low)
        slot, mark = codes[row] & low, codes[row] & ~low
        while table[slot] >= 0 and not (table[slot] & ~low == mark and _equal(rows, row, table[slot] & low)):
            slot = (slot + 1) & low
        if table[slot] < 0:
            table[slot] = mark | row
        firsts[row] = table[slot] & low


@inline
def _equal(rows: np.ndarray, one: int, other: int) -> bool:
    equal = True
    for column in range(rows.shape[1]):
        equal &= rows[one, column] == rows[other, column]
    return equal
