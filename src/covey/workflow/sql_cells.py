"""The first stages of a model's query, which read a database's cells as covey reads a file's, whatever their types."""

import re
from collections.abc import Collection, Mapping
from unicodedata import normalize

from covey.tables.features.categories import CategoryStep
from covey.tables.features.numbers import NumberStep
from covey.tables.features.step import literal
from covey.tables.gaps import BLANK
from covey.tables.source import InputError

Stage = dict[str, str]  # expressions by alias

TERMS_IN_A_RUN = 50  # A sum is as deep as it is long, unless it is bracketed.
NESTED_CALLS = 8  # SQLite's parser overflows at about 30.
PLAIN_NUMBER = r"[-+]?[0-9]{1,20}(\.[0-9]+)?(e[-+]?[0-9]{1,2})?"
GAPS = ["", "-", "--", ".", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "missing", "n.a.", "\\n"]
# A database may have loaded any of these pairs as booleans, or as 1 and 0.
TRUTHS = [("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"), ("1", "0")]
APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
SIGMA, FINAL_SIGMA = "\N{GREEK SMALL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"
# The last three turn any run of spaces into one.
SPACES = [("\t", " "), ("\n", " "), ("\r", " "), ("\xa0", " "), (" ", " {~}"), ("{~} ", ""), ("{~}", "")]


def stages(
    steps: list[NumberStep | CategoryStep],
    missing: Mapping[str, Collection[str | float]],
    headers: Mapping[str, str],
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
            chains[alias] = [cell]
            typed[alias], is_unread = _number(alias, codes, decimal)
            present.append(f"{typed[alias]} IS NOT NULL")
            unread.append(is_unread)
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


def _number(cell: str, codes: Collection[str | float], decimal: str | None) -> tuple[str, str]:
    """The cell as a number or NULL, and whether it is text that holds digits but is no plain number.

    A bare CAST would not do: SQLite reads 'NA' as 0 and '1,200' as 1, in silence.
    """
    text = f"TRIM(CAST({cell} AS TEXT))"
    has_digit, leftover = f"{text} GLOB '*[0-9]*'", f"LTRIM({text}, '0123456789+-.eE')"
    number = f"CASE WHEN {has_digit} AND {leftover} = '' THEN CAST({cell} AS DOUBLE) END"
    if numbers := [literal(float(code)) for code in codes if re.fullmatch(PLAIN_NUMBER, str(code))]:
        number = f"CASE WHEN {number} NOT IN ({', '.join(numbers)}) THEN {number} END"
    unclear = f"{leftover} <> ''"
    if decimal == ",":  # Then the text '1.200' may be over a thousand.
        unclear = f"({unclear} OR TYPEOF({cell}) IN ('text', 'VARCHAR') AND {text} LIKE '%.%')"
    return number, f"{has_digit} AND {unclear}"


def _key(cell: str, alias: str, letters: str) -> list[str]:
    """`category_key`, as one expression for each of several stages."""
    swaps = SPACES + _capitals(letters)
    calls, text = [], f"COALESCE(CAST({cell} AS TEXT), '')"
    for start in range(0, len(swaps), NESTED_CALLS):
        for old, new in swaps[start : start + NESTED_CALLS]:
            text = f"REPLACE({text}, {string(old)}, {string(new)})"
        calls.append(text)
        text = alias
    return [*calls[:-1], f"LOWER(TRIM({calls[-1]}))"]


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
