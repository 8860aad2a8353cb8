from pathlib import Path

import numpy as np
import polars as pl
import pytest

from covey.tables.source import InputError
from covey.workflow.steps import cluster

EXAMPLE = Path(__file__).parents[2] / "examples" / "customers.csv"


@pytest.fixture
def save(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_text(text)
        return tmp_path / "table.csv"

    return save


def test_labels_and_summary_of_a_small_table(save):
    result = cluster(save("id,town,x\n1,Ayr,100\n2,Ely,1\n3,Ayr,\n4,Ely,2\n5,Ayr,102\n6,Ely,3\n"), 2)
    assert result.labels.tolist() == [1, 0, -1, 0, 1, 0]
    assert result.summary == {
        "rows": 6,
        "set_aside": 1,
        "k": 2,
        "seed": 0,
        "sse": pytest.approx(4 / np.var([100, 1, 2, 102, 3])),
        "columns": [
            {"name": "id", "kind": "id", "used": False},
            {"name": "town", "kind": "category", "used": False},
            {"name": "x", "kind": "number", "used": True},
        ],
        "clusters": [
            {"cluster": 0, "name": "Cluster 0", "size": 3, "centre": {"x": 2}},
            {"cluster": 1, "name": "Cluster 1", "size": 2, "centre": {"x": 101}},
        ],
        "notes": [],
    }


@pytest.mark.parametrize("seed", range(3))
def test_clusters_of_equal_size_are_numbered_in_order_of_appearance(save, seed):
    assert cluster(save("x\n50\n1\n99\n2\n98\n51\n"), 3, seed).labels.tolist() == [0, 1, 2, 1, 2, 0]


def test_runs_repeat_unless_the_seed_changes():
    first, again, other = cluster(EXAMPLE, 25), cluster(EXAMPLE, 25), cluster(EXAMPLE, 25, seed=1)
    assert first.labels.tolist() == again.labels.tolist() != other.labels.tolist()


def test_units_and_format_do_not_matter(tmp_path):
    pl.read_csv(EXAMPLE).with_columns(pl.col("average_order") * 1e6).write_parquet(tmp_path / "table.parquet")
    assert cluster(tmp_path / "table.parquet", 4).labels.tolist() == cluster(EXAMPLE, 4).labels.tolist()


def test_earlier_labels_do_not_steer_new_ones(tmp_path):
    labelled, _ = cluster(EXAMPLE, 9).write(tmp_path)
    assert cluster(labelled, 4).summary["clusters"] == cluster(EXAMPLE, 4).summary["clusters"]


def test_k_may_reach_the_number_of_distinct_rows_but_not_pass_it(save):
    path = save("x,y\n1,5\n1,5\n2,7\n1,5\n")
    assert cluster(path, 2).labels.tolist() == [0, 0, 1, 0]
    with pytest.raises(InputError, match="3 clusters from 2 distinct rows"):
        cluster(path, 3)


def test_every_card_holder_is_labelled(shared_data):
    result = cluster(shared_data / "tables" / "cc_general.csv", 4)
    sizes = np.bincount(result.labels).tolist()
    assert (len(sizes), sum(sizes)) == (4, 8950)
    assert sizes == sorted(sizes, reverse=True)
