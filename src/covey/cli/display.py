"""What the terminal shows. Users' text goes through `_plain`, so it is never markup or a control code."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from covey.compute.progress import on_progress

MOST_COLUMNS = 30
MOST_CLUSTERS = 30
MOST_NAMES = 8
NAME_WIDTH = 32


@contextmanager
def show_progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("")
        with on_progress(lambda step, done, total: bar.update(task, description=step, completed=done, total=total)):
            yield


def show_error(message: str) -> None:
    Console(stderr=True).print(_plain(f"covey: {message}"), soft_wrap=True)


def show_summary(summary: dict[str, Any], written: list[Path]) -> None:
    console = Console()
    clusters, used = summary["clusters"], len(summary["clusters"][0]["centre"])
    console.print(_plain(f"Rows: {summary['rows']:,}. Columns used: {used:,}. Clusters: {summary['k']:,}."))
    for table in _centre_tables(clusters[:MOST_CLUSTERS], console.width):
        console.print(table)

    lines = []
    if used > MOST_COLUMNS or len(clusters) > MOST_CLUSTERS:
        lines.append("The remaining centres are in summary.json.")
    if unused := [f"{column['name']} ({column['kind']})" for column in summary["columns"] if not column["used"]]:
        more = f" and {len(unused) - MOST_NAMES:,} more" if len(unused) > MOST_NAMES else ""
        lines.append(f"Not used: {', '.join(unused[:MOST_NAMES])}{more}.")
    lines += summary["notes"]
    if summary["set_aside"]:
        lines.append(f"Rows labelled -1, as totals or for lack of a usable number: {summary['set_aside']:,}.")
    for line in [*lines, f"Wrote {' and '.join(map(str, written))}"]:
        console.print(_plain(line), soft_wrap=True)


def _centre_tables(clusters: list[dict[str, Any]], width: int) -> Iterator[Table]:
    """A column for each cluster, in as many tables as it takes to show every figure whole."""
    names = list(clusters[0]["centre"])[:MOST_COLUMNS]
    rows = [["Rows", *(f"{cluster['size']:,}" for cluster in clusters)]]
    rows += [[name, *_figures([cluster["centre"][name] for cluster in clusters])] for name in names]
    headings = [cluster["name"] for cluster in clusters]
    widest = max(map(len, headings + [figure for row in rows for figure in row[1:]]))
    name_width = min(NAME_WIDTH, max(len(row[0]) for row in rows))
    step = max(1, (width - name_width - 2) // (widest + 2))
    for start in range(0, len(clusters), step):
        table = Table(box=box.SIMPLE, padding=(0, 1, 0, 0), pad_edge=False)
        table.add_column(max_width=NAME_WIDTH, overflow="fold")
        for heading in headings[start : start + step]:
            table.add_column(_plain(heading), justify="right", no_wrap=True)
        for name, *figures in rows:
            table.add_row(_plain(name), *figures[start : start + step])
        yield table


def _figures(values: list[float]) -> list[str]:
    """Format one column's centres alike, with three digits of the gap between the least and the greatest."""
    largest = max(map(abs, values))
    scale = max(max(values) - min(values), largest * 1e-9) if len(set(values)) > 1 else largest or 1
    if scale < 1e-6 or largest >= 1e15:
        return [f"{value:.6g}" for value in values]
    decimals = max(0, 2 - math.floor(math.log10(scale)))
    return [f"{value:z,.{decimals}f}" for value in values]


def _plain(text: str) -> Text:
    printable = "".join(character if character.isprintable() else " " for character in text)
    encoding = sys.stdout.encoding or "utf-8"
    return Text(printable.encode(encoding, "replace").decode(encoding))
