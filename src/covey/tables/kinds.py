"""What a column holds: a measurement, or something that only looks like one."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.tables.column import Kind
from covey.tables.numbers import MISSING

ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "zip", "zipcode", "postcode", "sku", "isbn"}
# These also end the names of measurements, such as "children number" and "price index".
SERIAL_WORDS = {"number", "num", "no", "nr", "nummer", "code", "key", "phone"}
ROW_NAMES = {"", "index", "row", "unnamed 0"}
# A last word such as customerid, but not an ordinary word that ends so.
RUN_TOGETHER_ID = re.compile(r"\b(?!\w*(?:paid|acid|lipid|fluid|liquid|solid|valid|covid|humid|oid)$)\w{3,}id$")
# In a file that is clustered again, the old labels must not steer the new ones.
EARLIER_LABELS = re.compile(r"cluster(_\d+)?", re.IGNORECASE)
DATE_WORDS = {"date", "dt", "datum", "timestamp"}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = rf"^(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}\b|\d{{4}}-\d\d(?:-\d\dt|$)|(?:\d\d?[ -])?{_MONTH}[ -]\d)"
MANY = 20  # Fewer values than this can be distinct, or consecutive, by chance.


def kind_of_numbers(name: str, values: NDArray[np.float64], cells: pl.Series) -> Kind:
    """Judge a column of numbers by its name as written, its finite values and the cells that they came from."""
    if not values.size or values.min() == values.max():
        return "constant"
    words = _words(name)
    if DATE_WORDS.intersection(words[:1] + words[-1:]) and values.min() > 20_000:  # days or seconds since an epoch
        return "date"
    whole = (values == np.floor(values)).all()
    if whole and EARLIER_LABELS.fullmatch(name):
        return "category"
    if not whole or values.min() < 0:
        return "number"
    if ID_WORDS.intersection(words[:1] + words[-1:]):
        return "id"
    distinct = len(np.unique(values))
    unique = distinct == len(values)
    phrase = " ".join(words)
    if (unique or distinct > MANY) and (SERIAL_WORDS.intersection(words[-1:]) or RUN_TOGETHER_ID.search(phrase)):
        return "id"
    counts_rows = distinct >= MANY and np.ptp(values) == distinct - 1
    long_codes = distinct >= MANY and values.min() >= 1e9 and len(f"{values.min():.0f}") == len(f"{values.max():.0f}")
    if unique and (counts_rows or long_codes or (phrase in ROW_NAMES and (np.diff(values) > 0).all())):
        return "id"
    # 007 is a code, but 07 is as likely to be an hour or a month.
    return "id" if cells.dtype == pl.String and cells.str.contains(r"^\s*0[0-9]{2,}\s*$").any() else "number"


def kind_of_words(name: str, cells: pl.Series) -> Kind:
    if cells.dtype.is_temporal():
        return "date"
    if cells.dtype != pl.String:
        return "text"
    text = cells.str.strip_chars().str.to_lowercase()
    text = text.filter(~text.str.contains(MISSING))
    distinct = text.unique()
    if len(distinct) <= 1:
        return "constant"
    if 2 * distinct.str.contains(DATE).sum() > len(distinct):
        return "date"
    if ID_WORDS.intersection(_words(name)[-1:]):
        return "id"
    if distinct.str.count_matches(" ", literal=True).sum() >= 4 * len(distinct):
        return "text"
    return "id" if len(distinct) > 0.9 * len(text) else "category"


def _words(name: str) -> list[str]:
    """Split 'CustomerID#' into customer and id."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
