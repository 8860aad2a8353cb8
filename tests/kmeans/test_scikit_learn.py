"""covey.KMeans stands in for scikit-learn's."""

import pandas as pd
import pytest
import sklearn.cluster
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from strategies import blobs

from covey import KMeans

SEEDED_AT_RANDOM = {
    f"check_sample_weight_equivalence_on_{kind}_data": "a weighted row and its copies are drawn differently"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([KMeans()], expected_failed_checks=lambda _: SEEDED_AT_RANDOM, xfail_strict=False)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_takes_every_argument_with_the_same_default():
    assert sklearn.cluster.KMeans().get_params().items() <= KMeans().get_params().items()


def test_in_a_pipeline_of_frames():
    frame = pd.DataFrame(blobs(200, 3, 3), columns=["age", "income", "spend"])
    pipeline = make_pipeline(StandardScaler(), KMeans(3, random_state=0)).set_output(transform="pandas")
    distances = pipeline.fit_transform(frame)
    assert list(distances) == ["kmeans0", "kmeans1", "kmeans2"]
    assert list(pipeline[-1].feature_names_in_) == list(frame)
    assert_array_equal(pipeline.predict(frame), distances.to_numpy().argmin(axis=1))
    with pytest.raises(ValueError, match="same order"):
        pipeline[-1].predict(frame[["spend", "age", "income"]])


def test_in_a_grid_search():
    search = GridSearchCV(KMeans(random_state=0), {"n_clusters": [1, 2, 6]}, cv=2).fit(blobs(200, 3, 6))
    assert search.best_params_ == {"n_clusters": 6}
