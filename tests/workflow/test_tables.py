"""What an analyst should get from public tables, with no options beyond those shown."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import covey

DESCRIBED = {"telco_churn": "Churn", "penguins_raw": "Species", "bbc_news": "Category"}
IDS = {
    "marketing_campaign": "ID",
    "cc_general": "CUST_ID",
    "telco_churn": "customerID",
    "mall_customers": "CustomerID",
    "wholesale_customers": None,
    "country_data": "country",
    "penguins_raw": "Sample Number",
    "eastwest_airlines": "ID#",
    "btw17_strukturdaten": "Wahlkreis-Nr.",
    "bbc_news": "ArticleId",
}
ROWS = dict(zip(IDS, [2240, 8950, 7043, 200, 440, 167, 344, 3999, 316, 1490], strict=True))


@pytest.fixture(scope="module")
def run(shared_data):
    @cache
    def run(name, **options):
        (path,) = (shared_data / "tables").glob(f"{name}.*")
        return covey.cluster(path, describe=DESCRIBED.get(name), **options)

    return run


def columns(result):
    return {column["name"]: column for column in result.summary["columns"]}


def top_outliers(result, count):
    return result.table.with_row_index("row").top_k(count, by="outlier_score")


def clusters_of(result, column, values):
    return result.table.filter(pl.col(column).is_in(values))["cluster"]


@pytest.mark.parametrize("name", IDS)
def test_every_row_comes_out_no_cluster_is_tiny_and_ids_are_unused(run, name):
    result = run(name)
    assert result.table.height == result.summary["rows"] == ROWS[name]
    assert min(cluster["share"] for cluster in result.summary["clusters"]) >= 0.02
    assert not IDS[name] or not columns(result)[IDS[name]]["used"]
    assert result.model.assign(result.files).added.equals(result.added)


@pytest.mark.parametrize("name", [name for name in IDS if name != "bbc_news"])
def test_a_change_of_unit_changes_no_label(run, name):
    result = run(name)
    used = [column for column in result.source.columns if columns(result)[column.name]["used"]]
    units = np.resize([1e-3, 2.54, 1e3], len(used))
    frame = pl.DataFrame(
        {
            column.name: column.values * unit if column.kind == "number" else column.words
            for column, unit in zip(used, units, strict=True)
        }
    )
    kinds = {column.name: column.kind for column in used}
    assert covey.cluster(frame, kinds=kinds).labels.tolist() == result.labels.tolist()


def test_marketing(run):
    result = run("marketing_campaign")
    assert 3 <= result.summary["k"] <= 5
    for flag in ["Complain", "Response", *(f"AcceptedCmp{number}" for number in range(1, 6))]:
        assert result.table.group_by("cluster").agg(pl.col(flag).cast(float).mean())[flag].max() < 0.8
    assert "9432" in top_outliers(result, 3)["ID"].cast(str)


def test_credit_cards(run):
    result = run("cc_general")
    clusters = result.summary["clusters"]
    assert 4 <= len(clusters) <= 7
    assert clusters[0]["share"] < 0.45
    for habit in "CASH_ADVANCE", "INSTALLMENTS":
        assert any(habit in (lead := cluster["contrasts"][0])["column"] and lead["effect"] > 0 for cluster in clusters)
    assert "C15510" in top_outliers(result, 5)["CUST_ID"]
    assert result.summary["outliers"]["share"] < 0.01


def test_churn(run):
    result = run("telco_churn")
    assert columns(result)["TotalCharges"]["kind"] == "number"
    assert 3 <= result.summary["k"] <= 5
    churn = [cluster["outcomes"][0]["value"] for cluster in result.summary["clusters"]]
    assert min(churn) < 0.1
    assert max(churn) > 0.4


def test_mall(run):
    result = run("mall_customers")
    assert 4 <= result.summary["k"] <= 6
    assert result.table.group_by("cluster").agg(pl.col("Genre").n_unique())["Genre"].min() == 2
    textbook = run("mall_customers", use=("Annual Income (k$)", "Spending Score (1-100)"))
    assert np.bincount(textbook.labels).tolist() == [81, 39, 35, 23, 22]


def test_wholesale(run):
    result = run("wholesale_customers")
    assert columns(result)["Region"]["kind"] == "category"
    assert {183, 181, 325, 47} <= set(top_outliers(result, 10)["row"])


def test_countries(run):
    result = run("country_data")
    assert result.summary["k"] in (3, 4)
    (poor,) = clusters_of(result, "country", ["Haiti", "Chad", "Nigeria"]).unique()
    (rich,) = clusters_of(result, "country", ["Norway", "United States", "Luxembourg"]).unique()
    assert poor != rich


def test_penguins(run):
    result = run("penguins_raw")
    assert (result.summary["k"], result.summary["set_aside"]) == (3, 2)
    kept = result.table.filter(pl.col("cluster") >= 0)
    assert adjusted_rand_score(kept["Species"], kept["cluster"]) >= 0.9


def test_airlines(run):
    clusters = run("eastwest_airlines").summary["clusters"]
    assert 3 <= len(clusters) <= 6
    assert 0.08 <= max(clusters, key=lambda cluster: cluster["centre"]["Flight_trans_12"])["share"] <= 0.16


def test_constituencies(run):
    result = run("btw17_strukturdaten")
    assert sum(column["kind"] == "number" for column in result.summary["columns"]) == 48
    totals = result.table["Wahlkreis-Nr."].cast(int).to_numpy() > 900
    assert (totals.sum(), (result.labels == -1).tolist()) == (17, totals.tolist())
    assert result.table.filter(totals)["outlier"].all()
    assert all("totals" in reason for reason in result.table.filter(totals)["outlier_reason"])
    east = ["Brandenburg", "Mecklenburg-Vorpommern", "Sachsen", "Sachsen-Anhalt", "Thüringen"]
    assert clusters_of(result, "Land", east).value_counts()["count"].max() >= 40


def test_news(run):
    result = run("bbc_news")
    assert result.summary["k"] == 5
    assert adjusted_rand_score(result.table["Category"], result.labels) >= 0.85
    assert all(cluster["name"].lower().startswith(cluster["keywords"][0]) for cluster in result.summary["clusters"])
