"""Equal rows, which searches set aside because no box can tell them apart."""

import numpy as np

from covey.compute.jit import kernel


def first_copies(rows: np.ndarray) -> np.ndarray:
    """For each row, the number of the first row that equals it."""
    firsts, table = np.empty(len(rows), np.int64), np.full(2 << len(rows).bit_length(), -1)
    _look_up(rows, table, firsts)
    return firsts


@kernel
def _look_up(rows: np.ndarray, table: np.ndarray, firsts: np.ndarray) -> None:
    """A hash table with linear probing."""
    for row in range(len(rows)):
        code = np.uint64(0)
        for column in range(rows.shape[1]):
            code = (code ^ np.float64(rows[row, column] + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            code ^= code >> np.uint64(32)
        slot = np.int64((code * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(24))
        while True:
            slot = (slot + 1) & (len(table) - 1)
            if table[slot] < 0:
                table[slot] = row
            column, first = 0, table[slot]
            while column < rows.shape[1] and rows[row, column] == rows[first, column]:
                column += 1
            if column == rows.shape[1]:
                break
        firsts[row] = first
