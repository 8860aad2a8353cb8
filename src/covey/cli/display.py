"""A summary as a person reads it: the answer first, then each cluster, then what to keep in mind."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from textwrap import wrap
from typing import Any

from rich.console import Console
from rich.table import Table

from covey.cli.terminal import plain
from covey.explain.wording import percent
from covey.tables.source import counted, listed

type Summary = dict[str, Any]

MOST_CLUSTERS, MOST_DETAILED, MOST_OUTLIERS = 40, 12, 3
_MARGIN = 10
_WEAK = ("unstable", "dissolved")


def show_summary(summary: Summary, written: list[Path]) -> None:
    console, clusters = Console(highlight=False), summary["clusters"]
    used = sum(column["used"] for column in summary["columns"])
    shape = f"{counted(summary['rows'], 'row')} and {counted(used, 'column')}"
    console.print(plain(f"{counted(summary['k'], 'cluster')} in {shape}, by {summary['method']}", "bold"))
    _show_topics(console, _answer(summary))
    console.print()
    for cluster in clusters[:MOST_CLUSTERS]:
        size = f"  {counted(cluster['size'], 'row')}, {percent(cluster['share'])}"
        console.print(plain(f"{cluster['cluster']:>2}  {cluster['name']}", "bold") + plain(size, "not bold"))
        if len(clusters) <= MOST_DETAILED:
            for detail in _details(cluster, console.width - 4):
                for line in wrap(detail, max(console.width, 20), initial_indent=" " * 4, subsequent_indent=" " * 6):
                    console.print(plain(line))
            console.print()
    if len(clusters) > MOST_DETAILED:
        rest = len(clusters) - MOST_CLUSTERS
        console.print(f"    {f'and {rest:,} more. ' * (rest > 0)}Details are in clusters.csv and summary.json.\n")
    _show_topics(console, _remarks(summary))
    names = ", ".join(path.name for path in written)
    console.print(plain(f"Wrote {names} in {written[0].parent}"), soft_wrap=True)


def show_assignment(summary: Summary, written: Path) -> None:
    console, clusters, outliers = Console(highlight=False), summary["clusters"], summary["outliers"]
    table = Table("Cluster", "Name", "Rows", "Then", "Now", box=None, pad_edge=False)
    for column in table.columns:
        column.justify, column.overflow = ("left" if column.header == "Name" else "right"), "fold"
        column.no_wrap = column.header != "Name"
    for cluster in clusters[:MOST_CLUSTERS]:
        shares = map(percent, (cluster["fitted_share"], cluster["share"]))
        table.add_row(str(cluster["cluster"]), plain(cluster["name"]), f"{cluster['size']:,}", *shares)
    console.print(table)
    if len(clusters) > MOST_CLUSTERS:
        console.print(f"and {len(clusters) - MOST_CLUSTERS:,} more, which --json lists.")
    rates = f"{percent(outliers['share'])} of the rows, against {percent(outliers['fitted_share'])} in the fit"
    topics = [("Outliers", f"{outliers['count']:,}: {rates}.")]
    if unseen := [f"{name} ({count:,})" for name, count in summary["unseen"].items()]:
        topics.append(("Unseen", f"Cells of a rare or new category: {listed(unseen)}."))
    console.print()
    _show_topics(console, [*topics, *_caveats(summary, summary["agreement"])])
    console.print(plain(f"Wrote {counted(summary['rows'], 'row')} to {written}"), soft_wrap=True)


def _show_topics(console: Console, topics: Iterable[tuple[str, str]]) -> None:
    last = None
    for topic, text in topics:
        for line in wrap(re.sub(r"\?\.$", "?", text), max(console.width - _MARGIN, 20)):
            console.print(plain((topic if topic != last else "").ljust(_MARGIN), "bold") + plain(line, "not bold"))
            last = topic


def _packed(items: list[str], width: int) -> list[str]:
    """Lines that break between the items where they can."""
    lines = items[:1]
    for item in items[1:]:
        lines[-1:] = [f"{lines[-1]}; {item}"] if len(lines[-1]) + len(item) + 2 <= width else [lines[-1], item]
    return lines


def _answer(summary: Summary) -> Iterator[tuple[str, str]]:
    choice = summary["choice"]
    yield "Verdict", f"{summary['verdict']}: {summary['reason']}"
    if summary["verdict"] == "none" and summary["k"] > 1:
        other_shapes = " For groups of other shapes, try --method split-merge." * (summary["judged_by"] == "silhouette")
        yield "Verdict", f"The clusters below are arbitrary.{other_shapes}"
    others = [f"-k {choice[side]} is {side}" for side in ("coarser", "finer") if (choice[side] or 0) > 1]
    if choice["automatic"] and others:
        yield "Other k", f"{', and '.join(others)}."
    elif choice["k"] not in (1, summary["k"]):
        yield "Other k", f"By the rows alone, covey would choose -k {choice['k']}."
    yield from (("Checks", check) for check in _checks(summary))


def _checks(summary: Summary) -> Iterator[str]:
    def sampled(rows: int) -> str:
        ordinary = summary["rows"] - summary["set_aside"] - summary["outliers"]["count"]
        return f" on {rows:,} sampled rows" if rows < ordinary else ""

    if (score := summary[summary["judged_by"]]) is not None:
        yield f"{summary['judged_by'].capitalize()} {score:.2f}{sampled(summary['scored_rows'])}."
    if stability := summary["stability"]:
        yield f"Refits agree at {stability['adjusted_rand']:.2f}{sampled(stability['rows'])}."
        if weak := [str(entry["cluster"]) for entry in stability["clusters"] if entry["reading"] in _WEAK]:
            yield f"Unstable: cluster{'s' * (len(weak) > 1)} {listed(weak)}."
    if check := summary["cross_check"]:
        yield f"A second method, {check['method']}, agrees at {check['adjusted_rand']:.2f}{sampled(check['rows'])}."


def _details(cluster: Summary, width: int) -> Iterator[str]:
    yield from _packed([entry["text"] for entry in cluster["contrasts"]], width)
    yield from (f"Outcome: {entry['text']}" for entry in cluster["outcomes"])
    if cluster["keywords"]:
        yield f"Keywords: {', '.join(cluster['keywords'])}"
    if cluster["rule"]:
        yield f"Rule: {cluster['rule']['text']}"
    if ids := [row["id"] for row in cluster["typical"] if row["id"]]:
        yield f"Typical: {', '.join(ids)}"


def _remarks(summary: Summary) -> Iterator[tuple[str, str]]:
    if summary["restates"]:
        yield "Columns", summary["restates"]["text"]
    if len(summary["important"]) > 1:
        yield "Columns", f"Matter most: {listed([entry['title'] for entry in summary['important'][:5]])}."
    if summary["no_difference"]:
        yield "Columns", f"Made no difference: {listed(summary['no_difference'])}."
    if unused := [f"{column['name']} ({column['why_role']})" for column in summary["columns"] if not column["used"]]:
        yield "Columns", f"Not used: {listed(unused)}."
    for name, sizes in summary["levels"].items():
        yield "Levels", f"{summary['added_columns'][name]} has sizes {listed([f'{size:,}' for size in sizes])}."
    outliers = summary["outliers"]
    if outliers["count"]:
        how = "set aside" if outliers["treatment"] == "aside" else "flagged"
        yield "Outliers", f"{counted(outliers['count'], 'row')} {how} ({percent(outliers['share'])})."
    for row in outliers["top"][:MOST_OUTLIERS]:
        who = row["id"] or f"Record {row['row'] + 1:,}"
        yield "Outliers", f"{who}: {row['reason']}"
    yield from _caveats(summary, summary["model"]["agreement"])
    if renamed := [ours for name, ours in summary["added_columns"].items() if ours != name]:
        yield "Notes", f"The table keeps its own columns, so the new ones include {listed(renamed)}."


def _caveats(summary: Summary, agreement: float) -> Iterator[tuple[str, str]]:
    if agreement < 1:
        yield "Model", f"It gives {min(agreement, 0.999):.1%} of the fitted rows the label that the fit gave them."
    if summary["set_aside"]:
        yield "Notes", f"{counted(summary['set_aside'], 'row')} set aside, as cluster -1."
    for note in summary["notes"]:
        yield "Notes", note
