"""The page and the figures in real Chromium. The `visit` fixture fails a test on any error or request."""

import numpy as np
import polars as pl

import covey

TEXT = """</script><img src=x onerror=alert(1)><b>"'&amp;%{x}$a$<!--"""

# The labels of each figure that overlap another, or stick out of it.
COLLISIONS = """() => [...document.querySelectorAll(".plot")].flatMap((plot) => {
    const frame = plot.getBoundingClientRect();
    const labels = [...plot.querySelectorAll("text:not(.slider-label)")]
        .map((label) => [label.textContent, label.getBoundingClientRect()]).filter(([text, box]) => text && box.width);
    const meet = (a, b) => Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > 2;
    const juts = (a) =>
        Math.max(frame.left - a.left, a.right - frame.right, frame.top - a.top, a.bottom - frame.bottom) > 2;
    return labels.filter(([, a]) => juts(a) || labels.some(([, b]) => a !== b && meet(a, b))).map(([text]) => text);
})"""


def point_at(page, element):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.wait_for_selector(".hovertext").text_content()


def drag_to_end(page, plot):
    plot.locator(".slider-grip-rect").hover(force=True)
    rail = plot.locator(".slider-rail-rect").bounding_box()
    page.mouse.down()
    page.mouse.move(rail["x"] + rail["width"], rail["y"], steps=2)
    page.mouse.up()


def test_hover_and_the_cut(visit, result):
    page = visit(result.report())
    assert "person" in point_at(page, page.locator('[aria-label="map"] .point').first)
    tree = page.locator('[aria-label="tree"]')
    assert tree.get_by_text("3 clusters, at").first.is_visible()
    drag_to_end(page, tree)
    page.wait_for_function("() => document.querySelector('[aria-label=tree]').layout.sliders[0].active == 59")
    lowest = result.tree.linkage[:, 2].min()
    assert tree.evaluate("plot => plot.data.at(-2).x[0]") < lowest


def test_replay_steps_slides_and_plays(visit):
    rows = [[0], [1], [2], [10], [11], [12]]
    figure = covey.plot.replay(rows, covey.KMeans(2, init=[[0], [1]], relocate=0, trace=True).fit(rows))
    page = visit(figure.to_html(auto_play=False, div_id="plot"), ready=".updatemenu-button")
    last = len(figure.frames) - 1

    def reaches(frame):
        sse = figure.frames[frame].data[3].y[-1]
        condition = "([frame, sse]) => plot.layout.sliders[0].active == frame && plot.data[3].y.at(-1) == sse"
        page.wait_for_function(condition, arg=[frame, sse])

    for button, frame in ("Step", 1), ("Step", 2), ("Back", 1):
        page.locator(".updatemenu-button", has_text=button).click()
        reaches(frame)
    drag_to_end(page, page)
    reaches(last)
    page.locator(".updatemenu-button", has_text="Back").click()
    reaches(last - 1)
    page.locator(".updatemenu-button", has_text="Play").click()
    reaches(last)
    assert page.locator('.modebar-btn[data-title*="loud" i], .modebar-btn[data-title*="share" i]').count() == 0


def test_users_text_stays_text(visit, people, tmp_path):
    frame = people.with_columns(
        pl.format("{}{}", pl.lit("<b>%{x}&lt;"), "name").alias("name"),
        kind=pl.Series(np.where(people["b"] > 20, TEXT, "<a href='x'>y</a>")),
    ).rename({"c": TEXT})
    frame.write_csv(path := tmp_path / "<i>&amp;.csv")
    page = visit(covey.cluster(path, method="ward").report())
    assert page.title() == "Clusters in <i>&amp;.csv"
    assert page.get_by_role("rowheader", name=TEXT, exact=True).count() > 0
    assert page.locator("main img, main i, .plot a").count() == 0
    assert "<b>%{x}&lt;person" in point_at(page, page.locator('[aria-label="map"] .point').first)
    assert "<b>%{x}&lt;person" in page.locator('[aria-label="tree"] .ytick').first.text_content()
    assert "</script><img" in page.locator('[aria-label="profiles"]').text_content()


def test_long_headers_fit_a_phone_and_paper(visit, people):
    header = "Sozialversicherungspflichtig Beschäftigte am 30.06.2016 - Dienstleistungsunternehmensverband {} (%)"
    frame = people.rename({name: header.format(name) for name in "abc"})
    page = visit(covey.cluster(frame, method="ward").report(), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate(COLLISIONS) == []
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator('[aria-label="map"] svg').first.get_attribute("width") == "680"
    assert page.evaluate(COLLISIONS) == []


def test_a_result_shows_itself_in_a_notebook(visit, result):
    page = visit(result._repr_html_(), ready="iframe")
    frame = page.frame_locator("iframe")
    frame.locator("body.drawn").wait_for()
    assert frame.locator("h1").text_content() == "3 natural groups"
