"""What sets a cluster apart: a column that is high or low in it, or a category that is common in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.explain.profiles import TRIVIAL, AnyProfile, CategoryProfile

MOST_CANDIDATES, MOST_KEPT = 30, 12


class Trait(NamedTuple):
    profile: AnyProfile
    level: int

    @property
    def effects(self) -> np.ndarray:
        return self.profile.effects[:, self.level]


def strongest_traits(profiles: Sequence[AnyProfile], clusters: int) -> list[list[Trait]]:
    """For each cluster, one trait of each of its most unusual columns, strongest first."""
    if not profiles:
        return [[] for _ in range(clusters)]
    strengths = [
        profile.effects if isinstance(profile, CategoryProfile) else np.abs(profile.effects) for profile in profiles
    ]
    best = np.column_stack([strength.max(axis=1) for strength in strengths])
    orders = np.argsort(-best.round(9), axis=1, kind="stable")[:, :MOST_CANDIDATES]
    return [
        [Trait(profiles[place], int(strengths[place][cluster].argmax())) for place in order]
        for cluster, order in enumerate(orders)
    ]


def without_repeats(traits: Sequence[Trait], cluster: int, limit: float, first: Sequence[Trait] = ()) -> list[Trait]:
    """`first`, then the traits that are not trivial and correlate with no earlier one as strongly as `limit`."""
    kept: list[Trait] = []
    signals: list[np.ndarray] = []
    for place, trait in enumerate([*first, *traits]):
        if len(kept) < MOST_KEPT and (place < len(first) or abs(trait.effects[cluster]) >= TRIVIAL):
            signal = trait.profile.signal(trait.level)
            signal = signal / (np.sqrt(np.square(signal).sum()) or 1)
            if place < len(first) or all(abs(np.einsum("i,i", signal, other)) < limit for other in signals):
                kept.append(trait)
                signals.append(signal)
    return kept
