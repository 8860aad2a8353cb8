"""Where the data lies in a grid of cells: under which header, and between which totals."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.tables.numbers import MISSING, Mask, Numbers, match_cells, read_numbers
from covey.tables.source import counted, listed, name_key
from covey.tables.totals import find_totals

TOP_ROWS, TOP_CELLS = 100, 50_000
TITLE_ROWS = 12
CLOSING = r"(?i)```|# |source:|\(\d+ rows"  # as a last line


def find_header(cells: pl.DataFrame, expected: Collection[str] = ()) -> tuple[int | None, int]:
    """Return the header's row, if there is one, and the first row of the table's body."""
    top = cells.head(max(TOP_CELLS // cells.width, 12)).head(TOP_ROWS)
    if keys := set(map(name_key, expected)):
        for row, names in enumerate(top.iter_rows()):
            if 2 * len(keys & {name_key(name) for name in names if name}) > len(keys):
                return row, row + 1
    numbers = read_numbers(top, decimal=".")
    is_number = np.isfinite(numbers.values)
    filled = (is_number | numbers.words).sum(axis=0)
    if not filled.any():
        return None, 0
    wide = np.flatnonzero(2 * filled >= np.median(filled[filled > 0]))
    lower = wide[len(wide) // 2 :]
    numeric = is_number[:, lower].sum(axis=1) > numbers.words[:, lower].sum(axis=1)

    # A header has words where the rows under it have numbers. Three rows without any are data for sure.
    # In the midst of full rows, a word among numbers is only a dirty cell.
    words, figures = (mask[numeric][:, wide].sum(axis=0) for mask in (numbers.words, is_number))
    worded = (words > 0) & ((words >= figures) | (np.diff(wide, prepend=-2) > 1))
    data = next((i for i in range(len(wide)) if not worded[i : i + 3].any()), len(wide))
    candidates = wide[:data][worded[:data]].tolist()
    if candidates:
        live = (is_number | numbers.words)[:, lower].any(axis=1)

        # Titles and group headings have fewer distinct words. Of equals, the header is the one that is not
        # parted from the data by empty or short rows, and it comes before its units.
        def merit(row: int) -> tuple[int, int, int]:
            names = {cell for cell, is_word in zip(top.row(row), numbers.words[:, row] & live, strict=True) if is_word}
            return len(names), row - int(np.searchsorted(wide, row)), -row

        # Files that were joined repeat their header, and the first copy counts.
        header = top.rows().index(top.row(max(candidates, key=merit)))
    elif not numeric.any():
        return _header_over_words(top.rows(), filled)
    elif _numbered_columns(numbers.values[numeric][:, wide]):
        header = int(wide[0])
    else:
        return None, int(wide[0])
    return header, header + 1


def _header_over_words(rows: list[tuple[str | None, ...]], filled: NDArray[np.intp]) -> tuple[int | None, int]:
    """Without numbers to go by, a header is a full row of short names that do not recur under them."""

    def recurring(row: int) -> int:
        below = [cells for cells in rows[row + 1 :] if cells != rows[row]]
        return sum(any(cell == cells[i] for cells in below) for i, cell in enumerate(rows[row]) if cell)

    def named(row: int) -> bool:
        cells = [cell.strip() for cell in rows[row] if cell]
        short = all(len(cell.split()) <= 4 and not re.search(r"[:.]$|[0-9]{2}", cell) for cell in cells)
        return short and len(set(cells)) == len(cells) and not recurring(row)

    full = np.flatnonzero(filled >= np.median(filled[filled > 0])).tolist()
    # A row of names with an empty corner, as R and pandas write it, is not quite full.
    if filled[0] > 1 and filled[0] == len(rows[0]) - 1 and not rows[0][0]:
        full.insert(0, 0)
    # Details of the export may fill rows too, but an empty row parts them from the table.
    starts = full[:1] + [row for row in full[1:] if row < TITLE_ROWS and not filled[row - 1]]
    header = next(filter(named, starts), starts[0])
    sentence = len(rows[0]) == 1 and len(str(rows[header][0]).split()) > 4
    return (None, header) if sentence or 2 * recurring(header) > filled[header] else (header, header + 1)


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


def find_data(
    body: pl.DataFrame, numbers: Numbers, headings: list[str] | None, first_row: int
) -> tuple[Mask, Mask, list[str]]:
    """Return the rows of data, those of totals, and notes. Only a sheet or text file has `headings`."""
    is_number = np.isfinite(numbers.values)
    numeric = is_number.sum(axis=1) > numbers.words.sum(axis=1)
    filled = (is_number | numbers.words).sum(axis=0)
    is_text = np.array([dtype == pl.String for dtype in body.dtypes])
    worded = np.flatnonzero(is_text & numbers.words.any(axis=1)).tolist()
    totals = find_totals(body[:, worded], numbers.values, np.flatnonzero(numeric))
    remarks, beyond = np.zeros((2, body.height), dtype=bool)
    if headings is not None:
        remarks[-1] = filled[-1] == 1 and re.match(CLOSING, body.item(-1, 0) or "") is not None
        if repeats := [body.to_series(i).eq_missing(headings[i]).to_numpy() for i in worded if headings[i]]:
            remarks |= sum(repeats) == np.maximum(numbers.words.sum(axis=0), min(body.width, 2))
        # Under an empty row, a header of its own starts another table.
        if numeric.sum() > 1:
            starts = numbers.words[numeric].all(axis=0) & np.roll(filled == 0, 1) & ~remarks
            beyond[3:] = np.logical_or.accumulate(starts[3:]) & (filled[3:] > 0)
        remarks |= _find_remarks(numbers.words, is_number, numeric, filled)

    # None and Unknown fill no cell of a column of numbers, but they are answers in a column of words.
    empty = filled == 0
    if empty.any() and (answers := [column for column in worded if not numeric[column]]):
        empty[empty] = match_cells(body[:, answers].filter(empty).fill_null(""), MISSING).all(axis=0)

    notes = []
    aside = {"units, headings or notes": remarks & ~totals, "totals": totals, "what seems another table": beyond}
    for what, rows in aside.items():
        if rows.any():
            where = listed([str(first_row + row) for row in np.flatnonzero(rows)])
            notes.append(f"Set aside {counted(rows.sum(), 'row')} of {what}: row {where}.")
    return ~(empty | remarks | totals | beyond), totals, notes


def _find_remarks(words: Mask, is_number: Mask, numeric: Mask, filled: NDArray[np.intp]) -> Mask:
    """Rows without a number that are no record either: units under the header, section headings and footnotes."""
    remarks = np.zeros(len(filled), dtype=bool)
    bare = ~is_number.any(axis=0) & (filled > 0)
    if not bare.any():
        return remarks
    units, others = words[numeric, :2].sum(axis=0), words[~numeric, :2].sum(axis=0)
    mostly_units = (units > others) | (2 * units > max(int(numeric.sum()), 2))
    remarks[:2] = np.logical_and.accumulate(bare[:2] & mostly_units)
    lone = bare & (filled == 1) & words[(words | is_number).any(axis=1).argmax()]
    if 2 * numeric.sum() > max(len(numeric), 2):
        remarks |= lone
    # At the foot, an empty row or a wide table sets a lone cell apart from a record with gaps.
    foot = np.flatnonzero((filled > 0) & ~lone).max(initial=-1) + 1
    if foot:
        remarks[foot:] |= lone[foot:] & (np.logical_or.accumulate(filled[foot:] == 0) | (np.median(filled) > 2))
    return remarks
