import numpy as np
import polars as pl
import pytest

from covey.tables.features import PrepareOptions, choose_roles
from covey.tables.source import InputError
from covey.tables.table import read_table

RANDOM = np.random.default_rng(0)
CUSTOMERS = {
    "customer_id": range(400),
    "spend": RANDOM.lognormal(size=400),
    "age": RANDOM.normal(40, 9, 400),
    "plan": RANDOM.choice(["basic", "plus"], 400),
    "street": [f"lane{row % 200}" for row in range(400)],
    "joined": [f"2024-01-{row % 28 + 1:02}" for row in range(400)],
    "fee": [3] * 400,
    "refund": [row / 7 if row % 9 == 0 else None for row in range(400)],
    "remark": [f"rang us on day {row} about the bill" if row % 5 == 0 else None for row in range(400)],
}
TICKETS = [f"On day {row} my card was kept by the machine, and nobody at the branch would help" for row in range(400)]


def used(cells, **options):
    roles = choose_roles(read_table(pl.DataFrame(cells)), PrepareOptions(**options))
    return [role.column.name for role in roles if role.used]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["spend", "age", "plan"]),
        ({"ignore": ["age"], "describe": ["plan"]}, ["spend"]),
        ({"use": ["joined", "age", "fee"]}, ["age", "joined"]),
        ({"weights": {"spend": 0, "refund": 2}}, ["age", "plan", "refund"]),
        ({"embeddings": "any"}, ["remark"]),
    ],
)
def test_roles(options, names):
    assert used(CUSTOMERS, **options) == names


def test_a_long_text_is_the_subject_unless_there_are_many_numbers():
    assert used(CUSTOMERS | {"ticket": TICKETS}) == ["ticket"]
    measures = {name: RANDOM.normal(size=400) for name in "xyz"}
    assert "ticket" not in used(CUSTOMERS | measures | {"ticket": TICKETS})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"use": ["age"], "ignore": ["age"]}, "Choose one"),
        ({"describe": ["spnd"]}, "no column 'spnd'"),
        ({"describe": ["age"], "weights": {"age": 2}}, "has a weight, but"),
        ({"ignore": ["spend", "age", "plan", "refund", "remark"]}, "no column to cluster on.*an id"),
    ],
)
def test_contradictions_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        used(CUSTOMERS, **options)
