import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sensorimotor import SOM, MergeSOM
from support.strategies import parametrize_training_rules

X = np.random.default_rng(0).normal(size=(20, 3))
SEQUENCES = np.random.default_rng(0).normal(size=(3, 5, 2))


@pytest.fixture(scope="module")
def model():
    return MergeSOM((2, 3), random_state=0).fit(SEQUENCES)


def test_sequence_array_output_shape(model):
    assert model.predict(SEQUENCES).shape == (3, 5)
    assert model.transform(SEQUENCES).shape == (3, 5, 6)


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist])
def test_single_sequence_output_has_no_sequence_axis(model, convert):
    assert_array_equal(
        model.predict(convert(SEQUENCES[1])), model.predict(SEQUENCES)[1], strict=True
    )


@pytest.mark.parametrize(
    "convert",
    [list, tuple, lambda arrays: (array.tolist() for array in arrays)],
    ids=["list", "tuple", "iterator"],
)
def test_ragged_output_has_one_array_per_sequence(model, convert):
    expected = model.predict(SEQUENCES)
    first, second = model.predict(convert([SEQUENCES[0], SEQUENCES[1, :2]]))
    assert_array_equal(first, expected[0])
    assert_array_equal(second, expected[1, :2])


@pytest.mark.parametrize(
    ("invalid_X", "message"),
    [
        ([], "X is empty"),
        (np.empty((0, 3)), "X is empty"),
        (np.empty((2, 0, 3)), "X is empty"),
        ([X, X[:0]], r"X\[1\] is empty"),
        ([X, X[:, :2]], r"X\[1\] has 2 features, but X\[0\] has 3"),
        ([X, X * [1, np.nan, 1]], "NaN at sequence 1, step 0, feature 1"),
        (X[:, 0], r"reshape\(-1, 1\)"),
        (X[None, None], "X must be shaped"),
        (X * 1j, "X must be an array of real numbers"),
        ("text", "X must be an array of real numbers"),
        ([[1, 2], [3]], "X must be an array of real numbers"),
        (None, "X must be shaped"),
        ([pd.DataFrame(X, columns=[*"abc"]), pd.DataFrame(X, columns=[*"acb"])], "the columns"),
    ],
)
def test_invalid_sequences_error_message(invalid_X, message):
    with pytest.raises(ValueError, match=message):
        MergeSOM().fit(invalid_X)


@pytest.mark.parametrize(
    "sample_weight", [np.ones(3), -np.ones(20), np.zeros(20), np.full(20, np.nan)]
)
def test_invalid_sample_weight_error_message(sample_weight):
    with pytest.raises(ValueError, match="sample_weight"):
        SOM().fit(X, sample_weight=sample_weight)


@parametrize_training_rules
@given(
    row=st.integers(0, 19),
    feature=st.integers(0, 2),
    case=st.sampled_from([(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "1.000e200")]),
)
def test_invalid_value_error_reports_index(create_map, row, feature, case):
    value, description = case
    X = np.ones((20, 3))
    fitted = create_map((2, 2), epochs=1).fit(X)
    X[row, feature] = value
    methods = [create_map().fit, create_map((2, 2), init=np.ones((4, 3))).fit]
    methods += [fitted.partial_fit, fitted.predict, fitted.quantization_error]
    if not np.isnan(value):
        methods.append(create_map(allow_missing=True).fit)
    message = f"X has {description} at .*(row|step) {row}, feature {feature}"
    for method in methods:
        with pytest.raises(ValueError, match=message):
            method(X)
