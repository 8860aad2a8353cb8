"""However a table was saved, it gives the same numbers or a message that names the cause."""

import gzip
import io

import numpy as np
import polars as pl
import pytest

from covey.tables.source import InputError
from covey.tables.table import read_table

CLEAN = "name,age,spend\nZoë,31,10.5\nRené,45,2200.25\nJürgen,27,3.75\nFrançoise,52,48.5\n"
ROWS = [["Zoë", 31, 10.5], ["René", 45, 2200.25], ["Jürgen", 27, 3.75], ["Françoise", 52, 48.5]]
HEADER = ["name", "age", "spend"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "no final line end": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("2200", "2.200"),
    "declared separator": "sep=;\n" + EUROPEAN,
    "currency": CLEAN.replace("2200.25", '"$2,200.25"'),
    "title": "Customers of 2024\n\n" + CLEAN,
    "units": CLEAN.replace("spend\n", "spend\n,years,EUR\n"),
    "empty rows": CLEAN.replace("René", "\n,,\nRené"),
    "totals": CLEAN + "Total,155,2263\n",
    "footnote": CLEAN + "\nSource: the shop\n",
    "repeated header": CLEAN.replace("Jürgen", "name,age,spend\nJürgen"),
    "spare separator": CLEAN.replace("3.75", "3.75,"),
    "bare quote": CLEAN.replace("René", 'René 5" tall'),
    "line break in a cell": CLEAN.replace("René", '"René\nMartin"'),
    "two bare quotes": CLEAN.replace("René", 'René 5" tall').replace("Jürgen", 'Jürgen 6" tall'),
    "a quoted word": CLEAN.replace("René", '"Big" René'),
    "a space before quotes": CLEAN.replace("2200.25", ' "2,200.25"'),
    "a huge cell": CLEAN.replace("René", '"' + "René, " * 30_000 + '"'),
    "a title with commas": "Customers, north, south, east, 2024\n\n" + CLEAN,
    "a section heading": CLEAN.replace("Jürgen", "North,,\nJürgen"),
    "a total on top": CLEAN.replace("Zoë", "Total,155,2263\nZoë"),
    "lined up with spaces": CLEAN.replace(",", "   "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "a second table": CLEAN + "\ntown,shops,rent\nAyr,3,900\n",
    "a header again after a gap": CLEAN.replace("Françoise", "\nname,age,spend\nFrançoise"),
    "subtotals, and a total that counts them too": (
        CLEAN.replace("Jürgen", "North total,76,2210.75\nJürgen") + "South total,79,52.25\nTotal,310,4526\n"
    ),
    "a mean and a total": CLEAN + "Mean,38.8,565.8\nTotal,150,2300\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "a nul": CLEAN.replace("René", "René\0"),
    "row names from R": CLEAN.removeprefix("name,"),
}


def assert_clean(table):
    numbers = {column.name: column.values[table.is_data] for column in table.columns if column.kind == "number"}
    assert list(numbers) == HEADER[1:]
    assert [list(row) for row in zip(*numbers.values(), strict=True)] == [row[1:] for row in ROWS]


@pytest.mark.parametrize("way", SAVED)
def test_csv_as_people_save_it(read, way):
    assert_clean(read(SAVED[way]))


@pytest.mark.parametrize("name", ["table.xlsx", "misnamed.csv"])
def test_workbook(read, workbook, name):
    assert_clean(read(workbook(Data=[["Customers"], [], HEADER, *ROWS]), name))


def test_parquet(read):
    buffer = io.BytesIO()
    pl.DataFrame(ROWS, schema=HEADER, orient="row").write_parquet(buffer)
    assert_clean(read(buffer.getvalue(), "table.parquet"))


def test_the_sheet_with_most_numbers_is_read_unless_one_is_named(read, workbook):
    raw = workbook(Notes=[["year"], [2023], [2024]], Data=[HEADER, *ROWS])
    table = read(raw)
    assert_clean(table)
    assert table.notes == ["Read the sheet 'Data', and not 'Notes' (--sheet)."]
    assert read(raw, sheet="notes").columns[0].values.tolist() == [2023, 2024]
    with pytest.raises(InputError, match="no sheet 'Sales', only 'Notes', 'Data'"):
        read(raw, sheet="Sales")


def test_a_stored_number_is_never_ambiguous(read, workbook):
    values = [12.669, 1.234e-12, 7]
    assert read(workbook(Data=[["x"], *([value] for value in values)])).columns[0].values.tolist() == values


def test_a_file_without_a_header_keeps_its_first_row(read):
    table = read("5.5,2\n3.5,9\n1.5,4\n")
    assert [column.name for column in table.columns] == ["column 1", "column 2"]
    assert table.columns[0].values.tolist() == [5.5, 3.5, 1.5]
    assert "Found no header" in table.notes[0]


def test_years_can_be_a_header(read):
    assert [column.name for column in read("2022,2023\n5.5,2\n3.5,9\n").columns] == ["2022", "2023"]


def test_repeated_and_empty_names_are_told_apart(read):
    assert [column.name for column in read("x,X,\n1,2,3\n4,6,5\n").columns] == ["x", "X_2", "column 3"]


def test_a_firm_called_total_is_data(read):
    assert read("firm,sales\nShell,5\nTotal,9\nBP,3\nEni,2\n").columns[1].values.tolist() == [5, 9, 3, 2]


def test_options_overrule_the_guesses(read):
    raw = "7:9\n1,5:Łódź\n2,5:Kraków\n".encode("cp1250")
    table = read(raw, encoding="cp1250", separator=":", decimal=",", header_row=1)
    assert (table.columns[0].name, table.columns[0].values.tolist()) == ("7", [1.5, 2.5])
    assert table.source.cells.row(1) == ("1,5", "Łódź")


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"", {}, "is empty"),
        (b" \n\n", {}, "is empty"),
        ('[{"a": 1, "b": 2}]', {}, "JSON"),
        ("a,b\n1,2,3\n1,4,5\n", {}, "header has 2 cells"),
        ("a,b\n", {}, "no rows of data"),
        (bytes(range(256)) * 4, {}, "not CSV text"),
        (b"PK\x03\x04 cut short", {}, "workbook is damaged"),
        (b"PAR1\0 cut short", {}, "damaged or not Parquet"),
        (CLEAN.replace("René", "René,Martin"), {}, "Line 3 has 4 cells"),
        (CLEAN.replace("René", '"René'), {}, "Line 3 has a quoted cell"),
        ("a;b\n1,234;5\n12;6\n", {}, "'1,234' in column 'a'.*--decimal"),
        (CLEAN, {"encoding": "ascii"}, "not valid ascii"),
        (CLEAN, {"encoding": "klingon"}, "no encoding called"),
        (CLEAN, {"separator": "::"}, "one plain character"),
        (CLEAN, {"decimal": ";"}, "decimal mark must be"),
        (CLEAN, {"header_row": 9}, "has 5 rows"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_refusals_name_the_cause_in_one_line(read, content, options, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(content, **options)
    assert "\n" not in str(refusal.value)


WORDS = "colour,shape\nred,round\nblue,flat\nred,flat\nblue,round\n"


@pytest.mark.parametrize(
    "content",
    [
        WORDS,
        "Stock\n\n" + WORDS,
        "Exported:,2024-01-31\nBy:,Ann\n\n" + WORDS,
        WORDS.replace("blue,flat", "\nblue,flat"),
        WORDS.replace("red,flat", "colour,shape\nred,flat"),
        WORDS + "\nCounted by Ann\n",
        f"```csv\n{WORDS}```\n",
        WORDS.removeprefix("colour,shape\n"),
    ],
)
def test_a_table_of_words(read, content):
    table = read(content)
    assert table.columns[0].words.filter(table.is_data).to_list() == ["red", "blue"] * 2


@pytest.mark.parametrize(
    "content",
    [
        "text,stars\nvery good,\nnot so good,2\nthe best,5\nnever again,\n",
        "town,kind,x,y\nAyr,port,about 3,\nEly,city,1,2\nRye,port,2,3\nWem,city,4,4\n",
        "rating,x\nGood,1\nAverage,2\nPoor,4\nAverage,3\n",
        "rating,x\nPoor,1\nGood,3\nAverage,2\nAverage,9\n",
        "firm,sales\nBP,3\nEni,2\nShell,9\nTotal,7\n",
        "name,town,income\nAnn,Ayr,5\nBob,Ely,refused\nCy,Rye,7\nDi,Wem,4\n",
        "name,2021,2022,2023\nAnn,1,5,2\nBob,3,refused,1\nCy,2,7,7\nDi,8,4,3\n",
        "discount\nNone\nLow\nNone\nHigh\n",
        "size\n12,5\n3,25\n7\n8,5\n",
    ],
)
def test_rows_that_only_look_odd_are_data(read, content):
    table = read(content)
    assert (table.header, table.is_data.tolist()) == (0, [True] * 4)


def test_a_dirty_cell_is_a_gap_and_is_reported(read):
    table = read("x,y\n1,5\n2,6\n4,7\nabout 3,9\n8,2\n")
    assert np.isnan(table.columns[0].values).tolist() == [False, False, False, True, False]
    assert "'about 3' in row 5" in table.notes[0]


@pytest.mark.parametrize("header", ["", "ticket\n"])
def test_one_text_to_a_line(read, tmp_path, header):
    lines = ["where is my new card", "hello, my card is lost", "help; it is urgent | thanks", "no card has come yet"]
    read(header + "\n".join(lines), "tickets.txt").write(tmp_path / "out.csv", pl.DataFrame({"cluster": range(4)}))
    assert pl.read_csv(tmp_path / "out.csv").rows() == [(line, row) for row, line in enumerate(lines)]


@pytest.mark.parametrize("order", [1, -1], ids=["under their sections", "over them"])
@pytest.mark.parametrize("has_grand_total", [False, True])
def test_totals_need_no_label(order, has_grand_total):
    sections = [np.random.default_rng(size).uniform(10, 99, (size, 3)) for size in (4, 1, 70, 3)]
    rows = np.vstack([[*section, section.sum(axis=0)] for section in sections])[::order]
    expected = np.array([4, 6, 77, 81]) if order == 1 else 81 - np.array([81, 77, 6, 4])
    rows = np.vstack([rows, *[rows.sum(axis=0) / 2] * has_grand_total])
    table = read_table({"sales": rows[:, 0], "staff": rows[:, 1], "share": rows[:, 2] % 1})
    assert np.flatnonzero(table.is_total).tolist() == [*expected, *[82] * has_grand_total]


def test_rows_that_add_up_by_chance_or_repeat_are_data():
    counts = np.array([1, 1, 2, 3, 1, 4, 2, 2, 5, 1.0])
    assert read_table({"items": counts, "amount": 9.5 * counts, "tax": 1.9 * counts}).is_data.all()
    assert read_table(np.random.default_rng(0).uniform(10, 99, (30, 3)).repeat(2, axis=0)).is_data.all()


def test_sums_may_overflow(read):
    assert read("name,x\na,1e308\nb,1e308\nTotal,5\nc,1\n").is_data.all()


def test_a_degree_sign_is_no_hint_of_cyrillic(read):
    assert "1252" in read(("Zeit;Temperatur [°C]\n" + "1;2,5\n" * 500).encode("cp1252")).notes[0]


@pytest.mark.parametrize("name", ["", "*", "^a.*$"])
def test_a_name_is_never_a_pattern(tmp_path, name):
    table = read_table(pl.DataFrame({name: ["=x", "y", "y"], "ab": [1, 2, 4]}))
    table.write(tmp_path / "out.csv", pl.DataFrame({"cluster": [0, 0, 1]}))
    assert table.columns[0].words.to_list() == ["=x", "y", "y"]
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == ["'=x,1,0", "y,2,0", "y,4,1"]
