"""The map: clusters in two dimensions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from covey.compute.checks import check_integer
from covey.explain.wording import quantity
from covey.report.groups import FEWEST_ROWS, Group, groups_of, one_each, spread_out
from covey.report.plane import checked_rows, jitter, plane_of
from covey.report.style import GREY, INK, PALETTE, Spec, axis, figure, layout, text
from covey.tables.source import counted

SYMBOLS = ["circle", "square", "triangle-up", "diamond"]  # for each round of the palette
MOST_IN_LEGEND = 18
_FEWEST_DRAWN = 20  # of each cluster, in a sample
_BADGE = np.array([0.08, 0.06])  # the room that a centre's label takes, as shares of the axes


@figure
def clusters(
    X: Any,
    labels: Any,
    *,
    names: Any = None,
    ids: Any = None,
    outliers: Any = None,
    columns: Any = None,
    max_points: int = 5_000,
) -> Spec:
    """The rows and their clusters' means in two dimensions: the columns themselves, or principal components.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        The rows as they were clustered. They are not scaled here.
    labels : array of shape (n_samples,)
        Any values. A row labelled -1 is grey.
    names : sequence or mapping, optional
        Each cluster's name, by label.
    ids : sequence of length n_samples, optional
        Shown on hover. By default a pandas frame's index, or the row's number.
    outliers : boolean array of shape (n_samples,), optional
        These rows are drawn as crosses, and move neither the means nor the axes.
    columns : sequence of length n_features, optional
        Their names. By default a frame's.
    max_points : int, default=5000
        More rows are sampled, with some from every cluster. 0 draws no row, but an ellipse for each cluster.

    Examples
    --------
    >>> import covey
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris().data
    >>> covey.plot.clusters(X, covey.KMeans(3).fit_predict(X)).layout.xaxis.title.text
    'Component 1 (92% of the variance)'
    """
    rows, columns = checked_rows(X, columns)
    count, max_points = rows.shape[0], check_integer("max_points", max_points, 0)
    groups, note = groups_of(labels, count, names)
    flagged = np.zeros(count, bool) if outliers is None else np.asarray(one_each(outliers, count, "outliers"), bool)
    cores = [group.rows if flagged[group.rows].all() else group.rows[~flagged[group.rows]] for group in groups]
    plane = plane_of(rows, columns, np.concatenate(cores))
    points = plane.place(rows)
    if len(columns) == 1:
        points[:, 1] = jitter(count)

    if max_points:
        ids = X.index if ids is None and hasattr(X, "iloc") else ids
        hover = _hover(None if ids is None else one_each(ids, count, "ids"), points, columns)
        marks = _points(points, groups, flagged, max_points, hover)
        limits = _limits(points[np.concatenate(cores)], points)
        note += _omissions(marks, limits, count)
    else:
        shown = [(group, core) for group, core in zip(groups, cores, strict=True) if len(core) >= FEWEST_ROWS]
        groups, cores = [group for group, _ in shown], [core for _, core in shown]
        marks = [_ellipse(points[core], group) for group, core in shown]
        outlines = _drawn(marks) if marks else np.zeros((1, 2))
        limits = _limits(outlines, outlines)
        note += "An ellipse spans two standard deviations."
    means = np.array([points[core].mean(axis=0) for core in cores]).reshape(-1, 2)
    return {
        "data": [*marks, _centres(means, groups, limits)],
        "layout": layout(
            520 if len(columns) > 1 else 300,
            note,
            xaxis=axis(plane.titles[0], range=limits[:, 0].tolist()),
            yaxis=axis(plane.titles[1], range=limits[:, 1].tolist(), visible=len(columns) > 1),
            showlegend=len(groups) <= MOST_IN_LEGEND,
            legend={"itemsizing": "constant"},
        ),
    }


def _hover(ids: Any, points: np.ndarray, columns: list[Any]) -> Callable[[int], str]:
    titles = [text(column) for column in columns] if len(columns) <= 2 else []

    def hover(row: int) -> str:
        who = f"Row {row}" if ids is None else text(ids[row], lines=1)
        cells = (f"<br>{title}: {quantity(points[row, at], digits=5)}" for at, title in enumerate(titles))
        return f"<b>{who}</b>{''.join(cells)}"

    return hover


def _points(
    points: np.ndarray, groups: list[Group], flagged: np.ndarray, most: int, hover: Callable[[int], str]
) -> list[Spec]:
    share = most / len(points)
    size = float(np.interp(min(most, len(points)), [100, 1_000, 5_000], [9, 6, 4.5]))

    def trace(rows: np.ndarray, caption: str, marker: Spec, fewest: int = _FEWEST_DRAWN, **settings: Any) -> Spec:
        rows = spread_out(rows, max(int(share * len(rows)), fewest))
        return {
            "type": "scatter",
            "mode": "markers",
            "name": caption,
            "x": points[rows, 0],
            "y": points[rows, 1],
            "hovertext": list(map(hover, rows.tolist())),
            "hovertemplate": f"%{{hovertext}}<br>{caption}<extra></extra>",
            "marker": {"size": size, "opacity": 0.7} | marker,
        } | settings

    traces, crosses, others = [], [], np.ones(len(points), bool)
    for group in groups:
        others[group.rows] = False
        symbol, wild = SYMBOLS[group.number // len(PALETTE) % len(SYMBOLS)], flagged[group.rows]
        own: Spec = {"legendgroup": str(group.number)}
        traces.append(trace(group.rows[~wild], group.caption, {"color": group.colour, "symbol": symbol}, **own))
        if wild.any():
            cross = {"symbol": "x-thin", "size": 8, "opacity": 1, "line": {"color": group.colour, "width": 1.8}}
            caption, fewest = f"Outlier in {group.caption}", most // 10 // len(groups) + 1
            crosses.append(trace(group.rows[wild], caption, cross, fewest, showlegend=False, **own))
    rest = [trace(np.flatnonzero(others), "Other rows", {"color": GREY})] if others.any() else []
    return [*rest, *traces, *crosses]


def _drawn(marks: list[Spec]) -> np.ndarray:
    return np.vstack([np.column_stack([mark["x"], mark["y"]]) for mark in marks])


def _limits(ordinary: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The low and high end of each axis. Outliers may stretch it, but not so far that the clusters become dots."""
    low, high = ordinary.min(axis=0), ordinary.max(axis=0)
    span = np.where(high > low, high - low, 1)
    near = points[((points >= low - span / 2) & (points <= high + span / 2)).all(axis=1)]
    return np.array([near.min(axis=0) - span / 20, near.max(axis=0) + span / 20])


def _omissions(marks: list[Spec], limits: np.ndarray, count: int) -> str:
    drawn = _drawn(marks)
    beyond = int(((drawn < limits[0]) | (drawn > limits[1])).any(axis=1).sum())
    sampled = f"A sample of {len(drawn):,} of {count:,} rows. " * (len(drawn) < count)
    return sampled + f"{counted(beyond, 'row')} beyond the axes." * (beyond > 0)


def _ellipse(points: np.ndarray, group: Group) -> Spec:
    axes, spreads, _ = np.linalg.svd((points - points.mean(axis=0)).T, full_matrices=False)
    turn = np.linspace(0, 2 * np.pi, 49)
    outline = np.column_stack([np.cos(turn), np.sin(turn)]) * (2 * spreads / np.sqrt(len(points)))
    x, y = (points.mean(axis=0) + outline @ axes.T).T
    return {
        "type": "scatter",
        "mode": "lines",
        "name": group.caption,
        "x": x,
        "y": y,
        "line": {"color": group.colour, "width": 1.5},
        "fill": "toself",
        "fillcolor": f"rgba{(*bytes.fromhex(group.colour[1:]), 0.15)}",
        "hoverinfo": "skip",
    }


def _centres(means: np.ndarray, groups: list[Group], limits: np.ndarray) -> Spec:
    """A centre is labelled unless a larger cluster's label is in the way."""
    places, labelled = means / (limits[1] - limits[0]), np.zeros(len(groups), bool)
    for at in np.argsort([-len(group.rows) for group in groups], kind="stable"):
        labelled[at] = not (np.abs(places[labelled] - places[at]) < _BADGE).all(axis=1).any()
    badges = [text(group.label) if len(str(group.label)) <= 3 else str(group.number) for group in groups]
    order = np.argsort(labelled, kind="stable").tolist()  # Labels go on top.
    return {
        "type": "scatter",
        "mode": "markers+text",
        "name": "Centres",
        "showlegend": False,
        "x": means[order, 0],
        "y": means[order, 1],
        "text": [badges[at] if labelled[at] else "" for at in order],
        "textfont": {"color": INK, "size": 11, "weight": 700},
        "hovertext": [
            f"<b>{groups[at].caption}</b><br>Centre of {counted(len(groups[at].rows), 'row')}" for at in order
        ],
        "hoverinfo": "text",
        "marker": {
            "size": [22 if labelled[at] else 7 for at in order],
            "color": "white",
            "opacity": 1,
            "line": {"color": [groups[at].colour for at in order], "width": 2.5},
        },
    }
