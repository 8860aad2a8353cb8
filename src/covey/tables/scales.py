"""Answers on a rating scale. As unordered categories, Agree would be no nearer to Strongly agree than to Disagree."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.tables.column import loose_key

FEWEST_STEPS, MOST_SPELLINGS = 3, 30
_NO_ANSWER = r"don'?t know|do not know|not sure|unsure|unknown|no (opinion|answer)|not applicable|prefer not to \w+"
_NUMBERED = re.compile(r"([0-9]{1,2})(?:\.0)?(?: ?[-\u2013=:.(] ?(\D+?)\)?)?")


def _two_sided(against: str, towards: str) -> dict[str, float]:
    steps = {"neutral": 3.0, "undecided": 3.0, "neither": 3.0}
    steps |= {f"neither {against} nor {towards}": 3, f"neither {towards} nor {against}": 3}
    for degrees, distance in (("", 1), ("somewhat ,slightly ,fairly ", 0.5), ("very ,strongly ,extremely ", 2)):
        for degree in degrees.split(","):
            steps |= {degree + against: 3.0 - distance, degree + towards: 3.0 + distance}
    return steps


def _rising(*steps: str) -> dict[str, float]:
    return {word: float(place) for place, words in enumerate(steps, 1) for word in words.split("|")}


def _one_sided(word: str) -> dict[str, float]:
    degrees = _rising("not|not at all", "slightly|not very", "moderately|somewhat", "very", "extremely")
    return {f"{degree} {word}": place for degree, place in degrees.items()}


_SCALES = [
    *map(_one_sided, ["important", "satisfied", "likely", "useful", "interested"]),
    _two_sided("disagree", "agree"),
    _two_sided("dissatisfied", "satisfied"),
    _two_sided("unsatisfied", "satisfied"),
    _two_sided("unlikely", "likely"),
    _two_sided("unimportant", "important"),
    _two_sided("unhappy", "happy"),
    _two_sided("difficult", "easy"),
    _rising("never", "rarely|seldom", "sometimes|occasionally", "often|frequently", "very often|usually", "always"),
    _rising("very poor|very bad|terrible", "poor|bad", "fair|average", "good", "very good", "excellent"),
]


def has_few_spellings(cells: pl.Series) -> bool:
    return all(part.n_unique() <= MOST_SPELLINGS for part in (cells.head(1000), cells))


def find_scale(words: pl.Series) -> dict[str, float] | None:
    """Each answer's number by its `loose_key`, if the cells are the steps of one scale."""
    keys = sorted({key for key in loose_key(words.unique().drop_nulls()) if not re.fullmatch(_NO_ANSWER, key)})
    # Forms often label only the ends, as in 1 - Poor, 2, 3, 4, 5 - Excellent.
    numbered = [match for key in keys if (match := _NUMBERED.fullmatch(key))]
    labels = {match[2] for match in numbered if match[2]} if len(numbered) == len(keys) else set(keys)
    scale = next((scale for scale in _SCALES if labels and labels <= scale.keys()), None)
    if scale and len(numbered) == len(keys):
        scale = {match[0]: float(match[1]) for match in numbered}
    return scale if scale and len({scale[key] for key in keys}) >= FEWEST_STEPS else None


def read_scale(words: pl.Series, scale: dict[str, float]) -> NDArray[np.float64]:
    spellings = words.unique().drop_nulls()
    numbers = pl.Series([scale.get(key) for key in loose_key(spellings)], dtype=pl.Float64)
    return words.replace_strict(spellings, numbers, default=None, return_dtype=pl.Float64).to_numpy()
