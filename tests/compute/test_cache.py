"""The cache, tried on a toy package that holds a copy of the compile policy and one tiny kernel."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from processes import run_python

from covey.compute import cache, jit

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
    for module in cache, jit:
        shutil.copy(module.__file__, compute)
    (compute / "constant.py").write_text("STEP = 1")
    (tmp_path / "covey" / "__init__.py").touch()
    (tmp_path / "covey" / "program.py").write_text(PROGRAM)
    return tmp_path


def run(folder, **settings):
    homes = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], folder / "cache")
    return run_python("-m", "covey.program", cwd=folder, PYTHONDONTWRITEBYTECODE=1, **homes, **settings)


def test_a_kernel_is_compiled_again_only_when_a_source_changes_or_the_cache_is_damaged(toy):
    assert run(toy) == "2 compiled"
    assert run(toy) == "2 loaded"
    (toy / "covey" / "compute" / "constant.py").write_text("STEP = 5")
    assert run(toy) == "6 compiled"
    (entry,) = toy.rglob("*.nbc")  # the older source's is gone
    entry.write_bytes(entry.read_bytes()[:100])
    assert run(toy) == "6 compiled"


def test_first_runs_at_once_keep_one_entry_for_each_build(toy):
    with ThreadPoolExecutor() as pool:
        outputs = pool.map(lambda checked: run(toy, NUMBA_BOUNDSCHECK=checked), [0, 0, 1])
    assert {output.split()[0] for output in outputs} == {"2"}
    assert [path.suffix for path in (toy / "cache").glob("*/*")] == [".nbc", ".nbc"]
    assert run(toy, NUMBA_BOUNDSCHECK=0) == "2 loaded"


def test_sources_import_each_other_only_in_ways_that_the_stamp_follows():
    package = Path(jit.__file__).parents[1]
    for path in package.glob("*/**/*.py"):
        if path.relative_to(package).parts[0] not in ("cli", "workflow"):
            assert not re.search(r"^(from \.|from covey import|import covey)", path.read_text("utf-8"), re.MULTILINE), (
                path
            )
    for module in "simd", "sparse":  # by `from covey.compute.simd import`, and by `from covey.compute import`
        assert package / "compute" / f"{module}.py" in cache._imports(package / "compute" / "distances.py")


def test_no_writable_folder_means_uncached(toy):
    # Files in the folders' places, since permissions do not stop root.
    (toy / "cache").touch()
    (toy / "covey" / "__pycache__").touch()
    assert run(toy) == "2 compiled"
    assert not list(toy.rglob("*.nbc"))


def test_a_read_only_cache_is_loaded(toy):
    assert run(toy) == "2 compiled"
    # Permissions do not stop root, so Numba's trial write is made to fail.
    (toy / "covey" / "__init__.py").write_text("import tempfile; tempfile.TemporaryFile = lambda dir: open(dir, 'w')")
    assert run(toy) == "2 loaded"


def test_a_disk_that_fills_means_uncached(monkeypatch, tmp_path):
    refused = []

    def refuse(self, name, data):
        refused.append(name)
        raise OSError("No space left on device")

    monkeypatch.setattr(jit.numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache._FilePerEntry, "_save_data", refuse)
    assert jit.kernel(lambda value: value + 1)(1) == 2
    assert refused
