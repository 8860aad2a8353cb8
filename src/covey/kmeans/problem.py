"""Rows and weights brought into the range where their squares and sums are safe, and the way back."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import as_weights, largest_magnitude, magnitude, refuse_overflow, rescaled, safe_exponent
from covey.compute.metrics import unit_rows


class Problem(NamedTuple):
    """For all ordinary data both exponents are 0, and nothing is copied."""

    rows: Any  # divided by 2**exponent
    weights: np.ndarray  # divided by 2**weight_exponent
    exponent: int
    weight_exponent: int

    def given_rows(self) -> Any:
        return rescaled(self.rows, -self.exponent)

    def inward(self, centres: np.ndarray) -> np.ndarray:
        return rescaled(centres, self.exponent).astype(np.float64)

    def outward(self, lengths: np.ndarray) -> np.ndarray:
        """Centres or distances in the user's units."""
        with np.errstate(over="ignore"):
            return np.ldexp(lengths, self.exponent) if self.exponent else lengths

    def outward_sse(self, sse: Any) -> Any:
        with np.errstate(over="ignore"):
            sse = np.ldexp(sse, 2 * self.exponent + self.weight_exponent)
        refuse_overflow(sse, "the sum of squared errors")
        return sse


def pose(rows: Any, sample_weight: Any = None, centres: np.ndarray | None = None) -> Problem:
    """Refuse NaN, infinity and bad weights. Any `centres` are brought into range too, by `Problem.inward`."""
    weights = as_weights(sample_weight, rows.shape[0])
    exponent = safe_exponent(max(largest_magnitude(rows), 0 if centres is None else magnitude(centres)))
    weight_exponent = 0 if sample_weight is None else safe_exponent(weights.max())
    return Problem(rescaled(rows, exponent), rescaled(weights, weight_exponent), exponent, weight_exponent)


def is_ordinary(centres: np.ndarray) -> bool:
    """Whether rows need no checks or rescaling beside these centres, so long as their distances come out finite."""
    largest = magnitude(centres)
    return largest > 0 and not safe_exponent(largest)


def directions(rows: Any) -> Any:
    """Rows that no one has checked yet, scaled to length 1."""
    largest_magnitude(rows)
    return unit_rows(rows)
