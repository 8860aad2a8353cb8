import json
import re
import runpy
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import polars as pl
import pytest
from processes import run_python

from covey.cli import main
from covey.cli.terminal import show_progress
from covey.compute import jit
from covey.workflow.options import Options

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SHOP = "id,spend,visits\n1,9000,1\n2,10,20\n3,20,\n4,30,22\n5,9500,2\n6,,\n7,20,21\n8,9200,3\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("COVEY_TRACEBACK", "1")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    Path("shop.csv").write_text(SHOP)


@pytest.fixture
def covey(capsys):
    def covey(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert (status, err) == (0, "")
        return out

    return covey


def test_the_demo_chooses_k_prints_the_verdict_and_labels_every_customer(covey):
    out = covey("cluster", EXAMPLES / "customers.csv")
    summary = json.loads(Path("customers-clusters/summary.json").read_text("utf-8"))
    assert out.startswith("4 clusters in 600 rows and 6 columns, by kmeans\nVerdict   natural: ")
    assert re.findall(r"Silhouette (\d\.\d+)", out) == [f"{summary['silhouette']:.2f}"]
    assert all(f"{cluster['name']}  {cluster['size']} rows" in out for cluster in summary["clusters"])
    lines = Path("customers-clusters/labelled.csv").read_text().splitlines()
    original = (EXAMPLES / "customers.csv").read_text().splitlines()
    assert all(line.startswith(f"{cells},") for line, cells in zip(lines, original, strict=True))


def test_the_example_comes_from_its_script():
    runpy.run_path(shutil.copy(EXAMPLES / "make_customers.py", "."), run_name="__main__")
    assert Path("customers.csv").read_text() == (EXAMPLES / "customers.csv").read_text()


def test_json_is_the_summary_alone_and_its_command_repeats_the_run(covey):
    shutil.copy(EXAMPLES / "customers.csv", "my shop's.csv")
    options = "--levels 2,3 --use age,average_order --weight age=0.5 --kind region=category --missing -1 --seed 7"
    summary = json.loads(covey("cluster", "my shop's.csv", *options.split(), "--out", "out", "--json"))
    assert summary == json.loads(Path("out/summary.json").read_text("utf-8"))
    assert [column["name"] for column in summary["columns"] if column["used"]] == ["age", "average_order"]
    assert json.loads(covey(*shlex.split(summary["command"])[1:], "--json")) == summary


def test_every_option_is_in_the_help_and_the_manual(covey):
    page, manual = covey("cluster", "--help"), (ROOT / "docs" / "command.md").read_text("utf-8")
    for option in fields(Options)[1:]:
        flag = "--" + option.name.replace("_", "-").removesuffix("s")
        assert flag in page
        assert flag in manual


def test_assign_and_sql_give_the_fitted_labels(covey):
    covey("cluster", "shop.csv", "-k", 2, "--out", "out")
    out = covey("assign", "out/model.covey", "shop.csv")
    assert Path("shop-labelled.csv").read_bytes() == Path("out/labelled.csv").read_bytes()
    assert re.search(r"Then +Now\n +0 .* 4 +57% +57%", out)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE shop (id, spend, visits)")
        database.executemany("INSERT INTO shop VALUES (?, ?, ?)", pl.read_csv("shop.csv").rows())
        labels = [row[-2] for row in database.execute(covey("sql", "out", "--table", "shop"))]
    assert labels == [1, 0, 0, 0, 1, -1, 0, 1]


def test_a_pattern_names_several_files(covey):
    shutil.copy("shop.csv", "shop-2.csv")
    assert json.loads(covey("cluster", "shop*.csv", "-k", 2, "--json"))["rows"] == 16


def test_reading_options_reach_the_reader(covey):
    Path("odd.txt").write_bytes("Łódź\n1\t2\n1.000\t5\n900\t5\n7\t5\n".encode("cp1250"))
    options = ["--separator", "tab", "--decimal", ",", "--encoding", "cp1250", "--header-row", "2"]
    covey("cluster", "odd.txt", "-k", "2", "--out", "out", "--outliers", "keep", *options)
    lines = next(Path("out").glob("labelled.*")).read_text("cp1250").splitlines()
    cells = [" ".join(line.split("\t")[:3]).strip() for line in lines]
    assert cells == ["Łódź", "1 2 cluster", "1.000 5 0", "900 5 0", "7 5 1"]


def test_many_clusters_take_a_line_each(covey):
    out = covey("cluster", EXAMPLES / "customers.csv", "-k", 45)
    assert re.findall(r"^ ?(\d+)  \S", out, re.MULTILINE) == [str(number) for number in range(40)]
    assert "and 5 more" in out


def test_column_names_are_neither_markup_nor_control_codes(covey):
    Path("odd.csv").write_text(SHOP.replace("spend,visits", "[/bold]x,y\x1b[2J"))
    for out in covey("cluster", "odd.csv", "-k", 2, "--out", "out"), covey("assign", "out", "odd.csv"):
        assert "\x1b" not in out
        assert "[/bold]x" in out or "Cluster" in out


def test_a_terminal_is_told_once_that_kernels_compile(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    jit._tell_terminal.cache_clear()
    for told in True, False:
        with show_progress():
            jit.inline(lambda: 1).compile(())
        assert (jit.COMPILING in capsys.readouterr().err) == told


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("cluster absent.csv", 1, "Cannot read absent.csv: No such file"),
        ("cluster .", 1, "Cannot read ."),
        ("cluster shop.csv -k 50", 1, "50 clusters from 7 distinct rows"),
        ("cluster shop.csv --out shop.csv", 1, "--out must name a folder"),
        ("cluster shop.csv --use spent", 1, "Did you mean 'spend'?"),
        ("cluster shop.csv -k 0", 2, "-k"),
        ("cluster shop.csv --weight spend", 2, "COLUMN=VALUE"),
        ("cluster shop.csv --levels 2,x", 2, "'x' is not a whole number"),
        ("cluster shop.csv --colour", 2, "--colour"),
        ("assign shop.csv shop.csv", 1, "not a covey model"),
        ("sql absent.covey", 1, "Cannot read absent.covey"),
        ("sql", 2, "See covey sql --help"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(capsys, arguments, status, cause):
    assert main(arguments.split()) == status
    out, err = capsys.readouterr()
    (line,) = err.splitlines()
    assert line.startswith("covey: ")
    assert cause in line
    assert not out
    assert list(Path().iterdir()) == [Path("shop.csv")]


def test_labelling_new_rows_does_without_scikit_learn(covey):
    covey("cluster", "shop.csv", "--out", "out")
    script = "import sys, covey.cli; covey.cli.main(['assign', 'out', 'shop.csv']); print('sklearn' in sys.modules)"
    assert run_python("-c", script).endswith("shop-labelled.csv\nFalse")
