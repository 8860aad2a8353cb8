"""A real browser, and tables whose every word is hostile or secret."""

import os
import shutil

import numpy as np
import polars as pl
import pytest

import covey


@pytest.fixture(scope="package")
def browser():
    path = os.environ.get("COVEY_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("no Chromium on the PATH or in COVEY_BROWSER")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page's text as a file. Any error, warning, dialog or request then fails the test."""
    context, faults = browser.new_context(offline=True), []

    def open_page(text, ready="body.drawn", width=1100):
        path = tmp_path / "page.html"
        path.write_text(text, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url != path.as_uri() and faults.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector(ready)
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="package")
def people():
    """Three groups of 20 and one wild row. No two cells of a column are alike."""
    random = np.random.default_rng(0)
    numbers = np.repeat([[10, 10, 10], [30, 10, 30], [10, 30, 50]], 20, axis=0) + random.normal(size=(60, 3))
    numbers = np.vstack([numbers, [7777.25, 10, 10]])
    return pl.DataFrame({"name": [f"person{n:02}x" for n in range(61)]} | dict(zip("abc", numbers.T, strict=True)))


@pytest.fixture(scope="package")
def result(people):
    return covey.cluster(people, method="ward")
