"""Short, distinct names. A name goes into a shared model, so it holds nothing that only one row says."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.explain.profiles import AnyProfile, CategoryProfile
from covey.explain.traits import Trait, without_repeats
from covey.explain.wording import NO, YES, capitalised, grades, joined, quantity, shortened

NOTABLE, STRONG = 0.4, 0.6  # standard deviations
MOST, NEARLY_ALL = 0.6, 0.85  # shares of a cluster's rows
MOST_PHRASES, ROOM = 3, 60  # Only a phrase that tells clusters apart may take a name past so many letters.
SAME_BLOCK = 0.9  # Columns that correlate so strongly say one thing.
FEWEST_ROWS = 3  # behind a category, a zero or a figure in a name


class Phrase(NamedTuple):
    trait: Trait
    grade: str  # such as "high"; phrases of one grade share the word
    subject: str
    strength: float
    holds: np.ndarray  # [cluster], whether a reader could take it to mean that cluster


def choose_phrases(cluster: int, size: int, traits: list[Trait], ranked: Sequence[AnyProfile]) -> list[Phrase]:
    """The strongest phrase first, and then those that rule out the clusters which the name would still fit.

    `ranked` has the columns that matter most first.
    """
    traits = without_repeats(traits, cluster, SAME_BLOCK)
    phrases = [phrase for trait in traits if (phrase := _phrase(trait, cluster, size >= FEWEST_ROWS))]
    middles = [phrase for profile in ranked[:2] if (phrase := _middle(profile, cluster))]
    if not phrases and not middles:
        return _leaning(traits, cluster, size >= FEWEST_ROWS)
    if not phrases or (middles and max(phrase.strength for phrase in phrases) < STRONG):
        return (
            middles
            if middles and len(written(middles)) <= ROOM and not _overlap(middles[0], middles[-1])
            else middles[:1]
        )
    chosen: list[Phrase] = []
    rivals = np.arange(len(phrases[0].holds)) != cluster

    def ruled_out(phrase: Phrase) -> float:
        return (rivals & ~phrase.holds).sum() / max(rivals.sum(), 1)

    def worth(phrase: Phrase) -> float:
        words, others = set(phrase.subject.split()), [set(other.subject.split()) for other in chosen]
        repeats = max((len(words & other) / min(len(words), len(other)) for other in others), default=0)
        clumsiness = max(len(phrase.subject) - 32, 0) / 30 + 0.8 * repeats + 0.5 * ("…" in phrase.subject)
        return phrase.strength + ruled_out(phrase) - clumsiness

    while phrases and len(chosen) < MOST_PHRASES:
        best = max(phrases, key=worth)
        phrases = [phrase for phrase in phrases if phrase is not best and not _overlap(phrase, best)]
        adds_colour = len(chosen) < 2 and best.strength >= STRONG and len(written([*chosen, best])) <= ROOM
        if not chosen or ruled_out(best) or adds_colour:
            chosen.append(best)
            rivals &= best.holds
    rounded_out = [*chosen, *middles[:1]]
    return rounded_out if len(chosen) == 1 and len(written(rounded_out)) <= ROOM else chosen


def name_by_phrases(phrases: list[list[Phrase]], profiles: Sequence[AnyProfile], sizes: np.ndarray) -> list[str]:
    """Each cluster's phrases, and a figure where those are another cluster's too."""
    names, twins = [written(own) or "near the average" for own in phrases], defaultdict(list)
    for cluster, own in enumerate(phrases):
        twins[frozenset((phrase.grade, phrase.subject) for phrase in own)].append(cluster)
    if len(profiles) == 1 and len(twins) < len(names) and not isinstance(profiles[0], CategoryProfile):
        figures = _figures(list(range(len(names))), profiles)  # Bands of one column need no "high" or "low".
        return np.where(sizes >= FEWEST_ROWS, figures, names).tolist()
    for clusters in twins.values():
        if len(clusters) > 1 and profiles:
            for cluster, figure in zip(clusters, _figures(clusters, profiles), strict=True):
                names[cluster] += f" ({figure})" * bool(sizes[cluster] >= FEWEST_ROWS)
    return names


def name_by_keywords(keywords: list[list[str]]) -> list[str]:
    """Three keywords, or more where two clusters share those."""
    uses = Counter(frozenset(words[:3]) for words in keywords)
    return [", ".join(words[: 3 if uses[frozenset(words[:3])] == 1 else 4]) for words in keywords]


def made_distinct(names: list[str]) -> list[str]:
    """Capitalised, and numbered where nothing else tells two apart."""
    uses, seen, distinct = Counter(name.casefold() for name in names), Counter[str](), []
    for name in names:
        seen[key := name.casefold()] += 1
        distinct.append(capitalised(name) + f" #{seen[key]}" * (uses[key] > 1))
    return distinct if len(set(distinct)) == len(names) else [f"{name} #{n}" for n, name in enumerate(distinct)]


def written(phrases: list[Phrase]) -> str:
    subjects = defaultdict(list)
    for phrase in phrases:
        subjects[phrase.grade or phrase.subject].append(phrase)
    parts = (
        f"{same[0].grade} {joined([phrase.subject for phrase in same], 'or' if grade == 'no' else 'and')}".strip()
        for grade, same in subjects.items()
    )
    return ", ".join(parts)


def _overlap(one: Phrase, other: Phrase) -> bool:
    """As "high online sales" and "high sales" do, of which a name needs only one."""
    ours, theirs = set(one.subject.split()), set(other.subject.split())
    return bool(one.grade) and one.grade == other.grade and (ours < theirs or theirs < ours)


def _phrase(trait: Trait, cluster: int, may_quote: bool) -> Phrase | None:
    profile, effect = trait.profile, trait.effects[cluster]
    if abs(effect) < NOTABLE:
        return None
    if isinstance(profile, CategoryProfile):
        shares = profile.shares[:-1, trait.level]
        if shares[cluster] < MOST or not may_quote:
            return None
        return Phrase(trait, *_category_words(profile, trait.level), effect * shares[cluster], shares >= 0.5)
    if effect < 0 and profile.zeros[cluster] >= NEARLY_ALL and may_quote:
        return Phrase(trait, "no", profile.label, -effect, profile.zeros[:-1] >= 0.5)
    if effect > 0 and profile.zeros[-1] >= MOST and profile.zeros[cluster] <= 1 - NEARLY_ALL and profile.below[-1] == 0:
        others = np.delete(profile.zeros[:-1], cluster)
        if (others >= NEARLY_ALL).all():  # It is having any that sets the cluster apart, and not how much.
            return Phrase(trait, "with", profile.label, effect, profile.zeros[:-1] < 0.5)
    grade = grades(profile.label, profile.style)[int(effect > 0)]
    strength = abs(effect) / (2 if profile.medians[cluster] == profile.medians[-1] else 1)  # Then most rows are usual.
    return Phrase(trait, grade, profile.label, strength, trait.effects * np.sign(effect) >= NOTABLE / 2)


def _leaning(traits: list[Trait], cluster: int, may_quote: bool) -> list[Phrase]:
    """A category that is unusually common in the cluster, though most of its rows lack it."""
    for trait in traits:
        if may_quote and isinstance(trait.profile, CategoryProfile) and trait.effects[cluster] >= NOTABLE:
            return [
                Phrase(
                    trait, "often", " ".join(_category_words(trait.profile, trait.level)).strip(), 0, trait.effects > 0
                )
            ]
    return []


def _middle(profile: AnyProfile, cluster: int) -> Phrase | None:
    """If the cluster lies between others in this column, and is neither high nor low."""
    if isinstance(profile, CategoryProfile):
        return None
    middling, medians = np.abs(profile.effects[:, 0]) < NOTABLE, profile.medians[:-1]
    is_between = (medians < medians[cluster]).any() and (medians > medians[cluster]).any()
    return (
        Phrase(Trait(profile, 0), "mid-range", profile.label, 0, middling) if is_between and middling[cluster] else None
    )


def _category_words(profile: CategoryProfile, level: int) -> tuple[str, str]:
    word, keys = shortened(profile.levels[level], 30), {name.casefold() for name in profile.levels}
    is_code = word[:1].isdecimal() and word.replace(".", "").isdecimal()
    if word.casefold() in YES + NO and (keys <= {*YES, *NO} or len(word) > 1):
        return ("with" if word.casefold() in YES else "no"), profile.label
    return "", f"{profile.label}{'' if is_code else ':'} {word}"


def _figures(clusters: list[int], profiles: Sequence[AnyProfile]) -> list[str]:
    """Rounded means, or the commonest categories, of the column in which these clusters differ most."""
    profile = max(profiles, key=lambda profile: np.ptp(profile.effects[clusters], axis=0).max())
    if isinstance(profile, CategoryProfile):
        levels = profile.shares[clusters].argmax(axis=1)
        return [f"often {' '.join(_category_words(profile, level)).strip()}" for level in levels]
    for digits in range(4 if profile.style in ("date", "year") else 2, 8):
        means = [quantity(float(f"{mean:.{digits}g}"), profile.style, digits) for mean in profile.means[clusters]]
        if len(set(means)) == len(means):
            break
    return [f"{profile.label} about {mean}" for mean in means]
