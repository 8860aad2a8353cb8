import json
from collections import Counter

import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from covey.tables.source import InputError, ReadOptions
from covey.tables.table import read_table

SCATTERED = [n * n % 101 for n in range(1, 31)]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("income", SCATTERED, "number"),
        ("amount_paid", SCATTERED, "number"),
        ("children number", [0, 1, 2, 1], "number"),
        ("month", ["01", "07", "12"], "number"),
        ("CustomerID", [4, 9, 4], "id"),
        ("customerid", SCATTERED, "id"),
        ("Sample Number", SCATTERED, "id"),
        ("entry", range(100, 130), "id"),
        ("agent", ["007", "123", "950"], "id"),
        ("customer", ["C1", "C2", "C3"], "id"),
        ("fee", [3, 3, 3], "constant"),
        ("country", ["NA", "DE", "FR", "DE"], "category"),
        ("cluster", [0, 1, -1, 0], "category"),
        ("cluster_2", [0, 1, 2, 0], "category"),
        ("joined", ["2024-01-31", "2024-02-01"], "date"),
        ("order_date", [20240131, 20240201], "date"),
        ("remark", ["came late and left very early", "asked for a second cup of tea"], "text"),
    ],
)
def test_kinds(read, name, cells, kind):
    text = f"{name},x\n" + "".join(f"{cell},{row}.5\n" for row, cell in enumerate(cells))
    assert read(text).columns[0].kind == kind


def column(read, cells, name="x", **options):
    text = f"{name},other\n" + "".join(f"{cell},{row}.5\n" for row, cell in enumerate(cells))
    return read(text, **options).columns[0]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("Region", [1, 2, 3] * 4, "category"),
        ("store_type_id", [4, 7, 9] * 4, "category"),
        ("children", [0, 1, 2] * 4, "number"),
        ("member", [0, 1] * 4, "category"),
        ("y", [0, 1, 0, 1], "number"),
        ("dependants", [0, 1, 2, 0, 1, 2, "3+"] * 4, "category"),
        ("weight", SCATTERED + ["not weighed"] * 20, "number"),
        ("Kunde", [n + n // 3 for n in range(30)], "id"),
        ("card", [10**17 + n for n in SCATTERED], "id"),
        ("invoice no", [*SCATTERED, "C17"], "id"),
        ("opinion", ["I do not agree at all", "I agree with all of it"] * 15, "category"),
        ("comments", ["too slow", "very good", "too slow"], "text"),
        ("full name", ["Ana de la Cruz Vega", "Jan van der Berg Smit"], "id"),
        ("意见", ["送货太慢了我等了两个星期", "质量很好下次还会再来买的"], "text"),
        ("version", ["1.2.3", "1.2.4"] * 2, "category"),
        ("stall", ["Market 12", "Market 14"] * 2, "category"),
        ("finish", ["3:45:10", "4:02:59"], "number"),
        ("town", ["Ayr", "AYR ", "ayr"], "constant"),
        ("blank", ["", "NA"], "constant"),
    ],
)
def test_things_that_look_alike(read, name, cells, kind):
    found = column(read, cells, name)
    assert (found.kind, bool(found.reason), found.words is None) == (kind, True, kind == "number")


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["New York", "new  york ", "New York", "New York.", "Ely"], ["New York"] * 4 + ["Ely"]),
        (["Zoë", "Zoe\N{COMBINING DIAERESIS}", "Zoë", "Ely"], ["Zoë"] * 3 + ["Ely"]),
        (["NA", "DE", "FR", "DE", ""], ["NA", "DE", "FR", "DE", None]),
        (["NA", "M", "F", "M"], [None, "M", "F", "M"]),
        (["None", "Low", "None", "?"], ["None", "Low", "None", None]),
        (["+", "-", "+"], ["+", "-", "+"]),
        (["x", "", "x", ""], ["x", "(blank)"] * 2),
        (["1.0", "0", "1", "0.0"] * 2, ["1", "0"] * 4),
    ],
)
def test_spellings_of_categories(read, cells, words):
    assert column(read, cells).words.to_list() == words


def test_a_table_of_short_phrases_is_text(read):
    assert read("item\nred wool hat\nblue scarf\ntea pot\n").columns[0].kind == "text"


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-Jan-24", "31JAN2024", "2024年1月31日"),
        *("31 January 2024", '"Wed, Jan 31st, 2024"', "31. Januar 2024", "20240131", "45322", "1706659200000"),
    ],
)
def test_dates(read, cell):
    assert column(read, [cell], kinds={"x": "date"}).values.tolist() == [19753]


def test_times_and_months(read):
    cells = ["1970-01-02T06:00:00.0+02:00", "1970-01-02 6:00 PM", "1970-02", "Feb 1970", "1970-02-30"]
    assert_array_equal(column(read, cells).values, [1.25, 1.75, 31, 31, nan])


def test_the_order_of_day_and_month_is_proven_given_or_doubted(read):
    assert column(read, ["02/01/1970", "13/01/1970"]).values.tolist() == [1, 12]
    assert column(read, ["02/01/1970", "03/01/1970"], date_order="dmy").values.tolist() == [1, 2]
    table = read("day,x\n02/01/1970,1\n03/01/1970,2\n")
    assert "--date-order" in table.columns[0].doubt
    assert not table.settled["date_orders"]


def test_a_time_may_be_written_with_points(read):
    assert column(read, ["13/01/1970 18.00.00", "14/01/1970 6.00"]).values.tolist() == [12.75, 13.25]


def test_a_hash_mark_names_an_id(read):
    table = read("Store #,Ticket ID#,# of staff\n1007,a,3\n1021,a,9\n1014,b,5\n")
    assert [found.kind for found in table.columns] == ["id", "id", "number"]


def test_retyping(read):
    assert column(read, [5, 6, 5], kinds={"X": "category"}).words.to_list() == ["5", "6", "5"]
    assert column(read, ["007", "010"], kinds={"x": "number"}).values.tolist() == [7, 10]
    assert column(read, ["1970-01-03", "1970-01-05"], kinds={"x": "number"}).values.tolist() == [2, 4]
    assert_array_equal(column(read, ["a", "b", 4], kinds={"x": "number"}).values, [nan, nan, 4])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kinds": {"twon": "id"}}, "no column 'twon'. Did you mean 'town'"),
        ({"missing": ["twon=0"]}, "Did you mean 'town'"),
        ({"kinds": {"town": "place"}}, "one of number, category"),
        ({"kinds": {"town": "number"}}, "should hold numbers, but has only cells like 'Ayr' in row 2"),
        ({"date_order": "dm"}, "one of dmy, mdy, ymd"),
        ({"settled": {"kinds": {"town": "place"}}}, "damaged"),
        ({"settled": {"missing": 3}}, "damaged"),
    ],
)
def test_bad_options(read, options, cause):
    with pytest.raises(InputError, match=cause):
        column(read, ["Ayr", "Ely"], "town", **options)


def test_missing_codes(read):
    table = read("a;b;c\n-200,0;0;Refused\n1,5;-200;p\n0;3;q\n2;4;p\n", missing=[-200, "b=0", "refused"])
    assert_array_equal([found.values for found in table.columns[:2]], [[nan, 1.5, 0, 2], [nan, nan, 3, 4]])
    assert table.find("c").words.to_list() == [None, "p", "q", "p"]


def test_an_undeclared_code_is_taken_or_pointed_out(read):
    table = read("a,b\n-999,-200\n-999,-200\n3,4\n5,7\n")
    assert_array_equal([found.values for found in table.columns], [[nan, nan, 3, 5], [-200, -200, 4, 7]])
    assert "Took -999 in 'a'" in table.notes[0] and "--missing=-200" in table.notes[1]


@pytest.mark.parametrize(
    ("columns", "taken"),
    [
        ({"a": [*range(30), -200, -200]}, ["a"]),
        ({"a": [*range(30), 999, 999]}, ["a"]),
        ({"a": [*range(-5, 295, 10), -200, -200], "b": [*range(0, 300, 10), -200, -200]}, ["a", "b"]),
        ({"loss": [*range(0, 300, 10), -200, -200]}, []),
        ({"price": [*range(9, 309, 10), 999, 999]}, []),
    ],
)
def test_a_code_far_from_all_readings_or_shared_by_columns_is_a_gap(columns, taken):
    assert list(read_table(columns).settled["missing"]) == taken


def test_one_new_row_is_read_as_the_earlier_ones_were(read):
    rows = "".join(f"{n}/01/1970;{n % 3};{n},5;{['NA', 'DE', 'FR'][n % 3]};{n * n}\n" for n in range(1, 16))
    settled = json.loads(json.dumps(read("Day;Region;Spend;Land;Age\n" + rows, missing=[-1]).settled))
    table = read("day;region;spend;land;age\n02/01/1970;2;1.234;NA;-1\n", settled=settled)
    assert {found.name: found.kind for found in table.columns} == settled["kinds"]
    assert_array_equal([table.find(name).values[0] for name in ("Day", "Spend", "Age")], [1, 1234, nan])
    assert (table.find("Land").words[0], table.notes) == ("NA", [])


@pytest.mark.parametrize(
    ("name", "rows", "numbers", "others"),
    [
        ("banking77_test.csv", 3080, 0, {"text": 1, "category": 1}),
        ("bbc_news.csv", 1490, 0, {"id": 1, "text": 1, "category": 1}),
        ("btw17_strukturdaten.csv", 299, 48, {"id": 2, "category": 1, "text": 1}),
        ("cc_general.csv", 8950, 17, {"id": 1}),
        ("country_data.csv", 167, 9, {"id": 1}),
        ("eastwest_airlines.xlsx", 3999, 10, {"id": 1, "category": 1}),
        ("mall_customers.csv", 200, 3, {"id": 1, "category": 1}),
        ("marketing_campaign.csv", 2240, 16, {"id": 1, "date": 1, "category": 9, "constant": 2}),
        ("nci60_genes.csv", 64, 6830, {"id": 1}),
        ("penguins_raw.csv", 344, 6, {"id": 2, "date": 1, "category": 5, "constant": 2, "text": 1}),
        ("telco_churn.csv", 7043, 3, {"id": 1, "category": 17}),
        ("usarrests.csv", 50, 4, {"id": 1}),
        ("wholesale_customers.csv", 440, 6, {"category": 2}),
    ],
)
def test_public_tables(shared_data, name, rows, numbers, others):
    table = read_table(shared_data / "tables" / name)
    assert table.is_data.sum() == rows
    assert Counter(found.kind for found in table.columns) == Counter(number=numbers, **others)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["Strongly Agree", "disagree ", "Neutral", "Don't know", "Somewhat agree"], [5, 2, 3, nan, 3.5]),
        (["Never", "Often", "Always"], [1, 4, 6]),
        (["Not at all likely", "Very likely", "Extremely likely"], [1, 4, 5]),
        (["1 - Poor", "2", "3", "4", "7 - Excellent"], [1, 2, 3, 4, 7]),
        (["1 - Retail", "2 - Trade", "3 - Online"], None),
        (["Good", "Bad"], None),
        (["Good", "Fair", "Poor", "Ideal"], None),
    ],
)
def test_answers_on_a_scale_are_numbers(cells, values):
    (found,) = read_table({"answer": cells * 3}).columns
    assert found.kind == ("number" if values else "category")
    assert_array_equal(found.values[: len(cells)], values or nan)
    assert read_table({"answer": cells * 3}, ReadOptions(kinds={"answer": "category"})).columns[0].kind == "category"


def test_unix_times_are_dates_under_a_name_for_a_moment():
    table = read_table({"created_at": [1_700_006_400, 1_700_092_800], "run time": [5, 9]})
    assert [found.kind for found in table.columns] == ["date", "number"]
    assert table.columns[0].values.tolist() == [19_676, 19_677]


def test_a_limit_among_numbers_is_its_own_value():
    table = read_table({"dose": [f"{n},5 g" for n in range(9)] + ["<0,1 g", ">1 kg"], "pay": ["<=50K"] + [">50K"] * 10})
    assert (table.columns[0].values[-2:].tolist(), table.columns[1].kind) == ([0.1, 1000], "category")
    assert read_table({"dose": ["< 0,2"]}, ReadOptions(settled=table.settled)).columns[0].values.tolist() == [0.2]
