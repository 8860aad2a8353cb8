"""Which columns form the clusters, and which only describe them."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from covey.tables.column import Column
from covey.tables.features.categories import common_categories
from covey.tables.features.options import PrepareOptions
from covey.tables.source import InputError, listed
from covey.tables.table import Table

NEVER_BY_DEFAULT = {"id": "an id", "date": "a date", "constant": "the same in every row", "text": "free text"}
MOST_NUMBERS_BESIDE_TEXT = 4
WORDS_PER_NUMBER = 4  # A text is the table's subject when its words outweigh the other columns at this rate.


class Role(NamedTuple):
    column: Column
    role: Literal["used", "describing", "ignored"]
    reason: str
    asked: bool = False  # whether an option named the column

    @property
    def used(self) -> bool:
        return self.role == "used"


def choose_roles(table: Table, options: PrepareOptions) -> list[Role]:
    """Each column's role, in the table's order. At least one column is used."""
    asked = _asked_roles(table, options)
    free = [column for column in table.columns if column.name not in asked]
    if options.use:
        chosen = [Role(column, "describing", "not named by --use") for column in free]
    else:
        weighted = {table.find(name).name for name in options.weights}
        chosen = [
            role._replace(role="used", reason="given a weight")
            if role.column.name in weighted and role.column.kind != "constant"
            else role
            for role in _default_roles(free, bool(options.embeddings))
        ]
    by_name = asked | {role.column.name: role for role in chosen}
    roles = [by_name[column.name] for column in table.columns]
    for name, weight in options.weights.items():
        if weight and not (role := by_name[table.find(name).name]).used:
            raise InputError(f"{name!r} has a weight, but does not form the clusters: it is {role.reason}.")
    for role in roles:
        if role.column.doubt and role.role != "ignored" and (role.used or role.asked):
            raise InputError(role.column.doubt)
    if all(role.column.kind == "constant" for role in roles):
        cause = "only one row" if table.is_data.sum() == 1 else "the same cells in every row"
        raise InputError(f"The table has {cause}, so there is nothing to cluster.")
    if not any(role.used for role in roles):
        found = listed([f"{role.column.name!r:.60} ({role.reason})" for role in roles])
        raise InputError(f"There is no column to cluster on, only {found}. Choose columns with --use.")
    return roles


def _asked_roles(table: Table, options: PrepareOptions) -> dict[str, Role]:
    requests: list[tuple] = [
        (options.use, "used", "named by --use"),
        (options.describe, "describing", "named by --describe"),
        (options.ignore, "ignored", "named by --ignore"),
    ]
    asked: dict[str, Role] = {}
    for names, role, reason in requests:
        for column in map(table.find, [names] if isinstance(names, str) else names):
            earlier = asked.setdefault(column.name, Role(column, role, reason, asked=True))
            if earlier.role != role:
                raise InputError(f"{column.name!r} is {earlier.reason} and {reason}. Choose one.")
    for name, role in asked.items():
        if role.used and role.column.kind == "constant":
            asked[name] = Role(role.column, "describing", NEVER_BY_DEFAULT["constant"])
    for column in [table.find(name) for name, weight in options.weights.items() if not weight]:
        if column.name not in asked or asked[column.name].used:
            asked[column.name] = Role(column, "describing", "weighted 0")
    return asked


def _default_roles(columns: list[Column], wants_text: bool) -> list[Role]:
    filled = {column.name: _filled(column) for column in columns}
    fullest = max((filled[column.name] for column in columns if column.kind in ("number", "category")), default=0)

    def judge(column: Column) -> Role:
        if column.kind in NEVER_BY_DEFAULT:
            return Role(column, "describing", NEVER_BY_DEFAULT[column.kind])
        if 3 * filled[column.name] < fullest:
            return Role(column, "describing", "mostly empty")
        if column.kind == "category" and 2 * sum(common_categories(column)[1]) < filled[column.name]:
            return Role(column, "describing", "spread over many small categories")
        return Role(column, "used", f"a {column.kind}")

    roles = [judge(column) for column in columns]
    texts = [column for column in columns if column.kind == "text" and column.words is not None]
    texts = [column for column in texts if wants_text or 2 * filled[column.name] >= fullest]
    if not texts:
        return roles
    subject = max(texts, key=lambda column: _length(column) * filled[column.name])
    kinds = [role.column.kind for role in roles if role.used]
    numbers = kinds.count("number")
    outweighs = _length(subject) >= WORDS_PER_NUMBER * numbers + kinds.count("category")
    if not wants_text and (numbers > MOST_NUMBERS_BESIDE_TEXT or not outweighs):
        return roles
    aside = f"beside the text of {subject.name!r}"
    return [
        Role(subject, "used", "the table's main text")
        if role.column is subject
        else Role(role.column, "describing", aside if role.used else role.reason)
        for role in roles
    ]


def _filled(column: Column) -> int:
    return int(np.isfinite(column.values).sum()) if column.words is None else column.words.count()


def _length(column: Column) -> float:
    """A typical text's length in words, taking six bytes for a word so that no script needs spaces."""
    return (pl.Series(column.words).str.len_bytes().to_frame().median().item() or 0) / 6
