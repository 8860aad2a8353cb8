"""Each figure holds the right numbers, under the right colours."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

import covey
from covey import plot
from covey.report.style import GREY, PALETTE

IRIS = load_iris(as_frame=True)
X, LABELS = IRIS.data.to_numpy(), IRIS.target.to_numpy()


def points_of(traces):
    return np.vstack([np.column_stack([trace.x, trace.y]) for trace in traces])


@pytest.mark.parametrize("rows", [X, IRIS.data, csr_array(X), X + 1e6])
def test_map_is_pca(rows):
    figure, peer = plot.clusters(rows, LABELS), PCA(2).fit(X)
    *dots, centres = figure.data
    assert np.abs(points_of(dots)) == pytest.approx(np.abs(peer.transform(X)), abs=1e-6)
    assert points_of([centres]) == pytest.approx(np.array([points_of([trace]).mean(axis=0) for trace in dots]))
    assert f"{peer.explained_variance_ratio_[1]:.0%}" in figure.layout.yaxis.title.text


def test_two_columns_are_drawn_as_they_are_and_named_by_the_index():
    frame = pd.DataFrame({"age": [1, 2, 8, 9], "pay": [5, 6, 7, 8]}, index=list("wxyz"))
    figure = plot.clusters(frame, ["b", "b", "a", "a"], names={"a": "Old"})
    assert (figure.data[0].name, list(figure.data[0].x), figure.layout.yaxis.title.text) == ("a: Old", [8, 9], "pay")
    assert figure.data[0].hovertext[0] == "<b>y</b><br>age: 8<br>pay: 7"


def test_an_outlier_moves_neither_centre_nor_axis():
    figure = plot.clusters([[0], [2], [10], [12], [1e6]], [0, 0, 1, 1, 1], outliers=np.arange(5) == 4)
    assert list(figure.data[-1].x) == [1, 11]
    assert figure.layout.xaxis.range[1] < 20
    assert "1 row beyond the axes" in figure.layout.title.text


def test_a_sample_says_so_and_keeps_a_tiny_cluster():
    labels = (np.arange(50_000) < 3).astype(int)
    figure = plot.clusters(np.random.default_rng(0).normal(size=(50_000, 3)), labels, max_points=100)
    assert [len(trace.x) for trace in figure.data[:2]] == [99, 3]
    assert "A sample of 102 of 50,000 rows" in figure.layout.title.text


def test_a_cluster_keeps_its_colour_whichever_others_are_there():
    labels = np.array([7, 2, -1])[LABELS]
    expected = [PALETTE[2], PALETTE[7]]
    assert [trace.marker.color for trace in plot.clusters(X, labels).data[:3]] == [GREY, *expected]
    assert [trace.fillcolor for trace in plot.silhouettes(X, labels).data] == expected
    assert [trace.line.color for trace in plot.distribution(X[:, 0], labels).data[:2]] == expected
    assert all(
        colour in tick for colour, tick in zip(expected, plot.profiles(X, labels).layout.xaxis.ticktext, strict=False)
    )


@pytest.mark.parametrize("rows", [np.ones((1, 5)), np.ones((6, 5)), np.ones((6, 1)), X[:6] * 1e200])
@pytest.mark.parametrize("max_points", [0, 10])
def test_degenerate_rows_get_finite_axes(rows, max_points):
    low, high = plot.clusters(rows, [0] * len(rows), max_points=max_points).layout.xaxis.range
    assert -np.inf < low < high < np.inf


def test_profiles_are_medians_and_shares():
    frame = IRIS.data.assign(kind=np.where(LABELS == 0, "small", "large"))
    figure = plot.profiles(frame, LABELS)
    cells = dict(zip(figure.layout.yaxis.ticktext, figure.data[0].text, strict=True))
    assert list(cells["Kind: small"]) == ["100%", "0%", "0%", "33%"]
    assert list(map(float, cells["Sepal width"][:3])) == frame.groupby(LABELS)["sepal width (cm)"].median().tolist()


def test_distribution_of_numbers_dates_and_categories():
    box = plot.distribution(pd.Series([*range(101), None], dtype="Int64"), [0] * 102).data[0]
    assert [*box.lowerfence, *box.q1, *box.median, *box.q3, *box.upperfence] == pytest.approx([5, 25, 50, 75, 95])
    dates = plot.distribution(pd.Series(pd.to_datetime(["2020-01-01", "2020-01-03", None])), [0, 0, 0])
    assert "Median 2020-01-02" in dates.data[1].hovertext
    for series in pl.Series, pd.Series:
        shares = plot.distribution(series(["a", "a", "b", None, "b"]), [0, 0, 0, 1, 1])
        assert [list(line) for line in shares.data[0].text] == [["67%", "0%", "50%"], ["33%", "100%", "50%"]]


def test_silhouettes_match_scikit_learn():
    values = silhouette_samples(X, LABELS)
    for label, outline in enumerate(plot.silhouettes(X, LABELS).data):
        assert outline.x[1:-1:2] == pytest.approx(np.sort(values[label == LABELS])[::-1])


def test_choice_marks_the_elbow_on_the_curve():
    found = covey.choose_k(X)
    figure = plot.choice(found)
    (elbow,) = [note for note in figure.layout.annotations if note.text.startswith("Elbow")]
    assert list(figure.data[0].y) == found.criteria["sse"]
    assert (elbow.x, elbow.y) == (found.elbow, found.criteria["sse"][found.elbow - 1])


def tip_colours(drawing):
    """The pen of each tip's branch, from the top. A branch is three points that start at a height of 0."""
    found = {}
    for pen, (xs, ys) in enumerate(zip(drawing["x"][:-1], drawing["y"][:-1], strict=True)):
        starts = [0, *(at + 1 for at, x in enumerate(xs) if x is None)]
        found |= {ys[at]: pen for at in starts[:-1] if xs[at] == 0 and xs[at + 2] is None}
    return np.array([found[row] for row in sorted(found)])


@settings(max_examples=20)
@given(st.lists(st.integers(0, 30), min_size=2, max_size=9, unique=True), st.sampled_from(["single", "ward"]))
def test_every_step_of_the_slider_colours_that_cut(values, method):
    tree = covey.Tree(hierarchy.linkage(np.array(values, float)[:, None], method))
    figure = plot.dendrogram(tree, 2)
    assert list(map(int, figure.layout.yaxis.ticktext)) == hierarchy.leaves_list(tree.linkage).tolist()
    for k, step in enumerate(figure.layout.sliders[0].steps, 1):
        colours, labels = tip_colours(step.args[0]), tree.cut(k)[tree.leaf_order]
        assert np.array_equal(colours[:, None] == colours, labels[:, None] == labels)
        assert k != 2 or np.array_equal(colours, labels)


@pytest.mark.parametrize("method", [covey.AgglomerativeClustering, covey.BisectingKMeans, covey.SplitMerge])
def test_an_estimators_tree_starts_at_its_clusters(method):
    model = method(3).fit(X)
    slider = plot.dendrogram(model).layout.sliders[0]
    assert slider.active == 2
    assert set(tip_colours(slider.steps[2].args[0])) == {0, 1, 2}


def test_a_deep_tree_is_truncated():
    names = plot.dendrogram(hierarchy.linkage(np.zeros((1500, 1)), "single"), ids=[None] * 1500).layout.yaxis.ticktext
    assert len(names) == 35
    assert sum(int(name.split()[0].replace(",", "")) for name in names) == 1500


def test_replay_ends_at_the_fit():
    rows = X[:, 2:]
    model = covey.KMeans(3, init=rows[:3], relocate=0, trace=True).fit(rows)
    frames = plot.replay(rows, model.trace_).frames
    dots, _, centres, errors = frames[-1].data
    assert len(frames) == 2 * len(model.trace_) > 4
    assert np.array_equal(dots.marker.color, model.labels_)
    assert points_of([centres]) == pytest.approx(model.cluster_centers_)
    assert list(errors.y[1:]) == sorted(errors.y[1:], reverse=True)
    assert errors.y[-1] == pytest.approx(model.inertia_)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: plot.clusters(X, LABELS[1:]), "labels"),
        (lambda: plot.clusters(X, LABELS - 3), "no cluster"),
        (lambda: plot.clusters(X, LABELS, ids=["a"]), "ids has 1"),
        (lambda: plot.clusters([[0, np.nan]], [0]), "NaN at row 0"),
        (lambda: plot.profiles(X), "labels"),
        (lambda: plot.dendrogram(covey.KMeans(2).fit(X)), "linkage matrix"),
        (lambda: plot.replay(X, covey.KMeans(2).fit(X)), "trace=True"),
        (lambda: plot.replay(X[1:], covey.KMeans(2, trace=True).fit(X)), "shape"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
