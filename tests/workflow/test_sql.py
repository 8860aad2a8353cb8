"""Queries are run in DuckDB and SQLite, and must give the model's own labels."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pytest
from columns import number, numbers, words

import covey
from covey.compute.metrics import prepare
from covey.kmeans.prototypes import Prototypes
from covey.tables.features import SCALINGS, PrepareOptions, choose_roles, fit_recipe, nearest_observed
from covey.tables.gaps import BLANK
from covey.tables.source import InputError
from covey.tables.table import read_table
from covey.workflow.sql import query

NAMES = ["O'Brien's", "x'); DROP TABLE data; --", 'line\nbreak "and" \\']
TOWNS = ["O'Fallon", "New  York", "Köln", "Южно-Сахалинск", "İzmir", "Βόλος", "50%_\\", "'); --", "NA"]


@pytest.fixture(params=[duckdb, sqlite3], ids=["DuckDB", "SQLite"])
def run(request):
    """Load cells as a table, by name, and give the rows of a query."""

    def run(text, cells, table="data", types=None):
        def quoted(name):
            return '"' + name.replace('"', '""') + '"'

        def type_of(name):
            return (types or {}).get(name, "TEXT" if any(isinstance(cell, str) for cell in cells[name]) else "DOUBLE")

        rows = list(zip(*cells.values(), strict=True))
        blanks = f"({', '.join('?' * len(cells))})"
        with closing(request.param.connect(":memory:")) as database:
            database.execute(f"CREATE TABLE {quoted(table)} ({', '.join(f'{quoted(n)} {type_of(n)}' for n in cells)})")
            database.execute(f"INSERT INTO {quoted(table)} VALUES {', '.join([blanks] * len(rows))}", sum(rows, ()))
            return database.execute(text).fetchall()

    return run


def cells_of(columns):
    return {
        column.name: [None if np.isnan(value) else value for value in column.values.tolist()]
        if column.words is None
        else column.words.to_list()
        for column in columns
    }


def fit(columns, metric="euclidean", **options):
    recipe = fit_recipe(columns, PrepareOptions(**options))
    rows = recipe.apply(columns).rows
    points = prepare((rows[1:10] + rows[10:19] + rows[19:28]) / 3, metric)
    return recipe, Prototypes(points, np.arange(9) // 3, np.ones(9), np.ones(9), metric, 1.0)


def expected(recipe, prototypes, columns):
    features = recipe.apply(columns)
    labels = np.full(len(features.usable), -1)
    if recipe.by_observed:
        labels[features.usable] = prototypes.clusters[nearest_observed(features, prototypes.points).target]
    else:
        labels[features.usable] = prototypes.predict(features.rows)
    assert len(set(labels)) > 1
    return labels.tolist()


def labels_of(rows):
    return [row[-2] for row in rows]


def mixed(seed, gaps=0.02, count=120):
    random = np.random.default_rng(seed)
    values = np.array([random.lognormal(size=count), -random.lognormal(size=count), random.integers(5, size=count)])
    values[random.random(values.shape) < gaps] = np.nan
    values[:, 0] = np.nan
    towns = [None if random.random() < gaps else town for town in [None, *random.choice(TOWNS, count - 1)]]
    names = ['say "when"', "select", "c0; -- é's"]
    return [*(number(name, column) for name, column in zip(names, values, strict=True)), words("prototype", towns)]


@pytest.mark.parametrize(
    "options",
    [
        *({"scaling": scaling} for scaling in SCALINGS),
        *({"metric": metric} for metric in ["manhattan", "chebyshev", "cosine", "correlation"]),
        {"pca": 3},
        {"weights": {"select": 2.5, "prototype": 3}},
    ],
    ids=str,
)
def test_new_rows_get_the_models_labels_in_their_own_order(run, options):
    recipe, prototypes = fit(mixed(0), **options)
    new, table = mixed(1, gaps=0.1), 'my "data"; --'
    rows = run(query(recipe, prototypes, NAMES, table), cells_of(new), table)
    assert labels_of(rows) == expected(recipe, prototypes, new)
    assert [row[:4] for row in rows] == list(zip(*cells_of(new).values(), strict=True))
    assert [row[-1] for row in rows] == [None if label < 0 else NAMES[label] for label in labels_of(rows)]


def test_many_gaps_are_left_out_of_distances(run):
    columns = mixed(0, gaps=0.25)
    recipe, prototypes = fit(columns)
    assert recipe.by_observed
    rows = run(query(recipe, prototypes, NAMES, "data"), cells_of(columns))
    assert labels_of(rows) == expected(recipe, prototypes, columns)


def test_categories_match_in_any_case_and_spacing_and_may_be_new(run):
    recipe, prototypes = fit(mixed(0), weights={"prototype": 5})
    respelt = [f" \t{town.upper().replace(' ', ' ' * 20)}\xa0" for town in TOWNS]
    respelt += ["O\u2019Fallon.", "Ko\u0308ln", "\uff2e\uff21", "\ufeffNew\u3000York.\u200b", "Köln."]
    new = [*mixed(1)[:3], words("prototype", [*respelt, "Atlantis"] * 8)]
    assert recipe.apply(new).unseen == {"prototype": 8}
    rows = run(query(recipe, prototypes, NAMES, "data"), cells_of(new))
    assert labels_of(rows) == expected(recipe, prototypes, new)


@pytest.mark.parametrize(
    ("keys", "stored"), [(["Yes", "No"], "BOOLEAN"), (["1", "0"], "DOUBLE"), (["01", "00"], "INT")]
)
def test_categories_that_the_database_has_typed(run, keys, stored):
    picks = np.random.default_rng(0).integers(2, size=60).tolist()
    columns = [words("flag", [keys[pick] for pick in picks]), number("x", np.sin(range(60)))]
    recipe, prototypes = fit(columns, weights={"flag": 4})
    cells = cells_of(columns) | {"flag": [1 - pick for pick in picks]}
    rows = run(query(recipe, prototypes, NAMES, "data"), cells, types={"flag": stored})
    assert labels_of(rows) == expected(recipe, prototypes, columns)


def test_a_box_that_is_ticked_or_blank(run):
    ticks = ["x", BLANK, BLANK, "x", BLANK] * 12
    columns = [words("member", ticks), number("x", np.sin(range(60)))]
    recipe, prototypes = fit(columns, weights={"member": 20})
    cells = cells_of(columns) | {"member": ["x", None, " ", "x", ""] * 12}
    rows = run(query(recipe, prototypes, NAMES, "data"), cells)
    assert labels_of(rows) == expected(recipe, prototypes, columns)


@pytest.mark.parametrize("name", ["telco_churn", "penguins_raw", "marketing_campaign"])
def test_public_tables_as_duckdb_reads_them(shared_data, name):
    path = shared_data / "tables" / f"{name}.csv"
    columns = [role.column for role in choose_roles(read_table(path), PrepareOptions()) if role.used]
    recipe, prototypes = fit(columns)
    with closing(duckdb.connect()) as database:
        database.read_csv(path).create("data")
        rows = database.execute(query(recipe, prototypes, NAMES, "data")).fetchall()
    assert labels_of(rows) == expected(recipe, prototypes, columns)


def test_numbers_stored_as_text_are_never_misread(run):
    recipe, prototypes = fit(numbers(np.random.default_rng(0).normal(100, 10, (60, 2))))
    cells = {"x0": [" 110 ", "1.1e2", "", "NA", "nan", "-200", "1.2.3", "2024-01"], "x1": [80.0, 120.0] * 4}
    rows = run(query(recipe, prototypes, NAMES, "data", missing={"x0": [-200]}), cells)
    new = [number("x0", [110, 110, *[np.nan] * 4]), number("x1", cells["x1"][:6])]
    assert labels_of(rows) == [*expected(recipe, prototypes, new), None, None]


@pytest.mark.parametrize(
    ("unit", "decimal", "cells"),
    [
        (
            "$",
            ".",
            {"$1,200": 1200, "($1,200.50)": -1200.5, "US$ 3,5": 3.5, "$1.2M": 1.2e6, "0,125": 0.125, "€5": None},
        ),
        ("€", ",", {"1.200 €": 1200, "1 200,5 EUR": 1200.5, "1,234": 1.234, "12.5": 12.5, "-e5": None, "5e-": None}),
        ("kg", ".", {"5 kg": 5, "500 G": 0.5, "10 pounds": 4.5359237, "5 km": None, "<= 2 kg": 2, "≥9": 9}),
        ("%", ",", {"12,5 %": 12.5, "1,234.5": 1234.5}),
        ("", ",", {1.234: 1.234, 0.1 + 0.2: 0.1 + 0.2}),
    ],
)
def test_numbers_as_people_write_them(run, unit, decimal, cells):
    recipe, prototypes = fit(numbers(np.random.default_rng(0).normal(size=(60, 1))))
    text = query(recipe, prototypes, NAMES, "data", units={"x0": unit}, decimal=decimal)
    typed = text.partition("SELECT covey_source.*")[0] + "SELECT c0 FROM covey_typed ORDER BY covey_row"
    found = np.array(run(typed, {"x0": list(cells)}), float).ravel()
    np.testing.assert_allclose(found, np.array(list(cells.values()), float), rtol=1e-15)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_any_magnitude(run, size):
    columns = numbers(np.random.default_rng(0).normal(size=(60, 2)) * size)
    recipe, prototypes = fit(columns)
    rows = run(query(recipe, prototypes, NAMES, "data"), cells_of(columns))
    assert labels_of(rows) == expected(recipe, prototypes, columns)


def test_a_table_may_have_old_labels_and_any_name(run):
    columns = mixed(0)
    recipe, prototypes = fit(columns)
    cells = cells_of(columns) | {"cluster": [2.0] * 120}
    rows = run(query(recipe, prototypes, NAMES, "main.prototypes"), cells, "prototypes")
    assert [row[-1] for row in rows[1:]] == [NAMES[label] for label in expected(recipe, prototypes, columns)[1:]]


@pytest.mark.parametrize("run", [sqlite3], indirect=True)
def test_a_sum_longer_than_sqlite_can_nest(run):
    random = np.random.default_rng(0)
    columns = [words(f"w{place}", (random.permutation(200) % 50).astype(str)) for place in range(22)]
    recipe, prototypes = fit([*columns, *numbers(random.normal(size=(200, 2)))])
    assert recipe.width > 1_100
    columns += numbers(random.normal(size=(200, 2)))
    rows = run(query(recipe, prototypes, NAMES, "data"), cells_of(columns))
    assert labels_of(rows) == expected(recipe, prototypes, columns)


def test_a_missing_column_is_the_databases_error(run):
    recipe, prototypes = fit(mixed(0))
    with pytest.raises((duckdb.BinderException, sqlite3.OperationalError), match="select"):
        run(query(recipe, prototypes, NAMES, "data"), cells_of(mixed(0)[::2] + mixed(0)[3:]))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ([words("note", [f"{'abcde'[n % 5] * 3} {'fghijk'[n % 6] * 3}" for n in range(30)], "text")], "text of 'note'"),
        ([number("joined", range(30), "date")], "dates of 'joined'"),
        (numbers(np.random.default_rng(0).normal(size=(30, 2_000))), "2,000 features"),
        ([number("a\0b", range(30))], "NUL"),
    ],
)
def test_what_sql_cannot_express_is_refused(columns, cause):
    with pytest.raises(InputError, match=cause):
        query(*fit(columns), NAMES, "data")


def test_a_model_keeps_its_scales(run, tmp_path):
    answers = {"liked": ["Agree", "Strongly agree"] * 4 + ["Disagree", "Strongly disagree"] * 3}
    model = covey.load(covey.cluster(answers, k=2).model.save(tmp_path / "model.covey"))
    new = {"liked": ["SOMEWHAT  agree.", "Somewhat disagree", "Don't know"]}
    assert labels_of(run(model.sql(), new)) == model.assign(new).labels.tolist() == [0, 1, -1]
