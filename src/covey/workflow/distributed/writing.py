"""The labelled rows as a folder of Parquet files, one from each piece."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import polars as pl

from covey.compute.progress import report
from covey.kmeans.dask.tasks import combined
from covey.tables.source import InputError
from covey.tables.table import Table
from covey.workflow.distributed.spread import Spread
from covey.workflow.distributed.tally import MOST_NOTES, notes_on_rows
from covey.workflow.model import Model, count_labels


class Written(NamedTuple):
    counts: pl.DataFrame  # as `count_labels` gives them
    unseen: Counter[str]
    notes: list[str]

    def plus(self, later: Written) -> Written:
        counts = pl.concat([self.counts, later.counts]).group_by("cluster").sum()
        return Written(counts, self.unseen + later.unseen, (self.notes + later.notes)[:MOST_NOTES])


def write_parts(spread: Spread, model: Model, folder: Path) -> Written:
    """`folder` must lie in a scratch folder, where a worker that dies may leave a draft."""
    report("labelling", 0, 1)
    drafts = folder.absolute().with_name(uuid4().hex)
    folder.mkdir()
    drafts.mkdir()
    write = partial(_write_part, model, drafts, folder.absolute(), len(str(spread.height)))
    try:
        return combined(Written.plus, spread.each(write))
    finally:
        # Tasks outlive another's failure. They must add no file while the scratch folder is being removed.
        drafts.rename(drafts.with_suffix(".closed"))


def _write_part(model: Model, drafts: Path, folder: Path, digits: int, table: Table, first_row: int) -> Written:
    """A part is named by its first row, so that the order of the names is the order of the rows."""
    if not drafts.is_dir():
        raise InputError("A worker cannot see the folder for the results. Name an --out that all workers share.")
    features, draft = model.features(table), drafts / uuid4().hex
    added = model.label(table, features)
    table.labelled(added).write_parquet(draft)
    draft.replace(folder / f"part-{first_row:0{digits}}.parquet")
    return Written(count_labels(added), Counter(features.unseen), notes_on_rows(table, first_row))
