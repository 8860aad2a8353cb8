import errno
import json
from pathlib import Path

import polars as pl
import pytest

import covey
from covey.tables.source import InputError

FILES = {"labelled.csv", "clusters.csv", "summary.json", "report.html", "model.covey"}
SHOP = "code,größe\n007,90\n008,1\n009,2\n010,3\n011,92\n012,4\n013,94\n"


@pytest.fixture
def result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.csv").write_text(SHOP, encoding="utf-8")
    return covey.cluster("shop.csv", 2)


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_the_folder_holds_the_rows_the_clusters_the_summary_and_the_model(result):
    result.write("deep/out")
    files = contents("deep/out")
    assert set(files) >= FILES
    assert json.loads(files["summary.json"]) == result.summary
    header, *lines = files["labelled.csv"].decode().splitlines()
    assert header == "code,größe,cluster,cluster_name,confidence,outlier_score,outlier,outlier_reason"
    assert [line.split(",")[:3] for line in lines[:2]] == [["007", "90", "1"], ["008", "1", "0"]]
    clusters = pl.read_csv(files["clusters.csv"], schema_overrides={"typical_id": pl.String})
    assert clusters.select("cluster", "size", "größe").rows() == [(0, 4, 2.5), (1, 3, 92)]
    assert clusters.select("typical_row", "typical_id").row(1) == (4, "011")


def test_two_runs_write_the_same_bytes(result):
    result.write("one")
    covey.cluster("shop.csv", 2).write("two")
    assert contents("one") == contents("two")


def test_the_default_folder_is_always_new(result):
    folders = [result.write()[0].parent.name for _ in range(3)]
    assert folders == ["shop-clusters", "shop-clusters-2", "shop-clusters-3"]


def test_earlier_results_are_replaced_only_on_request(result):
    Path("out").mkdir()
    Path("out/labelled.xlsx").write_text("earlier")
    Path("out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        result.write("out")
    assert contents("out") == {"labelled.xlsx": b"earlier", "notes.txt": b"mine"}
    written = result.write("out", overwrite=True)
    assert set(contents("out")) == {path.name for path in written} | {"notes.txt"}


def test_the_input_is_never_replaced(result):
    labelled = result.write("out")[0]
    with pytest.raises(InputError, match="would replace the input"):
        covey.cluster(labelled, 2).write("out", overwrite=True)
    with pytest.raises(InputError, match="would replace the input"):
        result.model.assign("shop.csv").write("shop.csv", overwrite=True)


def test_a_failed_write_leaves_earlier_results_whole(result, monkeypatch):
    covey.cluster("shop.csv", 3).write("out")
    before = contents("out")

    def fill_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_disk)  # the summary, after the labelled file
    with pytest.raises(InputError, match="Cannot write to out: No space left"):
        result.write("out", overwrite=True)
    assert contents("out") == before
    with pytest.raises(InputError, match="No space left"):
        result.write()
    assert not Path("shop-clusters").exists()


def test_assigned_rows_go_to_a_new_file_unless_one_is_named(result):
    assignment = result.model.assign("shop.csv")
    assert [assignment.write().name for _ in range(2)] == ["shop-labelled.csv", "shop-labelled-2.csv"]
    with pytest.raises(InputError, match="--overwrite"):
        assignment.write("shop-labelled.csv")
    assert pl.read_parquet(assignment.write("new.parquet"))["code"][0] == "007"


def test_a_column_named_like_one_of_ours_is_kept():
    frame = pl.DataFrame({"cluster": list("abababa"), "size": [90, 1, 2, 3, 92, 4, 94]})
    result = covey.cluster(frame, 2, use="size")
    assert result.table["cluster"].to_list() == list("abababa")
    assert result.table["cluster_2"].to_list() == result.labels.tolist() == [1, 0, 0, 0, 1, 0, 1]
    assert result.summary["added_columns"]["cluster"] == "cluster_2"
    assert result.clusters.select("size", "size_2").rows() == [(4, 2.5), (3, 92)]
