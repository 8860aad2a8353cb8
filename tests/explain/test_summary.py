"""Names, figures and rules, checked against pandas and against what a reader would expect."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import covey
from covey.explain import explain

GROUPS = np.repeat([0, 1, 2], [150, 100, 50])


@pytest.fixture
def described(prepared):
    def describe(source, labels, **options):
        run = prepared(source, **options)
        if isinstance(labels, int):
            labels = covey.KMeans(labels, random_state=0).fit_predict(run.features.rows)
        found = explain(run.roles, run.features, np.asarray(labels), run.flagged)
        assert json.loads(json.dumps(found, allow_nan=False)) == found
        assert len(set(names(found))) == len(found["clusters"])
        return found

    return describe


def names(found):
    return [cluster["name"] for cluster in found["clusters"]]


def customers():
    random = np.random.default_rng(0)
    income = random.normal(np.array([20, 50, 80])[GROUPS], 4)
    return {
        "customer_id": [f"C{row}" for row in range(300)],
        "AnnualIncome": income,
        "income_in_cents": income * 100,
        "CASH_ADVANCE": random.uniform(100, 900, 300) * (GROUPS == 2),
        "noise": random.normal(size=300),
        "churn": np.where(random.random(300) < np.array([0.7, 0.2, 0.1])[GROUPS], "Yes", "No"),
    }


def test_names_and_what_matters(described):
    found = described(customers(), GROUPS, describe=["churn"])
    assert names(found) == [
        "Low annual income",
        "High annual income, no cash advance",
        "With cash advance, high annual income",
    ]
    assert found["no_difference"] == ["noise"]
    assert found["restates"] is None
    for cluster in found["clusters"]:
        assert "income_in_cents" not in [contrast["column"] for contrast in cluster["contrasts"]]


def test_figures_are_those_of_pandas(described):
    frame = pd.DataFrame(customers())
    frame.loc[::17, "CASH_ADVANCE"] = np.nan
    found = described(frame, GROUPS, describe=["churn"])
    for cluster, (_, own) in zip(found["clusters"], frame.groupby(GROUPS), strict=True):
        assert cluster["size"] == len(own)
        assert cluster["centre"]["CASH_ADVANCE"] == pytest.approx(own["CASH_ADVANCE"].mean(), rel=0.02)
        assert cluster["outcomes"][0]["value"] == pytest.approx((own["churn"] == "Yes").mean())
        assert {row["id"] for row in cluster["typical"]} <= set(own.dropna()["customer_id"])
        for contrast in cluster["contrasts"]:
            cells = own[contrast["column"]].dropna()
            expected = cells.median() if contrast["measure"] == "median" else (cells > 0).mean()
            assert contrast["value"] == pytest.approx(expected)


def test_a_rule_as_printed_has_its_stated_accuracy(described):
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(size=(30_000, 3)), columns=list("abc"))
    labels = covey.KMeans(4, random_state=0).fit_predict(np.log(frame))
    found = described(frame, labels)
    for cluster in found["clusters"]:
        meets, inside = frame.eval(" and ".join(cluster["rule"]["conditions"])), labels == cluster["cluster"]
        assert cluster["rule"]["precision"] == pytest.approx(inside[meets].mean())
        assert cluster["rule"]["recall"] == pytest.approx(meets[inside].mean())
    assert 0.7 < found["rule_accuracy"] < 1
    assert found["ranked_on"] < len(frame)


def test_an_outlier_counts_but_moves_no_centre(described):
    found = described({"x": [*np.linspace(4, 6, 30), *np.linspace(104, 106, 30), 50_000]}, [0] * 30 + [1] * 31)
    assert [(c["size"], round(c["centre"]["x"])) for c in found["clusters"]] == [(30, 5), (31, 105)]


def test_labels_may_skip_numbers_and_rows(described):
    found = described(customers(), np.array([7, -1, 2])[GROUPS])
    assert [(cluster["cluster"], cluster["size"]) for cluster in found["clusters"]] == [(2, 50), (7, 150)]
    assert all(row["row"] >= 250 for row in found["clusters"][0]["typical"])


def test_one_column(described):
    ages = {"Age": np.linspace(20, 70, 300)}
    assert names(described(ages, np.arange(300) // 100)) == ["Low age", "Mid-range age", "High age"]
    assert names(described(ages, np.arange(300) // 60)) == [f"Age about {age}" for age in (25, 35, 45, 55, 65)]
    assert names(described(ages, np.zeros(300, int))) == ["All rows"]


def test_categories_only_and_restating(described):
    plans, paper = np.array(["Basic", "Plus", "Family pack"])[GROUPS], np.where(GROUPS == 1, "yes", "no")
    found = described({"Plan": plans, "PaperBill": paper}, GROUPS)
    assert names(found)[:2] == ["Plan: Basic, no paper bill", "Plan: Plus"]
    assert found["clusters"][2]["rule"]["conditions"] == ['Plan is "Family pack"']
    assert (found["restates"]["column"], found["restates"]["accuracy"]) == ("Plan", 1)


def test_restating_a_number(described):
    table = {name: customers()[name] for name in ("AnnualIncome", "noise")}
    assert described(table, GROUPS)["restates"]["column"] == "AnnualIncome"


def test_text_is_named_by_shared_words_only(described):
    topics = ["refund invoice", "password login", "parcel courier"]
    texts = [f"Please help with the {topics[group]} for me, case {row}" for row, group in enumerate(GROUPS)]
    texts[-1] += " Zebedee Zebedee Quibble"
    found = described({"ticket": texts}, np.append(GROUPS[:-1], 3), use=["ticket"])
    assert [set(name.lower().split(", ")) for name in names(found)[:3]] == [set(topic.split()) for topic in topics]
    assert names(found)[3] == "Other texts"
    assert "refund invoice" in found["clusters"][0]["typical"][0]["text"]


def test_a_lone_row_is_not_quoted(described):
    table = {"pay": [*np.linspace(10, 20, 99), 987.0], "town": ["Ayr", "Rye"] * 45 + ["Ely"] * 10}
    assert names(described(table, [0] * 99 + [1]))[1] == "High pay"


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(st.sampled_from([0.5, 0.5, 2, 1e200, None]), st.sampled_from("aab"), st.integers(0, 5)), max_size=25
    )
)
def test_ties_gaps_and_tiny_clusters(prepared, rows):
    numbers, words, labels = zip(*rows, (1.5, "a", 0), (2.5, "a", 0), (3.5, "a", 1), strict=True)
    run = prepared({"x": list(numbers), "kind": list(words)})
    labels = np.array(labels)[run.features.usable]
    found = explain(run.roles, run.features, labels)
    json.dumps(found, allow_nan=False)
    assert len(set(names(found))) == len(set(labels))
    assert sum(cluster["size"] for cluster in found["clusters"]) == len(labels)


def test_real_tables(described, shared_data):
    cards = " ".join(names(described(shared_data / "tables/cc_general.csv", 6)))
    assert "High cash advance" in cards
    assert "installments" in cards
    assert max(map(len, names(described(shared_data / "tables/btw17_strukturdaten.csv", 5)))) < 100
    news = described(shared_data / "tables/bbc_news.csv", 5, describe=["Category"])
    keywords = {cluster["outcomes"][0]["level"]: cluster["keywords"][:5] for cluster in news["clusters"]}
    assert "film" in keywords["entertainment"]
    assert "election" in keywords["politics"]
