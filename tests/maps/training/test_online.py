import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import SOM, MergeSOM
from support import reference
from support.strategies import (
    context_params,
    generate_codebook,
    generate_random_walks,
    generate_rows,
    rngs,
    training_params,
)

MERGE_PARAMS = {"alpha": 0.4, "beta": 0.7, "initial_context": "zero", "learning_rate": (0.3, 0.02)}


@given(rngs, training_params(), st.integers(1, 20), st.sampled_from([0, 0.3]))
def test_som_fit_matches_reference(rng, params, n_features, missing_fraction):
    X = generate_rows(rng, 150, n_features, missing_fraction)
    init = generate_codebook(rng, params["shape"], n_features)
    som = SOM(method="online", init=init, epochs=2, shuffle=False, allow_missing=True, **params)
    expected, _ = reference.fit_online([X], init, epochs=2, **params)
    assert_allclose(som.fit(X).weights_, expected, rtol=0, atol=1e-9)


def test_som_fit_equals_merge_som_without_context():
    X = np.random.default_rng(0).normal(size=(200, 5))
    params = {"shape": (5, 5), "learning_rate": 0.1, "sigma": (2, 1), "shuffle": False}
    som, merge_som = SOM(method="online", **params), MergeSOM(alpha=0, **params)
    assert_array_equal(som.fit(X).weights_, merge_som.fit(X).weights_)


def test_som_sample_weight_equals_repetition_at_bmu():
    X, repeats = np.array([[4.0], [100.0], [-2.0]]), [3, 0, 2]
    weighted, repeated = (SOM((1, 1), init=[[0]], learning_rate=0.25) for _ in range(2))
    weighted.partial_fit(X, sample_weight=repeats)
    assert_allclose(weighted.weights_, repeated.partial_fit(X.repeat(repeats, axis=0)).weights_)


def test_merge_som_fit_matches_worked_example():
    # Step 1 moves unit 1 from 10 to 9. The context is then 9 / 2, and unit 0 is the next BMU.
    params = {"alpha": 0.5, "beta": 0.5, "learning_rate": 0.5, "sigma": 0.01}
    model = MergeSOM((1, 2), initial_context="zero", epochs=1, init=[[0], [10]], **params).fit(
        [[8], [2]]
    )
    assert model.weights_.tolist() == [[1], [9]]
    assert model.context_weights_.tolist() == [[2.25], [0]]


@given(
    rngs,
    training_params(),
    context_params,
    st.integers(1, 11),
    st.integers(1, 6),
    st.sampled_from([0, 0.2]),
)
def test_merge_som_fit_matches_reference(
    rng, params, context, n_features, epochs, missing_fraction
):
    X = generate_random_walks(rng, 5, n_features, missing_fraction=missing_fraction)
    for sequence in X:
        sequence[:, 0] = rng.normal(size=len(sequence))  # A step that is all NaN can give ties.
    init = generate_codebook(rng, params["shape"], n_features)
    params = MERGE_PARAMS | params | context | {"epochs": epochs}
    model = MergeSOM(**params, init=init, shuffle=False, allow_missing=missing_fraction > 0).fit(X)
    expected = reference.fit_online(X, init, **params)
    assert_allclose((model.weights_, model.context_weights_), expected, rtol=0, atol=1e-9)


@given(rngs, training_params(), st.integers(2, 20))
def test_merge_som_float32_fit_matches_reference(rng, params, n_features):
    # The fit is short, since rounding eventually changes a BMU and the runs then diverge.
    X = rng.normal(size=(3, 12, n_features)).astype(np.float32)
    init = generate_codebook(rng, params["shape"], n_features).astype(np.float32)
    model = MergeSOM(**MERGE_PARAMS | params, epochs=1, init=init, shuffle=False).fit(X)
    expected = reference.fit_online(X, init, **MERGE_PARAMS | params)
    assert_allclose((model.weights_, model.context_weights_), expected, rtol=0, atol=1e-4)


def test_merge_som_shuffle_permutes_only_sequences():
    rng = np.random.default_rng(0)
    X, init = rng.normal(size=(2, 6, 3)), rng.normal(size=(4, 3))
    params = MERGE_PARAMS | {"shape": (2, 2), "sigma": (1, 0.5)}
    candidates = [reference.fit_online(ordered, init, **params)[0] for ordered in (X, X[::-1])]
    models = [
        MergeSOM(**params, epochs=1, init=init, random_state=seed).fit(X) for seed in range(12)
    ]
    matches = np.array([[np.allclose(model.weights_, w) for w in candidates] for model in models])
    assert matches.any(axis=1).all(), "a fit matches neither order"
    assert matches.any(axis=0).all(), "one order never occurs"


def test_partial_fit_holds_last_values_after_total_steps():
    rng = np.random.default_rng(0)
    X, init = generate_random_walks(rng, 10, 2), rng.normal(size=(9, 2))
    params = {
        "shape": (3, 3),
        "alpha": 0.3,
        "beta": 0.6,
        "total_steps": 20,
        "initial_context": "missing",
    }
    params |= {"learning_rate": (0.5, 0.1), "sigma": (2, 0.7)}
    model = MergeSOM(init=init, **params).partial_fit(X)
    assert_allclose(model.weights_, reference.fit_online(X, init, **params)[0], rtol=0, atol=1e-9)
