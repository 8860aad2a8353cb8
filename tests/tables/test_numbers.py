import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from covey.tables.numbers import read_numbers
from covey.tables.source import InputError


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " 2 ", "+3", "-.5", "1e-20"], [1, 2, 3, -0.5, 1e-20]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "0,5"], [1234.5, 1234, 0.5]),
        (["1 234", "1'234", "1\N{NO-BREAK SPACE}234"], [1234, 1234, 1234]),
        (["$5", "($6.50)", "-$7", "8-", "\N{MINUS SIGN}9"], [5, -6.5, -7, -8, -9]),
        (["5%", "12.5 %"], [5, 12.5]),
        (["5 kg", "6 kg", "500 g", "7 cm"], [5, 6, 0.5, nan]),
        (["900", "1.2k", "3M"], [900, 1200, 3e6]),
        (["$2M", "$1.5bn", "$40"], [2e6, 1.5e9, 40]),
        (["900", "800", "12B"], [900, 800, nan]),
        (["1 year", "2 years"], [1, 2]),
        (["1.957E+03", "7"], [1957, 7]),
        (["1,5E+03", "7"], [1500, 7]),
        (["\N{FULLWIDTH DIGIT FOUR}2", "'7"], [42, 7]),
        (["12.669", "7.050"], [12.669, 7.05]),
        (["1"] * 300 + ["1.234", "0,5"], [1] * 300 + [1234, 0.5]),
        (["1", "inf", "1e999"], [1, nan, nan]),
    ],
)
def test_notations(cells, values):
    assert_array_equal(read_numbers(pl.DataFrame({"x": cells})).values, [values])


def test_spellings_of_missing_are_not_words():
    numbers = read_numbers(pl.DataFrame({"x": [None, " ", "NA", "n/a", "?", "-", "#DIV/0!", "many"]}))
    assert numbers.words.tolist() == [[False] * 7 + [True]]


@pytest.mark.parametrize(("other", "value", "mark"), [("0.5", 12.669, "point"), ("0,5", 12669, "comma")])
def test_other_columns_settle_an_ambiguous_one_aloud(other, value, mark):
    numbers = read_numbers(pl.DataFrame({"x": ["12.669", "7"], "y": [other, other]}))
    assert numbers.values[0].tolist() == [value, 7]
    assert f"Assumed a decimal {mark}" in numbers.notes[0]


def test_without_evidence_the_decimal_mark_must_be_given():
    cells = pl.DataFrame({"x": ["12.669", "7"]})
    with pytest.raises(InputError, match="--decimal"):
        read_numbers(cells)
    assert read_numbers(cells, decimal=",").values.tolist() == [[12669, 7]]
