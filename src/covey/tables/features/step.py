"""What is done to one column, and how that is saved as plain data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from covey.tables.column import Column
from covey.tables.source import InputError

# Adding and removing this rounds to a multiple of 2**-22. A change of unit, or a database's logarithm, moves only
# digits far below that, so it cannot decide a tie between equally distant rows.
ROUNDER = 1.5 * 2**30


class Encoded(NamedTuple):
    values: np.ndarray  # [row, feature], not yet clipped or weighted, with gaps filled
    present: np.ndarray  # [row], whether the cell holds anything
    known: np.ndarray  # [row], whether the step could place it


@dataclass(frozen=True)
class Step(ABC):
    name: str
    weight: float

    kind: ClassVar[str]

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of features that the column becomes."""

    @property
    def limit(self) -> float:
        """The size at which features are clipped."""
        return np.inf

    @abstractmethod
    def encode(self, column: Column) -> Encoded: ...

    @abstractmethod
    def is_sound(self) -> bool:
        """Whether saved fields, already of the right types, make sense together."""

    def to_data(self, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
        """The fields for JSON. Arrays go into `arrays`, under names that start with `prefix`."""
        data = {"kind": self.kind}
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                arrays[f"{prefix}_{name}"] = value
            else:
                data[name] = value
        return data

    @classmethod
    def from_data(cls, data: dict[str, Any], prefix: str, arrays: dict[str, np.ndarray]) -> Self:
        saved = {
            item.name: checked(
                arrays[f"{prefix}_{item.name}"] if item.type is np.ndarray else data[item.name], item.type
            )
            for item in fields(cls)
        }
        step = cls(**saved)
        if not (step.weight > 0 and step.is_sound()):
            raise ValueError(f"the step for {step.name!r:.60} is inconsistent")
        return step


def checked(value: Any, expected: Any) -> Any:
    """A saved value, if it is of the expected type and finite. Numbers and names end up in SQL, so types matter."""
    if expected in (list[str], list[float]):
        return [checked(item, *expected.__args__) for item in checked(value, list)]
    if expected is float and type(value) is int:
        value = float(value)
    fits = type(value) is expected
    if fits and expected in (float, np.ndarray):
        fits = np.asarray(value).dtype in (np.float32, np.float64) and bool(np.isfinite(value).all())
    if not fits:
        cause = f"{value!r:.40} is not a valid {expected.__name__}"
        raise ValueError("an array holds other values than finite floats" if type(value) is np.ndarray else cause)
    return value


def rounded(values: np.ndarray) -> np.ndarray:
    values += ROUNDER
    values -= ROUNDER
    return values


def literal(number: float) -> str:
    """With an exponent, a database reads a number as a double and not as an integer or a decimal."""
    text = repr(float(number))
    return text if "e" in text else f"{text}e0"


def fewest_rows(count: int) -> int:
    """How many of `count` rows must share a category or a word before a model may hold it."""
    return 3 if count < 500 else 5


def take(column: Column, rows: slice | np.ndarray) -> Column:
    return replace(column, values=column.values[rows], words=None if column.words is None else column.words[rows])


def words_of(column: Column) -> pl.Series:
    if column.words is not None:
        return column.words
    return pl.Series(column.values, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")


@contextmanager
def refusing_damage(heading: str, absent: str = "missing") -> Iterator[None]:
    """Turn what goes wrong in reading a part of a model into an error that names the part."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{heading}: {error!s:.60} is {absent}.") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{heading}: {error}.") from None
