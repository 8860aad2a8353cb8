"""What a column holds: a measurement, or something that only looks like one. Each verdict comes with its reason."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.tables.column import Kind, one_spelling
from covey.tables.dates import look_like_dates, look_like_hours

type Verdict = tuple[Kind, str]

ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "zip", "zipcode", "postcode", "plz", "sku", "isbn"}
# These also end the names of measurements, such as "children number" and "price index".
SERIAL_WORDS = {"number", "num", "no", "nr", "nummer", "code", "key", "phone"}
ROW_NAMES = {"", "index", "row", "unnamed 0"}
# A last word such as customerid, but not an ordinary word that ends so.
RUN_TOGETHER_ID = re.compile(r"\b(?!\w*(?:paid|acid|lipid|fluid|liquid|solid|valid|covid|humid|oid)$)\w{3,}id$")
# Whole numbers under such a name stand for things that have no order.
CODE_WORDS = {
    *("region", "country", "state", "city", "district", "zone", "branch", "store", "site", "department", "ward"),
    *("category", "type", "kind", "class", "group", "segment", "cluster", "label", "code", "channel", "status"),
    *("sex", "gender", "race", "ethnicity", "marital", "occupation", "species", "brand", "colour", "color", "method"),
}
DATE_WORDS = {"date", "dt", "datum", "timestamp", "datetime"}
NAME_WORDS = {"name", "address"}
TEXT_WORDS = {"text", "comment", "description", "review", "message", "note", "feedback", "subject", "title", "query"}
# These scripts put no spaces between words, which are about two characters long.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+"

MANY = 20  # Fewer values than this can be distinct, or consecutive, by chance.
MOST_CODES = 60
ROWS_PER_CODE = 4
NUMBERS_PER_WORD = 3
SENTENCE = 5  # words
SAMPLE = 500


def holds_numbers(numbers: NDArray[np.float64], strays: pl.Series) -> bool:
    """Whether these numbers, and the words that stand among them, are a column of numbers with a few faults."""
    if strays.is_empty() or strays.dtype.is_numeric():
        return bool(numbers.size)
    distinct = pl.Series(numbers).n_unique()
    if len(numbers) < NUMBERS_PER_WORD * len(strays):
        return distinct > MANY and strays.n_unique() <= 3  # such as "not measured"
    # In 0, 1, 2, 3+ the last is no fault.
    graded = (
        distinct < MANY
        and strays.dtype == pl.String
        and strays.filter(strays.is_duplicated()).str.contains("[0-9]").any()
    )
    return not graded


def kind_of_numbers(name: str, numbers: NDArray[np.float64], cells: pl.Series) -> Verdict:
    """Judge a column by its name as written, its finite values and the cells that they came from."""
    least, most = numbers.min(), numbers.max()
    if least == most:
        return "constant", "one value throughout"
    words = _words(name)
    if DATE_WORDS.intersection(words[:1] + words[-1:]) and _could_be_dates(least, most):
        return "date", "named like a date"
    if words[-1:] in (["at"], ["time"], ["ts"]) and any(1e9 <= least / unit <= most / unit < 2e9 for unit in (1, 1e3)):
        return "date", "Unix times"
    if (numbers[:SAMPLE] % 1).any() or (numbers != np.floor(numbers)).any():
        return "number", "numbers"
    # Codes of many digits differ where floats cannot.
    distinct = (pl.Series(numbers) if most < 2**53 else cells.drop_nulls()).n_unique()
    repeats = len(numbers) >= ROWS_PER_CODE * distinct and distinct <= MOST_CODES
    # In a file that is clustered again, the old labels must not steer the new ones.
    if re.fullmatch(r"cluster( \d+)?", " ".join(words)):
        return "category", "earlier cluster numbers"
    if repeats and CODE_WORDS.intersection(words[-2:-1] if words[-1:] in (["id"], ["no"]) else words[-1:]):
        return "category", f"{distinct} codes, by its name"
    if least >= 0 and (reason := _why_id(words, numbers, distinct)):
        return "id", reason
    if repeats and (least, most) in ((0, 1), (1, 2)):
        return "category", f"only {least:.0f} and {most:.0f}"
    # 007 is a code, but 07 is as likely to be an hour or a month.
    if cells.dtype == pl.String and cells.str.contains(r"^\s*0[0-9]{2,}\s*$").any():
        return "category" if repeats else "id", "codes with leading zeros"
    return "number", "whole numbers"


def _could_be_dates(least: float, most: float) -> bool:
    """As a spreadsheet's day numbers, as 202401 or 20240131, or as Unix times."""
    spans = [(10_000, 80_000), (1900_01, 2100_12), (1900_01_01, 2100_12_31), (1e8, 1e19)]
    return any(low <= least and most <= high for low, high in spans)


def _why_id(words: list[str], numbers: NDArray[np.float64], distinct: int) -> str | None:
    phrase, unique = " ".join(words), distinct == len(numbers)
    serial = SERIAL_WORDS.intersection(words[-1:]) or RUN_TOGETHER_ID.search(phrase)
    if ID_WORDS.intersection(words[:1] + words[-2 if words[-1:] == ["no"] else -1 :]) or (
        serial and (unique or distinct > MANY)
    ):
        return "named like an id"
    if not unique:
        return None
    least, most, rising = numbers.min(), numbers.max(), (np.diff(numbers) > 0).all()
    dense = most - least < (2 * distinct if rising else distinct)
    if (distinct >= MANY and dense) or (phrase in ROW_NAMES and rising):
        return "counts the rows"
    if distinct >= MANY and least >= 1e9 and len(f"{least:.0f}") == len(f"{most:.0f}"):
        return "long codes that never repeat"
    return None


def kind_of_words(name: str, text: pl.Series) -> Verdict:
    """Judge a column by its name as written and its filled cells."""
    values = text.unique(maintain_order=True)
    sample = values.gather_every(len(values) // SAMPLE + 1).str.head(1000)
    distinct = one_spelling(values).n_unique() if len(values) <= SAMPLE else len(values)
    if distinct <= 1:
        return "constant", "one value throughout" if distinct else "empty"
    if look_like_dates(sample):
        return "date", "dates"
    if look_like_hours(sample):
        return "number", "times, with 1:30 as 1.5"
    last = {form for word in _words(name.rstrip("#№ "))[-1:] for form in (word, word.removesuffix("s"))}
    if ID_WORDS & last:
        return "id", "named like an id"
    length = sample.str.count_matches(_WORD).sum() / len(sample)
    hardly_repeats = distinct > (0.5 if distinct > MANY else 0.9) * len(text)
    if hardly_repeats and NAME_WORDS & last:
        return "id", "names that hardly repeat"
    # A few long answers, each given many times, are a category.
    if (length >= SENTENCE and distinct > min(MANY, len(text) / 10)) or (length >= 2 and TEXT_WORDS & last):
        return "text", f"about {length:.0f} words a cell"
    return ("id", "values that hardly repeat") if hardly_repeats else ("category", f"{distinct:,} values that repeat")


def _words(name: str) -> list[str]:
    """Split 'CustomerID' into customer and id, and 'Store #' into store and no."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"[#№]\s*$", " no", name)).lower())
