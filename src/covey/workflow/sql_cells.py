"""The first stages of a model's query, which read a database's cells as covey reads a file's, whatever their types."""

import re
from collections.abc import Collection, Mapping
from unicodedata import category, normalize

from covey.tables.features.categories import CategoryStep
from covey.tables.features.numbers import NumberStep
from covey.tables.features.step import literal
from covey.tables.gaps import BLANK
from covey.tables.numbers import LIMIT_SIGNS, MAGNITUDES
from covey.tables.source import InputError
from covey.tables.units import factors_into

type Stage = dict[str, str]  # expressions by alias

TERMS_IN_A_RUN = 50  # A sum is as deep as it is long, unless it is bracketed.
NESTED_CALLS = 8  # SQLite's parser overflows at about 30.
PLAIN_NUMBER = r"[-+]?[0-9]{1,20}(\.[0-9]+)?(e[-+]?[0-9]{1,2})?"
GAPS = ["", "-", "--", ".", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "missing", "n.a.", "\\n"]
# A database may have loaded any of these pairs as booleans, or as 1 and 0.
TRUTHS = [("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"), ("1", "0")]
APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
SIGMA, FINAL_SIGMA = "\N{GREEK SMALL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"
SPACES = [("\u200b", ""), ("\ufeff", ""), *((space, " ") for space in "\t\n\r\xa0\u2009\u202f\u3000")]
SPACES += [(" ", " {~}"), ("{~} ", ""), ("{~}", "")]  # These turn any run of spaces into one.
FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}
SIGNS = [("(", "-"), ("\N{MINUS SIGN}", "-"), *((mark, "") for mark in f") \xa0\u202f{APOSTROPHES}")]
# Among digits, signs, points and the letter e, what no number looks like.
MALFORMED = ["*.*.*", "*e*e*", "*e*.*", "*[0-9.+]-*", "*[0-9.+]+*", "*--*", "*-+*", "*[e+]", "*-"]
UNREAD = "1.797e308"  # stands for a cell that has digits but is no number


def stages(
    steps: list[NumberStep | CategoryStep],
    missing: Mapping[str, Collection[str | float]],
    headers: Mapping[str, str],
    units: Mapping[str, str],
    scales: Mapping[str, Mapping[str, float]],
    decimal: str | None,
) -> dict[str, Stage]:
    """The last stage, `typed`, has each column as a number or a category's place, and counts the row's cells."""
    chains: dict[str, list[str]] = {}  # by alias, its expression in each stage of tidying
    typed, present, unread = {}, [], []
    for place, step in enumerate(steps):
        # Unqualified, a name that SQLite does not know would be read as a string.
        alias, cell = f"c{place}", f"covey_source.{identifier(headers.get(step.name, step.name))}"
        codes = missing.get(step.name, ())
        if isinstance(step, NumberStep):
            scale, unit = scales.get(step.name), units.get(step.name, "")
            chains[alias] = _rating(cell, alias, scale) if scale else _number(cell, alias, unit, decimal or ".")
            gaps = {literal(float(code)) for code in codes if re.fullmatch(PLAIN_NUMBER, str(code))}
            typed[alias] = f"CASE WHEN {alias} NOT IN ({', '.join([UNREAD, *sorted(gaps)])}) THEN {alias} END"
            present.append(f"{typed[alias]} IS NOT NULL")
            unread.append(f"{alias} = {UNREAD}")
        else:
            places = _places(step.keys)
            chains[alias] = _key(cell, alias, "".join(places))
            typed[alias] = f"CASE {alias} {' '.join(f'WHEN {string(key)} THEN {n}' for key, n in places.items())} END"
            gaps = {*GAPS, *(spelling for code in codes for spelling in _as_stored(str(code).lower(), []))}
            present.append(f"{alias} NOT IN ({', '.join(map(string, sorted(gaps - set(places))))})")
    depth = max(map(len, chains.values()))
    found = {
        f"cells{level}": {alias: calls[level] if level < len(calls) else alias for alias, calls in chains.items()}
        for level in range(depth)
    }
    return found | {"typed": typed | {"cells": _count(present), "unread": _count(unread)}}


def _number(cell: str, alias: str, unit: str, decimal: str) -> list[str]:
    """What `read_numbers` does, as one expression for each of several stages. The last is a number, NULL or `UNREAD`.

    A bare CAST would not do: SQLite reads 'NA' as 0 and '1,200' as 1, in silence.
    """
    factors = factors_into(unit)
    is_money = any(category(letter) == "Sc" for letter in "".join(factors))
    currencies = sorted(factors, key=len, reverse=True) if is_money else [] if unit else ["$", "€", "£"]
    suffixes = {"": 1.0} | factors | {f"{word}s": factor for word, factor in factors.items() if len(word) > 2}
    if currencies:
        suffixes = {"": 1.0} | {
            word.lower(): float(f"1{power}") for word, power in MAGNITUDES.items() if is_money or word == "k"
        }
    # SQLite would write a double with only 15 digits.
    written = f"CASE WHEN TYPEOF({cell}) = 'real' THEN PRINTF('%!.20e', {cell}) ELSE CAST({cell} AS TEXT) END"
    if decimal == ",":
        written = (
            f"CASE WHEN TYPEOF({cell}) IN ('text', 'VARCHAR') THEN {written} ELSE REPLACE({written}, '.', ',') END"
        )
    swaps = _capitals(unit) + [(currency, "") for currency in currencies] + SIGNS
    return [
        *_replaced(f"LOWER(LTRIM({written}, '{LIMIT_SIGNS}= '))", alias, swaps),
        _with_point(alias, decimal),
        _cast(alias, suffixes),
    ]


def _rating(cell: str, alias: str, scale: Mapping[str, float]) -> list[str]:
    """What `read_scale` does."""
    cases = " ".join(f"WHEN {string(key)} THEN {literal(number)}" for key, number in scale.items())
    return [*_key(cell, alias, ""), f"CASE RTRIM({alias}, '.') {cases} END"]


def _with_point(text: str, decimal: str) -> str:
    """Without thousands marks, and with a decimal point. A cell that fits only the other notation is read in that."""
    other, three = ",."[decimal == ","], "[0-9]" * 3

    def groups(mark: str, last: str) -> str:
        wrong = [f"*{last}*{mark}*", f"*{mark}[0-9]{three}*", f"*[0-9]{three}{mark}*", f"0{mark}*", f"-0{mark}*"]
        return f"{text} NOT LIKE '%{mark}%' OR {text} GLOB '*[0-9]{mark}{three}*' AND NOT {_like_any(text, wrong)}"

    cases = (
        f"WHEN {groups(mark, last)} THEN REPLACE(REPLACE({text}, '{mark}', ''), ',', '.')"
        for mark, last in ((other, decimal), (decimal, other))
    )
    return f"CASE {' '.join(cases)} ELSE {text} END"


def _cast(text: str, suffixes: Mapping[str, float]) -> str:
    digits = f"RTRIM({text}, {string(''.join(sorted(set(''.join(suffixes)) - set('0123456789'))))})"
    cases = " ".join(f"WHEN {string(suffix)} THEN {literal(factor)}" for suffix, factor in suffixes.items())
    number = f"CAST({digits} AS DOUBLE) * CASE SUBSTR({text}, LENGTH({digits}) + 1) {cases} END"
    is_plain = f"LTRIM({digits}, '0123456789+-.e') = '' AND NOT {_like_any(digits, MALFORMED)}"
    is_plain += f" AND LTRIM({digits}, '+-.') GLOB '[0-9]*'"
    return f"CASE WHEN {text} GLOB '*[0-9]*' THEN COALESCE(CASE WHEN {is_plain} THEN {number} END, {UNREAD}) END"


def _like_any(text: str, patterns: list[str]) -> str:
    return "(" + " OR ".join(f"{text} GLOB '{pattern}'" for pattern in patterns) + ")"


def _key(cell: str, alias: str, letters: str) -> list[str]:
    """`category_key`, as one expression for each of several stages."""
    *calls, last = _replaced(f"COALESCE(CAST({cell} AS TEXT), '')", alias, SPACES + _capitals(letters))
    return [*calls, f"LOWER(TRIM({last}))"]


def _replaced(text: str, alias: str, swaps: list[tuple[str, str]]) -> list[str]:
    calls = []
    for start in range(0, len(swaps), NESTED_CALLS):
        for old, new in swaps[start : start + NESTED_CALLS]:
            text = f"REPLACE({text}, {string(old)}, {string(new)})"
        calls.append(text)
        text = alias
    return calls


def _capitals(text: str) -> list[tuple[str, str]]:
    """What to replace with what, since SQLite's LOWER knows only ASCII."""
    letters = sorted({letter for letter in text if not letter.isascii()})
    swaps = [(letter.upper(), letter) for letter in letters if letter.upper() != letter == letter.upper().lower()]
    dotted = "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}"  # Its lower case is two characters.
    swaps += [(dotted, dotted.lower())] * (dotted.lower() in text)
    return swaps + [(FINAL_SIGMA, SIGMA)] * (SIGMA in letters)


def _places(keys: list[str]) -> dict[str, int]:
    """Each spelling that a database may hold, with its category's place."""
    places = {key: place for place, key in enumerate(keys)}
    for place, key in enumerate(keys):
        for spelling in [""] if key == BLANK else _as_typed(key) + _as_stored(key, keys):
            places.setdefault(spelling, place)
    return {key.replace(FINAL_SIGMA, SIGMA): place for key, place in places.items()}


def _as_typed(key: str) -> list[str]:
    """The usual spellings that share a `loose_key`."""
    forms = [normalize(form, key).removesuffix(".") for form in ("NFC", "NFD", "NFKC")]
    forms = [re.sub(f"[{APOSTROPHES}]", mark, form) for form in forms for mark in APOSTROPHES]
    forms += [form.translate(FULL_WIDTH) for form in forms]
    return [form + stop for form in forms for stop in ("", ".") if form]


def _as_stored(key: str, keys: list[str]) -> list[str]:
    """How a category reads if a database took its column for numbers or booleans."""
    spellings = [key]
    if re.fullmatch(PLAIN_NUMBER, key):
        spellings += [repr(float(key)), repr(float(key)).removesuffix(".0")]
    for pair in TRUTHS:
        if key in keys and set(keys) <= {*pair, BLANK}:
            spellings += ["true", "1", "1.0"] if key == pair[0] else ["false", "0", "0.0"]
    return spellings


def _count(conditions: list[str]) -> str:
    return total([f"CASE WHEN {condition} THEN 1 ELSE 0 END" for condition in conditions] or ["0"], "\n      ")


def total(terms: list[str], gap: str = " ") -> str:
    runs = [f"{gap}+ ".join(terms[start : start + TERMS_IN_A_RUN]) for start in range(0, len(terms), TERMS_IN_A_RUN)]
    return runs[0] if len(runs) == 1 else total([f"({run})" for run in runs], gap)


def identifier(name: str) -> str:
    return _quoted(name, '"')


def string(text: str) -> str:
    return _quoted(text, "'")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r:.60}.")
    return mark + text.replace(mark, mark + mark) + mark
