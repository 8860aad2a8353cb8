"""Figures of how good the clusters are: the criteria at each k, and silhouettes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from covey.compute.checks import check_choice
from covey.report.groups import groups_of
from covey.report.style import GREY, INK, MUTED, Spec, axis, figure, labelled_axis, layout
from covey.scores.silhouette import Silhouette, silhouette

TITLES = {
    "sse": ("Sum of squared errors", "look for the bend"),
    "silhouette": ("Silhouette", "higher is better"),
    "connectivity": ("Connectivity", "higher is better"),
    "calinski_harabasz": ("Calinski-Harabasz", "higher is better"),
    "davies_bouldin": ("Davies-Bouldin", "lower is better"),
    "gap": ("Gap statistic", "higher is better"),
}
_PANEL, _HEADING = 230, 75  # pixels: of a criterion in all, and between two of them
_MOST_MEASURED, _STEPS = 20_000, 100  # rows whose silhouettes are found, and steps in a cluster's outline


@figure
def choice(found: Any, *, k: int | None = None, criteria: Sequence[str] | None = None) -> Spec:
    """The SSE with its elbow, beside the other criteria, at each k that was tried.

    Parameters
    ----------
    found : what `covey.choose_k` gave, or a summary's "choice"
    k : int, optional
        The k to mark. By default the best.
    criteria : sequence of str, optional
        Keys of `found.criteria`. By default every score that was measured.

    Examples
    --------
    >>> import covey
    >>> from sklearn.datasets import load_iris
    >>> [curve.name for curve in covey.plot.choice(covey.choose_k(load_iris().data)).data]
    ['Sum of squared errors', 'Silhouette', 'Calinski-Harabasz', 'Davies-Bouldin']
    """
    found = found if isinstance(found, Mapping) else found.to_dict()
    table, k = found["criteria"], found["best_k"] if k is None else k
    names = [check_choice("A criterion", name, measured(found)) for name in criteria or measured(found)]
    across = min(len(names), 2)
    down = -(-len(names) // across)
    grid = {"rows": down, "columns": across, "pattern": "independent", "xgap": 0.16, "ygap": _HEADING / _PANEL}
    drawn = layout(_PANEL * down, grid=grid, margin={"l": 8, "r": 12, "t": 30, "b": 8}, annotations=[], shapes=[])
    curves = []
    for place, name in enumerate(names):
        suffix = str(place + 1) if place else ""
        x, y, (title, hint) = f"x{suffix}", f"y{suffix}", TITLES[name]
        curves.append(_curve(table["k"], table[name], k, title) | {"xaxis": x, "yaxis": y})
        step = max(1, round(np.ptp(table["k"]) / 10))
        drawn[f"xaxis{suffix}"] = axis("Clusters, k" * (place >= len(names) - across), showgrid=False, dtick=step)
        # Zoomed in, a silhouette that hardly changes would seem to leap.
        drawn[f"yaxis{suffix}"] = axis(nticks=5, rangemode="tozero" if name == "silhouette" else "normal")
        heading = {"text": f'<b>{title}</b>  <span style="color:{MUTED}">{hint}</span>', "showarrow": False}
        corner = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0, "y": 1, "xanchor": "left", "yanchor": "bottom"}
        drawn["annotations"].append(heading | corner | {"yshift": 6})
        if k in table["k"]:
            line = {"type": "line", "layer": "below", "line": {"color": GREY, "width": 1, "dash": "dot"}}
            drawn["shapes"].append(line | {"xref": x, "yref": f"{y} domain", "x0": k, "x1": k, "y0": 0, "y1": 1})
        if name == "sse":
            drawn["annotations"].append(_elbow(found["elbow"], table, x, y))
    return {"data": curves, "layout": drawn}


def measured(found: Mapping[str, Any]) -> list[str]:
    """The criteria that have a value at some k."""
    return [name for name in TITLES if any(value is not None for value in found["criteria"].get(name, ()))]


def _curve(ks: list[int], values: list[float | None], k: int, title: str) -> Spec:
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": title,
        "x": ks,
        "y": values,
        "line": {"color": MUTED, "width": 1.5},
        "marker": {"color": INK, "size": [12 if each == k else 5 for each in ks], "opacity": 1, "line": {"width": 0}},
        "hovertemplate": "k = %{x}: %{y:,.4~r}<extra></extra>",
    }


def _elbow(elbow: int | None, table: Mapping[str, list[Any]], x: str, y: str) -> Spec:
    if elbow not in table["k"]:
        corner = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 1, "y": 1, "showarrow": False}
        return corner | {"text": "No elbow" if elbow is None else f"Elbow at {elbow}", "bgcolor": "white"}
    point = {"xref": x, "yref": y, "x": elbow, "y": table["sse"][table["k"].index(elbow)]}
    arrow = {"ax": 30, "ay": -28, "arrowhead": 0, "arrowwidth": 1, "arrowcolor": MUTED, "standoff": 8}
    return point | arrow | {"text": f"Elbow at {elbow}", "bgcolor": "white"}


@figure
def silhouettes(X: Any, labels: Any, *, names: Any = None, metric: Any = "euclidean") -> Spec:
    """Each cluster's silhouettes, from its best row to its worst. A row below zero lies nearer another cluster.

    Parameters
    ----------
    X : array of shape (n_samples, n_features), or what `covey.silhouette` gave
        Of more than 20,000 rows, a sample is measured.
    labels : array of shape (n_samples,)
        Any values. Rows labelled -1 are measured as a cluster, as in `covey.silhouette`, but not drawn.
    names : sequence or mapping, optional
        Each cluster's name, by label.
    metric : str or callable, default="euclidean"

    Examples
    --------
    >>> import covey
    >>> covey.plot.silhouettes([[0], [2], [10]], [0, 0, 1]).layout.annotations[0].text
    'Mean 0.52'
    """
    found = X if isinstance(X, Silhouette) else silhouette(X, labels, metric=metric, **_sampling(len(labels)))
    groups, note = groups_of(labels, names=names)
    values = np.full(len(labels), np.nan)
    values[found.rows] = found.values
    total = sum(len(group.rows) for group in groups)
    # In pixels: a cluster's depth follows its size, but leaves room for its label.
    depths = np.array([max(260 * len(group.rows) / total, 13) for group in groups])
    tops = (depths + 4).cumsum() - depths
    shapes = []
    for group, top, depth in zip(groups, tops, depths, strict=True):
        if len(own := values[group.rows][np.isfinite(values[group.rows])]):
            steps = np.quantile(own, np.linspace(1, 0, min(len(own), _STEPS)))
            edges = np.linspace(top, top + depth, len(steps) + 1)
            hover = f"<b>{group.caption}</b><br>Mean {own.mean():.2f}, with {np.mean(own < 0):.0%} below zero"
            outline = {"x": np.r_[0, steps.repeat(2), 0], "y": edges.repeat(2), "name": group.caption, "text": hover}
            style = {"fill": "toself", "fillcolor": group.colour, "line": {"width": 0}, "hoveron": "fills"}
            shapes.append({"type": "scatter", "mode": "lines", "hoverinfo": "text"} | outline | style)
    note += f"A sample of {len(found.rows):,} of {total:,} rows." * (len(found.rows) < total)
    bottom, mean = float(tops[-1] + depths[-1] + 4), float(found.score)
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": INK, "width": 1, "dash": "dash"}}
    label = {"text": f"Mean {mean:.2f}", "yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False}
    return {
        "data": shapes,
        "layout": layout(
            int(bottom) + 100,
            note,
            xaxis=axis("Silhouette", range=[min(found.values.min(), 0) - 0.02, max(found.values.max(), 0.4) + 0.05]),
            yaxis=labelled_axis([group.tick for group in groups], tops + depths / 2, range=[bottom, 0]),
            shapes=[line | {"x0": mean, "x1": mean}],
            annotations=[label | {"x": mean}],
            margin={"l": 8, "r": 12, "t": 46 if note else 24, "b": 8},
        ),
    }


def _sampling(count: int) -> dict[str, Any]:
    return {"sample_size": _MOST_MEASURED, "random_state": 0} if count > _MOST_MEASURED else {}
