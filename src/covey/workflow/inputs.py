"""What goes into a fit: which columns, which rows, and how many clusters."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from covey.compute.metrics import prepare
from covey.explain.summary import id_column
from covey.kmeans.prototypes import FEWEST_ROWS
from covey.selection.search import USUAL
from covey.tables.features import Features, PrepareOptions, Recipe, Role, choose_roles
from covey.tables.features.step import words_of
from covey.tables.source import InputError, counted, name_key
from covey.tables.table import Table
from covey.workflow.model import ADDED, Model
from covey.workflow.options import Options
from covey.workflow.placing import count_distinct, measurable, take

_OUR_COLUMN = re.compile(rf"({'|'.join(ADDED)}|level_\d+)(_\d+)?")


def roles_of(table: Table, options: Options, earlier: Model | None) -> tuple[list[Role], PrepareOptions]:
    """Each column's role. The columns that an earlier run added must not steer this one."""
    known = {name_key(column.name) for column in table.columns}
    named = {role: _split(getattr(options, role), known) for role in ("use", "ignore", "describe")}
    asked = {table.find(name).name for names in [*named.values(), options.weights] for name in names}
    ours = _from_earlier_run([column.name for column in table.columns]) - asked
    preparing = replace(options.for_preparing(), use=named["use"], describe=named["describe"])
    preparing = replace(preparing, ignore=[*named["ignore"], *ours])
    reasons = dict.fromkeys(ours, "from an earlier run")
    if earlier is not None and not named["use"]:  # Or an outcome that was only described would now form the clusters.
        names = [column.name for column in table.columns]
        kept = [name for name in names if name in earlier.recipe.names and name not in asked]
        preparing = replace(preparing, use=[*kept, *(name for name, weight in options.weights.items() if weight)])
        reasons = {name: "as in the earlier model" for name in names if preparing.use and name not in asked} | reasons
    roles = choose_roles(table, preparing)
    return [role._replace(reason=reasons.get(role.column.name, role.reason)) for role in roles], preparing


def features_of(table: Table, recipe: Recipe, options: Options) -> Features:
    features = measurable(recipe.apply(table.columns), options.chosen_metric)
    if len(features.rows) < FEWEST_ROWS:
        found = counted(len(features.rows), "usable row")
        under = "" if options.chosen_metric == "euclidean" else f" under the {options.chosen_metric} metric"
        raise InputError(f"The table has {found}{under}, and clustering needs at least {FEWEST_ROWS}.")
    return features


def wanted_k(options: Options, earlier: Model | None, rows: int) -> int | None:
    """The number of clusters, if the options settle it."""
    if options.k is not None or not options.leaves_k_open:
        return options.k
    if options.levels:
        return options.levels[0]
    if earlier is not None:
        return len(earlier.names)
    fewest = options.allowed_ks(rows)[0]
    return fewest if fewest > USUAL else None  # With so many, it is the limit that decides, and not the rows' shape.


def rows_to_fit(features: Features, flagged: np.ndarray, k: int | None, options: Options) -> Features:
    """The ordinary rows. Outliers stay if size limits must count them, or if the others are too few."""
    most = max([k or 1, *options.levels])
    candidates = [] if options.outliers == "keep" or (options.outliers == "flag" and options.has_limits) else [~flagged]
    for kept in candidates if options.outliers == "aside" else [*candidates, np.ones_like(flagged)]:
        fitted = take(features, kept)
        if (distinct := count_distinct(prepare(fitted.rows, options.chosen_metric), most)) == most and len(
            fitted.rows
        ) >= FEWEST_ROWS:
            return fitted
    raise InputError(f"Cannot make {most:,} clusters from {counted(distinct, 'distinct row')}. Ask for fewer.")


def ids_of(roles: Sequence[Role]) -> pl.Series | None:
    column = id_column(roles)
    return None if column is None else words_of(column).alias(column.name)


def _split(names: Sequence[str], known: set[str]) -> list[str]:
    """``--use age,income`` names two columns, unless there is one of that name."""
    whole = [str(name) for name in names]
    return [part for name in whole for part in ([name] if name_key(name) in known else name.split(","))]


def _from_earlier_run(names: list[str]) -> set[str]:
    """One such name may be chance, but not all of them together."""
    matches = {name: match[1] for name in names if (match := _OUR_COLUMN.fullmatch(name))}
    return set(matches) if set(matches.values()) >= set(ADDED) else set()
