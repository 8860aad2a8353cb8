"""Dates and times as people write them, as days since 1970. Times are taken as the clock showed them."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
# In English, German, French and Spanish.
MONTHS = [
    "jan|january|januar|janv|janvier|ene|enero",
    "feb|february|februar|févr|février|febrero",
    "mar|march|mär|mrz|märz|mars|marzo",
    "apr|april|avr|avril|abr|abril",
    "may|mai|mayo",
    "jun|june|juni|juin|junio",
    "jul|july|juli|juil|juillet|julio",
    "aug|august|août|ago|agosto",
    "sep|sept|september|septembre|septiembre",
    "oct|october|okt|oktober|octobre|octubre",
    "nov|november|novembre|noviembre",
    "dec|december|dez|dezember|déc|décembre|dic|diciembre",
]
_MONTH_NUMBERS = {name: str(number) for number, names in enumerate(MONTHS, 1) for name in names.split("|")}
_MONTH = "[a-zäéû]{3,10}"
_YEAR, _DAY, _MARK = r"(?:[12][0-9]{3}|[0-9]{2})", r"[0-9]{1,2}", r"(?:[-/.年月년월] ?)"
_SPACE = r"(?:[-/., ]+(?:de |of )?)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
# The forms that tell the order of their parts.
FORMS = [
    rf"^(?<y>[12][0-9]{{3}}){_MARK}(?<m>{_DAY})(?:{_MARK}(?<d>{_DAY}))?[.日月일]?$",
    r"^(?<y>[12][0-9]{3})(?<m>[0-9]{2})(?<d>[0-9]{2})$",
    rf"^{_WEEKDAY}(?<d>{_DAY})(?:st|nd|rd|th)?{_SPACE}?(?<m>{_MONTH}){_SPACE}?(?<y>{_YEAR})$",
    rf"^{_WEEKDAY}(?<m>{_MONTH}){_SPACE}(?:(?<d>{_DAY})(?:st|nd|rd|th)?{_SPACE})?(?<y>{_YEAR})$",
    rf"^(?<m>{_DAY})/(?<y>(?:19|20)[0-9]{{2}})(?<d>)$",
]
_PARTS = {"d": rf"(?<d>{_DAY})", "m": rf"(?<m>{_DAY})", "y": rf"(?<y>{_YEAR})"}
AMBIGUOUS = {order: f"^{_MARK.join(_PARTS[part] for part in order)}$" for order in ORDERS}
_CLOCK = r"(?<h>[0-9]{1,3}):(?<m>[0-5][0-9])(?::(?<s>[0-5][0-9](?:\.[0-9]+)?))? ?(?<half>[ap]m)?"
_TIME = r"(?i)(?:t|,? +)[0-9]{1,2}:[0-9]{2}.*$"
_DOTTED_TIME = r"([0-9]{2},? +[0-9]{1,2})\.([0-5][0-9])(?:\.([0-5][0-9]))?$"
_ROUGHLY = r"[0-9][-/., 年년].*[0-9]|^[^0-9]{3,9}[-. ][0-9]{2}|^[0-9]+[^0-9]{3,}[0-9]"
LAST_SHORT_YEAR = 68  # as in POSIX: 68 is 2068, and 69 is 1969
SPREADSHEET_1970 = 25_569


class Dates(NamedTuple):
    days: NDArray[np.float64]  # NaN where a cell is no date
    order: str | None = None  # of cells like 01/02/2024, if there are any
    guessed: bool = False  # whether another order would have read as many


def look_like_dates(sample: pl.Series) -> bool:
    """Whether most of these cells are dates. Compiling the forms takes time, so their digits are looked at first."""
    if 2 * sample.str.contains(_ROUGHLY).sum() <= len(sample):
        return False
    return bool(2 * np.isfinite(read_dates(sample).days).sum() > len(sample))


def look_like_hours(sample: pl.Series) -> bool:
    return bool(2 * sample.str.contains(rf"(?i)^{_CLOCK}$").sum() > len(sample))


def read_dates(cells: pl.Series, order: str | None = None, usual: str | None = None) -> Dates:
    """Read text, or a column of dates. The `usual` order of day and month serves if no cell tells."""
    if cells.dtype != pl.String:
        clock = cells.dt.replace_time_zone(None) if cells.dtype == pl.Datetime else cells
        return Dates(clock.dt.epoch("ms").to_numpy() / 86_400_000)
    if cells.drop_nulls().head(100).str.contains(_DOTTED_TIME).any():  # 18.30.00, as in Italy and Finland
        cells = cells.str.replace(_DOTTED_TIME, "$1:$2:$3").str.strip_suffix(":")
    # A million moments fall on few days, and each of those is read once.
    written = cells.str.replace(_TIME, "")
    distinct = written.drop_nulls().unique()
    text = distinct.str.normalize("NFKC").str.to_lowercase()
    readings = {name: _days(text, AMBIGUOUS[name]) for name in ([order] if order else ORDERS)}
    most = max(days.count() for days in readings.values())
    best = [name for name, days in readings.items() if days.count() == most]
    # Slashes are most often American, and points and dashes hardly ever.
    chosen = next(name for name in (usual, "mdy" if text.str.contains("/").any() else "dmy", *best) if name in best)
    guessed = chosen != usual and any(not readings[name].equals(readings[chosen]) for name in best)
    days = pl.select(pl.coalesce(readings[chosen], *(_days(text, form) for form in FORMS))).to_series()
    whole = written.replace_strict(distinct, days, default=None, return_dtype=pl.Float64).to_numpy()
    hours = np.nan_to_num(read_hours(cells, _CLOCK)) if (cells != written).any() else 0
    return Dates(whole + hours / 24, chosen if most else None, guessed)


def read_hours(cells: pl.Series, pattern: str = rf"^{_CLOCK}$") -> NDArray[np.float64]:
    """Read 1:30 or 1:30:00 as 1.5."""
    hour, minute, second = (pl.col(part).cast(pl.Float64) for part in "hms")
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    parts = cells.str.extract_groups(f"(?i){pattern}").struct.unnest()
    return parts.select(hour + minute / 60 + second.fill_null(0) / 3600).to_series().to_numpy()


def days_from_numbers(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Read years, 202401, 20240131, a spreadsheet's day numbers or Unix times, whichever their size suggests."""
    size = np.nanmedian(values) if np.isfinite(values).any() else 0
    for scale, tail in ((1, "0101"), (100, "01"), (10_000, "")):
        if 1000 * scale <= size < 3000 * scale:
            text = pl.Series(values).cast(pl.Int64, strict=False).cast(pl.String) + tail
            return text.str.to_date("%Y%m%d", strict=False).cast(pl.Float64).to_numpy()
    if size < 100_000:
        return values - SPREADSHEET_1970
    return np.asarray(values / 86_400 / 1000.0 ** max((np.log10(size) - 8) // 3, 0))


def _days(text: pl.Series, form: str) -> pl.Series:
    year, month = pl.col("y").cast(pl.Int32), pl.col("m").replace(_MONTH_NUMBERS)
    year = year + pl.when(year <= LAST_SHORT_YEAR).then(2000).when(year < 100).then(1900).otherwise(0)
    day = pl.col("d").cast(pl.Int32, strict=False).fill_null(1)
    date = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
    return text.str.extract_groups(form).struct.unnest().select(date.cast(pl.Float64)).to_series()
