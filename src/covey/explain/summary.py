"""All that is said about the clusters, as plain data from which the terminal summary and the report are drawn."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import squared_errors
from covey.explain.keywords import find_keywords
from covey.explain.names import Phrase, choose_phrases, made_distinct, name_by_keywords, name_by_phrases, written
from covey.explain.profiles import TRIVIAL, AnyProfile, CategoryProfile, Members, gather, profile_columns
from covey.explain.rules import RuleFinder
from covey.explain.traits import Trait, strongest_traits, without_repeats
from covey.explain.wording import short_labels, shortened
from covey.kmeans.totals import cluster_means
from covey.tables.column import Column
from covey.tables.features import Features, Role
from covey.tables.features.step import take, words_of

MOST_CONTRASTS, TYPICAL_ROWS, EXCERPT = 4, 3, 160
MOST_RANKED, MOST_PROFILED = 20, 24
ID_SAMPLE = 5_000
SAME_STORY = 0.8  # Contrasts that correlate so strongly would repeat each other.
NEGLIGIBLE, TELLING = 0.02, 0.15  # importances: of a column that made no difference, and of an unasked outcome


def explain(
    roles: Sequence[Role], features: Features, labels: np.ndarray, flagged: np.ndarray | None = None
) -> dict[str, Any]:
    """Describe the clusters; docs/explaining.md lists the keys.

    `labels` and `flagged` have an entry for each of the features' rows. A negative label is left out. A flagged
    outlier counts in sizes, medians and shares, but moves no mean and is never typical.
    """
    if np.shape(labels) != (len(features.rows),) or labels.max() < 0:
        raise ValueError(f"There must be a label for each of {len(features.rows):,} rows, and at least one cluster")
    places = np.flatnonzero(labels >= 0)
    places = places[np.argsort(labels[places].astype(np.min_scalar_type(labels.max())), kind="stable")]
    sizes = np.bincount(labels[places])
    numbers = np.flatnonzero(sizes)
    flagged = np.zeros(len(places), bool) if flagged is None else flagged[places]
    members = gather(np.flatnonzero(features.usable)[places], np.arange(len(numbers)).repeat(sizes[numbers]), flagged)

    used, outcomes = _profiles(roles, members)
    candidates = strongest_traits(used, len(numbers))
    ranked = sorted(used, key=lambda profile: -profile.importance)
    phrases = [choose_phrases(n, members.sizes[n], own, ranked) for n, own in enumerate(candidates)]
    texts = [role for role in roles if role.column.kind == "text" and (role.used or _is_asked(role))]
    text = max(texts, key=lambda role: role.used, default=None)
    keywords = find_keywords(text.column, members) if text else [[] for _ in numbers]
    names = _names(phrases, used, keywords if text and text.used else None, members)
    finder = RuleFinder(ranked, members)
    rules, accuracy = finder.rules(candidates)
    typical = _typical_rows(roles, features, places, members, text.column if text else None)
    important = [profile for profile in ranked if _matters(profile)]
    idle = [profile.column.name for profile in used if not _matters(profile)]
    return {
        "clusters": [
            {
                "cluster": int(number),
                "name": names[cluster],
                "size": int(sizes[number]),
                "share": float(sizes[number] / len(places)),
                "contrasts": _contrasts(cluster, phrases[cluster], candidates[cluster]),
                "centre": {profile.column.name: profile.centre(cluster) for profile in used},
                "typical": typical[cluster],
                "keywords": keywords[cluster],
                "outcomes": [profile.outcome(cluster) for profile in outcomes],
                "rule": rules[cluster],
            }
            for cluster, number in enumerate(numbers)
        ],
        "important": [
            {"column": p.column.name, "title": p.title, "importance": round(p.importance, 3)}
            for p in important[:MOST_RANKED]
        ],
        "no_difference": idle if len(numbers) > 1 else [],
        "rule_accuracy": accuracy,
        "restates": finder.restated(),
        "profile": _heat_map(important or used, outcomes),
        "ranked_on": len(members.sample),
    }


def id_column(roles: Sequence[Role]) -> Column | None:
    """The column by which rows are named: one that seldom repeats, and one of names before one of numbers."""
    ids = [role.column for role in roles if role.column.kind == "id" and role.role != "ignored"]

    def merit(column: Column) -> tuple[bool, float]:
        first = words_of(take(column, slice(ID_SAMPLE))).drop_nulls()
        return first.n_unique() > 0.9 * len(first), np.isnan(column.values).mean().round()

    return max(ids, key=merit, default=None)


def _is_asked(role: Role) -> bool:
    return role.asked and role.role == "describing"


def _profiles(roles: Sequence[Role], members: Members) -> tuple[list[AnyProfile], list[AnyProfile]]:
    """Those of the used columns, and of the describing ones that were asked for or differ much."""
    wanted = [
        role
        for role in roles
        if role.role != "ignored"
        and role.column.kind != "text"
        and not role.column.doubt
        and (role.used or role.asked or role.column.kind in ("number", "date", "category"))
    ]
    columns = [role.column for role in wanted]
    by_name = {role.column.name: role for role in wanted}
    profiles = profile_columns(columns, short_labels(list(by_name)), members)
    others = [profile for profile in profiles if not by_name[profile.column.name].used]
    asked = [profile for profile in others if by_name[profile.column.name].asked]
    telling = [
        profile for profile in others if not by_name[profile.column.name].asked and profile.importance >= TELLING
    ]
    telling.sort(key=lambda profile: -profile.importance)
    return [profile for profile in profiles if by_name[profile.column.name].used], asked + telling[:MOST_CONTRASTS]


def _matters(profile: AnyProfile) -> bool:
    """A column that marks only one small cluster matters too."""
    return profile.importance >= NEGLIGIBLE or (profile.importance > 0 and np.abs(profile.effects).max() >= 2 * TRIVIAL)


def _names(
    phrases: list[list[Phrase]], used: list[AnyProfile], keywords: list[list[str]] | None, members: Members
) -> list[str]:
    if len(phrases) == 1:
        return ["All rows"]
    names = name_by_phrases(phrases, used, members.sizes)
    if keywords is not None:
        # Beside other columns, a text may have had no say in some cluster, or the only say.
        parts = zip(name_by_keywords(keywords), map(written, phrases), strict=True)
        names = ["; ".join(filter(None, pair)) or "other texts" for pair in parts]
    return made_distinct(names)


def _contrasts(cluster: int, phrases: list[Phrase], candidates: list[Trait]) -> list[dict[str, Any]]:
    """The figures behind the name, and then the strongest others."""
    traits = without_repeats(candidates, cluster, SAME_STORY, first=[phrase.trait for phrase in phrases])
    return [profile.contrast(cluster, level) for profile, level in traits[:MOST_CONTRASTS]]


def _typical_rows(
    roles: Sequence[Role], features: Features, places: np.ndarray, members: Members, text: Column | None
) -> list[list[dict[str, Any]]]:
    """The rows nearest each cluster's mean. A filled gap looks typical, so whole rows come first."""
    rows, labels, weights = (
        read_only(features.rows),
        np.zeros(len(features.rows), np.int32),
        np.zeros(len(features.rows)),
    )
    labels[places], weights[places] = members.labels, members.ordinary
    errors = squared_errors(rows, cluster_means(rows, read_only(weights), labels, len(members.sizes)), labels)[places]
    gaps = np.zeros(len(features.usable), bool)
    for role in roles:
        if role.used and role.column.kind == "number":
            gaps |= np.isnan(role.column.values)
    errors += (errors.max() + 1) * (gaps[members.rows] + 2 * ~members.ordinary)
    ids = id_column(roles)
    id_words = None if ids is None else words_of(ids)

    def entry(row: int) -> dict[str, Any]:
        excerpt = shortened(words_of(text)[row] or "", EXCERPT) if text else None
        return {"row": row, "id": None if id_words is None else id_words[row], "text": excerpt}

    def nearest_of(own: np.ndarray, own_errors: np.ndarray) -> list[dict[str, Any]]:
        last = min(len(own), 4 * TYPICAL_ROWS) - 1
        near = np.flatnonzero(own_errors <= np.partition(own_errors, last)[last])
        entries: dict[Any, dict[str, Any]] = {}
        for found in map(entry, own[near[np.argsort(own_errors[near], kind="stable")[: last + 1]]].tolist()):
            entries.setdefault(found["text"] or found["row"], found)  # Copies of a text show nothing new.
        return list(entries.values())[:TYPICAL_ROWS]

    return list(
        map(nearest_of, np.split(members.rows, members.starts[1:]), np.split(errors, members.starts[1:]), strict=True)
    )


def _heat_map(used: list[AnyProfile], outcomes: list[AnyProfile]) -> list[dict[str, Any]]:
    """One line for a number or a pair of categories, and one for each of the few that differ most among more."""
    lines = [Trait(profile, level) for profile in used[:MOST_PROFILED] for level in _telling_levels(profile)]
    described = [Trait(profile, level) for profile in outcomes[:MOST_PROFILED] for level in _telling_levels(profile)]
    return [
        {
            "column": profile.column.name,
            "label": profile.label,
            "level": profile.levels[level] if isinstance(profile, CategoryProfile) else None,
            "used": profile not in outcomes,
            "effects": profile.effects[:, level].round(3).tolist(),
            "cells": [profile.cell(cluster, level) for cluster in range(len(profile.effects))],
            "overall": profile.cell(-1, level),
        }
        for profile, level in lines[:MOST_PROFILED] + described[:MOST_PROFILED]
    ]


def _telling_levels(profile: AnyProfile) -> list[int]:
    if not isinstance(profile, CategoryProfile):
        return [0]
    if len(profile.levels) <= 2:
        return [profile.event]
    return np.argsort(-profile.effects.max(axis=0), kind="stable")[: min(len(profile.effects), 5)].tolist()
