"""Every example in a docstring, the README or the docs runs as written."""

import doctest
import pkgutil
import re
import shutil
from importlib import import_module
from pathlib import Path

import pytest

import covey

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Examples may read examples/ and write files."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(covey.__path__, "covey.")]
    results = [doctest.testmod(import_module(name)) for name in ["covey", *names] if not name.endswith("__main__")]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    """A page's blocks share their variables. A block of ``>>>`` prompts has its output checked too."""
    variables = {"__name__": "__main__"}
    blocks = PYTHON_BLOCK.findall(page.read_text("utf-8"))
    assert blocks
    for block in blocks:
        if block.startswith(">>>"):
            example = doctest.DocTestParser().get_doctest(block, variables, page.name, str(page), 0)
            assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
            variables = example.globs
        else:
            exec(compile(block, f"<{page.name}>", "exec"), variables)
