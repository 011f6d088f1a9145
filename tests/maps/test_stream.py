"""Incremental use of a map: `Stream` and `partial_fit`."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from sensorimotor import SOM, MergeSOM, load
from support.strategies import (
    generate_codebook,
    generate_random_walks,
    parametrize_online_rules,
    rngs,
    training_params,
)

X = np.random.default_rng(0).normal(size=(60, 7)).astype(np.float32)
dtypes = st.sampled_from([np.float32, np.float64])


def save_and_load(model, directory):
    model.save(directory / "model.npz")
    return load(directory / "model.npz")


def format_input(create_map, sequences):
    return sequences if create_map is MergeSOM else np.concatenate(sequences)


def run_stream(stream, X):
    return [(stream.step(x), stream.novelty) for x in X]


def predict_with_novelty(model, X):
    return list(zip(model.predict(X), model.novelty(X), strict=True))


def assert_maps_equal(actual, expected):
    assert_array_equal(actual.weights_, expected.weights_)
    if isinstance(expected, MergeSOM):
        assert_array_equal(actual.context_weights_, expected.context_weights_)
    assert actual.n_steps_ == expected.n_steps_
    assert_allclose(actual.training_errors_, expected.training_errors_, rtol=1e-5)


@parametrize_online_rules
@given(rng=rngs, params=training_params(), dtype=dtypes)
def test_resumed_partial_fit_equals_one_epoch(create_map, tmp_path_factory, rng, params, dtype):
    X = [walk.astype(dtype) for walk in generate_random_walks(rng, 24, 3, missing_fraction=0.05)]
    params = params | {"init": generate_codebook(rng, params["shape"], 3), "allow_missing": True}
    expected = create_map(**params, epochs=1, shuffle=False).fit(format_input(create_map, X))
    model = create_map(**params, total_steps=sum(map(len, X)))
    for chunk in X[:1], X[1:13], X[13:15], X[15:]:
        model.partial_fit(format_input(create_map, chunk))
        model = save_and_load(model, tmp_path_factory.getbasetemp())
    assert_maps_equal(model, expected)


@parametrize_online_rules
@given(rng=rngs, params=training_params(), dtype=dtypes)
def test_resumed_stream_equals_partial_fit(create_map, tmp_path_factory, rng, params, dtype):
    walks = generate_random_walks(rng, 4, 5, max_length=120, missing_fraction=0.05)
    X = [walk.astype(dtype) for walk in walks]
    init = generate_codebook(rng, params["shape"], 5).astype(dtype)
    model = create_map(**params, init=init, allow_missing=True, total_steps=sum(map(len, X)))
    stream = model.stream(learn=True)
    for sequence in X:
        stream.reset()
        save_step = rng.integers(len(sequence))
        for step, x in enumerate(sequence):
            if step == save_step:
                stream = save_and_load(stream, tmp_path_factory.getbasetemp())
            stream.step(x)
    assert_maps_equal(stream.model, model.partial_fit(format_input(create_map, X)))


@parametrize_online_rules
class TestInferenceStream:
    @pytest.fixture
    def model(self, create_map):
        return create_map((5, 6), random_state=0).fit(X)

    def test_step_matches_predict(self, model):
        assert run_stream(model.stream(), X.tolist()) == predict_with_novelty(model, X)

    def test_step_preserves_codebook(self, model):
        run_stream(stream := model.stream(), X)
        assert_maps_equal(stream.model, model)

    def test_reset_restores_initial_state(self, model):
        stream = model.stream()
        for _ in range(2):
            assert stream.novelty is None
            assert run_stream(stream, X) == predict_with_novelty(model, X)
            stream.reset()

    def test_pickle_preserves_context(self, model):
        stream, outputs = model.stream(), []
        for x in X:
            stream = pickle.loads(pickle.dumps(stream))
            outputs += run_stream(stream, [x])
        assert outputs == predict_with_novelty(model, X)

    def test_invalid_step_preserves_context(self, model):
        stream, outputs = model.stream(), []
        for x in X:
            with pytest.raises(ValueError, match="x has NaN"):
                stream.step(x * np.nan)
            outputs += run_stream(stream, [x])
        assert outputs == predict_with_novelty(model, X)


def test_learning_stream_updates_only_its_copy():
    som = SOM((3, 3)).fit(X)
    initial_weights, stream = som.weights_.copy(), som.stream(learn=True)
    stream.step([9] * 7)
    assert_array_equal(som.weights_, initial_weights)
    assert stream.model.weights_.max() > initial_weights.max()


def test_learning_stream_discards_stale_labels():
    stream = SOM((3, 3)).fit(X).stream(learn=True)
    stream.step(X[0])
    assert not hasattr(stream.model, "labels_")


@pytest.mark.parametrize("learn", [False, True])
def test_stream_requires_fitted_map(learn):
    with pytest.raises(NotFittedError):
        MergeSOM().stream(learn=learn)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1, 2], "x must be 3 features wide"),
        (0.5, "x must be 3 features wide"),
        (np.eye(3), "x must be 1-D"),
    ],
)
def test_step_rejects_invalid_shape(x, message):
    stream = MergeSOM((2, 2)).fit(np.eye(3)).stream()
    with pytest.raises(ValueError, match=message):
        stream.step(x)


def test_step_accepts_scalar_for_one_feature():
    signal = np.sin(np.arange(50) / 4)
    model = MergeSOM((3, 3), random_state=0).fit(signal[:, None])
    stream = model.stream()
    assert [stream.step(x) for x in signal] == model.predict(signal[:, None]).tolist()


@pytest.mark.parametrize(
    "list_rows",
    [
        lambda frame: [row for _, row in frame.iterrows()],
        lambda frame: frame.to_dict("records"),
    ],
    ids=["series", "dict"],
)
@pytest.mark.parametrize("columns", [list("abcdefg"), range(7), range(10, 17)], ids=str)
def test_step_aligns_named_features(list_rows, columns):
    frame = pd.DataFrame(X, columns=columns)
    model = MergeSOM((4, 4), random_state=0).fit(frame)
    rows = list_rows(frame[frame.columns[::-1]])
    assert run_stream(model.stream(), rows) == predict_with_novelty(model, frame)


def test_step_aligns_named_tuple():
    frame = pd.DataFrame(X, columns=list("abcdefg"))
    model = SOM((4, 4)).fit(frame)
    rows = frame[frame.columns[::-1]].itertuples(index=False)
    assert run_stream(model.stream(), rows) == predict_with_novelty(model, frame)


@pytest.mark.parametrize("x", [{"a": 1}, {"a": 1, "b": 2, "c": 3}, pd.Series([1, 2], ["a", "c"])])
def test_step_rejects_other_names(x):
    stream = SOM((2, 2)).fit(pd.DataFrame(X[:, :2], columns=["a", "b"])).stream()
    with pytest.raises(ValueError, match=r"x must have the feature names \['a', 'b'\]"):
        stream.step(x)


def test_step_rejects_dict_without_feature_names():
    with pytest.raises(ValueError, match="the map has no feature names"):
        SOM((2, 2)).fit(X[:, :1]).stream().step({"a": 1})


@parametrize_online_rules
def test_step_with_missing_values_matches_predict(create_map, tmp_path):
    train, test = X.copy(), X[:10].copy()
    train[:, 2] = test[4] = np.nan
    model = create_map((3, 3), allow_missing=True).fit(train)
    stream, outputs = model.stream(), []
    for x in test:
        outputs += run_stream(stream, [x])
        stream = save_and_load(stream, tmp_path)
    assert_array_equal(outputs, predict_with_novelty(model, test))


def test_novelty_readable_during_step():
    is_converting, is_read = Event(), Event()

    class BlockingSample:
        def __array__(self, dtype=None, copy=None):
            is_converting.set()
            is_read.wait(timeout=10)
            return X[1]

    stream = MergeSOM((3, 3)).fit(X).stream()
    [(_, expected)] = run_stream(stream, X[:1])
    with ThreadPoolExecutor(1) as executor:
        step = executor.submit(stream.step, BlockingSample())
        assert is_converting.wait(timeout=10)
        actual = stream.novelty
        is_read.set()
        step.result()
    assert actual == expected
