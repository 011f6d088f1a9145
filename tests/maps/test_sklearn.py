import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sensorimotor import SOM, MergeSOM, MergeSOMClassifier, MergeSOMRegressor, SOMAnomalyDetector
from support.strategies import generate_random_walks

IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)


def get_expected_failed_checks(estimator):
    if isinstance(estimator, MergeSOMClassifier | MergeSOMRegressor):
        reason = "the columns of a 2-D X are the steps of one channel, and their number may vary"
        checks = ["n_features_in", "n_features_in_after_fitting", "classifiers_train"]
        checks += ["transformer_general"]
    elif isinstance(estimator, SOMAnomalyDetector):
        reason = "the rows of X are the steps of one series, and shuffled blobs have no anomaly"
        checks = ["methods_sample_order_invariance", "methods_subset_invariance"]
        checks += ["outliers_fit_predict", "outliers_train"]
    elif isinstance(estimator, MergeSOM):
        reason = "the rows of a 2-D X are the steps of one sequence, so each depends on its past"
        checks = ["methods_sample_order_invariance", "methods_subset_invariance"]
    else:
        reason = "a weighted row is one larger update, but repeated rows are several shuffled ones"
        formats = ["dense", "sparse"] if estimator.method == "online" else []
        checks = [f"sample_weight_equivalence_on_{name}_data" for name in formats]
    return {f"check_{check}": reason for check in checks}


@pytest.fixture(params=[SOM, MergeSOM])
def dataframe_model(request):
    return request.param((2, 2), random_state=0).set_output(transform="pandas").fit(IRIS)


@pytest.mark.filterwarnings("ignore:X is too short")
@parametrize_with_checks(
    [
        SOM((3, 3)),
        SOM((3, 3), method="online"),
        SOM((2, 4), allow_missing=True),
        SOM((3, 3), metric="cosine"),
        SOM((2, 2), metric="correlation", epochs=5),
        SOM((2, 2), metric="manhattan", epochs=5),
        MergeSOM((3, 3)),
        MergeSOMClassifier(1, shape=(3, 3)),
        MergeSOMRegressor(1, shape=(3, 3)),
        SOMAnomalyDetector(shape=(2, 2)),
    ],
    expected_failed_checks=get_expected_failed_checks,
)
def test_estimator_passes_sklearn_checks(estimator, check):
    check(estimator)


def test_grid_search_supports_pipeline():
    pipeline = make_pipeline(StandardScaler(), SOM(), RidgeClassifier())
    search = GridSearchCV(pipeline, {"som__shape": [(1, 1), (4, 4)]}, cv=3).fit(IRIS, SPECIES)
    assert search.best_params_ == {"som__shape": (4, 4)}


def test_grid_search_supports_ragged_input_in_workers():
    X = generate_random_walks(np.random.default_rng(0), 12, 2)
    search = GridSearchCV(MergeSOM(random_state=0), {"shape": [(1, 2), (5, 5)]}, cv=2, n_jobs=2)
    assert search.fit(X).best_params_ == {"shape": (5, 5)}


def test_fit_records_feature_names(dataframe_model):
    assert list(dataframe_model.feature_names_in_) == list(IRIS.columns)


def test_predict_rejects_reordered_columns(dataframe_model):
    with pytest.raises(ValueError, match="feature names"):
        dataframe_model.predict(IRIS[IRIS.columns[::-1]])


def test_set_output_names_columns_by_unit(dataframe_model):
    prefix = type(dataframe_model).__name__.lower()
    assert list(dataframe_model.transform(IRIS).columns) == [f"{prefix}{unit}" for unit in range(4)]


def test_set_output_preserves_index(dataframe_model):
    assert_array_equal(dataframe_model.transform(IRIS[10:]).index, IRIS[10:].index)


@pytest.mark.parametrize(
    "copy_model",
    [lambda model: pickle.loads(pickle.dumps(model)), lambda model: clone(model).fit(IRIS)],
    ids=["pickle", "clone"],
)
def test_set_output_preserved_by_copy(dataframe_model, copy_model):
    expected = dataframe_model.transform(IRIS[10:])
    pd.testing.assert_frame_equal(copy_model(dataframe_model).transform(IRIS[10:]), expected)


def test_set_output_one_dataframe_per_sequence():
    X = [IRIS[:5], IRIS[50:58]]
    model = MergeSOM((2, 2), random_state=0)
    arrays = model.fit_transform(X)
    dataframes = model.set_output(transform="pandas").fit_transform(X)
    for dataframe, sequence, expected in zip(dataframes, X, arrays, strict=True):
        assert_array_equal(dataframe.index, sequence.index)
        assert_array_equal(dataframe, expected)
