"""A result that was explained on a sample, with its counts put right by the tally of all rows."""

from copy import deepcopy
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.workflow.distributed.fit import Fit
from covey.workflow.distributed.spread import Spread
from covey.workflow.distributed.tally import names_a_row
from covey.workflow.distributed.writing import write_parts
from covey.workflow.model import Model
from covey.workflow.result import Result
from covey.workflow.summary import plain


@dataclass(frozen=True, eq=False, repr=False)
class SpreadResult(Result):
    """Its arrays are the sample's. Its summary and its files are those of the whole table."""

    spread: Spread
    labeller: Model  # with each prototype where the fit left it, even one that the saved model hides
    of_sample: Result  # whose summary numbers rows by their places in the sample

    def report(self, sample_rows: bool | None = None) -> str:
        return self.of_sample.report(sample_rows)

    def _write_table(self, path: Path) -> None:
        write_parts(self.spread, self.labeller, path)


def for_all_rows(result: Result, rows: np.ndarray, spread: Spread, fit: Fit, command: str) -> SpreadResult:
    """`rows` are the numbers of the sample's rows in the whole table."""
    tally, model = fit.tally, result.model
    sizes = np.bincount(model.prototypes.clusters, tally.sizes).astype(int).tolist()
    model = replace(model, sizes={at: sizes[at] for at in model.names}, outlier_share=tally.flagged / tally.usable)
    summary = plain(result.summary | _counts(result.summary, model, spread, fit) | {"command": command})
    summary |= {"sampled_rows": len(rows), "notes": _notes(summary["notes"], len(rows), spread, fit)}

    records = pl.Series([f"Record {row + 1:,}" for row in rows.tolist()])
    ids = records if result.ids is None else result.ids.fill_null(records)
    of_sample, summary = replace(result, summary=summary, ids=ids), deepcopy(summary)
    for entry in summary["outliers"]["top"] + [row for cluster in summary["clusters"] for row in cluster["typical"]]:
        entry["row"] = int(rows[entry["row"]])

    own = {item.name: getattr(result, item.name) for item in fields(result)}
    own.update(summary=summary, model=model)
    labeller = replace(model, prototypes=model.prototypes._replace(points=fit.prototypes.points))
    return SpreadResult(**own, spread=spread, labeller=labeller, of_sample=of_sample)


def _counts(summary: dict[str, Any], model: Model, spread: Spread, fit: Fit) -> dict[str, Any]:
    tally, sizes, total = fit.tally, model.sizes, sum(model.sizes.values())
    outliers = tally.flagged + tally.totals
    return {
        "rows": spread.height,
        "set_aside": spread.height - total,
        "sse": tally.sse(fit.prototypes.points, model.prototypes.clusters),
        "clusters": [
            cluster | {"size": sizes[cluster["cluster"]], "share": sizes[cluster["cluster"]] / total}
            for cluster in summary["clusters"]
        ],
        "levels": {name: np.bincount(labels, tally.sizes).astype(int) for name, labels in model.levels.items()},
        "outliers": summary["outliers"] | {"count": outliers, "share": outliers / (tally.usable + tally.totals)},
    }


def _notes(of_sample: list[str], sampled: int, spread: Spread, fit: Fit) -> list[str]:
    notes = []
    if sampled < spread.height:
        notes.append(
            f"The fit, labels, sizes, SSE and outliers cover all {spread.height:,} rows. "
            f"Column decisions, k, checks and descriptions come from a random {sampled:,}."
        )
    if fit.tree is not None:
        leaves = f"{fit.tree.n_leaves:,} k-means centres, each weighted by its rows"
        notes.append(f"The tree is a summary: it is exact over {leaves}, and does not join single rows.")
    return [*notes, *spread.notes, *(note for note in of_sample if not names_a_row(note)), *fit.tally.notes]
