"""What a new process loads and compiles."""

import subprocess
import sys
from pathlib import Path

import pytest
from processes import run_python

from covey.cli import main
from covey.compute.cache import cache_folder

LATER_RUN = """
import sys
import numpy as np
from numba.core import event
import covey, covey.cli

with event.install_recorder("numba:compile") as compiled:
    for columns, dtype in (2, "float64"), (12, "int32"), (300, "float32"):
        rows = (100 * np.random.default_rng(1).normal(size=(3000, columns))).astype(dtype)
        covey.silhouette_score(rows, covey.KMeans(5, random_state=0).fit(rows).predict(rows))
        covey.linkage(rows, "ward")
    assert covey.cli.main(["cluster", sys.argv[1], "--out", "out"]) == 0
print("compiled", {each.data["dispatcher"].__name__ for _, each in compiled.buffer} or "nothing")
"""


def test_after_warming_up_a_new_process_compiles_nothing(capsys, tmp_path):
    assert main(["warm-up"]) == 0
    assert str(cache_folder()) in capsys.readouterr().out
    table = Path(__file__).parents[2] / "examples" / "customers.csv"
    assert run_python("-c", LATER_RUN, table, cwd=tmp_path).splitlines()[-1] == "compiled nothing"


def test_warming_up_is_refused_where_nothing_can_be_kept(capsys, monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert main(["warm-up"]) == 1
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["-c", "import covey"], ["-m", "covey.cli", "--help"]])
def test_importing_and_help_load_no_heavy_library(arguments):
    run = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, check=True)
    imported = {line.rpartition(b"|")[2].strip() for line in run.stderr.splitlines()}
    assert b"covey" in imported
    assert not imported & {b"numba", b"numpy", b"sklearn", b"polars"}
