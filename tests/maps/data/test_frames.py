"""DataFrames, Series and iterators as input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context

from sensorimotor import SOM, MergeSOM, MergeSOMClassifier, load
from support.strategies import parametrize_map_classes

X = np.random.default_rng(0).normal(size=(20, 3))
FRAME = pd.DataFrame(X, columns=[*"abc"])
SEQUENCES = [X[:5], X[5:12], X[12:]]
DATES = pd.date_range("2020", periods=len(X))
NON_NUMERIC_COLUMNS = {
    "datetime": DATES,
    "timezone": DATES.tz_localize("UTC"),
    "timedelta": DATES - DATES[0],
    "period": DATES.to_period(),
    "date_objects": DATES.date,
    "categorical_dates": pd.Categorical(DATES),
    "text": ["sand"] * len(X),
}
FIT_FUNCTIONS = {
    "som": lambda table: SOM((2, 2)).fit(table),
    "merge_som": lambda table: MergeSOM((2, 2)).fit([table, table]),
    "classifier": lambda table: MergeSOMClassifier(1).fit([table, table[::-1]], [0, 1]),
}
parametrize_fit = pytest.mark.parametrize("fit", FIT_FUNCTIONS.values(), ids=FIT_FUNCTIONS)


def predict_table(model, table):
    return model.predict(table if isinstance(model, SOM) else [table])


@parametrize_fit
@pytest.mark.parametrize("labels", [[0, 1, 2], [400, 500, 600], [0.5, 1.5, 2.5]])
def test_predict_rejects_reordered_numeric_labels(fit, labels, tmp_path):
    frame = pd.DataFrame(X, columns=labels)
    fit(frame).save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="same order"):
        predict_table(load(tmp_path / "model.npz"), frame[labels[::-1]])


def test_predict_accepts_default_labels():
    som = SOM((2, 2)).fit(pd.DataFrame(X, columns=[400, 500, 600]))
    assert_array_equal(som.predict(pd.DataFrame(X)), som.labels_)


def test_classifier_rejects_reordered_steps(tmp_path):
    frame = pd.DataFrame(X.T).add_prefix("t")
    MergeSOMClassifier(1).fit(frame, [0, 1, 0]).save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="order of fit, got t19 before t2"):
        load(tmp_path / "model.npz").predict(frame[sorted(frame.columns)])


@parametrize_fit
@pytest.mark.parametrize("kind", NON_NUMERIC_COLUMNS)
def test_fit_names_non_numeric_column(fit, kind):
    with pytest.raises(ValueError, match=r"column 'when'.*drop it"):
        fit(FRAME.assign(when=NON_NUMERIC_COLUMNS[kind]))


@parametrize_fit
@pytest.mark.parametrize(
    "table",
    [pd.DataFrame({"when": DATES}), DATES.to_numpy()[:, None], [[1.0, t] for t in DATES.values]],
    ids=["frame", "array", "list"],
)
def test_fit_rejects_datetime_table(fit, table):
    with pytest.raises(ValueError, match="dates or durations"):
        fit(table)


@parametrize_fit
def test_missing_value_error_names_column(fit):
    incomplete = FRAME.assign(b=pd.array([None] * len(X), "Float64"))
    for run in (fit, lambda table: predict_table(fit(FRAME), table)):
        with pytest.raises(ValueError, match=r"NaN at .*feature 1 \(column 'b'\)[^(]*$"):
            run(incomplete)


@parametrize_map_classes
def test_missing_value_error_names_remedy(map_class):
    with pytest.raises(ValueError, match="allow_missing=True"):
        map_class().fit(X * np.nan)


def test_series_list_is_univariate_sequences():
    model = MergeSOM((2, 2), random_state=0).fit([FRAME["a"], FRAME["b"][:7]])
    expected = MergeSOM((2, 2), random_state=0).fit([X[:, :1], X[:7, 1:2]])
    assert_array_equal(model.weights_, expected.weights_)


@parametrize_map_classes
def test_named_rows_are_aligned(map_class):
    model = map_class((2, 2)).fit(FRAME)
    rows = [row[::-1] if index % 2 else row for index, row in FRAME.iterrows()]
    assert_array_equal(model.predict(rows), model.predict(FRAME))


@pytest.mark.parametrize("container", ["default", "pandas"])
def test_fit_transform_keeps_all_sequences_of_iterator(container):
    with config_context(transform_output=container):
        outputs = MergeSOM((2, 2)).fit_transform(iter(SEQUENCES))
    assert list(map(len, outputs)) == [5, 7, 8]


def test_fit_transform_accepts_row_iterator():
    assert_array_equal(SOM((2, 2)).fit_transform(iter(X)), SOM((2, 2)).fit_transform(X))


@pytest.mark.parametrize("method", ["predict", "transform"])
def test_inverse_transform_accepts_ragged_input(method):
    model = MergeSOM((2, 2)).fit(SEQUENCES)
    outputs = model.inverse_transform(getattr(model, method)(SEQUENCES))
    for output, bmus in zip(outputs, model.predict(SEQUENCES), strict=True):
        assert_array_equal(output, model.weights_[bmus])
