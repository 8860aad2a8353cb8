import io
import json
import pickle
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey
from covey.tables.source import InputError
from covey.workflow import archive

CUSTOMERS = Path(__file__).parents[2] / "examples" / "customers.csv"
VERSION_1 = Path(__file__).with_name("version-1.covey")


@pytest.fixture(scope="module")
def result():
    return covey.cluster(CUSTOMERS, 4)


@pytest.fixture
def altered(tmp_path):
    """A copy of the version 1 file in which some entries are replaced, or with None removed."""

    def altered(changes, compression=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(tmp_path / "altered.covey", "w", compression) as new:
            for name, content in ({name: old.read(name) for name in old.namelist()} | changes).items():
                if content is not None:
                    new.writestr(name, content)
        return tmp_path / "altered.covey"

    return altered


def index():
    return archive.read_archive(VERSION_1)[0]


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def test_a_saved_model_gives_the_fitted_rows_every_column_again(result, tmp_path):
    model = covey.load(result.model.save(tmp_path / "model.covey"))
    assert model.assign(CUSTOMERS).table.equals(result.table)
    assert model.save(tmp_path / "again.covey").read_bytes() == (tmp_path / "model.covey").read_bytes()


def test_a_version_1_file_still_loads():
    model = covey.load(VERSION_1)
    assert np.bincount(model.assign(CUSTOMERS).labels).tolist() == list(model.sizes.values()) == [220, 170, 130, 80]


def test_a_table_may_be_labelled_in_parts_down_to_one_row(result):
    frame, model = pl.read_csv(CUSTOMERS, infer_schema=False), result.model
    parts = [model.label(model.read(part)) for part in (frame[:1], frame[1:3], frame[3:])]
    assert pl.concat(parts).equals(result.added)


def test_new_rows_are_flagged_and_counted_against_the_fit(result):
    new = result.table.filter(cluster=2).head(3).select(pl.nth(range(6, 0, -1)))
    new[0, "region"], new[1, "average_order"] = "Moon", 1e6
    assignment = result.model.assign(new)
    assert assignment.labels[[0, 2]].tolist() == [2, 2]
    assert assignment.table["outlier_reason"][1].startswith("average_order is 1,000,000")
    assert assignment.summary["unseen"] == {"region": 1}
    shares = result.model.assign(new[2]).summary["clusters"][2]
    assert (shares["share"], shares["fitted_share"]) == (1, result.summary["clusters"][2]["share"])


def test_a_missing_column_is_named_and_empty_rows_are_set_aside(result):
    frame = pl.read_csv(CUSTOMERS).head(2)
    with pytest.raises(InputError, match="lacks: 'age'"):
        result.model.assign(frame.drop("age"))
    nearly_empty = frame.with_columns(pl.lit(None).alias(name) for name in frame.columns if name != "age")
    assert result.model.assign(nearly_empty).labels.tolist() == [-1, -1]


@pytest.mark.parametrize("method", ["kmeans", "single", "bisecting"])
def test_a_cluster_of_one_or_two_rows_puts_no_record_in_the_model(method, tmp_path):
    rows = np.vstack([np.random.default_rng(0).normal(size=(40, 2)), [[31.5, 47.25], [-52.5, 9], [-53.5, 9]]])
    result = covey.cluster(rows, 3, method=method, scaling="none", outliers="keep")
    assert np.bincount(result.labels).tolist() == [40, 2, 1]
    assert result.model.assign(rows).labels.tolist() == result.labels.tolist()
    _, arrays = archive.read_archive(result.model.save(tmp_path / "model.covey"))
    for value in 31.5, 47.25, -53:
        assert not any(np.isclose(array, value).any() for array in arrays.values())
    assert "no one's record" in result.summary["notes"][-1]


def test_a_newer_format_is_refused(altered):
    with pytest.raises(InputError, match="version 2, and this covey reads 1"):
        covey.load(altered({"model.json": json.dumps(index() | {"version": 2})}))


def test_any_field_of_the_wrong_type_is_refused_or_harmless(altered):
    def variants(value):
        yield from (None, "x", -1, 1e308, [], {}, [[1]], True)
        keys = value if isinstance(value, dict) else range(len(value))[:2] if isinstance(value, list) else ()
        for key in keys:
            for variant in variants(value[key]):
                copy = value.copy()
                copy[key] = variant
                yield copy

    rows, refused = pl.read_csv(CUSTOMERS).head(3), 0
    for data in list(variants(index()))[::3]:
        try:
            model = covey.load(altered({"model.json": json.dumps(data)}))
            assert len(model.assign(rows).labels) == 3
        except InputError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    "changes",
    [
        {"model.json": None},
        {"model.json": "[" * 100_000},
        {"model.json": '{"format": "covey model", "version": NaN}'},
        {"prototypes.npy": None},
        {"prototypes.npy": npy(np.zeros((4, 3)))},
        {"prototypes.npy": npy(np.full((4, 9), np.nan))},
        {"prototypes.npy": npy(np.zeros((4, 9))).replace(b"(4, 9), }      ", b"(4000000000, 9)}")},
        {"prototypes.npy": npy(np.array([Path()], object))},
        {"prototypes.npy": pickle.dumps(np.zeros((4, 9)))},
        {"clusters.npy": npy(np.array([0, 1, 2, 9]))},
        {"clusters.npy": npy(np.arange(4.0))},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_damaged_entry_is_refused(altered, changes, monkeypatch):
    for name in "load", "loads":
        monkeypatch.setattr(pickle, name, lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(InputError, match="is damaged, or is not a covey model"):
        covey.load(altered(changes))


def test_a_cut_or_flipped_file_is_refused_or_unharmed(tmp_path):
    whole, path, names = VERSION_1.read_bytes(), tmp_path / "model.covey", covey.load(VERSION_1).names
    for place in range(0, len(whole), 41):
        for content in whole[:place], whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]:
            path.write_bytes(content)
            try:
                assert covey.load(path).names == names
            except InputError as error:
                assert str(path) in str(error)


def test_what_is_unpacked_is_bounded(altered, monkeypatch):
    with pytest.raises(InputError, match="unknown method"):
        covey.load(altered({}, zipfile.ZIP_BZIP2))
    monkeypatch.setattr(archive, "MOST_BYTES", 2**20)
    with pytest.raises(InputError, match="more than any model"):
        covey.load(altered({"padding.npy": bytes(2**21)}))


def test_the_query_names_columns_as_they_were_written_and_keeps_an_existing_cluster():
    duckdb = pytest.importorskip("duckdb")
    shop = pl.DataFrame({" net  spend": [90, 1, 2, 3, 92, -200, 94], "cluster": list("abababa")})
    result = covey.cluster(shop, 2, ignore="cluster", missing=-200)
    connection = duckdb.connect()
    connection.execute('CREATE TABLE data (" net  spend" INT, cluster TEXT)')
    connection.executemany("INSERT INTO data VALUES (?, ?)", shop.rows())
    labels = connection.sql(result.model.sql())["cluster_2"].fetchall()
    assert [label for (label,) in labels] == result.labels.tolist()
    with pytest.raises(InputError, match="sets outliers aside"):
        covey.cluster(shop, 2, outliers="aside").model.sql()


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "correlation"])
def test_the_query_settles_ties_and_rows_without_direction_as_the_model_does(metric):
    rows = np.random.default_rng(0).integers(3, size=(200, 3))
    kinds = dict.fromkeys("abc", "number")
    result = covey.cluster(
        pl.DataFrame(rows, list("abc")), 5, method="medoids", metric=metric, scaling="none", kinds=kinds
    )
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE data (a, b, c)")
        database.executemany("INSERT INTO data VALUES (?, ?, ?)", rows.tolist())
        labels = np.array([row[-2] for row in database.execute(result.model.sql())])
    # Equal angles differ by rounding, so only Manhattan's ties are exact.
    clear = (result.added["confidence"].to_numpy() != 0) | (metric == "manhattan")
    assert labels[clear].tolist() == result.labels[clear].tolist()
    assert (-1 in labels) == (metric != "manhattan")


def test_what_only_fails_in_use_is_refused_on_loading(tmp_path):
    data, arrays = archive.read_archive(VERSION_1)
    half_a_character = data | {"method": "\ud800"}
    factors = [("outlier_widths", 1e-320), ("outlier_points", 1e300), ("prototypes", np.nan)]
    changes = [{name: arrays[name] * factor} for name, factor in factors]
    changes.append({"outlier_units": arrays["outlier_units"].astype(np.float16)})
    for parts in (half_a_character, arrays), *((data, arrays | change) for change in changes):
        archive.write_archive(tmp_path / "model.covey", *parts)
        with pytest.raises(InputError, match=r"^.*damaged.*$"):
            covey.load(tmp_path / "model.covey")
