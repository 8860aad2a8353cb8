"""What report.html holds, and what it must not."""

import html
import json
import re

import numpy as np
import polars as pl
import pytest
from sklearn.cluster import DBSCAN

import covey
from covey.cli import main


def own_part(page):
    """Without the scripts, which are the same in every report."""
    return page[page.index("<main>") : page.index("</main>")]


def figures_in(page):
    found = re.findall(r'aria-label="([^"]*)"[^>]*></div>\s*<script type="application/json">(.*?)</script>', page)
    return {html.unescape(name): json.loads(text) for name, text in found}


def test_sections_are_in_order_and_agree_with_the_summary(result):
    page = own_part(result.report())
    headings = [
        "3 natural groups",
        "The clusters",
        "The map",
        "Profiles",
        "Why 3 clusters",
        "Outliers",
        "What was done",
    ]
    assert re.findall(r"<h[12]>(.*?)</h", page) == headings
    assert f"Silhouette {result.summary['silhouette']:.2f}" in page
    assert all(cluster["typical"][0]["id"] in page for cluster in result.summary["clusters"])
    assert "contains sample rows" in page
    assert "7,777" in page
    assert figures_in(page).keys() == result.figures().keys() >= {"map", "profiles", "silhouettes", "tree", "k: sse"}


@pytest.mark.parametrize(
    "options", [{"method": "ward"}, {"use": ["a", "b"]}, {"use": "a", "k": 4, "outliers": "keep", "scaling": "none"}]
)
def test_no_row_is_left_in_a_report_without_them(people, options):
    """In the last case the wild row is a cluster of its own, whose median would give it away."""
    found = covey.cluster(people, sample_rows=False, **options)
    page = own_part(found.report())
    assert not re.search(r"person\d|Record \d|Row \d|7,?777", page)
    assert "contains no rows" in page
    assert "person" in own_part(found.report(sample_rows=True))
    *ellipses, centres = figures_in(page)["map"]["data"]
    assert {trace["mode"] for trace in ellipses} == {"lines"}
    assert len(ellipses) == len(centres["x"]) == 3
    assert not any(repr(cell) in page for cell in people.drop("name").to_numpy().max(axis=0).tolist())


def test_the_command_leaves_out_texts_and_cells_that_notes_quote(tmp_path):
    topics = ["my card was stolen at the station", "the parcel never arrived at home"]
    lines = [f"{topics[n % 2]} secret{n}x,{n % 2 * 50 + n / 100 if n != 9 else 'confidential'}" for n in range(80)]
    (tmp_path / "tickets.csv").write_text("\n".join(["ticket,wait", *lines]))
    for flag, is_shown in ("--sample-rows", True), ("--no-sample-rows", False):
        options = ["--use", "ticket,wait", "-k", "2", flag, "--out", str(tmp_path / flag[2:])]
        assert main(["cluster", str(tmp_path / "tickets.csv"), *options]) == 0
        page = own_part((tmp_path / flag[2:] / "report.html").read_text("utf-8"))
        assert ("secret" in page, "confidential" in page, "stolen" in page) == (is_shown, is_shown, True)
    assert "-k 2 --no-sample-rows" in page


@pytest.mark.parametrize("sample_rows", [True, False])
@pytest.mark.parametrize(
    "options", [{"k": 1}, {"k": 60, "method": "ward"}, {"method": DBSCAN(0.3)}, {"outliers": "aside", "pca": 2}]
)
def test_unusual_runs_have_a_card_for_each_cluster(people, options, sample_rows):
    found = covey.cluster(people, **options)
    assert own_part(found.report(sample_rows)).count("<article") == found.summary["k"]


def test_the_size_does_not_grow_with_the_clusters():
    rows = np.random.default_rng(0).normal(size=(8_000, 3))
    frame = pl.DataFrame(rows).with_columns(id=pl.format("{}{}", pl.int_range(pl.len()), pl.lit("<" * 200)))
    page = covey.cluster(frame, k=300, kinds={"id": "id"}).report()
    assert len(page.encode()) < 8e6
    assert "The 100 largest of 300 clusters. A sample of" in page
