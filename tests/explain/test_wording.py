"""Numbers and headers as they are shown."""

import pytest

from covey.explain.wording import grades, percent, quantities, quantity, short_labels


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (2564.4, "number", "2,564"),
        (100.0, "number", "100"),
        (0.012345, "number", "0.0123"),
        (-0.0, "number", "0"),
        (3e-20, "number", "3e-20"),
        (1970.0, "year", "1970"),
        (365.5, "date", "1971-01-01"),
    ],
)
def test_quantity(value, kind, text):
    assert quantity(value, kind) == text


def test_rounding_hides_no_difference():
    assert quantities(52.5201, 52.5204, "number") == ("52.5201", "52.5204")
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]


@pytest.mark.parametrize(
    ("headers", "labels"),
    [
        (["CASH_ADVANCE", "AGE"], ["cash advance", "age"]),
        (["NumWebVisits", "BMI", "pH", "Income (k$)", "17"], ["web visits", "BMI", "pH", "income", "column 17"]),
        (["YrRenovated", "Q2. I shop online"], ["yr renovated", '"I shop online"']),
        (["Mass (g)", "Mass (lb)"], ["Mass (g)", "Mass (lb)"]),
        (["Zugelassene Kraftfahrzeuge am 01.01.2020 - Anhänger (je 1000)"], ["Kraftfahrzeuge: Anhänger"]),
        (
            [f"How satisfied were you last month with the {part}?" for part in ("delivery time", "price of it")],
            ["satisfied: delivery time", "satisfied: price of it"],
        ),
    ],
)
def test_short_labels(headers, labels):
    assert short_labels(headers) == labels


def test_grades_suit_their_subject():
    labels = ["days since last order", "web visits", "tenure", '"I shop online"', "order size"]
    assert [grades(label, "number")[1] for label in labels] == ["many", "many", "long", "high on", "high"]
