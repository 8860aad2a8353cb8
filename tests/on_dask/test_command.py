"""With --scheduler, the command covers every row and agrees with a run in one process."""

import json
import os
import socket
import sys
from pathlib import Path

import dask
import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import adjusted_rand_score

import covey
from covey.cli import main
from covey.tables.source import ReadOptions
from covey.tables.table import read_table
from covey.workflow.distributed import pieces, scheduler, spread
from covey.workflow.model import Model

ROWS = 6000


def customers():
    """Three groups, sorted so that no file is like another, with an outlier and an empty row."""
    rng, group = np.random.default_rng(0), np.repeat([0, 1, 2], [1000, 3000, 2000])
    values = rng.normal(size=(ROWS, 2)) + np.array([[20, 20], [32, 20], [20, 32]])[group]
    values[4321, 0], values[17] = 900, np.nan
    ids = [f"{row:06}" for row in range(ROWS)]
    return pl.DataFrame({"id": ids, "spend": values[:, 0], "visits": values[:, 1]}, nan_to_null=True), group


TABLE, GROUPS = customers()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COVEY_TRACEBACK", "1")
    monkeypatch.setattr(spread, "SAMPLE_ROWS", 600)
    Path("parts").mkdir()
    files = [TABLE[:1500], TABLE.clear(), TABLE[1500:4000].select("visits", "id", "spend"), TABLE[4000:]]
    for number, part in enumerate(files):
        part.write_parquet(f"parts/{number}.parquet")


@pytest.fixture
def run(client, capsys):
    def run(*arguments, fails=False, at=client.scheduler.address):
        status = main([*map(str, arguments), "--scheduler", at, "--json"])
        out, err = capsys.readouterr()
        assert status == fails, err
        return err if fails else json.loads(out)

    return run


def test_every_row_is_fitted_labelled_and_counted(run):
    summary = run("cluster", "parts/*.parquet", "--out", "out")
    labelled, model = pl.read_parquet("out/labelled.parquet"), covey.load("out")
    assert_frame_equal(labelled, model.assign("parts/*.parquet").table)
    assert_frame_equal(labelled.select(TABLE.columns), TABLE)
    labels = labelled["cluster"].to_numpy()
    assert adjusted_rand_score(labels, GROUPS) > 0.99
    assert (summary["rows"], summary["set_aside"], summary["k"], summary["verdict"]) == (ROWS, 1, 3, "natural")
    sizes = np.bincount(labels[labels >= 0]).tolist()
    assert [cluster["size"] for cluster in summary["clusters"]] == sizes == sorted(model.sizes.values())[::-1]

    rows, labels = model.features(model.read(TABLE)).rows, labels[labels >= 0]
    assert summary["sse"] == pytest.approx(covey.sse(rows, labels), rel=1e-10)
    ordinary = ~labelled.filter(pl.col("cluster") >= 0)["outlier"].to_numpy()
    means = [rows[ordinary & (labels == cluster)].mean(axis=0) for cluster in model.prototypes.clusters]
    np.testing.assert_allclose(model.prototypes.points, means, rtol=1e-10)

    assert summary["outliers"]["count"] == labelled["outlier"].sum()
    assert (summary["outliers"]["top"][0]["row"], summary["outliers"]["top"][0]["id"]) == (4321, "004321")
    assert all(row["row"] == int(row["id"]) for cluster in summary["clusters"] for row in cluster["typical"])
    assert f"random {summary['sampled_rows']}" in summary["notes"][0]
    assert summary["command"].startswith("covey cluster 'parts/*.parquet' --scheduler tcp://127.0.0.1:")

    assert run("assign", "out", "parts/*.parquet") == model.assign(TABLE).summary
    assert_frame_equal(pl.read_parquet("0-labelled.parquet"), labelled)


def test_a_tree_is_a_summary_with_nested_levels(run):
    summary = run("cluster", "parts/*.parquet", "--levels", "3,7", "--outliers", "aside", "--out", "out")
    labelled = pl.read_parquet("out/labelled.parquet")
    assert any("The tree is a summary" in note for note in summary["notes"])
    assert adjusted_rand_score(labelled["cluster"], GROUPS) > 0.98
    assert labelled["cluster"][4321] == -1
    assert summary["set_aside"] == (labelled["cluster"] == -1).sum()
    kept = labelled.filter(pl.col("cluster") >= 0)
    assert summary["levels"]["level_7"] == np.bincount(kept["level_7"]).tolist()
    assert kept.select("cluster", "level_7").n_unique() == 7


def test_a_cluster_that_the_sample_lacks_is_found_and_hidden_in_the_model(run):
    summary = run("cluster", "parts/*.parquet", "-k", 4, "--outliers", "keep", "--scaling", "none", "--out", "out")
    assert (summary["clusters"][3]["size"], summary["clusters"][3]["typical"][0]["row"]) == (1, 4321)
    assert pl.read_parquet("out/labelled.parquet")["cluster"][4321] == 3
    assert covey.load("out").prototypes.points.max() < 800


def test_text_files_with_many_gaps_and_decimal_commas(run):
    gaps = TABLE.with_columns(third=pl.when(pl.int_range(ROWS) % 3 > 0).then(pl.col("spend") + pl.col("visits")))
    gaps.write_csv("gaps.csv", separator=";", decimal_comma=True, float_precision=4)
    run("cluster", "gaps.csv", "-k", 3, "--out", "out")
    labelled = pl.read_parquet("out/labelled.parquet")
    assert_frame_equal(labelled.select(gaps.columns), pl.read_csv("gaps.csv", separator=";", infer_schema=False))
    assert adjusted_rand_score(labelled["cluster"], GROUPS) > 0.99
    assert np.array_equal(covey.load("out").assign("gaps.csv").labels, labelled["cluster"])


@pytest.mark.parametrize("size", [1, 37, 500])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_text_file_is_cut_only_between_records(monkeypatch, size, line_end):
    notes = ['"two\nlines, and\n\nmore"', '5" disk', '"say ""hi""\n"', "", '""', "plain\n"]
    lines = ["Sales report", "id,amount,note", *(f"{row},{row * 1.5},{notes[row % 6]}" for row in range(150)), ""]
    Path("long.csv").write_bytes("\n".join(lines).replace("\n", line_end).encode())
    monkeypatch.setattr(pieces, "HEAD_BYTES", 600)
    monkeypatch.setattr(pieces, "PIECE_BYTES", size)
    found, whole = pieces.survey(ReadOptions(), Path("long.csv")), read_table("long.csv")
    assert len(found.pieces) > 2
    joined = pl.concat(piece.read(ReadOptions()) for piece in found.pieces)
    assert joined.columns == whole.names
    assert joined.fill_null("").rows() == whole.source.cells.tail(whole.height).fill_null("").rows()


def test_parquet_and_arrays_are_read_in_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_CELLS", 8 * 600)
    np.save("rows.npy", array := np.arange(3000.0).reshape(-1, 2))
    for path, rows in (("parts/0.parquet", TABLE[:1500].rows()), ("rows.npy", list(map(tuple, array)))):
        found = pieces.survey(ReadOptions(), Path(path))
        assert found.heights == [600, 600, 300]
        assert pl.concat(piece.read(ReadOptions()) for piece in found.pieces).rows() == rows


def test_a_failed_run_leaves_nothing_and_replaces_nothing(run):
    covey.cluster(TABLE[::20], k=3).model.save("model.covey")
    run("assign", "model.covey", "parts/0.parquet", "--out", "out")
    pl.DataFrame({"id": ["a", "b"], "spend": ["much", "little"], "visits": [1.0, 2]}).write_parquet("parts/9.parquet")
    before = sorted(Path().rglob("*"))
    for out in (["--out", "out", "--overwrite"], []):
        assert "9.parquet: Column 'spend'" in run("assign", "model.covey", "parts/*.parquet", *out, fails=True)
        assert sorted(Path().rglob("*")) == before
    assert "already exists" in run("assign", "model.covey", "parts/3.parquet", "--out", "out", fails=True)
    assert "replace the input" in run("assign", "model.covey", "out/*", "--out", "out", "--overwrite", fails=True)
    assert "is a folder" in run("assign", "model.covey", "out/*", "--out", "parts", "--overwrite", fails=True)
    TABLE.clear(2).write_parquet("parts/9.parquet")  # A part without any data is no fault.
    assert run("assign", "model.covey", "parts/[39].parquet", "--out", "out", "--overwrite")["set_aside"] == 2
    assert pl.read_parquet("out").height == 2002


def test_a_run_that_fails_after_the_workers_wrote_leaves_nothing(run, monkeypatch):
    def full_disk(*_):
        assert list(Path().glob("*/.covey-*/labelled.parquet/part-*"))
        raise OSError("No space left")

    monkeypatch.setattr(Model, "save", full_disk)
    assert "No space left" in run("cluster", "parts/3.parquet", "-k", 2, fails=True)
    assert [path.name for path in Path().iterdir()] == ["parts"]


def test_refusals(run):
    TABLE.drop("visits").write_parquet("short.parquet")
    for message, arguments in {
        "medoids does not take --scheduler": ["--method", "medoids"],
        "not manhattan": ["--method", "average", "--metric", "manhattan"],
        "--min-size and --scheduler": ["--min-size", 5],
        "differ in 'visits'": ["short.parquet"],
        "A worker cannot read": ["absent.parquet"],
        "Name its files with a pattern": ["parts"],
    }.items():
        assert message in run("cluster", "parts/0.parquet", *arguments, fails=True)


def test_refusals_before_any_work(run, monkeypatch):
    assert "must be tcp://HOST:PORT or local" in run("cluster", "parts/*.parquet", at="locl", fails=True)
    monkeypatch.setattr(covey, "__version__", "0.0.1")
    assert "Install covey 0.0.1 there" in run("cluster", "parts/*.parquet", fails=True)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'covey[dask]'" in run("cluster", "parts/*.parquet", fails=True)


def test_an_unreachable_scheduler(run, monkeypatch):
    monkeypatch.setattr(scheduler, "PATIENCE", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
    message = run("cluster", "parts/*.parquet", at=address, fails=True)
    assert message == f"covey: No Dask scheduler answers at {address}. Give tcp://HOST:PORT, or local.\n"
    assert [path.name for path in Path().iterdir()] == ["parts"]


def test_a_local_cluster_lasts_as_long_as_its_block(monkeypatch):
    monkeypatch.setattr(scheduler, "thread_count", lambda: 1)
    environment = dict(os.environ)
    with scheduler.connected("local"):
        worker, threads = dask.compute(dask.delayed(os.getpid)(), dask.delayed(lambda: pl.thread_pool_size())())
    assert (worker != os.getpid(), threads, psutil.pid_exists(worker)) == (True, 1, False)
    assert dict(os.environ) == environment
