import json

import numpy as np
import pytest
from columns import number, numbers, prepared, words
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import nan_euclidean_distances

from covey import KMeans
from covey.compute.threads import using_threads
from covey.tables.features import PrepareOptions, Recipe, fit_recipe, nearest_observed
from covey.tables.source import InputError


@pytest.fixture
def random():
    return np.random.default_rng(0)


def agreement(features, truth):
    labels = KMeans(len(set(truth)), random_state=0).fit(features.rows).labels_
    return adjusted_rand_score(truth, labels)


@pytest.mark.parametrize(
    ("scaling", "peer"),
    [
        ("standard", preprocessing.scale),
        ("minmax", preprocessing.minmax_scale),
        ("robust", preprocessing.robust_scale),
        ("unit", preprocessing.normalize),
        ("none", np.asarray),
    ],
)
def test_plain_scalings_are_scikit_learns(random, scaling, peer):
    rows = random.lognormal(size=(50, 3)) * [1, 1e3, 1e-3]
    assert_allclose(prepared(numbers(rows), scaling=scaling).rows, peer(rows), atol=1e-12)


@pytest.mark.parametrize("scaling", ["default", "standard"])
def test_a_flat_column_becomes_zeros(scaling):
    assert prepared([number("x", [0.1] * 3)], scaling=scaling).rows.tolist() == [[0], [0], [0]]


@pytest.mark.parametrize("scaling", ["default", "standard"])
@pytest.mark.parametrize("pair", [(1e-20, 3e-20), (1e-300, 3e-300), (-1e308, 1e308), (1e15, 1e15 + 1)])
def test_any_magnitude_is_standardised(pair, scaling):
    assert_allclose(prepared([number("x", pair)], scaling=scaling).rows, [[-1], [1]], rtol=1e-15)


@settings(max_examples=60)
@given(
    st.integers(0, 999),
    st.sampled_from([2, 9, 40, 400]),
    st.sampled_from([(1e-3, 0), (2.54, 0), (1.8, 32), (1e150, 0)]),
)
def test_a_change_of_unit_changes_no_bit(seed, count, unit):
    random = np.random.default_rng(seed)
    tail = random.lognormal(3, size=count)
    rows = np.column_stack([tail, -tail.round(), random.geometric(0.2, count), tail * (random.random(count) < 0.3)])
    rows[1:][random.random(rows[1:].shape) < 0.03] = np.nan
    assert_array_equal(prepared(numbers(rows * unit[0] + unit[1])).rows, prepared(numbers(rows)).rows)


def test_a_long_tail_is_drawn_in_at_either_end(random):
    tail = random.lognormal(size=1000)
    features = prepared([number("spend", tail), number("debit", -random.permutation(tail))])
    assert (np.abs((features.unclipped**3).mean(axis=0)) < 1.5).all()
    assert_array_equal(np.argsort(features.unclipped[:, 0]), np.argsort(tail))


def test_one_slip_does_not_flatten_its_column(random):
    truth = np.arange(90) % 3
    features = prepared([number("x", [*random.normal(5 + 100 * truth, 3), 50_000])])
    assert features.rows[:90].std() == pytest.approx(1)
    assert features.rows[90] == 3
    assert features.unclipped[90] > 500


def test_small_distant_groups_are_neither_logged_nor_clipped_together(random):
    truth = np.repeat([0, 1, 2], [940, 30, 30])
    assert agreement(prepared([number("x", random.normal(np.array([0, 100, 130])[truth], 2))]), truth) == 1


def test_a_distant_group_does_not_flatten_a_skewed_column(random):
    truth = np.repeat([0, 1, 2, 3], [500, 250, 200, 50])
    fees = np.array([0, 29, 199, 3000])[truth] * random.lognormal(0, 0.1, 1000)
    assert agreement(prepared([number("fee", fees)]), truth) > 0.95


def test_a_category_counts_half_unless_it_goes_with_another(random):
    plan = random.choice(list("abc"), 300)
    device = np.where(random.random(300) < 0.7, plan, random.choice(list("abc"), 300))
    columns = [words("plan", plan), words("device", device), words("gender", random.choice(list("fm"), 300))]
    features = prepared(columns)
    assert features.rows.max(axis=0).tolist() == [1] * 6 + [0.5] * 2
    assert features.groups.tolist() == [0, 0, 0, 1, 1, 1, 2, 2]


def test_many_small_categories_do_not_go_together_by_chance(random):
    columns = [words(name, (random.permutation(100) % 20).astype(str)) for name in "ab"]
    assert prepared(columns).rows.max() == 0.5


def test_new_categories_are_counted_and_placed_like_gaps():
    recipe = fit_recipe([words("town", ["Ayr"] * 6 + ["New York"] * 3 + ["Ely"]), number("x", range(10))])
    features = recipe.apply([number("x", [1] * 4), words("town", ["new  YORK", "Ely", "Rome", None])])
    assert_allclose(features.rows[:, :2], [[0, 0.5], [0.3, 0.15], [0.3, 0.15], [0.3, 0.15]])
    assert features.unseen == {"town": 2}


def test_thousands_of_categories_give_few_features(random):
    assert prepared([words("shop", random.integers(4000, size=40_000).astype(str))]).rows.shape == (40_000, 50)


def test_near_copies_share_one_weight_and_looser_blocks_are_reported(random):
    base, other = random.normal(size=(2, 500))
    copies = numbers(base[:, None] + random.normal(0, 0.05, (500, 4)), "copy")
    columns = [*copies, number("a", other), number("b", other + random.normal(0, 0.35, 500))]
    recipe = fit_recipe(columns)
    assert_allclose(recipe.apply(columns).unclipped.std(axis=0), [0.5] * 4 + [1, 1], rtol=1e-5)
    assert "'copy0', 'copy1', 'copy2', 'copy3'" in recipe.notes[0]
    assert "'a', 'b'" in recipe.notes[1]


def test_weights_multiply_scaled_columns(random):
    columns = numbers(random.normal(size=(40, 2)))
    assert_array_equal(prepared(columns, weights={"X1": 4}).rows, prepared(columns).rows * [1, 4])


def test_few_gaps_take_the_median_and_nearly_empty_rows_are_set_aside():
    rows = np.array([[1, 5, 1, 1], [np.nan, 6, 2, 2], [np.nan, np.nan, np.nan, 3], [2, 7, 3, 4], [90, 8, 4, 5]])
    features = prepared(numbers(rows), scaling="none")
    assert features.usable.tolist() == [True, True, False, True, True]
    assert features.rows[:, 0].tolist() == [1, 2, 2, 90]
    assert features.observed is None


def test_many_gaps_are_left_out_or_refilled_from_the_cluster(random):
    rows = random.normal(size=(200, 4))
    rows[:, 1:][random.random((200, 3)) < 0.2] = np.nan
    features = prepared(numbers(rows), scaling="none")
    rows, points = rows[features.usable], random.normal(size=(3, 4))
    found = nearest_observed(features, points)
    distances = nan_euclidean_distances(rows, points) * np.sqrt(np.isfinite(rows).mean(axis=1, keepdims=True))
    assert_array_equal(found.target, distances.argmin(axis=1))
    assert_allclose([found.distance, found.runner_up], np.sort(distances).T[:2])
    means = np.array([np.nanmean(rows[found.target == cluster], axis=0) for cluster in range(3)])
    assert_allclose(features.refilled(found.target).rows, np.where(np.isnan(rows), means[found.target], rows))
    assert prepared(numbers(rows), fill_gaps=True).observed is None


@pytest.mark.parametrize(("pca", "shape"), [(2, (60, 5)), (0.8, (60, 5)), (3, (10, 40))])
def test_pca_is_scikit_learns(random, pca, shape):
    rows = random.normal(size=shape) @ random.normal(size=(shape[1], shape[1]))
    features = prepared(numbers(rows), scaling="standard", pca=pca)
    assert_allclose(features.rows, PCA(pca).fit_transform(preprocessing.scale(rows)), atol=1e-9)


@pytest.mark.parametrize("kind", ["length one", "even", "falling"])
def test_ready_made_vectors_keep_their_geometry(random, kind):
    rows = random.normal(size=(300, 48)) * {"even": random.uniform(1, 2, 48)}.get(kind, 0.9 ** np.arange(48))
    rows = preprocessing.normalize(rows[:, ::-1]) if kind == "length one" else rows
    ratios = pdist(prepared(numbers(rows, "dim_")).rows) / pdist(rows)
    assert_allclose(ratios, ratios[0])


def test_numbered_measurements_are_not_vectors(random):
    rows = random.normal(size=(300, 48)) * random.lognormal(0, 2, 48)
    assert_allclose(prepared(numbers(rows)).unclipped.std(axis=0), 1, rtol=1e-5)


def test_a_row_depends_on_neither_its_neighbours_nor_the_threads(random):
    rows, towns = random.lognormal(size=(40_000, 3)), random.choice(list("abc"), 40_000)
    columns = [*numbers(rows), words("town", towns)]
    recipe = fit_recipe(columns, PrepareOptions(pca=4))
    with using_threads(3):
        whole = recipe.apply(columns).rows
    assert_array_equal(recipe.apply([*numbers(rows[-2:]), words("town", towns[-2:])]).rows, whole[-2:])


@pytest.fixture
def people(random):
    """Ordered alike in every column, so that plain medians would be one person's record."""
    topics = ["card lost stolen wallet", "loan rate mortgage house", "app login password reset"]
    notes = [f"{topics[row % 3]} {'x' * (2 + row // 3)}" for row in range(101)]
    notes[:5] = ["card for Zebulon 4929123456"] * 4 + ["loan for Zebulon"]
    return [
        *numbers(np.sort(random.lognormal(10, [0.1, 1], size=(101, 2)), axis=0)),
        words("job", ["astronaut"] * 2 + ["nurse", "cook", "clerk"] * 33),
        words("note", notes, "text"),
    ]


def test_a_recipe_holds_no_ones_record(people):
    saved = json.dumps(fit_recipe(people).to_data()[0]).lower()
    assert "nurse" in saved
    assert "mortgage" in saved
    cells = [f"{value:.6f}"[:-1] for column in people[:2] for value in column.values]
    assert not [secret for secret in ["astronaut", "zebulon", "4929", *cells] if secret in saved]


def test_a_saved_recipe_gives_the_same_features(people):
    recipe = fit_recipe(people, PrepareOptions(pca=3))
    data, arrays = recipe.to_data()
    again = Recipe.from_data(json.loads(json.dumps(data)), arrays)
    assert_array_equal(again.apply(people).rows, recipe.apply(people).rows)
    assert (again.decisions, again.notes) == (recipe.decisions, recipe.notes)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, arrays: data.pop("steps"),
        lambda data, arrays: data.update(steps=[]),
        lambda data, arrays: data.update(steps=[7]),
        lambda data, arrays: data.update(fewest_cells="1 OR 1"),
        lambda data, arrays: data["steps"][0].update(kind="os.system"),
        lambda data, arrays: data["steps"][0].update(spread=0),
        lambda data, arrays: data["steps"][0].update(centre=float("nan")),
        lambda data, arrays: data["steps"][0].update(weight="1"),
        lambda data, arrays: data["steps"][2]["keys"].pop(),
        lambda data, arrays: arrays.update(projection=arrays["projection"][1:]),
        lambda data, arrays: arrays.update(step_3_directions=np.array([None])),
        lambda data, arrays: arrays.clear(),
    ],
)
def test_a_damaged_recipe_is_refused(people, damage):
    data, arrays = fit_recipe(people, PrepareOptions(pca=3)).to_data()
    damage(data, arrays)
    with pytest.raises(InputError, match="damaged"):
        Recipe.from_data(data, arrays)


def test_a_missing_column_is_named(people):
    with pytest.raises(InputError, match="lacks: 'job'"):
        fit_recipe(people[:3]).apply(people[:2])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scaling": "z"}, "one of default"),
        ({"weights": {"x0": -1}}, "weight of 'x0'"),
        ({"pca": 1.5}, "number of components"),
        ({"pca": 3}, "only 2 components"),
        ({"embeddings": "any"}, "column of text"),
    ],
)
def test_bad_options_are_refused(people, options, cause):
    with pytest.raises(InputError, match=cause):
        prepared(people[:2], **options)
