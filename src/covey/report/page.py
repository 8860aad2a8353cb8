"""report.html: one file that needs no network. Jinja escapes every value, and only the page's own scripts may run."""

import json
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from covey.explain.wording import percent, quantity, shortened, title
from covey.report.columns import HIGH, LOW, MOST_WRITTEN, least_width
from covey.report.exhibits import Findings, draw
from covey.report.groups import FEWEST_ROWS, MOST_CLUSTERS
from covey.report.style import FONT, Spec, colour_of
from covey.tables.source import counted, listed

_MOST_LINES = 60  # in the table of columns
_TYPICAL_COLUMNS = 4


def render(findings: Findings) -> str:
    summary, figures = findings.summary, draw(findings)
    figures["map"]["layout"]["showlegend"] = False  # The page's own key wraps better.
    scripts = _scripts()
    return (
        _templates()
        .get_template("page.html")
        .render(
            summary,
            title=listed([PurePath(file).name for file in summary["files"]], 3),
            figures=figures,
            sample_rows=findings.sample_rows,
            name_of=findings.name_of,
            cells_of=lambda cluster: _typical_cells(findings, cluster),
            column_lines=_column_lines(summary["columns"]),
            scripts=scripts.values(),
            script_hashes=" ".join(f"'sha256-{digest}'" for digest in scripts),
        )
    )


def framed(page: str) -> str:
    """The page for a notebook's cell, in a frame that keeps its styles and scripts apart from the notebook's."""
    source = page.replace("&", "&amp;").replace('"', "&quot;")
    return (
        '<iframe title="Clusters" sandbox="allow-scripts allow-downloads" '
        f'style="width:100%;height:720px;border:1px solid #dde1e5" srcdoc="{source}"></iframe>'
    )


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": percent, "counted": counted, "listed": listed, "shortened": shortened}
    templates.filters |= {
        "colour": colour_of,
        "least_width": least_width,
        "thousands": "{:,}".format,
        "score": "{:.2f}".format,
    }
    templates.globals |= {"FONT": FONT, "LOW": LOW, "HIGH": HIGH, "FEWEST_ROWS": FEWEST_ROWS}
    templates.globals |= {"MOST_CLUSTERS": MOST_CLUSTERS, "MOST_WRITTEN": MOST_WRITTEN, "MOST_LINES": _MOST_LINES}
    templates.tests["startingwith"] = str.startswith
    templates.policies["json.dumps_function"] = _as_json
    return templates


@cache
def _scripts() -> dict[str, str]:
    """By their hashes."""
    sources = files("plotly") / "package_data" / "plotly.min.js", files(__package__) / "assets" / "page.js"
    texts = [source.read_text("utf-8") for source in sources]
    return {b64encode(sha256(text.encode()).digest()).decode(): text for text in texts}


def _as_json(value: Any, **_: Any) -> str:
    def plain(array: np.ndarray) -> Any:
        return np.where(np.isfinite(array), array, np.array(None)).tolist()

    return json.dumps(value, default=plain, ensure_ascii=False, separators=(",", ":"))


def _typical_cells(findings: Findings, cluster: Spec) -> list[tuple[str, list[str]]]:
    """The typical rows' cells, in the columns that set their cluster apart."""
    names = list(dict.fromkeys(contrast["column"] for contrast in cluster["contrasts"]))[:_TYPICAL_COLUMNS]
    by_name = {column.name: column for column in findings.columns if column.name in names}

    def cell(name: str, row: int) -> str:
        column = by_name[name]
        if column.kind in ("number", "date") or column.words is None:
            return quantity(column.values[row], column.kind)
        return shortened(column.words[row] or "empty", 40)

    labels = {line["column"]: line["label"] for line in findings.summary["profile"]}
    rows = [typical["row"] for typical in cluster["typical"]]
    return [(shortened(title(name, labels.get(name)), 70), [cell(name, row) for row in rows]) for name in names]


def _column_lines(columns: list[Spec]) -> list[tuple[list[str], Spec]]:
    """A line for each column, or among very many, one for all that were treated alike."""
    lines: dict[Any, tuple[list[str], Spec]] = {}
    for column in columns:
        alike = column["kind"], column["role"], column["why_role"], column["treatment"]
        names, _ = lines.setdefault(alike if len(columns) > _MOST_LINES else column["name"], ([], column))
        names.append(column["name"])
    return list(lines.values())
