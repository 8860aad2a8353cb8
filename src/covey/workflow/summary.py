"""The account of a run, as plain data. docs/command.md lists its keys."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import covey
from covey.tables.features import Role
from covey.tables.source import distinct_names
from covey.tables.table import Table
from covey.workflow.evidence import Evidence
from covey.workflow.model import Model, count_labels, outlier_share
from covey.workflow.options import Options
from covey.workflow.partition import Partition

TOP_OUTLIERS = 20
_NEARLY_ALL = 0.98


class Run(NamedTuple):
    """What the steps found."""

    files: list[Path]
    options: Options
    table: Table
    roles: Sequence[Role]
    ids: pl.Series | None
    partition: Partition
    automatic: bool  # whether k was chosen
    evidence: Evidence
    explanation: dict[str, Any]
    model: Model
    added: pl.DataFrame


def summarise(run: Run) -> dict[str, Any]:
    options, model, evidence = run.options, run.model, run.evidence
    summary = {
        "rows": run.table.height,
        "set_aside": run.table.height - sum(model.sizes.values()),
        "k": len(model.names),
        **evidence.verdict,
        "method": model.method,
        "metric": options.chosen_metric,
        "scaling": options.scaling,
        "seed": options.seed,
        **evidence.scores,
        **run.explanation | {"clusters": _clusters(run)},
        "levels": {
            name: np.bincount(labels[labels >= 0])
            for name, labels in run.partition.cuts.items()
            if name in model.levels
        },
        "height": options.cut_height,
        "choice": _choice(run),
        "stability": evidence.stability,
        "cross_check": evidence.cross_check,
        "model": {"prototypes": len(model.prototypes.points), "agreement": model.prototypes.agreement},
        "outliers": _outliers(run),
        "columns": [_column(role, model) for role in run.roles],
        "added_columns": dict(zip(run.added.columns, distinct_names(run.added.columns, run.table.names), strict=True)),
        "notes": [*run.table.notes, *model.recipe.notes, *run.partition.notes, *_lopsided(model)],
        "sample_rows": options.sample_rows,
        "files": [str(file) for file in run.files],
        "command": options.command(run.files),
        "version": covey.__version__,
    }
    return plain(summary)


def _clusters(run: Run) -> list[dict[str, Any]]:
    found = run.evidence.silhouettes
    means = {} if found is None else dict(zip(found.clusters.tolist(), found.by_cluster, strict=True))
    return [cluster | {"silhouette": means.get(cluster["cluster"])} for cluster in run.explanation["clusters"]]


def _lopsided(model: Model) -> list[str]:
    sizes = model.sizes.values()
    if len(sizes) == 1 or max(sizes) < _NEARLY_ALL * sum(sizes):
        return []
    hint = "" if model.method in ("kmeans", "ward") else " For more even ones, try --method ward, or a larger -k."
    return [f"One cluster holds nearly every row, and the others may be only strays.{hint}"]


def _choice(run: Run) -> dict[str, Any]:
    """The sweep's figures. At the run's k the silhouette is the run's own, so that only one is ever quoted."""
    choice, k = run.evidence.choice.to_dict(), len(run.model.names)
    criteria = choice["criteria"]
    if k in criteria["k"]:
        criteria["silhouette"][criteria["k"].index(k)] = run.evidence.scores["silhouette"]
    return choice | {"automatic": run.automatic}


def _outliers(run: Run) -> dict[str, Any]:
    rows = run.added.select(
        row=pl.int_range(pl.len()),
        id=pl.lit(None) if run.ids is None else run.ids,
        cluster="cluster",
        score="outlier_score",
        reason="outlier_reason",
    ).filter(run.added["outlier"])
    return {
        "count": rows.height,
        "share": outlier_share(count_labels(run.added)),
        "threshold": run.model.outliers.threshold,
        "treatment": run.options.outliers,
        "top": rows.drop_nulls("score")
        .sort("score", descending=True, maintain_order=True)
        .head(TOP_OUTLIERS)
        .to_dicts(),
    }


def _column(role: Role, model: Model) -> dict[str, Any]:
    return {
        "name": role.column.name,
        "kind": role.column.kind,
        "used": role.used,
        "role": role.role,
        "why_kind": role.column.reason,
        "why_role": role.reason,
        "treatment": model.recipe.decisions.get(role.column.name),
    }


def plain(value: Any) -> Any:
    """As JSON holds it: with no NumPy types, and None for what is not finite."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
