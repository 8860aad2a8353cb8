import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from covey.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    Path("shop.csv").write_text("id,spend,visits\n1,9000,1\n2,10,20\n3,20,\n4,30,22\n5,9500,2\n6,,\n7,20,21\n")


def test_sizes_and_centres_are_printed_in_original_units(capsys):
    assert main(["cluster", "shop.csv", "-k", "2", "--out", "out"]) == 0
    out, err = capsys.readouterr()
    lines = [" ".join(line.split()) for line in out.splitlines() if re.search(r"\w", line)]
    assert lines == [
        "Rows: 7. Columns used: 2. Clusters: 2.",
        "Cluster 0 Cluster 1",
        "Rows 4 2",
        "spend 20 9,250",
        "visits 20.8 1.5",
        "Not used: id (id).",
        "Filled 1 gap with the column's typical value: 'visits' (1).",
        "Rows labelled -1, as totals or for lack of a usable number: 1.",
        f"Wrote {Path('out/labelled.csv')} and {Path('out/summary.json')}",
    ]
    assert not err


def test_the_demo_labels_every_customer():
    assert main(["cluster", str(EXAMPLES / "customers.csv"), "-k", "4"]) == 0
    lines = Path("customers-clusters/labelled.csv").read_text().splitlines()
    cells, labels = zip(*(line.rsplit(",", 1) for line in lines), strict=True)
    assert list(cells) == (EXAMPLES / "customers.csv").read_text().splitlines()
    assert [labels.count(label) for label in "0123"] == pytest.approx([220, 170, 130, 80], abs=10)


def test_the_example_comes_from_its_script():
    runpy.run_path(shutil.copy(EXAMPLES / "make_customers.py", "."), run_name="__main__")
    assert Path("customers.csv").read_text() == (EXAMPLES / "customers.csv").read_text()


def test_reading_options_reach_the_reader():
    Path("odd.txt").write_bytes("Łódź\n1\t2\n1.000\t5\n900\t5\n7\t5\n".encode("cp1250"))
    options = ["--separator", "tab", "--decimal", ",", "--encoding", "cp1250", "--header-row", "2"]
    assert main(["cluster", "odd.txt", "-k", "2", "--out", "out", *options]) == 0
    expected = "Łódź\t\t\n1\t2\tcluster\n1.000\t5\t0\n900\t5\t0\n7\t5\t1\n"
    assert Path("out/labelled.csv").read_text("cp1250") == expected


def test_many_clusters_fit_the_terminal_with_no_figure_cut(capsys):
    assert main(["cluster", str(EXAMPLES / "customers.csv"), "-k", "32"]) == 0
    out = capsys.readouterr().out
    assert re.findall(r"Cluster (\d+)", out) == [str(number) for number in range(30)]
    assert "…" not in out
    assert "The remaining centres are in summary.json." in out


def test_column_names_are_neither_markup_nor_control_codes(capsys):
    Path("odd.csv").write_text("[/bold]x,y\x1b[2J\n1,2\n3,5\n9,9\n")
    assert main(["cluster", "odd.csv", "-k", "2"]) == 0
    out = capsys.readouterr().out
    assert "[/bold]x" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("absent.csv -k 2", 1, "Cannot read absent.csv: No such file"),
        (". -k 2", 1, "Cannot read ."),
        ("shop.csv -k 50", 1, "50 clusters from 6 distinct rows"),
        ("shop.csv -k 2 --out shop.csv", 1, "--out must name a folder"),
        ("shop.csv -k 0", 2, "-k"),
        ("shop.csv", 2, "-k"),
        ("shop.csv -k 2 --colour", 2, "--colour"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(capsys, arguments, status, cause):
    assert main(["cluster", *arguments.split()]) == status
    out, err = capsys.readouterr()
    (line,) = err.splitlines()
    assert line.startswith("covey: ")
    assert cause in line
    assert not out
    assert list(Path().iterdir()) == [Path("shop.csv")]


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "covey.cli", "--help"]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "cluster" in run.stdout
    assert imported & {"typer", "numba", "sklearn", "polars"} == {"typer"}
