"""For each cluster, up to three conditions that pick out its rows, and how well they do."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from covey.compute.progress import report
from covey.explain.profiles import AnyProfile, CategoryProfile, Members
from covey.explain.traits import Trait
from covey.explain.wording import percent, quantity, shortened, title

MOST_RULES, MOST_CONDITIONS, MOST_LISTED = 200, 3, 3
OWN_COLUMNS, SHARED_COLUMNS = 10, 8  # candidates: the cluster's most unusual, and those that matter most overall
PRICE = 0.015  # the F1 score that another condition must bring
CUTS = 48
RESTATED, BYSTANDER = 0.92, 0.2  # the share of errors that one column removes; the importance of all other numbers


class Bins(NamedTuple):
    """A column's sampled cells in ordered bins, or by category. The last bin holds gaps, which meet no condition."""

    codes: np.ndarray
    total: int
    cuts: np.ndarray  # for a number: bin i holds the cells from cuts[i - 1], and below cuts[i]


class Condition(NamedTuple):
    profile: AnyProfile
    bins: Bins
    allowed: np.ndarray  # [bin]

    def among(self, places: np.ndarray, members: Members) -> np.ndarray:
        """Those of the members' places at which it holds."""
        if isinstance(self.profile, CategoryProfile):
            return places[self.allowed[self.profile.codes[places]]]
        values = self.profile.column.values[members.rows[places]]
        return places[values < self.cut if self.allowed[0] else values >= self.cut]

    @property
    def cut(self) -> float:
        return float(self.bins.cuts[np.argmax(self.allowed != self.allowed[0]) - 1])

    def __str__(self) -> str:
        name = title(self.profile.column.name)
        if not isinstance(self.profile, CategoryProfile):
            return f"{name} {'<' if self.allowed[0] else '>='} {quantity(self.cut, self.profile.style, 15)}"
        negated = self.allowed[-2]  # which holds the rare categories
        levels = [self.profile.levels[level] for level in np.flatnonzero(self.allowed[:-2] != negated)]
        listed = [level if level.isalnum() else f'"{shortened(level, 60)}"' for level in levels]
        if negated and len(listed) > 1:
            return f"{name} is neither {' nor '.join(listed)}"
        return f"{name} is {'not ' * int(negated)}{' or '.join(listed)}"


class RuleFinder:
    """Searches the sample and scores on all rows. `ranked` has the columns that matter most first."""

    def __init__(self, ranked: list[AnyProfile], members: Members) -> None:
        self.ranked, self.members, self.labels = ranked, members, members.sample_labels
        self.bins = cache(self._bins)

    def rules(self, traits: list[list[Trait]]) -> tuple[list[dict[str, Any] | None], float | None]:
        """Each cluster's rule, and the share of all rows whose cluster is that of the most precise rule they meet."""
        labels, rules = self.members.labels, list[dict[str, Any] | None]()
        if len(traits) > MOST_RULES:
            return [None] * len(traits), None
        guesses, trust = np.full(len(labels), -1), np.zeros(len(labels))
        for cluster, own in enumerate(traits):
            candidates = [trait.profile for trait in own[:OWN_COLUMNS]] + self.ranked[:SHARED_COLUMNS]
            conditions = self._conditions(list(dict.fromkeys(candidates)), self.labels == cluster)
            if not conditions:
                rules.append(None)
                continue
            report("rules", cluster, len(traits))
            meets = np.arange(len(labels))
            for condition in conditions:
                meets = condition.among(meets, self.members)
            hits = np.count_nonzero(labels[meets] == cluster)
            precision, recall = float(hits / len(meets)), float(hits / self.members.sizes[cluster])
            taken = meets[trust[meets] < precision]
            guesses[taken], trust[taken] = cluster, precision
            columns = [condition.profile for condition in conditions]
            parts = [str(c) for c in sorted(conditions, key=lambda c: (columns.index(c.profile), c.allowed[0]))]
            text = f"{' and '.join(parts)} (finds {percent(recall)} of the cluster, {percent(precision)} precise)"
            rules.append({"conditions": parts, "precision": precision, "recall": recall, "text": text})
        return rules, float(np.mean(guesses == labels)) if any(rules) else None

    def restated(self) -> dict[str, Any] | None:
        """The one column, among several, that gives nearly every row's cluster."""
        sizes = np.bincount(self.labels)
        if len(self.ranked) < 2 or len(sizes) < 2:
            return None
        # Groups that are apart in many columns can be read from any one, and are no less real for it.
        numbers = [p for p in self.ranked if not isinstance(p, CategoryProfile) and p.importance >= BYSTANDER]
        candidates = [p for p in self.ranked[:SHARED_COLUMNS] if isinstance(p, CategoryProfile) or numbers == [p]]
        accuracies = [self._accuracy_of(profile) for profile in candidates]
        if not candidates or 1 - max(accuracies) > (1 - RESTATED) * (1 - sizes.max() / sizes.sum()):
            return None
        name, accuracy = candidates[np.argmax(accuracies)].column.name, max(accuracies)
        text = f"The clusters mostly restate {name}, which alone gives the cluster of {percent(accuracy)} of the rows."
        return {"column": name, "accuracy": accuracy, "text": text}

    def _accuracy_of(self, profile: AnyProfile) -> float:
        bins, clusters = self.bins(profile), len(self.members.sizes)
        table = np.bincount(bins.codes * clusters + self.labels, minlength=bins.total * clusters)
        return float(table.reshape(-1, clusters).max(axis=1).sum() / len(self.labels))

    def _bins(self, profile: AnyProfile) -> Bins:
        if isinstance(profile, CategoryProfile):
            return Bins(profile.sampled.astype(np.intp), len(profile.levels) + 2, np.empty(0))
        values = profile.column.values[self.members.rows[self.members.sample]]
        cuts = _round_cuts(values, self.labels, is_date=profile.column.kind == "date")
        return Bins(np.where(np.isnan(values), len(cuts) + 1, cuts.searchsorted(values, "right")), len(cuts) + 2, cuts)

    def _conditions(self, profiles: list[AnyProfile], inside: np.ndarray) -> list[Condition]:
        """Add the best condition, then choose each earlier one afresh, since another may be better in company."""
        chosen: list[Condition] = []
        size = int(inside.sum())
        score = 2 * size / (size + len(inside))
        while profiles and len(chosen) < MOST_CONDITIONS:
            trial, new_score = list(chosen), 0.0
            for place in [len(chosen), *range(len(chosen) + bool(chosen))]:
                others = trial[:place] + trial[place + 1 :]
                rows = np.flatnonzero(np.all([inside | True, *(c.allowed[c.bins.codes] for c in others)], axis=0))
                found = (self._best(profile, rows, inside[rows], size) for profile in profiles)
                new_score, condition = max(found, key=lambda pair: pair[0])
                trial[place : place + 1] = [condition]
            if new_score < score + PRICE:
                break
            chosen, score = trial, new_score
        return chosen

    def _best(self, profile: AnyProfile, rows: np.ndarray, inside: np.ndarray, size: int) -> tuple[float, Condition]:
        """The condition on one column with the best F1 score, for the rows that the other conditions leave."""
        bins = self.bins(profile)
        misses, hits = np.bincount(2 * bins.codes[rows] + inside, minlength=2 * bins.total).reshape(-1, 2).T
        if isinstance(profile, CategoryProfile):
            options = _category_options(hits[:-2], misses[:-2])
        else:
            below = np.tri(len(bins.cuts), bins.total, dtype=bool)
            options = np.vstack([below, ~below, np.zeros(bins.total, bool)])
        options[:, -1] = False
        scores = 2 * (options @ hits) / (options @ (hits + misses) + size)
        tied = np.flatnonzero(scores == scores.max())
        best = tied[0] if isinstance(profile, CategoryProfile) else tied[len(tied) // 2]
        return float(scores[best]), Condition(profile, bins, options[best])


def _category_options(hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """[option, bin]: the few purest categories, or all but the few least pure. Shorter lists come first."""
    purity, options = (hits + 0.01) / (hits + misses + 1), []
    for count in range(1, min(MOST_LISTED, len(hits)) + 1):
        listed = np.zeros((2, len(hits) + 2), bool)
        listed[0, np.argsort(-purity, kind="stable")[:count]] = True
        listed[1, np.argsort(purity, kind="stable")[:count]] = True
        options += [listed[0], ~listed[1]]
    return np.array(options)


def _round_cuts(values: np.ndarray, labels: np.ndarray, is_date: bool) -> np.ndarray:
    """Round numbers near the column's quantiles, and near each cluster's ends."""
    labels, values = labels[np.isfinite(values)], values[np.isfinite(values)]
    if len(distinct := np.unique(values)) < 2:
        return np.empty(0)
    starts = np.flatnonzero(np.diff(labels, prepend=-1))[:CUTS]
    marks = np.sort(values)[np.linspace(0, len(values) - 1, CUTS).astype(int)]
    lows = np.concatenate([marks, np.minimum.reduceat(values, starts)])
    highs = np.concatenate([marks, np.maximum.reduceat(values, starts)])
    places = np.unique(np.r_[distinct.searchsorted(lows), distinct.searchsorted(highs) + 1].clip(1, len(distinct) - 1))
    slack = len(distinct) // (4 * CUTS)  # cells by which a cut may move, to be rounder
    spans = zip(distinct[(places - 1 - slack).clip(0)], distinct.take(places + slack, mode="clip"), strict=True)
    cuts = [_roundest(float(low), float(high)) for low, high in spans]
    return np.unique(np.ceil(cuts) if is_date or not (distinct % 1).any() else cuts)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low`, and at most `high`."""
    if low < 0 <= high:
        return 0.0
    tries = (float(f"{value:.{digits}g}") for digits in range(1, 16) for value in (low / 2 + high / 2, high))
    return next((value for value in tries if low < value <= high), high)
