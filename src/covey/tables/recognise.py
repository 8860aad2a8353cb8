"""Cells to typed columns, by the user's word, by what was settled for earlier rows, or else by the look of them."""

from dataclasses import dataclass, field, replace
from typing import Any, cast, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.tables.column import Column, Kind, one_spelling
from covey.tables.dates import ORDERS, days_from_numbers, look_like_hours, read_dates, read_hours
from covey.tables.gaps import codes_by_column, false_gaps, holds_code, likely_code
from covey.tables.kinds import SAMPLE, Verdict, holds_numbers, kind_of_numbers, kind_of_words
from covey.tables.numbers import LIMIT_SIGNS, MISSING, Mask, Numbers, read_numbers
from covey.tables.scales import find_scale, has_few_spellings, read_scale
from covey.tables.source import InputError, ReadOptions, counted, find_name, listed

KINDS = get_args(Kind)


@dataclass
class Settled:
    """The decisions that a few new rows could not make for themselves. The mappings are by column name."""

    has_header: bool = True
    decimal: str | None = None
    kinds: dict[str, str] = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    date_orders: dict[str, str] = field(default_factory=dict)
    false_gaps: dict[str, dict[str, str]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    scales: dict[str, dict[str, float]] = field(default_factory=dict)

    @classmethod
    def from_data(cls, data: Any) -> Settled:
        try:
            settled = cls(**(data or {}))
            texts = [*settled.kinds, *settled.units.values()]
            texts += [code for codes in settled.missing.values() for code in codes]
            texts += [word for words in settled.false_gaps.values() for word in words.values()]
            steps = [step for scale in settled.scales.values() for step in scale.values()]
            if (
                all(isinstance(step, int | float) and abs(step) < 100 for step in steps)
                and all(isinstance(text, str) for text in texts)
                and all(isinstance(codes, list) for codes in settled.missing.values())
                and set(settled.kinds.values()) <= set(KINDS)
                and set(settled.date_orders.values()) <= set(ORDERS)
                and settled.decimal in (None, ".", ",")
            ):
                return settled
        except TypeError, AttributeError:
            pass
        raise InputError("The model's record of how its table was read is damaged.")


class Recogniser:
    """Types a table's columns one by one, and keeps its decisions and what the user should know of them."""

    def __init__(
        self, names: list[str], numbers: Numbers, options: ReadOptions, earlier: Settled, first_row: int, is_data: Mask
    ) -> None:
        self.given = {find_name(name, names): kind for name, kind in options.kinds.items()}
        if unknown := [kind for kind in self.given.values() if kind not in KINDS]:
            raise InputError(f"A column's kind must be one of {', '.join(KINDS)}, not {unknown[0]!r}.")
        self.date_order, self.earlier, self.first_row = options.date_order, earlier, first_row
        self.settled = Settled(missing=codes_by_column(options.missing, names))
        self._decimal, self._units = numbers.decimal or earlier.decimal or ".", earlier.units | numbers.units
        self._other_rows = np.flatnonzero(~is_data)
        self._strays: list[str] = []
        self._notes: list[str] = []
        self._doubts: dict[str, str] = {}
        self._codes: dict[float, dict[str, bool]] = {}  # by code and column, whether it is sure

    def column(
        self, heading: str, cells: pl.Series, values: NDArray[np.float64], is_word: Mask, stored: Verdict | None
    ) -> Column:
        """Type one column, given how its cells read as numbers and the kind, if any, that it was stored as."""
        name = cells.name
        values[self._other_rows], is_word[self._other_rows] = np.nan, False
        if codes := list(dict.fromkeys(self.earlier.missing.get(name, []) + self.settled.missing.get(name, []))):
            self.settled.missing[name] = codes
        if codes and (coded := holds_code(cells, values, codes)).any():
            cells, values[coded], is_word[coded] = cells.set(pl.Series(coded), None), np.nan, False
        numbers = values[np.isfinite(values)]
        strays = cells.filter(is_word) if is_word.any() else cells.clear()
        numeric = holds_numbers(numbers, strays)
        text = None if numeric else self._text(cells)

        if scale := self._scale(cells, text, strays):
            words = self._text(cells) if text is None else text
            self.settled.kinds[name], self.settled.scales[name], values = "number", scale, read_scale(words, scale)
            self._report_strays(cells, words.is_not_null().to_numpy(), values, "number")
            return Column(name, "number", values, None, "answers on a scale")
        if name in self.given:
            kind, reason = cast(Kind, self.given[name]), "as given"
        elif name in self.earlier.kinds:
            kind, reason = cast(Kind, self.earlier.kinds[name]), "as in the model"
        elif text is None:
            kind, reason = kind_of_numbers(heading, numbers, cells)
            kind, reason = stored if stored and kind != "constant" else (kind, reason)
            if kind == "number" and (code := likely_code(numbers)):
                self._codes.setdefault(code.value, {})[name] = code.is_sure
        else:
            kind, reason = kind_of_words(heading, text.drop_nulls())
            kind, reason = stored if stored and kind not in ("constant", "text", "date") else (kind, reason)
        self.settled.kinds[name] = kind

        if kind == "number" and strays.dtype == pl.String:
            self._read_limits(strays, np.flatnonzero(is_word), values)
        if kind == "number" and text is None:
            self._report_strays(cells, is_word, values, kind)
            return Column(name, kind, values, None, reason)
        words = self._text(cells) if text is None else text
        if kind in ("number", "date"):
            values = self._measure(cells, words, values, kind, numeric)
            self._report_strays(cells, is_word & words.is_not_null().to_numpy(), values, kind)
        elif kind in ("category", "constant"):
            words = one_spelling(words)
        elif kind == "text":
            words = words.str.normalize("NFC")  # An accent stored apart from its letter would split the word.
        return Column(name, kind, values, None if kind == "number" else words, reason)

    def finish(self, columns: list[Column], units: dict[str, str]) -> list[Column]:
        """Make the decisions that need all the columns, given the units in which their numbers were read."""
        self._take_codes({column.name: column.values for column in columns})
        self._compare_units({name: unit for name, unit in units.items() if self.settled.kinds.get(name) == "number"})
        columns = [replace(column, doubt=self._doubts.get(column.name, "")) for column in columns]
        return self._ensure_content(columns)

    def _ensure_content(self, columns: list[Column]) -> list[Column]:
        """In a table with nothing else to go by, short phrases that hardly repeat are text rather than ids."""
        if self.earlier.kinds or any(column.kind in ("number", "text") for column in columns):
            return columns
        phrases = {
            column.name: column.words.head(SAMPLE).str.count_matches(r"\p{L} +\p{L}").sum()
            / column.words.head(SAMPLE).len()
            for column in columns
            if column.kind == "id" and column.words is not None and column.name not in self.given
        }
        # Beside categories, two words are more likely a person's name.
        enough = 2 if any(column.kind == "category" for column in columns) else 0.5
        chosen = [name for name, spaces in phrases.items() if spaces >= enough]
        self.settled.kinds.update(dict.fromkeys(chosen, "text"))
        return [replace(c, kind="text", reason="short phrases") if c.name in chosen else c for c in columns]

    def notes(self) -> list[str]:
        strays = [f"Took cells that could not be read as gaps: {listed(self._strays)}."] if self._strays else []
        rated = [repr(name) for name in self.settled.scales if name not in self.earlier.scales]
        scales = [f"Counted answers on a scale from 1, the lowest or most negative: {listed(rated, 3)}."] * bool(rated)
        return self._notes + scales + strays

    def _scale(self, cells: pl.Series, text: pl.Series | None, strays: pl.Series) -> dict[str, float] | None:
        name = cells.name
        if name in self.earlier.kinds or self.given.get(name, "number") != "number" or strays.is_empty():
            return self.earlier.scales.get(name)
        return find_scale(self._text(cells) if text is None else text) if has_few_spellings(cells) else None

    def _read_limits(self, strays: pl.Series, rows: NDArray[np.intp], values: NDArray[np.float64]) -> None:
        """As a gap, a reading of <0.5 would count as typical, although it is the lowest of all."""
        if strays.is_empty() or not (is_limit := strays.str.contains(f"^ *[{LIMIT_SIGNS}]")).any():
            return
        limits, rows = strays.filter(is_limit), rows[is_limit.to_numpy()]
        plain = limits.str.strip_chars_start(f"{LIMIT_SIGNS}= ").to_frame()
        (values[rows],) = read_numbers(plain, self._decimal, units=self._units).values
        if (read := np.flatnonzero(np.isfinite(values[rows]))).size:
            cells = f"{counted(len(read), 'cell')} of {limits.name!r}"
            self._notes.append(f"Read {cells}, such as {limits[int(read[0])]!r:.40}, as the limit itself.")

    def _text(self, cells: pl.Series) -> pl.Series:
        """The cells without their padding, and null where they spell missing."""
        name, text = cells.name, cells.cast(pl.String)
        text = text.str.strip_suffix(".0") if cells.dtype.is_float() else text.str.strip_chars()
        text = text.fill_null("").scatter(self._other_rows, None)
        meant = self.earlier.false_gaps.get(name, {}) if name in self.earlier.kinds else false_gaps(text)
        gap = text.str.contains(MISSING)
        if meant:
            self.settled.false_gaps[name] = meant
            gap, text = gap & ~text.is_in(list(meant)), text.replace(meant)
        return text.set(gap.fill_null(True), None)

    def _measure(
        self, cells: pl.Series, words: pl.Series, values: NDArray[np.float64], kind: Kind, numeric: bool
    ) -> NDArray[np.float64]:
        """The values of a column of dates, or of one that is to be numbers although most of its cells are not."""
        if numeric:
            return days_from_numbers(values)
        if kind == "number" and np.isfinite(values).any():
            return values
        if kind == "number" and look_like_hours(words.drop_nulls().head(SAMPLE)):
            return read_hours(words)
        if cells.dtype == pl.Boolean and kind == "number":
            return cells.cast(pl.Float64).to_numpy()
        name = cells.name
        usual = self.earlier.date_orders.get(name) or next(iter(self.settled.date_orders.values()), None)
        days, order, guessed = read_dates(cells if cells.dtype.is_temporal() else words, self.date_order, usual)
        if guessed:
            self._doubts[name] = (
                f"Dates in {name!r}, such as {words.drop_nulls()[0]!r:.40}, could have the day or the month first. "
                "Name their order with --date-order dmy, mdy or ymd."
            )
        elif order:
            self.settled.date_orders[name] = order
        return np.where(words.is_null().to_numpy(), np.nan, days)

    def _take_codes(self, values: dict[str, NDArray[np.float64]]) -> None:
        """A loss can well be -200. A code shows itself in one column for sure, or in several alike."""
        for code, columns in self._codes.items():
            taken = list(columns) if code < 0 and len(columns) > 1 else []
            taken = taken or [name for name, is_sure in columns.items() if is_sure]
            for name in taken:
                values[name][values[name] == code] = np.nan
                self.settled.missing.setdefault(name, []).append(f"{code:.0f}")
            if taken:
                self._notes.append(
                    f"Took {code:.0f} in {listed(list(map(repr, taken)))} as a code for missing. "
                    "To keep it, give the column the kind 'number'."
                )
            if left := [repr(name) for name in columns if name not in taken]:
                self._notes.append(
                    f"{code:.0f} in {listed(left)} may be a code for missing. If so, give --missing={code:.0f}."
                )

    def _compare_units(self, units: dict[str, str]) -> None:
        self.settled.units = units
        for name, unit in units.items():
            if self.earlier.units.get(name, unit) != unit:
                self._doubts[name] = (
                    f"Column {name!r} is in {unit!r}, but the model was fitted on {self.earlier.units[name]!r}. "
                    "Convert the column first."
                )
            elif name in self.earlier.kinds and name not in self.earlier.units:
                self._notes.append(f"Assumed that the model's plain numbers in {name!r} were in {unit!r} too.")

    def _report_strays(self, cells: pl.Series, is_word: Mask, values: NDArray[np.float64], kind: Kind) -> None:
        if not is_word.any() or not (rows := np.flatnonzero(is_word & np.isnan(values))).size:
            return
        example = f"{cells[int(rows[0])]!r:.40} in row {self.first_row + rows[0]}"
        if np.isnan(values).all():
            refusal = f"Column {cells.name!r} should hold {kind}s, but has only cells like {example}."
            if cells.name in self.given:
                raise InputError(refusal)
            if len(rows) > 1:
                self._doubts[cells.name] = refusal
        self._strays.append(f"{counted(len(rows), 'cell')} of {cells.name!r} ({example})")
