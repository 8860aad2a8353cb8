"""What could be misread is converted or refused, but only where the result depends on it."""

import numpy as np
import polars as pl
import pytest

import covey

SIZES = [10, 11, 12, 13, 14, 30, 31, 32]
DAYS = [f"0{day}/0{9 - day}/2024" for day in range(1, 9)]


def test_new_rows_are_converted_to_the_models_units_or_refused(tmp_path):
    cells = {"weight": [f"{size} kg" for size in SIZES], "cost": [f"${size}" for size in SIZES]}
    model = covey.load(covey.cluster(pl.DataFrame(cells), k=2, use="weight").model.save(tmp_path / "model.covey"))
    assert model.assign({"weight": ["30 lb", "68 lbs"], "cost": ["€5", "€6"]}).labels.tolist() == [0, 1]
    assert model.assign({"weight": ["12", "31000 g", "13"], "cost": ["free", "dear", "dear"]}).labels.tolist() == [
        0,
        1,
        0,
    ]
    with pytest.raises(ValueError, match=r"'weight' is in 'cm', but the model was fitted on 'kg'"):
        model.assign({"weight": ["30 cm"]})


def test_an_ambiguous_date_is_refused_wherever_it_counts():
    table = pl.DataFrame({"size": SIZES, "day": DAYS, "due": DAYS})
    assert not any(cluster["outcomes"] for cluster in covey.cluster(table, k=2).summary["clusters"])
    for options in ({"use": "day"}, {"use": "due"}, {"describe": "day"}, {"weights": {"day": 2}}):
        with pytest.raises(ValueError, match="--date-order"):
            covey.cluster(table, k=2, **options)
    model = covey.cluster({"day": [f"2024-0{month}-15" for month in range(1, 9)]}, k=2, use="day").model
    with pytest.raises(ValueError, match="--date-order"):
        model.assign(table)
    assert len(set(model.assign(table, date_order="dmy").labels)) == 2


@pytest.mark.parametrize(
    ("cells", "cause"),
    [([[1, 2]], "only one row"), ([[1, 2]] * 9, "same cells in every row"), ([[np.nan] * 2] * 9, "all missing")],
)
def test_a_table_with_nothing_to_cluster_says_why(cells, cause):
    with pytest.raises(ValueError, match=cause):
        covey.cluster(np.array(cells))
