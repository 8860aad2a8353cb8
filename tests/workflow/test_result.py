import errno
import json
from pathlib import Path

import pytest

from covey.tables.source import InputError
from covey.workflow.steps import cluster


@pytest.fixture
def result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.csv").write_text("code,größe\n007,90\n008,1\n009,2\n", encoding="utf-8")
    return cluster(Path("shop.csv"), 2)


def contents(folder):
    return {file.name: file.read_text(encoding="utf-8") for file in Path(folder).iterdir()}


def test_the_folder_holds_the_labelled_file_and_the_summary(result):
    result.write(Path("deep/out"))
    files = contents("deep/out")
    assert json.loads(files.pop("summary.json")) == result.summary
    assert files == {"labelled.csv": "code,größe,cluster\n007,90,1\n008,1,0\n009,2,0\n"}


def test_the_default_folder_is_always_new(result):
    folders = [result.write()[0].parent.name for _ in range(3)]
    assert folders == ["shop-clusters", "shop-clusters-2", "shop-clusters-3"]


def test_earlier_results_are_replaced_only_on_request(result):
    Path("out").mkdir()
    Path("out/labelled.xlsx").write_text("earlier")
    Path("out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        result.write(Path("out"))
    assert contents("out") == {"labelled.xlsx": "earlier", "notes.txt": "mine"}
    result.write(Path("out"), overwrite=True)
    assert set(contents("out")) == {"labelled.csv", "summary.json", "notes.txt"}


def test_the_input_is_never_replaced(result):
    labelled, _ = result.write(Path("out"))
    with pytest.raises(InputError, match="would replace the input"):
        cluster(labelled, 2).write(Path("out"), overwrite=True)


def test_a_failed_write_leaves_earlier_results_whole(result, monkeypatch):
    cluster(Path("shop.csv"), 3).write(Path("out"))
    before = contents("out")

    def fill_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_disk)  # the summary, after the labelled file
    with pytest.raises(InputError, match="Cannot write to out: No space left"):
        result.write(Path("out"), overwrite=True)
    assert contents("out") == before
