"""Parameter validation, and the rollback of a failed call."""

import pickle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from sensorimotor import SOM, MergeSOM
from support.strategies import parametrize_map_classes

X = np.random.default_rng(0).normal(size=(20, 3))
X_WITH_INFINITY = np.vstack([X, X * np.inf])
INVALID_VALUES = {
    "shape": [(0, 3), (-1, 3), (2.5, 3), 5, (1, 2, 3), "ab"],
    "epochs": [0, 1.5, 10**30],
    "learning_rate": [(2, 0.1), -0.1, (0.1,), np.nan, "fast", None],
    "sigma": [0, (1, -1), np.inf],
    "init": ["PCA", np.ones((2, 3)), np.full((4, 3), np.nan), None],
    "random_state": [-1, "seed"],
    "n_jobs": [0, 1.5],
    "schedule": [3, "no"],
    "neighborhood": [3, "no"],
    "topology": [3, "no"],
    "periodic": [3],
    "allow_missing": ["no"],
}


def assert_fails_atomically(model, method, X, error, message):
    """Assert that `model.method(X)` raises `error` and leaves `model` unchanged."""
    snapshot = pickle.dumps(model)
    with pytest.raises(error, match=message):
        getattr(model, method)(X)
    assert pickle.dumps(model) == snapshot


@parametrize_map_classes
@pytest.mark.parametrize(
    ("name", "value"),
    [(name, value) for name, values in INVALID_VALUES.items() for value in values],
)
def test_refit_invalid_parameter_fails_atomically(map_class, name, value):
    model = map_class((2, 2)).fit(X).set_params(**{name: value})
    assert_fails_atomically(model, "fit", X, (ValueError, TypeError), name)


@pytest.mark.parametrize("name", ["alpha", "beta"])
@pytest.mark.parametrize("value", [-0.1, 1.1, np.nan, "half"])
def test_fit_invalid_context_parameter_leaves_map_unfitted(name, value):
    model = MergeSOM(**{name: value})
    assert_fails_atomically(model, "fit", X, (ValueError, TypeError), name)
    with pytest.raises(NotFittedError):
        model.predict(X)


@parametrize_map_classes
@pytest.mark.parametrize("shape", [(10**6, 10**6), (2**62, 2**62), (4000, 4000)])
def test_fit_rejects_oversized_shape(map_class, shape):
    with pytest.raises(MemoryError, match=r"shape .* too large"):
        map_class(shape).fit(np.ones((5, 100)))


@pytest.mark.parametrize(
    ("map_class", "invalid_X", "message"),
    [
        (SOM, X[:, :2], "X has 2 features, but SOM is expecting 3"),
        (SOM, X_WITH_INFINITY, "X has infinity at row 20, feature 0"),
        (SOM, X[:0], r"0 sample\(s\) \(shape=\(0, 3\)\)"),
        (MergeSOM, X[:, :2], "X has 2 features, but MergeSOM is expecting 3"),
        (MergeSOM, X_WITH_INFINITY, "X has infinity at sequence 0, step 20, feature 0"),
        (MergeSOM, X[:0], r"X is empty: its shape is \(0, 3\)"),
    ],
)
def test_partial_fit_invalid_data_fails_atomically(map_class, invalid_X, message):
    model = map_class((2, 2)).partial_fit(X)
    assert_fails_atomically(model, "partial_fit", invalid_X, ValueError, message)


@parametrize_map_classes
def test_first_partial_fit_invalid_data_fails_atomically(map_class):
    # With an init array, the fitted attributes are set before the engine reads X.
    model = map_class((2, 2), init=X[:4])
    assert_fails_atomically(model, "partial_fit", X_WITH_INFINITY, ValueError, "X has infinity")


def test_partial_fit_error_after_training_fails_atomically():
    # n_jobs is first read to compute labels_, after the codebook has been replaced.
    model = SOM((2, 2)).partial_fit(X).set_params(n_jobs=0)
    assert_fails_atomically(model, "partial_fit", X, ValueError, "n_jobs")


@parametrize_map_classes
@pytest.mark.parametrize("method", ["predict", "transform", "quantization_error", "hits", "impute"])
def test_unfitted_inference_raises(map_class, method):
    with pytest.raises(NotFittedError):
        getattr(map_class(), method)(X)


@parametrize_map_classes
def test_unfitted_u_matrix_raises(map_class):
    with pytest.raises(NotFittedError):
        map_class().u_matrix()


@parametrize_map_classes
def test_unfitted_save_writes_nothing(map_class, tmp_path):
    with pytest.raises(NotFittedError):
        map_class().save(tmp_path / "map")
    assert not any(tmp_path.iterdir())
