"""What all figures share: colours, type, axes, and the one door through which users' text enters Plotly."""

import textwrap
from collections.abc import Callable
from functools import update_wrapper
from typing import Any

from covey.explain.wording import shortened

type Spec = dict[str, Any]  # a figure or a part of one, in Plotly's JSON form

# Okabe and Ito's colours, then three of Paul Tol's. Both sets are made for colour-blind readers.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933", "#882255"]
INK, MUTED, GREY, GRID = "#1c2530", "#5a6572", "#a9b1ba", "#e9ecef"
FONT = 'system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", Arial, sans-serif'

# Plotly reads tags and entities in any label, %{...} as a template, and in a notebook $...$ as TeX.
_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "&<>${"}


class figure[**Arguments]:
    """Makes a function that gives a `Spec` give a Plotly figure.

    The page calls `spec` instead: Plotly's validation would take longer than the rest of the report.
    """

    def __init__(self, spec: Callable[Arguments, Spec]) -> None:
        update_wrapper(self, spec)
        self.spec = spec

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        return to_plotly(self.spec(*args, **kwargs))


def to_plotly(spec: Spec) -> Any:
    from plotly.graph_objects import Figure

    return Figure(spec)


def text(value: Any, width: int = 44, lines: int = 2) -> str:
    """Anything as a label that Plotly shows letter for letter, wrapped and if need be shortened."""
    line = shortened(str(value), width * lines)
    parts = [line] if len(line) <= width else textwrap.wrap(line, width)
    if len(parts) > lines:
        parts[lines - 1 :] = [shortened(" ".join(parts[lines - 1 :]), width)]
    return "<br>".join(part.translate(_ENTITIES) for part in parts)


def colour_of(number: int) -> str:
    return GREY if number < 0 else PALETTE[number % len(PALETTE)]


def layout(height: int, note: str = "", **settings: Any) -> Spec:
    """A `note` says what was sampled or left out, so that the figure says so wherever it goes."""
    return {
        "template": {"layout": {}},
        "height": height,
        "font": {"family": FONT, "size": 12, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 8, "r": 12, "t": 30 if note else 12, "b": 8},
        "title": {"text": note, "font": {"size": 12, "color": MUTED}, "x": 0, "y": 1, "pad": {"t": 6, "l": 4}},
        "showlegend": False,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"color": INK}, "align": "left"},
        "modebar": {"remove": ["sendChartToCloud", "select2d", "lasso2d"]},  # The first would upload the rows.
    } | settings


def axis(title: str = "", **settings: Any) -> Spec:
    return {
        "title": {"text": title, "font": {"size": 12, "color": MUTED}, "standoff": 8},
        "tickfont": {"size": 11, "color": MUTED},
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
    } | settings


def labelled_axis(labels: list[str], places: Any = None, **settings: Any) -> Spec:
    """Labels stand at numbered places, since an axis of categories would merge equal ones and parse some as dates."""
    places = list(range(len(labels))) if places is None else places
    own = {"tickvals": places, "ticktext": labels, "tickfont": {"size": 12, "color": INK}, "tickangle": 0}
    return axis(showgrid=False, fixedrange=True, ticklabelstandoff=6, **own | settings)


def slider(steps: list[Spec], active: int, prefix: str = "") -> Spec:
    """Only the current step is labelled, so that labels cannot collide."""
    return {
        "steps": steps,
        "active": active,
        "currentvalue": {"prefix": prefix, "font": {"size": 13, "color": INK}},
        "font": {"color": "rgba(0,0,0,0)", "size": 1},
        "bgcolor": GRID,
        "bordercolor": MUTED,
        "activebgcolor": MUTED,
        "ticklen": 0,
        "minorticklen": 0,
        "y": 1,
        "yanchor": "bottom",
        "pad": {"b": 6, "t": 0},
    }
