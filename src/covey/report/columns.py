"""Figures in the table's own units: all columns as a heat map, and one column's spread."""

from collections.abc import Mapping
from html import unescape
from typing import Any

import numpy as np
import polars as pl

from covey.explain import explain
from covey.explain.wording import capitalised, percent, quantity
from covey.report.groups import MOST_CLUSTERS, Group, groups_of
from covey.report.style import INK, MUTED, Spec, axis, figure, labelled_axis, layout, text
from covey.tables.column import Column
from covey.tables.features import PrepareOptions, choose_roles, fit_recipe
from covey.tables.features.step import words_of
from covey.tables.source import ReadOptions
from covey.tables.table import read_table

MOST_WRITTEN = 12  # With more clusters, a cell has no room for its value, which then shows on hover.
LOW, HIGH, STRONGEST = "#a195cf", "#eba65b", 1.5  # Dark text reads on both. The effect that gets their full colour.
_MOST_CATEGORIES = 15
_LABEL = 26  # letters on a line of a heat map's label
_QUANTILES = {"lowerfence": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "upperfence": 0.95}


@figure
def profiles(X: Any, labels: Any = None, *, names: Any = None) -> Spec:
    """A heat map of the columns that differ most: each cluster's median, or its share of a category.

    Orange is above the whole table's, and purple below.

    Parameters
    ----------
    X : frame or array of shape (n_samples, n_columns), or the `summary` of a `covey.cluster` result
        In original units. Categories, dates and gaps are welcome.
    labels : array of shape (n_samples,)
        Any values; rows labelled -1 are left out. A summary needs none.
    names : sequence or mapping, optional
        Each cluster's name, by label.

    Examples
    --------
    >>> import covey
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris(as_frame=True)
    >>> covey.plot.profiles(iris.data, iris.target).data[0].text[0]
    ['0.2', '1.3', '2', '1.3']
    """
    if isinstance(X, Mapping) and labels is None:
        lines, found = X["profile"], X["clusters"][:MOST_CLUSTERS]
        groups = [Group(each["cluster"], each["cluster"], each["name"], np.empty(0)) for each in found]
        note = f"The first {len(found)} of {len(X['clusters']):,} clusters." * (len(found) < len(X["clusters"]))
    else:
        lines, groups, note = _profile(X, labels, names)
    if not lines:
        raise ValueError("There is no column of numbers, dates or categories to profile")
    return _heat_map(lines, groups, note)


@figure
def distribution(column: Any, labels: Any, *, names: Any = None, title: str | None = None) -> Spec:
    """One column in each cluster: boxes for numbers and dates, and shares for categories.

    A box spans the middle half of the values, and its whiskers the middle 90%.

    Parameters
    ----------
    column : series or array of shape (n_samples,)
        Gaps are left out.
    labels : array of shape (n_samples,)
        Any values; rows labelled -1 are left out.
    names : sequence or mapping, optional
        Each cluster's name, by label.
    title : str, optional
        By default a series' name.

    Examples
    --------
    >>> import covey
    >>> [box.median for box in covey.plot.distribution([1, 2, 3, 10, 20, 60], [0, 0, 0, 1, 1, 1]).data[:2]]
    [(2.0,), (20.0,)]
    """
    column = column if isinstance(column, Column) else _as_column(column)
    title = column.name if title is None else title
    groups, note = groups_of(labels, len(column.values), names)
    if column.kind not in ("number", "date"):
        return _heat_map(_shares(column, groups, title), groups, note)
    boxes = [_box(column, group, place) for place, group in enumerate(groups)]
    return {
        "data": [box for box, _ in filter(None, boxes)] + [hover for _, hover in filter(None, boxes)],
        "layout": layout(
            84 + len(groups) * (30 if len(groups) <= MOST_WRITTEN else 17),
            note,
            xaxis=axis(text(title, 38), type="date" if column.kind == "date" else "linear", tickangle=0, nticks=6),
            yaxis=labelled_axis([group.tick for group in groups], range=[len(groups) - 0.5, -0.5]),
        ),
    }


def _profile(X: Any, labels: Any, names: Any) -> tuple[list[Spec], list[Group], str]:
    """The lines of a summary's profile, for any table and labels."""
    table, options = read_table(X, ReadOptions()), PrepareOptions()
    groups, note = groups_of(labels, table.height, names)
    roles = choose_roles(table, options)
    features = fit_recipe([role.column for role in roles if role.used], options).apply(table.columns)
    places = np.full(table.height, -1)
    for place, group in enumerate(groups):
        places[group.rows] = place
    found = explain(roles, features, places[features.usable])
    return found["profile"], [groups[each["cluster"]] for each in found["clusters"]], note


def _as_column(values: Any) -> Column:
    name = getattr(values, "name", None)
    series = _from_pandas(values) if hasattr(values, "iloc") else pl.Series(values, strict=False)
    name = "" if name is None else str(name)
    if series.dtype in (pl.Date, pl.Datetime):
        return Column(name, "date", series.dt.epoch("ms").to_numpy() / 86_400_000)
    if series.dtype.is_numeric():
        return Column(name, "number", series.cast(pl.Float64).to_numpy())
    return Column(name, "category", np.full(len(series), np.nan), series.cast(pl.String))


def _from_pandas(values: Any) -> pl.Series:
    """Polars' own conversion would need pyarrow."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        return pl.Series(values.to_numpy())
    return pl.Series(values.to_numpy(object, na_value=None).tolist(), strict=False)


def _shares(column: Column, groups: list[Group], title: str) -> list[Spec]:
    words = words_of(column).rename("word")
    common = words.drop_nulls().value_counts().sort("count", "word", descending=[True, False]).head(_MOST_CATEGORIES)
    lines = []
    for level in common["word"]:
        holds = (words == level).cast(pl.Float64)
        *shares, overall = [holds.gather(group.rows).mean() or 0.0 for group in groups] + [holds.mean()]
        effects = 2 * (np.arcsin(np.sqrt(np.array(shares))) - np.arcsin(np.sqrt(np.array(overall))))
        cells = [percent(share) for share in np.array([*shares, overall])]
        line = {"column": title, "label": title, "level": level, "used": True}
        lines.append(line | {"effects": effects.tolist(), "cells": cells[:-1], "overall": cells[-1]})
    return lines


def _heat_map(lines: list[Spec], groups: list[Group], note: str) -> Spec:
    count, is_written = len(groups), len(groups) <= MOST_WRITTEN
    cells = [[text(cell) for cell in [*line["cells"][:count], line["overall"]]] for line in lines]
    captions = [*(group.caption for group in groups), "All rows"]
    titles = [text(_with_level(line["column"], line), lines=4) for line in lines]
    step = 1 if is_written else -(-count // 20)
    ticks = [group.tick if is_written else text(group.label, 4, 1) for group in groups]
    places = [*range(0, count - step + 1, step), count]
    heat = {
        "type": "heatmap",
        "z": [[*line["effects"][:count], 0] for line in lines],
        "text": cells,
        "texttemplate": "%{text}" if is_written else "",
        "textfont": {"size": 12, "color": INK},
        "hovertext": [
            [
                f"<b>{caption}</b><br>{title}<br>{cell} (all: {row[-1]})"
                for caption, cell in zip(captions, row, strict=True)
            ]
            for title, row in zip(titles, cells, strict=True)
        ],
        "hoverinfo": "text",
        "colorscale": [[0, LOW], [0.5, "#f6f6f5"], [1, HIGH]],
        "zmin": -STRONGEST,
        "zmax": STRONGEST,
        "showscale": False,
        "xgap": 2 if is_written else 0.5,
        "ygap": 2,
    }
    return {
        "data": [heat],
        "layout": layout(
            60 + 36 * len(lines),
            note,
            xaxis=labelled_axis([[*ticks, "All"][at] for at in places], places, side="top", ticks=""),
            yaxis=labelled_axis(list(map(_line_label, lines)), range=[len(lines) - 0.5, -0.5], ticks=""),
            margin={"l": 8, "r": 12, "t": 52 if note else 30, "b": 4},
        ),
    }


def least_width(heat_map: Spec) -> int:
    """The pixels that a heat map needs if its labels are not to collide."""
    cells, labels = heat_map["data"][0]["text"], heat_map["layout"]["yaxis"]["ticktext"]
    letters = max(len(unescape(cell)) for line in cells for cell in line)
    margin = 30 + 7 * min(max(map(len, labels)), _LABEL)
    return margin + (len(cells[0]) * (10 + 7 * max(letters, 4)) if heat_map["data"][0]["texttemplate"] else 540)


def _with_level(title: str, line: Spec) -> str:
    return title if line["level"] is None else f"{title}: {line['level']}".removeprefix(": ")


def _line_label(line: Spec) -> str:
    """A long header must not crowd its category out."""
    label = text(_with_level(capitalised(line["label"]), line), _LABEL)
    if line["level"] is not None and label.endswith("…"):
        label = f"{text(capitalised(line['label']), _LABEL, 1)}<br>{text(line['level'], _LABEL, 1)}"
    return label if line["used"] else f'<i><span style="color:{MUTED}">{label}</span></i>'


def _box(column: Column, group: Group, place: int) -> tuple[Spec, Spec] | None:
    """The box, and unseen points along it whose hover is one label rather than Plotly's five."""
    values = column.values[group.rows]
    if not len(values := values[np.isfinite(values)]):
        return None
    marks = np.quantile(values, list(_QUANTILES.values()))
    low, first, median, third, high = (quantity(mark, column.kind) for mark in marks)
    marks = (marks * 86_400_000 if column.kind == "date" else marks).tolist()
    box = {
        "type": "box",
        "orientation": "h",
        "name": group.caption,
        "y": [place],
        "width": 0.6,
        "whiskerwidth": 0,
        "line": {"color": group.colour, "width": 1.5},
        "hoverinfo": "skip",
    }
    hover = {
        "type": "scatter",
        "mode": "markers",
        "x": marks,
        "y": [place] * len(marks),
        "marker": {"opacity": 0},
        "hovertext": f"<b>{group.caption}</b><br>Median {median}<br>Half: {first} to {third}<br>90%: {low} to {high}",
        "hoverinfo": "text",
    }
    return box | {name: [mark] for name, mark in zip(_QUANTILES, marks, strict=True)}, hover
