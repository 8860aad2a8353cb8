"""The steps of a run on a cluster: plan on a fair sample, fit and label every row, and explain on the sample."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from covey.hierarchy.tree import Tree
from covey.kmeans.prototypes import FEWEST_ROWS
from covey.tables.files import paths_in
from covey.tables.table import Table
from covey.workflow.distributed.fit import Fit, check_options, fit_all
from covey.workflow.distributed.result import for_all_rows
from covey.workflow.distributed.scheduler import connected
from covey.workflow.distributed.spread import open_spread
from covey.workflow.distributed.tally import NO_ROW, Sieve
from covey.workflow.distributed.writing import Written, write_parts
from covey.workflow.gaps import with_gaps_drawn
from covey.workflow.labelled import stem_of
from covey.workflow.likeness import earlier_model, read_like
from covey.workflow.model import Model
from covey.workflow.options import Options
from covey.workflow.outputs import write_file, write_new_file
from covey.workflow.partition import SET_ASIDE, Partition, without_records
from covey.workflow.placing import nearest_prototypes, take
from covey.workflow.steps import Plan, conclude, make_plan

type Summary = dict[str, Any]


class _Hierarchy(NamedTuple):
    """All that is asked of the estimator."""

    tree_: Tree | None
    pieces_: np.ndarray


def cluster_files(
    patterns: Sequence[Path], scheduler: str, folder: Path | None, overwrite: bool, **given: Any
) -> tuple[Summary, list[Path]]:
    """As `covey.cluster` and then `write`, which must both happen while there are workers."""
    check_options(options := Options.named(**given))
    earlier, files = earlier_model(options.like), paths_in(patterns)
    with connected(scheduler):
        spread = open_spread(files, read_like(earlier, options.for_reading()))
        rows = spread.fair_rows(options.seed)
        cells = spread.cells(rows)
        plan = make_plan(spread.reader.typed(cells), earlier, options)

        spread, sieve = spread.settled_as(plan.table.settled), _sieve(plan, options)
        fit = fit_all(spread, sieve, plan, options)
        if len(missed := np.setdiff1d(_rows_to_show(plan, fit), rows)):
            order = np.argsort(rows := np.append(rows, missed))
            rows, cells = rows[order], pl.concat([cells, spread.cells(missed)])[order]
            plan = _carried_over(plan, spread.reader.typed(cells), sieve, options)

        result = conclude(plan, _partition(plan, fit, options), files, options)
        command = f"{options.command(patterns)} --scheduler {shlex.quote(scheduler)}"
        result = for_all_rows(result, rows, spread, fit, command)
        return result.summary, result.write(folder, overwrite)


def assign_files(
    model: Model, patterns: Sequence[Path], scheduler: str, folder: Path | None, overwrite: bool, **given: Any
) -> tuple[Summary, Path]:
    """As `Model.assign` and then `write`."""
    files, options = paths_in(patterns), Options.named(**given)
    written: list[Written] = []
    with connected(scheduler):
        spread = open_spread(files, replace(options.for_reading(), settled=model.settled))

        def write(draft: Path) -> None:
            written.append(write_parts(spread, model, draft))

        if folder is None:
            folder = write_new_file(f"{stem_of(files)}-labelled", ".parquet", write)
        else:
            folder = write_file(folder, write, files, overwrite)
    counts, unseen, notes = written[0]
    return model.drift(counts, spread.notes + notes, dict(unseen)), folder


def _sieve(plan: Plan, options: Options) -> Sieve:
    """Outliers also stay in the fit if the sample had too few other rows."""
    were_kept = (plan.scores[plan.fitted.usable[plan.features.usable]] > plan.outliers.threshold).any()
    return Sieve(plan.recipe, options.chosen_metric, plan.outliers, "keep" if were_kept else options.outliers)


def _rows_to_show(plan: Plan, fit: Fit) -> np.ndarray:
    """What a fair sample may lack, and the account needs: the top outliers, and some rows of every prototype."""
    seen = np.bincount(nearest_prototypes(plan.fitted, fit.prototypes), minlength=len(fit.prototypes.points))
    examples = fit.tally.examples[seen < FEWEST_ROWS]
    return np.array([*examples[examples != NO_ROW], *(row for _, row in fit.tally.worst)], np.int64)


def _carried_over(plan: Plan, table: Table, sieve: Sieve, options: Options) -> Plan:
    """The same decisions, for a sample with a few more rows."""
    features, scores, is_fitted = sieve.sift(table)
    fitted = take(features, is_fitted)
    drawn = with_gaps_drawn(fitted, table.columns, sieve.metric, options.seed)
    roles = [
        role._replace(column=replace(table.find(role.column.name), reason=role.column.reason)) for role in plan.roles
    ]
    table = replace(table, notes=plan.table.notes)
    return plan._replace(table=table, roles=roles, features=features, scores=scores, fitted=fitted, drawn=drawn)


def _partition(plan: Plan, fit: Fit, options: Options) -> Partition:
    """The sample's rows, in the clusters of all rows."""
    nearest, is_fitted = nearest_prototypes(plan.features, fit.prototypes), plan.fitted.usable[plan.features.usable]
    aside = ~is_fitted & (options.outliers == "aside")
    cuts = {name: np.where(aside, SET_ASIDE, labels[nearest]) for name, labels in fit.tags.items()}
    prototypes, notes = without_records(fit.prototypes, plan.fitted.rows)
    return Partition(cuts, fit.tags, prototypes, _Hierarchy(fit.tree, nearest[is_fitted]), notes)
