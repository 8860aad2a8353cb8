"""Short, distinct names. A name goes into a shared model, so it holds nothing that only one row says."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from covey.explain.profiles import AnyProfile, CategoryProfile, NumberProfile
from covey.explain.traits import Trait
from covey.explain.wording import NO, YES, capitalised, joined, quantity, shortened

NOTABLE, STRONG = 0.4, 0.6  # standard deviations
MOST, NEARLY_ALL = 0.6, 0.85  # shares of a cluster's rows
MOST_PHRASES, ROOM = 3, 60  # Only a phrase that tells clusters apart may take a name past so many letters.
FEWEST_ROWS = 5  # behind a figure in a name


class Phrase(NamedTuple):
    grade: str  # such as "high"; phrases of one grade share the word
    subject: str
    strength: float
    holds: np.ndarray  # [cluster], whether a reader could take it to mean that cluster


def name_by_traits(traits: list[list[Trait]], profiles: Sequence[AnyProfile], sizes: np.ndarray) -> list[str]:
    """`traits` are each cluster's, without repeats."""
    names = [_name(cluster, own, profiles) for cluster, own in enumerate(traits)]
    twins = defaultdict(list)
    for cluster, name in enumerate(names):
        twins[name].append(cluster)
    for clusters in twins.values():
        if len(clusters) > 1:
            for cluster, figure in zip(clusters, _figures(clusters, profiles, sizes), strict=True):
                names[cluster] += f" ({figure})" if figure else ""
    return names


def name_by_keywords(keywords: list[list[str]]) -> list[str]:
    """Three keywords, or more where two clusters share those."""
    uses = Counter(frozenset(words[:3]) for words in keywords)
    return [capitalised(", ".join(words[: 3 if uses[frozenset(words[:3])] == 1 else 4])) for words in keywords]


def made_distinct(names: list[str]) -> list[str]:
    distinct: dict[str, str] = {}
    for name in names:
        numbered = (name if number == 1 else f"{name} ({number})" for number in count(1))
        name = next(candidate for candidate in numbered if candidate.casefold() not in distinct)
        distinct[name.casefold()] = name
    return list(distinct.values())


def _name(cluster: int, traits: list[Trait], profiles: Sequence[AnyProfile]) -> str:
    """The strongest phrase first, and then those that rule out the clusters which the name would still fit."""
    phrases = [phrase for trait in traits if (phrase := _phrase(trait, cluster))]
    if not phrases:
        return _middling(cluster, profiles)
    chosen: list[Phrase] = []
    rivals = np.arange(len(phrases[0].holds)) != cluster

    def ruled_out(phrase: Phrase) -> float:
        return (rivals & ~phrase.holds).sum() / max(rivals.sum(), 1)

    while phrases and len(chosen) < MOST_PHRASES:
        best = max(phrases, key=lambda phrase: phrase.strength + ruled_out(phrase) - len(phrase.subject) / 100)
        phrases = [phrase for phrase in phrases if phrase is not best]
        adds_colour = len(chosen) < 2 and best.strength >= STRONG and len(_written([*chosen, best])) <= ROOM
        if not chosen or ruled_out(best) or adds_colour:
            chosen.append(best)
            rivals &= best.holds
    return _written(chosen)


def _written(phrases: list[Phrase]) -> str:
    subjects = defaultdict(list)
    for phrase in phrases:
        subjects[phrase.grade or phrase.subject].append(phrase)
    parts = [f"{same[0].grade} {joined([phrase.subject for phrase in same])}".strip() for same in subjects.values()]
    return capitalised(", ".join(parts))


def _phrase(trait: Trait, cluster: int) -> Phrase | None:
    profile, effect = trait.profile, trait.effects[cluster]
    if abs(effect) < NOTABLE:
        return None
    if isinstance(profile, CategoryProfile):
        shares = profile.shares[:-1, trait.level]
        if shares[cluster] < MOST:
            return None
        return Phrase(*_category_words(profile, trait.level), effect * shares[cluster], shares >= 0.5)
    if effect < 0 and profile.zeros[cluster] >= NEARLY_ALL:
        return Phrase("no", profile.label, -effect, profile.zeros[:-1] >= 0.5)
    grades = ("early", "late") if profile.style in ("date", "year") else ("low", "high")
    return Phrase(grades[int(effect > 0)], profile.label, abs(effect), trait.effects * np.sign(effect) >= NOTABLE / 2)


def _category_words(profile: CategoryProfile, level: int) -> tuple[str, str]:
    word, keys = shortened(profile.levels[level], 30), {name.casefold() for name in profile.levels}
    is_code = word[:1].isdecimal() and word.replace(".", "").isdecimal()
    if word.casefold() in YES + NO and (keys <= {*YES, *NO} or len(word) > 1):
        return ("with" if word.casefold() in YES else "no"), profile.label
    return "", f"{profile.label}{'' if is_code else ':'} {word}"


def _middling(cluster: int, profiles: Sequence[AnyProfile]) -> str:
    """For a cluster that is extreme in nothing."""
    ranked = sorted(profiles, key=lambda profile: -profile.importance)[:2]
    labels = [
        profile.label
        for profile in ranked
        if isinstance(profile, NumberProfile)
        and profile.medians[:-1].min() < profile.medians[cluster] < profile.medians[:-1].max()
    ]
    if labels:
        return f"Mid-range {joined(labels if len(joined(labels)) <= ROOM else labels[:1])}"
    return "Near the average"


def _figures(clusters: list[int], profiles: Sequence[AnyProfile], sizes: np.ndarray) -> list[str]:
    """For clusters of one name, rounded means or commonest categories of the column in which they differ most."""
    if not profiles:
        return [""] * len(clusters)
    profile = max(profiles, key=lambda profile: np.ptp(profile.effects[clusters], axis=0).max())
    if isinstance(profile, CategoryProfile):
        levels = profile.shares[clusters].argmax(axis=1)
        figures = [" ".join(_category_words(profile, level)).strip() for level in levels]
    else:
        for digits in range(2, 8):
            means = [quantity(float(f"{mean:.{digits}g}"), profile.style, digits) for mean in profile.means[clusters]]
            if len(set(means)) == len(means):
                break
        figures = [f"{profile.label} " * (len(profiles) > 1) + f"about {mean}" for mean in means]
    return [figure if size >= FEWEST_ROWS else "" for figure, size in zip(figures, sizes[clusters], strict=True)]
