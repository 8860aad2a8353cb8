"""The figures of one run, chosen to suit its table, and kept free of its rows if they are to be left out."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from covey.compute.metrics import prepare
from covey.explain.wording import title
from covey.hierarchy.tree import Tree
from covey.report.columns import MOST_WRITTEN, distribution, profiles
from covey.report.criteria import choice, measured, silhouettes
from covey.report.dendrogram import dendrogram, leaf_labels
from covey.report.groups import FEWEST_ROWS
from covey.report.scatter import clusters
from covey.report.style import Spec
from covey.scores.silhouette import Silhouette
from covey.tables.column import Column
from covey.tables.features import Features

_MOST_SPREADS = 4


class Findings(NamedTuple):
    """What a report is drawn from. Arrays have an entry for each row of the table, as in `covey.cluster`'s result."""

    summary: dict[str, Any]
    columns: Sequence[Column]
    features: Features
    labels: np.ndarray
    outliers: np.ndarray
    ids: pl.Series | None
    silhouettes: Silhouette | None
    tree: Tree | None
    leaves: np.ndarray | None
    sample_rows: bool = True

    @property
    def names(self) -> dict[int, str]:
        return {cluster["cluster"]: cluster["name"] for cluster in self.summary["clusters"]}

    def name_of(self, row: int) -> str:
        return (self.ids is not None and self.ids[row]) or f"Record {row + 1:,}"

    def without_rows(self) -> Findings:
        """Nothing is left that tells of one row, or of a cluster so small that its figures would."""
        summary = self.summary
        small = [cluster["size"] < FEWEST_ROWS for cluster in summary["clusters"]]
        blank: Spec = {"contrasts": [], "outcomes": [], "keywords": [], "rule": None, "centre": {}, "silhouette": None}
        kept = [
            cluster | {"typical": []} | (blank | {"name": f"Under {FEWEST_ROWS} rows"} if hidden else {})
            for cluster, hidden in zip(summary["clusters"], small, strict=True)
        ]
        lines = [
            line
            | {"cells": np.where(small, "", line["cells"]).tolist(), "effects": np.where(small, 0, line["effects"])}
            for line in summary["profile"]
        ]
        summary = summary | {
            "clusters": kept,
            "profile": [] if all(small) else lines,
            "notes": _without_quotations(summary),
            "outliers": summary["outliers"] | {"top": []},
        }
        return self._replace(summary=summary, ids=None, silhouettes=None, sample_rows=False)


def _without_quotations(summary: dict[str, Any]) -> list[str]:
    """A note may quote a cell as an example, so one that quotes anything but a column's name is withheld."""
    names = [repr(column["name"]) for column in summary["columns"]]

    def is_safe(note: str) -> bool:
        return not re.search(r"""(?<!\w)['"]""", reduce(lambda rest, name: rest.replace(name, ""), names, note))

    kept = list(filter(is_safe, summary["notes"]))
    return kept + ["Other notes may quote cells, and are in summary.json."] * (kept != summary["notes"])


class _RowNames:
    """Names some of the table's rows on demand, since a figure draws few of them. Without an id, a text serves."""

    def __init__(self, findings: Findings, rows: np.ndarray) -> None:
        self.findings, self.rows = findings, rows
        sources = set((findings.features.before_pca or findings.features).names)
        texts = (column.words for column in findings.columns if column.kind == "text" and column.name in sources)
        self.texts = next(texts, None) if findings.ids is None else None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, place: int) -> str:
        row = int(self.rows[place])
        return (self.texts is not None and self.texts[row]) or self.findings.name_of(row)


def draw(findings: Findings) -> dict[str, Spec]:
    """By name: "map", and where they apply "profiles", "spread: COLUMN", "k: CRITERION", "silhouettes" and "tree"."""
    summary, names = findings.summary, findings.names
    figures = {"map": _map(findings)}
    if summary["profile"] and summary["k"] > 1:
        figures["profiles"] = profiles.spec(summary)
    figures |= _spreads(findings)
    if len(summary["choice"]["criteria"]["k"]) > 2:
        for name in measured(summary["choice"]):
            figures[f"k: {name}"] = choice.spec(summary["choice"], k=summary["k"], criteria=[name])
    if findings.silhouettes is not None:
        figures["silhouettes"] = silhouettes.spec(findings.silhouettes, findings.labels, names=names)
    if findings.tree is not None and findings.leaves is not None and findings.tree.n_leaves > 1:
        figures["tree"] = _tree(findings, findings.tree, findings.leaves)
    return figures


def _map(findings: Findings) -> Spec:
    """One or two columns of numbers are drawn as they are, unless gaps would hide rows."""
    features, rows = findings.features, np.flatnonzero(findings.features.usable)
    sources = (features.before_pca or features).names
    used = [column for column in findings.columns if column.name in sources] if len(sources) <= 2 else []
    if used and all(column.kind == "number" and np.isfinite(column.values[rows]).all() for column in used):
        points, titles = np.column_stack([column.values[rows] for column in used]), [column.name for column in used]
    else:
        points = prepare(features.rows, findings.summary["metric"])
        titles = [f"{features.names[group]}, scaled" for group in features.groups]
    return clusters.spec(
        points,
        findings.labels[rows],
        names=findings.names,
        ids=_RowNames(findings, rows),
        outliers=findings.outliers[rows],
        columns=titles,
        **{} if findings.sample_rows else {"max_points": 0},
    )


def _spreads(findings: Findings) -> Iterator[tuple[str, Spec]]:
    """Those of the numbers and dates that matter most."""
    summary, labels = findings.summary, findings.labels
    by_name = {column.name: column for column in findings.columns if column.kind in ("number", "date")}
    ranked = [by_name[entry["column"]] for entry in summary["important"] if entry["column"] in by_name]
    short = {line["column"]: line["label"] for line in summary["profile"]}
    for column in ranked[: _MOST_SPREADS if summary["k"] <= MOST_WRITTEN else 2]:
        shown = labels
        if not findings.sample_rows:
            cells = np.bincount(labels + 1, np.isfinite(column.values))
            shown = np.where(cells[labels + 1] < FEWEST_ROWS, -1, labels)
        if shown.max() >= 0:
            heading = title(column.name, short.get(column.name))
            yield f"spread: {column.name}", distribution.spec(column, shown, names=findings.names, title=heading)


def _tree(findings: Findings, tree: Tree, leaves: np.ndarray) -> Spec:
    rows = np.flatnonzero(leaves >= 0)
    is_named = findings.sample_rows and len(rows) == tree.n_leaves
    ids = _RowNames(findings, rows[np.argsort(leaves[rows])]) if is_named else [None] * tree.n_leaves
    labels = leaf_labels(tree, leaves, findings.labels)
    return dendrogram.spec(tree, labels=labels, ids=ids, **{} if findings.sample_rows else {"max_leaves": 30})
