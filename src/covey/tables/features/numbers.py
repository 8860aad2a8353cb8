"""A column of numbers as one feature: gaps filled, a long tail drawn in, and the scale set."""

from dataclasses import dataclass, replace

import numpy as np

from covey.tables.column import Column
from covey.tables.features.step import ROUNDER, Encoded, Step, literal, rounded

CLIP = 3.0  # standard deviations
SKEWED = 1.0
FEW_VALUES = 10  # A scale of so few steps has no tail.
BINS = 10 * 0.999_987  # The odd factor keeps round values off the bins' edges, where a change of unit would move them.
SKEW_TAIL, GROSS_TAIL = 0.01, 0.02
MOST_QUANTILES = 100_000
FARTHEST = 1e15  # in standard deviations, so that no new cell can overflow a distance


@dataclass(frozen=True)
class NumberStep(Step):
    unit: float = 1.0  # A power of two, for magnitudes whose squares would overflow or vanish. All below are in it.
    fill: float = 0.0
    origin: float = 0.0
    knee: float = 0.0  # How far from the origin the scale turns logarithmic, or 0 if it never does.
    centre: float = 0.0
    spread: float = 1.0
    clip: float = 0.0  # in standard deviations, or 0 for none
    is_date: bool = False

    kind = "number"

    @property
    def width(self) -> int:
        return 1

    @property
    def limit(self) -> float:
        return self.clip or np.inf

    def is_sound(self) -> bool:
        return self.unit > 0 and self.spread > 0 and self.knee >= 0 and self.clip >= 0

    def encode(self, column: Column) -> Encoded:
        present = np.isfinite(column.values)
        with np.errstate(over="ignore"):
            values = self.straightened(np.where(present, column.values / self.unit, self.fill))
            values -= self.centre
            values /= self.spread
        if self.clip:
            values = rounded(values.clip(-FARTHEST, FARTHEST, out=values))
        return Encoded(values[:, None], present, present)

    def straightened(self, values: np.ndarray) -> np.ndarray:
        offsets = values - self.origin
        return np.copysign(np.log1p(np.abs(offsets) / self.knee), offsets) if self.knee else offsets

    def sql(self, number: str) -> list[str]:
        """What `encode` and the clip do, to an expression that is a number or NULL."""
        value = f"COALESCE({number}{'' if self.unit == 1 else f' / {literal(self.unit)}'}, {literal(self.fill)})"
        value = f"({value} - {literal(self.origin)})"
        if self.knee:
            value = f"(SIGN{value} * LN(1 + ABS{value} / {literal(self.knee)}))"
        value = f"({value} - {literal(self.centre)}) / {literal(self.spread)}"
        if not self.clip:
            return [value]
        # Databases share no name for the lesser of two numbers.
        low, high, rounder = literal(-self.clip), literal(self.clip), literal(ROUNDER)
        limits = f"WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high}"
        return [f"CASE {limits} ELSE {value} + {rounder} - {rounder} END"]


def fit_number(column: Column, scaling: str) -> tuple[NumberStep, str]:
    """The step for a column with at least one number, and what it does in words."""
    values = np.sort(column.values[np.isfinite(column.values)])
    exponent = int(np.frexp(max(-values[0], values[-1]))[1])
    unit = 2.0 ** (exponent - 1) if abs(exponent) > 100 and scaling not in ("none", "unit") else 1.0
    values /= unit
    median = _near_rank(values, (len(values) - 1) / 2)
    step = NumberStep(column.name, 1.0, unit, median, median, is_date=column.kind == "date")
    if scaling in ("none", "unit"):
        return replace(step, origin=0.0), "left as it is" if scaling == "none" else "part of a row of length 1"
    if scaling == "default":
        return _fit_default(step, values[:: len(values) // MOST_QUANTILES + 1])
    offsets = values - median
    if scaling == "standard":
        return _standardised(step, offsets), "standardised"
    if scaling == "minmax":
        return _scaled(step, offsets[0], offsets[-1] - offsets[0]), "scaled from 0 to 1"
    low, middle, high = np.quantile(offsets, [0.25, 0.5, 0.75])
    # Where most cells are equal the quartiles are too, and a spread of 1 would depend on the unit.
    return _scaled(step, middle, high - low or offsets.std()), "scaled by its median and quartiles"


def _fit_default(plain: NumberStep, values: np.ndarray) -> tuple[NumberStep, str]:
    """Find gross outliers on a robust scale first, since one would flatten its column, and fit on the rest."""
    step = _with_knee(plain, values)
    offsets = step.straightened(values)
    inner = _trimmed(offsets, GROSS_TAIL)
    reach = inner[-1] - inner[0] or np.inf
    kept = values[(offsets >= inner[0] - reach) & (offsets <= inner[-1] + reach)]
    if gross := len(values) - len(kept):
        step = _with_knee(plain, kept)
        offsets = step.straightened(kept)
    step = _standardised(step, offsets)
    scores = (_trimmed(offsets, SKEW_TAIL) - step.centre) / step.spread
    step = replace(step, clip=CLIP if step.knee else _clip_for(scores))
    words = ["log scale"] * bool(step.knee) + ["standardised" + " without its extremes" * bool(gross)]
    return step, ", ".join([*words, f"clipped at {step.clip:g}"])


def _clip_for(scores: np.ndarray) -> float:
    """Groups that lie beyond the usual clip would be merged by it, so it moves out past them."""
    extent = max(-scores[0], scores[-1])
    return float(np.ceil(extent + 0.01)) if extent > CLIP and _is_graded(scores) and _has_valley(scores) else CLIP


def _with_knee(step: NumberStep, values: np.ndarray) -> NumberStep:
    """Measure a skewed column from its short end, so that neither its unit nor its zero point matters."""
    inner = _trimmed(values, SKEW_TAIL)
    if not _is_graded(inner):
        return step
    places = (inner - inner[0]) / (inner[-1] - inner[0])
    if abs(skew := _skew(places)) <= SKEWED:
        return step
    # Groups make a valley. Only if the nearest rows trail off too, as sizes do, does the tail dwarf real differences.
    nearest = places[(places if skew > 0 else 1 - places) < 1 / BINS]
    if _has_valley(places) and not (2 * len(nearest) > len(places) and _skew(nearest) * np.sign(skew) > SKEWED):
        return step
    origin = _near_rank(inner, 1 if skew > 0 else len(inner) - 2)
    distances = np.sort(np.abs(values[values != origin] - origin))
    return replace(step, origin=origin, knee=_near_rank(distances, (len(distances) - 1) / 2))


def _skew(values: np.ndarray) -> float:
    """Of sorted values; 0 for a scale of few steps."""
    if not _is_graded(values):
        return 0.0
    deviations = (values - values.mean()) / (values[-1] - values[0])
    squares = deviations**2
    return float((squares * deviations).mean() / squares.mean() ** 1.5)


def _is_graded(values: np.ndarray) -> bool:
    return bool(np.count_nonzero(values[1:] != values[:-1]) >= FEW_VALUES)


def _has_valley(values: np.ndarray) -> bool:
    """Whether a histogram falls and clearly rises again. Such skew comes from groups, which a logarithm would blur."""
    counts = np.bincount(((values - values[0]) / (values[-1] - values[0]) * BINS).astype(int))
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return bool(((peaks > 3 * counts) & (peaks - counts > 2.5 * np.sqrt(peaks + counts))).any())


def _standardised(step: NumberStep, offsets: np.ndarray) -> NumberStep:
    return _scaled(step, offsets.mean(), offsets.std())


def _scaled(step: NumberStep, centre: float, spread: float) -> NumberStep:
    return replace(step, centre=float(centre), spread=float(spread) or 1.0)


def _trimmed(values: np.ndarray, share: float) -> np.ndarray:
    """Sorted values without their tails. A short column too may hold a few slips."""
    tail = max(int(share * len(values)), min(2, len(values) // 10))
    return values[tail : len(values) - tail]


def _near_rank(values: np.ndarray, rank: float) -> float:
    """The mean of the sorted values around a rank. A saved quantile would be one person's own cell."""
    reach = len(values) >= FEW_VALUES
    near = values[int(rank) - reach : int(rank + 0.5) + reach + 1]
    return float(near[0] + (near - near[0]).mean())
