"""Rows that sum up other rows."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.tables.numbers import Mask, match_cells

FOOTER_ROWS = 4
SECTION_ROWS = (64, 10_000)  # A subtotal is sought near by, and then this far.
SURELY_SUMMED = 20  # rows; fewer may add up by chance
MOST_COLUMNS = 50
_TOTAL = r"(?:sub-?)?totals?|totaal|totale|sum|summe|gesamt|gesamtergebnis|insgesamt|итого|всего|合計|合计|总计|합계"
TOTAL_LABEL = rf"(?i)^\W*(?:{_TOTAL})(?:\W|$)|\W(?:{_TOTAL})\W*$"
FOOTER_LABEL = rf"(?i)^\W*(?:(?:grand )?(?:{_TOTAL})|average|mean|median)\W*$"


@np.errstate(over="ignore", invalid="ignore")  # A sum that overflows agrees with nothing.
def find_totals(text: pl.DataFrame, values: NDArray[np.float64], numeric: NDArray[np.intp]) -> Mask:
    """Find the rows that sum up others, given the columns that hold words and which of `values` hold numbers."""
    totals = np.zeros(values.shape[1], dtype=bool)
    rows = np.flatnonzero(np.isfinite(values)[numeric].any(axis=0))
    if len(rows) < 3:
        return totals

    # A firm or a plan may be called Total, so labelled rows must also add up, nearly all in one column.
    labelled = np.asarray(match_cells(text, TOTAL_LABEL).any(axis=0)) if text.width else totals.copy()
    if labelled.any() and any(_add_up(values[column], labelled) for column in numeric):
        totals |= labelled

    # At the very foot they need not add up exactly. A rating of Average is no such label: it has others like it.
    if text.width and match_cells(text[rows[-1:]], FOOTER_LABEL).any():
        footers = match_cells(text, FOOTER_LABEL)
        foot = rows[~footers[:, rows].any(axis=0)].max(initial=0) + 1
        labels = np.asarray(footers[~footers[:, :foot].any(axis=1), foot:].any(axis=0))
        if labels.sum() <= FOOTER_ROWS and not text[foot:].filter(labels).is_duplicated().any():
            for row in foot + np.flatnonzero(labels):
                totals[row] |= _summarises(values[numeric, row], values[numeric, :foot])
    # Without a label, the first or last row may sum up all others, or all others and their subtotals too.
    columns = [values[column] for column in numeric[:MOST_COLUMNS]]
    for end, opposite in (rows[[-1, 0]], rows[[0, -1]]) if len(rows) > 5 else ():
        own, other = values[:, [end, opposite]][numeric[:MOST_COLUMNS]].T
        if 2 * (np.abs(own) > np.abs(other)).sum() > np.isfinite(own).sum():
            sums = np.array([np.nansum(column) for column in columns]) - own
            agreeing = max(_agree(own, sums).sum(), _agree(2 * own, sums).sum())
            totals[end] |= 2 * agreeing > max(np.isfinite(own).sum(), 2)
    rest = rows[~totals[rows]]
    totals[_subtotals(columns, rest) or _subtotals(columns, rest[::-1])] = True
    return totals


def _subtotals(columns: list[NDArray[np.float64]], rows: NDArray[np.intp]) -> list[int]:
    """Those of the rows that each sum up the section before them, in two columns and half of those that they fill."""

    def ends(count: int) -> NDArray[np.intp]:
        cells = np.array([column[rows[start : start + count]] for column in columns])
        agreeing = _agree(cells[:, 1:], np.nancumsum(cells, axis=1)[:, :-1]).sum(axis=0)
        return 1 + np.flatnonzero(2 * agreeing >= np.maximum(np.isfinite(cells[:, 1:]).sum(axis=0), 4))

    found, start, size = list[int](), 0, 1
    while start < len(rows):
        # A section of one row is as likely a duplicate, so it may only follow a longer one.
        sizes = (size for count in SECTION_ROWS for size in ends(count) if size > 1)
        if not (size := next(sizes, 0) or int(size > 1 and len(ends(2)))):
            break
        found.append(int(rows[start + size]))
        start += size + 1
    return found if start - len(found) >= SURELY_SUMMED or (start == len(rows) and len(found) > 1) else []


def _summarises(row: NDArray[np.float64], above: NDArray[np.float64]) -> bool:
    """Whether a good part of the row's numbers are beyond all those above them, or about their mean or median."""
    signs = [
        abs(value) > np.nanmax(np.abs(column))
        or np.isclose(value, [np.nanmean(column), np.nanmedian(column)], 0.02).any()
        for value, column in zip(row, above, strict=True)
        if np.isfinite(value) and np.isfinite(column).any()
    ]
    return 3 * sum(map(bool, signs)) > len(signs)


def _add_up(values: NDArray[np.float64], labelled: Mask) -> bool:
    """Whether most labelled cells are the sum of the section above or below them, or of the whole column."""
    running = np.nancumsum(np.where(labelled, 0, values))
    sections = np.diff(running[labelled], prepend=0, append=running[-1])
    above, below = (_agree(values[labelled], sums) for sums in (sections[:-1], sections[1:]))
    agree = above | below | _agree(values[labelled], running[-1:])
    return bool(agree.mean() >= 0.8 or agree.sum() >= max(len(agree) - 1, 2))


def _agree(values: NDArray[np.float64], sums: NDArray[np.float64]) -> Mask:
    """Equal but for the rounding of printed figures. Sums of noughts and a lone one agree too easily to count."""
    return np.isclose(values, sums, rtol=1e-3, atol=0) & (sums != 0) & (sums != 1)
