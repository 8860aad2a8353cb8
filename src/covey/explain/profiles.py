"""Each column's values in each cluster, and how far they stand out from the whole table's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from covey.compute.threads import run_blocks
from covey.explain.wording import NO, YES, percent, quantities, quantity, shortened, style_of, title
from covey.tables.column import Column
from covey.tables.features.step import fewest_rows, words_of

SAMPLE, SAMPLE_OF_CLUSTER = 20_000, 50  # rows on which columns are ranked: in all, and at least from each cluster
MOST_LEVELS = 200
TRIVIAL = 0.25  # an effect, in standard deviations
BLOCK = 2**20  # values sorted at once


class Members(NamedTuple):
    """The rows that have a cluster, in the order of their clusters."""

    rows: np.ndarray  # [member], its row in the table
    labels: np.ndarray  # [member], from 0 with none missing
    sizes: np.ndarray  # [cluster]
    ordinary: np.ndarray  # [member], False for an outlier that its cluster can do without
    sample: np.ndarray  # places among the members, rising

    @property
    def starts(self) -> np.ndarray:
        return self.sizes.cumsum() - self.sizes

    @property
    def sample_labels(self) -> np.ndarray:
        return self.labels[self.sample]


def gather(rows: np.ndarray, labels: np.ndarray, flagged: np.ndarray) -> Members:
    """From members that are already in order."""
    sizes = np.bincount(labels)
    chances = np.maximum(SAMPLE / len(labels), SAMPLE_OF_CLUSTER / sizes)
    sample = np.flatnonzero(np.random.default_rng(0).random(len(labels)) < chances[labels])
    return Members(rows, labels, sizes, ~flagged | (np.bincount(labels, ~flagged) == 0)[labels], sample)


@dataclass(frozen=True, eq=False)
class Profile:
    """Arrays by cluster have one more entry, the last, for all clusters together."""

    column: Column
    label: str
    effects: np.ndarray  # [cluster, level]: about the standard deviations from all rows. A number has one level.
    importance: float  # the share of the column's variation that lies between clusters, beyond chance

    @property
    def title(self) -> str:
        return title(self.column.name, self.label)


@dataclass(frozen=True, eq=False)
class NumberProfile(Profile):
    medians: np.ndarray
    means: np.ndarray  # without outliers
    above: np.ndarray  # the share of cells above the overall median
    below: np.ndarray
    zeros: np.ndarray
    ranks: np.ndarray  # [sampled member], standardised, and 0 in gaps

    @property
    def style(self) -> str:
        return style_of(self.column.name, self.column.kind, self.medians[-1] or np.nanmax(self.medians))  # 0 is never

    def signal(self, level: int) -> np.ndarray:
        return self.ranks

    def centre(self, cluster: int) -> float | str | None:
        mean = plain(self.means[cluster])
        return quantity(mean, "date") if mean is not None and self.column.kind == "date" else mean

    def cell(self, cluster: int, level: int) -> str:
        return quantity(self.medians[cluster], self.style)

    def contrast(self, cluster: int, level: int) -> dict[str, Any]:
        """Medians, or where those are equal, the shares of cells on one side of them."""
        if self.medians[cluster] != self.medians[-1] or abs(self.effects[cluster, 0]) < TRIVIAL:
            return self._compared(cluster, "median", self.medians)
        side, shares = max(("above", self.above), ("below", self.below), key=lambda s: abs(s[1][cluster] - s[1][-1]))
        limit = f"{side} {self.cell(-1, 0)}"
        text = f"{self.title} {limit} in {percent(shares[cluster])} (all: {percent(shares[-1])})"
        return _entry(self, cluster, 0, "share", shares, text) | {"level": limit}

    def outcome(self, cluster: int) -> dict[str, Any]:
        """The mean where medians cannot tell clusters apart, as for a rating or a mostly zero amount."""
        if len(set(self.medians[:-1].tolist())) <= 0.75 * len(self.effects):
            return self._compared(cluster, "mean", self.means)
        return self._compared(cluster, "median", self.medians)

    def _compared(self, cluster: int, measure: str, values: np.ndarray) -> dict[str, Any]:
        own, overall = quantities(values[cluster], values[-1], self.style)
        link = " averages" if measure == "mean" else ":" * self.title[-1].isdigit()
        text = f"{self.title}{link} {own} (all: {overall})"
        return _entry(self, cluster, 0, measure, values, text)


@dataclass(frozen=True, eq=False)
class CategoryProfile(Profile):
    levels: list[str]  # the common categories, commonest first; a rare one could name a person
    shares: np.ndarray  # [cluster, level], of the cells that are filled
    codes: np.ndarray  # [member], its place in `levels`; then come rare categories, and last gaps
    sampled: np.ndarray  # the sample's codes

    def signal(self, level: int) -> np.ndarray:
        return _standardised((self.sampled == level)[None] * 1.0)[0]

    def centre(self, cluster: int) -> str | None:
        return self.levels[self.shares[cluster].argmax()] if self.shares[cluster].any() else None

    def cell(self, cluster: int, level: int) -> str:
        return percent(self.shares[cluster, level])

    def contrast(self, cluster: int, level: int) -> dict[str, Any]:
        shares = f"{self.cell(cluster, level)} (all: {self.cell(-1, level)})"
        text = f"{self.title} is {shortened(self.levels[level], 60)} in {shares}"
        return _entry(self, cluster, level, "share", self.shares[:, level], text) | {"level": self.levels[level]}

    def outcome(self, cluster: int) -> dict[str, Any]:
        return self.contrast(cluster, self.event if len(self.levels) <= 2 else int(self.shares[cluster].argmax()))

    @property
    def event(self) -> int:
        """Of two categories, the one to quote: the yes, or else the rarer."""
        keys = [level.casefold() for level in self.levels]
        return 0 if keys[0] in YES and keys[-1] in NO else len(keys) - 1


def _entry(profile: Profile, cluster: int, level: int, measure: str, values: np.ndarray, text: str) -> dict[str, Any]:
    return {
        "column": profile.column.name,
        "measure": measure,
        "level": None,
        "value": plain(values[cluster]),
        "overall": plain(values[-1]),
        "effect": round(float(profile.effects[cluster, level]), 3),
        "text": text,
    }


type AnyProfile = NumberProfile | CategoryProfile


def plain(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if np.isfinite(value) else None


def profile_columns(columns: Sequence[Column], labels: Sequence[str], members: Members) -> list[AnyProfile]:
    """In the columns' order, leaving out those that have no common category."""
    pairs = list(zip(columns, labels, strict=True))
    numbers = [pair for pair in pairs if pair[0].kind in ("number", "date")]
    height = BLOCK // len(members.rows) + 1

    def work(start: int, stop: int) -> list[NumberProfile]:
        blocks = (numbers[first : min(first + height, stop)] for first in range(start, stop, height))
        return [profile for block in blocks for profile in _profile_numbers(block, members)]

    blocks = run_blocks(work, len(numbers), 40 * len(members.rows), step="describing")
    done = {profile.column.name: profile for block in blocks for profile in block}
    profiles = (done.get(column.name) or _profile_category(column, label, members) for column, label in pairs)
    return [profile for profile in profiles if profile]


def _profile_numbers(pairs: list[tuple[Column, str]], members: Members) -> list[NumberProfile]:
    values = np.array([column.values[members.rows] for column, _ in pairs])
    middles = np.column_stack([medians(part) for part in [*np.split(values, members.starts[1:], axis=1), values]])
    present, middle = np.isfinite(values), middles[:, -1:]
    counts, kept = _totals(present, members), present & members.ordinary
    ranks = _standardised(np.array([_ranks(row) for row in values[:, members.sample]]))
    starts = np.searchsorted(members.sample, members.starts)
    sampled = np.add.reduceat(present[:, members.sample], starts, axis=1, dtype=int)
    effects = np.add.reduceat(ranks, starts, axis=1) / np.maximum(sampled, 1)
    explained = (sampled * effects**2).sum(axis=1) / np.maximum(sampled.sum(axis=1), 1)
    importance = _beyond_chance(explained, sampled.sum(axis=1), len(starts))
    with np.errstate(invalid="ignore", over="ignore"):
        shrink = np.where((np.abs(values) > 1e290).any(axis=1, keepdims=True), 2.0**-64, 1)  # or sums would overflow
        offsets = _totals(np.where(kept, values * shrink - middle * shrink, 0), members) / _totals(kept, members)
        means = (middle * shrink + offsets) / shrink
        shares = [_totals(cells, members) / counts for cells in (values > middle, values < middle, values == 0)]
    return [
        NumberProfile(column, label, effect[:, None], float(share), *rest)
        for (column, label), effect, share, *rest in zip(
            pairs, effects, importance, middles, means, *shares, ranks, strict=True
        )
    ]


def _profile_category(column: Column, label: str, members: Members) -> CategoryProfile | None:
    words = words_of(column).rename("word").gather(members.rows)
    common = words.drop_nulls().value_counts().filter(pl.col("count") >= fewest_rows(len(words)))
    levels = common.sort("count", "word", descending=[True, False])["word"].head(MOST_LEVELS).to_list()
    if not (count := len(levels)):
        return None
    codes = words.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int16).fill_null(count).to_numpy()
    codes = codes + words.is_null().to_numpy()
    table = np.bincount(members.labels * (count + 2) + codes, minlength=len(members.sizes) * (count + 2))
    table = table.reshape(-1, count + 2)[:, :-1]
    filled = table.sum(axis=1, keepdims=True)
    shares = np.vstack([table / np.maximum(filled, 1), table.sum(axis=0) / filled.sum()])
    # Goodman and Kruskal's tau is to categories what eta squared is to numbers.
    between = (filled * (shares[:-1] - shares[-1]) ** 2).sum() / filled.sum()
    importance = _beyond_chance(between / max(1 - (shares[-1] ** 2).sum(), 1e-12), filled.sum(), len(table))
    effects = _share_effects(shares[:-1, :-1], shares[-1, :-1]) * (filled > 0)
    return CategoryProfile(
        column, label, effects, float(importance), levels, shares[:, :-1], codes, codes[members.sample]
    )


def _share_effects(shares: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """The lesser of Cohen's h, which overrates 100% against 90%, and the z-score, which overrates 10% against 1%."""
    angles = 2 * (np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(overall)))
    scores = np.abs(shares - overall) / np.sqrt(np.maximum(overall * (1 - overall), 1e-12))
    return angles.clip(-scores, scores)


def _totals(cells: np.ndarray, members: Members) -> np.ndarray:
    totals = np.add.reduceat(cells, members.starts, axis=1, dtype=np.result_type(cells, np.int32))
    return np.column_stack([totals, totals.sum(axis=1)])


def medians(values: np.ndarray) -> np.ndarray:
    """Of each row, without its gaps. NumPy's nanmedian loops over rows in Python, and warns of empty ones."""
    values, lines = np.sort(values, axis=1), np.arange(len(values))
    counts = np.isfinite(values).sum(axis=1)
    return values[lines, (counts - 1) // 2] / 2 + values[lines, counts // 2] / 2


def _ranks(values: np.ndarray) -> np.ndarray:
    """Twice the mid-ranks, which neither a unit nor a long tail can sway."""
    order = values.argsort()
    ordered, ranks = values[order], np.empty(len(values))
    ranks[order] = ordered.searchsorted(ordered) + ordered.searchsorted(ordered, "right")
    ranks[np.isnan(values)] = np.nan
    return ranks


def _standardised(values: np.ndarray) -> np.ndarray:
    counts = np.maximum(np.isfinite(values).sum(axis=1, keepdims=True), 1)
    deviations = np.nan_to_num(values - np.nansum(values, axis=1, keepdims=True) / counts)
    return deviations / np.maximum(np.sqrt((deviations**2).sum(axis=1, keepdims=True) / counts), 1e-12)


def _beyond_chance(explained: Any, rows: Any, clusters: int) -> Any:
    return np.clip(1 - (1 - explained) * np.maximum(rows - 1, 1) / np.maximum(rows - clusters, 1), 0, 1)
