import sys

import numpy as np
import polars as pl
import pytest
from columns import prepared, words
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score

from covey import KMeans
from covey.compute.threads import using_threads
from covey.tables.features import PrepareOptions, Recipe, fit_recipe
from covey.tables.features.text import term_matrix
from covey.tables.source import InputError

MODEL = "Xenova/all-MiniLM-L6-v2"
TOPICS = ["card lost stolen wallet bank pin", "дом кредит ставка банк срок взнос", "登 录 密 码 重 置"]
PAIRS = ["My card was stolen", "A thief took my Visa", "Will it rain today?", "Is wet weather forecast?"]


def tickets(count=90):
    random = np.random.default_rng(0)
    return [" ".join(["please", *random.choice(TOPICS[row % 3].split(), 6)]) for row in range(count)]


def test_the_term_matrix_is_scikit_learns():
    texts = list(dict.fromkeys(tickets()))
    matrix, terms = term_matrix(pl.Series(texts))
    peer = TfidfVectorizer(vocabulary=terms, sublinear_tf=True, token_pattern=r"\w+").fit_transform(texts)
    assert_allclose(matrix.toarray(), peer.toarray())
    assert set(terms) == set(" ".join(TOPICS).split())


def test_texts_in_any_script_fall_into_their_topics_and_empty_ones_are_set_aside():
    features = prepared([words("ticket", [*tickets(), None, "12345 ?!"], "text")])
    assert features.is_text
    assert features.usable.tolist() == [True] * 90 + [False] * 2
    assert_allclose(np.linalg.norm(features.rows, axis=1), 1, atol=1e-5)
    assert adjusted_rand_score(np.arange(90) % 3, KMeans(3, random_state=0).fit(features.rows).labels_) == 1


def test_texts_without_common_words_are_refused():
    with pytest.raises(InputError, match="too few words"):
        prepared([words("ticket", PAIRS, "text")])


@pytest.fixture(scope="module")
def model_folder():
    pytest.importorskip("onnxruntime")
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.snapshot_download(MODEL, allow_patterns=["onnx/model.onnx", "tokenizer.json"])
    except OSError as error:
        pytest.skip(f"the hub cannot be reached: {error}")


def test_embeddings_match_meanings_by_hub_name_or_folder(model_folder):
    column = words("ticket", [*PAIRS, None, "very " * 2000], "text")
    by_name = prepared([column], embeddings="all-MiniLM-L6-v2")
    assert by_name.usable.tolist() == [True] * 4 + [False, True]
    similarities = by_name.rows[:4] @ by_name.rows[:4].T
    assert np.argsort(similarities)[:, -2].tolist() == [1, 0, 3, 2]
    with using_threads(1):
        assert_allclose(prepared([column], embeddings=model_folder).rows, by_name.rows, atol=1e-5)


def test_a_saved_recipe_notices_another_model(model_folder):
    columns = [words("ticket", PAIRS, "text")]
    recipe = fit_recipe(columns, PrepareOptions(embeddings=model_folder))
    data, arrays = recipe.to_data()
    assert_array_equal(Recipe.from_data(data, arrays).apply(columns).rows, recipe.apply(columns).rows)
    with pytest.raises(InputError, match="has changed"):
        Recipe.from_data(data, {name: -probe for name, probe in arrays.items()}).apply(columns)


def test_embeddings_bucket_short_questions(model_folder, shared_data):
    table = pl.read_csv(shared_data / "tables" / "banking77_test.csv")
    features = prepared([words("text", table["text"], "text")], embeddings=model_folder)
    assert adjusted_rand_score(table["category"], KMeans(77, random_state=0).fit(features.rows).labels_) > 0.45


def test_what_is_no_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        prepared([words("ticket", PAIRS, "text")], embeddings=str(tmp_path / "absent"))
    with pytest.raises(InputError, match="ONNX export"):
        prepared([words("ticket", PAIRS, "text")], embeddings=str(tmp_path))


def test_without_the_extra_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    (tmp_path / "model.onnx").touch()
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"covey\[embeddings\]"):
        prepared([words("ticket", PAIRS, "text")], embeddings=str(tmp_path))
