"""Lloyd's algorithm, a half-step at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from covey.compute.checks import check_integer
from covey.compute.metrics import unit_rows
from covey.explain.wording import quantity
from covey.kmeans.lloyd import Step
from covey.report.groups import spread_out
from covey.report.plane import checked_rows, jitter, plane_of
from covey.report.style import GREY, INK, MUTED, PALETTE, Spec, axis, colour_of, figure, layout, slider
from covey.tables.source import counted

_PAUSE = 700  # milliseconds for each frame in play


@figure
def replay(X: Any, model: Any, *, max_points: int = 2_000) -> Spec:
    """A k-means run to play or step through: rows go to their nearest centre, centres move, and the SSE falls.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        The rows that were fitted. More than two columns are drawn as principal components.
    model : a `KMeans` that was fitted with ``trace=True``, or its `trace_`
    max_points : int, default=2000
        More rows are sampled. The SSE is always that of all.

    Examples
    --------
    >>> import covey
    >>> X = [[1, 1], [1, 2], [4, 4], [5, 4]]
    >>> model = covey.KMeans(2, init=[[1, 1], [5, 4]], trace=True).fit(X)
    >>> [step.label for step in covey.plot.replay(X, model).layout.sliders[0].steps]
    ['Start', '1. Assign 4 rows: SSE 2', '1. Move the centres', '2. No row changes: SSE 1']
    """
    trace = model if isinstance(model, list) else getattr(model, "trace_", None)
    if not trace:
        raise ValueError("There is no trace to replay. Fit KMeans(..., trace=True) first.")
    rows, columns = checked_rows(X)
    if rows.shape != (fitted := (len(trace[0].moved_rows), trace[0].centres.shape[1])):
        raise ValueError(f"X has shape {rows.shape}, but the rows that were fitted had {fitted}")
    rows = unit_rows(rows) if getattr(model, "metric", None) == "cosine" else rows
    everyone = np.arange(rows.shape[0])
    plane, picks = plane_of(rows, columns, everyone), spread_out(everyone, check_integer("max_points", max_points, 1))
    points, paths = plane.place(rows[picks]), np.array([plane.place(step.centres) for step in trace])
    if len(columns) == 1:
        points[:, 1] = jitter(len(picks))

    captions, frames = list[str](), list[Spec]()
    for caption, labels, moves, assignments in _half_steps(trace, picks):
        changes = [{"marker": {"color": labels}}, *_centres(paths[: moves + 1]), _errors(trace[:assignments])]
        captions.append(caption)
        frames.append({"name": str(len(frames)), "data": changes})
    for at, frame in enumerate(frames):
        frame["layout"] = {"updatemenus": [_buttons(at, len(frames))]}
    steps = [{"method": "animate", "label": caption, "args": _show(at)} for at, caption in enumerate(captions)]
    return {
        "data": _opening(points, paths[0]),
        "frames": frames,
        "layout": layout(
            620,
            f"A sample of {len(picks):,} of {len(everyone):,} rows." * (len(picks) < len(everyone)),
            xaxis=axis(plane.titles[0], range=_range(points[:, 0], paths[..., 0])),
            yaxis=axis(
                plane.titles[1], range=_range(points[:, 1], paths[..., 1]), domain=[0.32, 1], visible=len(columns) > 1
            ),
            xaxis2=axis("Iteration", range=[0.5, len(trace) + 0.5], anchor="y2", dtick=len(trace) // 12 + 1),
            yaxis2=axis("SSE", range=[0, 1.15 * max(step.sse for step in trace) or 1], domain=[0, 0.19], anchor="x2"),
            sliders=[slider(steps, 0)],
            updatemenus=[_buttons(0, len(frames))],
            margin={"l": 8, "r": 16, "t": 110, "b": 8},
        ),
    }


def _half_steps(trace: list[Step], picks: np.ndarray) -> Iterator[tuple[str, np.ndarray, int, int]]:
    """A caption, the picked rows' colours, and the numbers of moves and assignments so far."""
    shades = np.full(len(trace[0].moved_rows), len(PALETTE), np.uint8)
    yield "Start", shades[picks], 0, 0
    for at, step in enumerate(trace):
        if at:
            yield f"{at}. Move the centres", shades[picks], at, at
        shades[step.moved_rows] = step.moved_to % len(PALETTE)
        moved = f"Assign {counted(len(step.moved_rows), 'row')}" if len(step.moved_rows) else "No row changes"
        yield f"{at + 1}. {moved}: SSE {quantity(step.sse, digits=5)}", shades[picks], at, at + 1


def _opening(points: np.ndarray, centres: np.ndarray) -> list[Spec]:
    """The four traces that frames change: rows, the centres' trails, the centres, and the SSE."""
    scale = [[at / len(PALETTE), colour] for at, colour in enumerate([*PALETTE, GREY])]
    dots = {"color": np.full(len(points), len(PALETTE)), "colorscale": scale, "cmin": 0, "cmax": len(PALETTE)}
    rings = {"color": list(map(colour_of, range(len(centres)))), "size": 17, "line": {"color": INK, "width": 2}}
    trails, places = _centres(centres[None])
    traces = [
        {"mode": "markers", "x": points[:, 0], "y": points[:, 1], "marker": dots | {"size": 6, "opacity": 0.65}},
        trails | {"mode": "lines", "line": {"color": INK, "width": 1.2}},
        places | {"mode": "markers", "marker": rings},
    ]
    errors = {"mode": "lines+markers", "xaxis": "x2", "yaxis": "y2", "line": {"color": MUTED}, "hoverinfo": "y"}
    return [{"type": "scatter", "hoverinfo": "skip"} | trace for trace in [*traces, _errors([]) | errors]]


def _centres(paths: np.ndarray) -> list[Spec]:
    trails = np.concatenate([paths, np.full_like(paths[:1], np.nan)]).transpose(2, 1, 0).reshape(2, -1)
    return [{"x": trails[0], "y": trails[1]}, {"x": paths[-1, :, 0], "y": paths[-1, :, 1]}]


def _errors(steps: list[Step]) -> Spec:
    """A gap comes first, since Plotly drops the axes of an empty trace."""
    return {"x": list(range(len(steps) + 1)), "y": [None, *(step.sse for step in steps)]}


def _range(points: np.ndarray, centres: np.ndarray) -> list[float]:
    values = np.append(points, centres)
    margin = np.ptp(values) / 20 or 1
    return [values.min() - margin, values.max() + margin]


def _show(*frames: int, pause: int = 0) -> list[Any]:
    timing = {"mode": "immediate", "frame": {"duration": pause, "redraw": True}, "transition": {"duration": 0}}
    return [list(map(str, frames)), timing]


def _buttons(at: int, count: int) -> Spec:
    """Plotly has no "next frame", so each frame brings buttons that name its neighbours."""
    play = _show(*range(0 if at == count - 1 else at + 1, count), pause=_PAUSE)
    actions = {"Play": play, "Pause": _show(at), "Back": _show(max(at - 1, 0)), "Step": _show(min(at + 1, count - 1))}
    return {
        "type": "buttons",
        "direction": "right",
        "showactive": False,
        "buttons": [{"label": label, "method": "animate", "args": args} for label, args in actions.items()],
        "bordercolor": GREY,
        "x": 0,
        "xanchor": "left",
        "y": 1,
        "yanchor": "bottom",
        "pad": {"b": 66},
    }
