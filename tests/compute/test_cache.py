"""The cache, tried on a toy package that holds a copy of the compile policy and one tiny kernel."""

import re
import shutil
from pathlib import Path

import pytest
from processes import run_python

from covey.compute import jit

PROGRAM = """
from covey.compute.jit import kernel
from covey.compute.constant import STEP

@kernel
def advance(value):
    return value + STEP

print(advance(1), "compiled" if advance.stats.cache_misses else "loaded")
"""


@pytest.fixture
def toy(tmp_path):
    (compute := tmp_path / "covey" / "compute").mkdir(parents=True)
    shutil.copy(jit.__file__, compute)
    (compute / "constant.py").write_text("STEP = 1")
    (tmp_path / "covey" / "__init__.py").touch()
    (tmp_path / "covey" / "program.py").write_text(PROGRAM)
    return tmp_path


def run(folder):
    cache = folder / "cache"
    return run_python("-Bm", "covey.program", cwd=folder, NUMBA_CACHE_DIR=cache, XDG_CACHE_HOME=cache, HOME=cache)


def test_a_kernel_is_compiled_again_only_when_a_source_changes_or_the_cache_is_damaged(toy):
    assert run(toy) == "2 compiled"
    assert run(toy) == "2 loaded"
    (toy / "covey" / "compute" / "constant.py").write_text("STEP = 5")
    assert run(toy) == "6 compiled"
    for entry in (toy / "cache").rglob("*.nbc"):
        entry.write_bytes(entry.read_bytes()[:100])
    assert run(toy) == "6 compiled"


def test_sources_import_each_other_only_in_ways_that_the_stamp_follows():
    followed = re.compile(r"from covey\.\w+(\.\w+ import .*| import \w+)")
    for path in Path(jit.__file__).parents[1].glob("*/*.py"):
        for line in re.findall(r"^(?:from \.|from covey|import covey).*", path.read_text(), re.MULTILINE):
            assert followed.fullmatch(line) or path.parent.name in ("cli", "workflow"), path


def test_no_writable_folder_means_uncached(toy):
    # Files in the folders' places, since permissions do not stop root.
    (toy / "cache").touch()
    (toy / "covey" / "__pycache__").touch()
    assert run(toy) == "2 compiled"
    assert not list(toy.rglob("*.nbc"))


def test_a_disk_that_fills_means_uncached(monkeypatch, tmp_path):
    refused = []

    def refuse(self, name, data):
        refused.append(name)
        raise OSError("No space left on device")

    monkeypatch.setattr(jit.numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit._FilePerEntry, "_save_data", refuse)
    assert jit.kernel(lambda value: value + 1)(1) == 2
    assert refused
