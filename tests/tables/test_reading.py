"""However a table was saved, it gives the same numbers or a message that names the cause."""

import io

import polars as pl
import pytest

from covey.tables.source import InputError, ReadOptions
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


@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [
        ("btw17_strukturdaten.csv", 299, 48),
        ("eastwest_airlines.xlsx", 3999, 11),
        ("marketing_campaign.csv", 2240, 23),
        ("penguins_raw.csv", 342, 6),
        ("telco_churn.csv", 7043, 4),
        ("usarrests.csv", 50, 4),
    ],
)
def test_public_tables(shared_data, name, rows, columns):
    table = read_table(shared_data / "tables" / name, ReadOptions())
    assert table.is_data.sum() >= rows
    assert sum(column.kind == "number" for column in table.columns) == columns
