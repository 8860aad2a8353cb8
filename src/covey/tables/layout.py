"""Where the data lies in a grid of cells: under which header, and between which totals."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.tables.numbers import Mask, read_numbers

TOP_ROWS = 100
_TOTAL = r"(?:sub-?)?totals?|totaal|totale|sum|summe|gesamt|gesamtergebnis|insgesamt|итого|всего|合計|合计|总计|합계"
TOTAL_LABEL = rf"(?i)^\W*(?:{_TOTAL})\b|\b(?:{_TOTAL})\W*$"
FOOTER_LABEL = rf"(?i)^\W*(?:(?:grand )?(?:{_TOTAL})|average|mean|median)\W*$"


def find_header(cells: pl.DataFrame) -> tuple[int | None, int]:
    """Return the header's row, if there is one, and the first row of the table's body."""
    top = cells.head(TOP_ROWS)
    numbers = read_numbers(top, decimal=".")
    is_number = np.isfinite(numbers.values)
    filled = (is_number | numbers.words).sum(axis=0)
    if not filled.any():
        return None, 0
    wide = np.flatnonzero(2 * filled >= np.median(filled[filled > 0]))
    lower = wide[len(wide) // 2 :]
    numeric = is_number[:, lower].sum(axis=1) > numbers.words[:, lower].sum(axis=1)

    # A header has words where the rows under it have numbers. Three rows without any are data for sure.
    worded = numbers.words[numeric][:, wide].any(axis=0)
    data = next((i for i in range(len(wide)) if not worded[i : i + 3].any()), len(wide))
    candidates = wide[:data][worded[:data]].tolist()
    if candidates:
        # Titles and group headings have fewer distinct words. Of equals, the header is the one that is not
        # parted from the data by other rows, and it comes before its units.
        def merit(row: int) -> tuple[int, int, int]:
            words = {cell for cell, is_word in zip(top.row(row), numbers.words[:, row], strict=True) if is_word}
            return len(words), row - candidates.index(row), -row

        # Files that were joined repeat their header, and the first copy counts.
        header = top.rows().index(top.row(max(candidates, key=merit)))
    elif not numeric.any() or _numbered_columns(numbers.values[numeric][:, wide]):
        header = int(wide[0])
    else:
        return None, int(wide[0])
    return header, header + 1


def _numbered_columns(values: NDArray[np.float64]) -> bool:
    """Whether the first row of these columns names them, by years or by counting."""
    first, rest = values[:, 0], values[:, 1:]
    first = first[np.isfinite(first)]
    if len(first) < 2 or (first % 1).any():
        return False
    steps = np.diff(first)
    years = first.min() >= 1800 and first.max() <= 2200 and ((steps > 0).all() or (steps < 0).all())
    counting = first[0] in (0, 1) and (steps == 1).all() and (len(first) > 4 or (rest % 1 > 0).any())
    return bool(years or counting)


def find_totals(text: pl.DataFrame, values: NDArray[np.float64]) -> Mask:
    """Find the rows that sum up others, given the columns that hold words and those that hold numbers."""
    totals = np.zeros(values.shape[1], dtype=bool)
    rows = np.flatnonzero(np.isfinite(values).any(axis=0))
    if len(rows) < 3:
        return totals

    # A firm or a plan may be called Total, so labelled rows must also add up, nearly all in one column.
    labelled = _has_label(text, TOTAL_LABEL, len(totals))
    if labelled.any():
        running = np.nancumsum(np.where(labelled, 0, values), axis=1)
        sections = np.diff(running[:, labelled], prepend=0)
        adds_up = _agree(values[:, labelled], sections) | _agree(values[:, labelled], running[:, -1:])
        if adds_up.mean(axis=1).max() >= 0.8:
            totals |= labelled

    # At the very foot, either sign is enough.
    footer = _has_label(text, FOOTER_LABEL, len(totals))
    for row in rows[::-1]:
        if not footer[row]:
            break
        totals[row] = True
    last = values[:, rows[-1]]
    sums = np.nansum(values[:, : rows[-1]], axis=1)
    totals[rows[-1]] |= len(rows) > 5 and 2 * _agree(last, sums).sum() > max(np.isfinite(last).sum(), 2)
    return totals


def _has_label(text: pl.DataFrame, pattern: str, rows: int) -> Mask:
    if not text.width:
        return np.zeros(rows, dtype=bool)
    found = pl.concat(text.get_columns()).str.contains(pattern).fill_null(False)
    return np.asarray(found.to_numpy().reshape(-1, rows).any(axis=0))


def _agree(values: NDArray[np.float64], sums: NDArray[np.float64]) -> Mask:
    """Equal but for the rounding of printed figures. Sums of noughts and a lone one agree too easily to count."""
    return np.isclose(values, sums, rtol=1e-3, atol=0) & (sums != 0) & (sums != 1)
