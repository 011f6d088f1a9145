from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import SOM, MergeSOM
from support import reference
from support.strategies import (
    generate_random_walks,
    lattice_params,
    parametrize_training_rules,
    rngs,
)


class Case(NamedTuple):
    """A map, its input, and the reference's distances and adjacency matrix."""

    model: MergeSOM
    X: list[np.ndarray]
    distances: np.ndarray
    adjacency: np.ndarray

    def count_hits(self):
        return np.bincount(self.distances.argmin(axis=1), minlength=len(self.adjacency))


@st.composite
def cases(draw):
    rng = draw(rngs)
    lattice = draw(lattice_params().filter(lambda lattice: lattice["shape"] != (1, 1)))
    X = generate_random_walks(rng, 4, 3)
    model = MergeSOM(**lattice, epochs=1, init="random", random_state=rng).fit(X)
    model.weights_ += rng.normal(size=model.weights_.shape)  # Break ties and the ordering.
    w, c = model.weights_, model.context_weights_
    distances = np.concatenate(
        [reference.transform(sequence, w, c, 0.3, 0.6, "missing") for sequence in X]
    )
    return Case(model, X, distances, reference.compute_adjacency(**lattice))


@given(cases())
def test_hits_matches_definition(case):
    assert_array_equal(case.model.hits(case.X).ravel(), case.count_hits())


@given(cases())
def test_novelty_matches_definition(case):
    assert_allclose(np.concatenate(case.model.novelty(case.X)), np.sqrt(case.distances.min(axis=1)))


@given(cases())
def test_quantization_error_matches_definition(case):
    expected = np.sqrt(case.distances.min(axis=1)).mean()
    assert case.model.quantization_error(case.X) == pytest.approx(expected)


@given(cases())
def test_topographic_error_matches_definition(case):
    first_bmus, second_bmus = np.argsort(case.distances, axis=1)[:, :2].T
    expected = np.mean(~case.adjacency[first_bmus, second_bmus])
    assert case.model.topographic_error(case.X) == pytest.approx(expected)


@given(cases())
def test_adjacency_matrix_matches_definition(case):
    expected = case.adjacency & ~np.eye(len(case.adjacency), dtype=bool)
    assert_array_equal(case.model.adjacency_matrix().toarray(), expected)


@given(cases())
def test_winner_distribution_matches_definition(case):
    assert case.model.winner_distribution(case.X) == np.mean(case.count_hits() > 0)


@given(cases())
def test_entropy_matches_definition(case):
    hits = case.count_hits()
    probabilities = hits[hits > 0] / hits.sum()
    assert case.model.entropy(case.X) == pytest.approx(-probabilities @ np.log2(probabilities))


@given(cases())
def test_u_matrix_matches_definition(case):
    weights, adjacency = case.model.weights_, case.adjacency
    pairwise_distances = np.linalg.norm(weights[:, None] - weights, axis=-1)
    expected = (pairwise_distances * adjacency).sum(axis=1) / adjacency.sum(axis=1)
    assert_allclose(case.model.u_matrix(), expected.reshape(case.model.shape))


@parametrize_training_rules
@given(
    shape=st.sampled_from([(1, 1), (1, 8), (8, 1), None]),
    n_rows=st.sampled_from([1, 2, 30]),
    init=st.sampled_from(["pca", "sample", "random"]),
    n_constant=st.integers(0, 3),
    rng=rngs,
)
def test_degenerate_fit_results_well_defined(create_map, shape, n_rows, init, n_constant, rng):
    X = rng.normal(size=(n_rows, 3))
    X[:, :n_constant] = 7
    model = create_map(shape, epochs=1, init=init, random_state=rng).fit(X)
    assert_allclose(model.weights_[:, :n_constant], 7)
    measures = model.quantization_error(X), model.topographic_error(X), model.entropy(X)
    for result in model.weights_, model.u_matrix(), model.transform(X), measures:
        assert np.isfinite(result).all()


def test_sample_weight_matches_repeated_rows():
    rng = np.random.default_rng(0)
    X, repeats = rng.normal(size=(200, 3)), rng.integers(4, size=200)
    X[:5] = np.nan
    model = SOM((4, 5), allow_missing=True).fit(X)
    repeated = np.repeat(X, repeats, axis=0)
    assert_array_equal(model.hits(X, repeats), model.hits(repeated))
    assert model.score(X, sample_weight=repeats) == pytest.approx(model.score(repeated))
    assert model.score(X, sample_weight=repeats * 1e307) == pytest.approx(model.score(repeated))
    with pytest.raises(ValueError, match=r"sample_weight must have shape \(200,\), got \(199,\)"):
        model.hits(X, repeats[1:])


@pytest.mark.parametrize("lengths", [(30, 30), (20, 40)])
def test_sample_weight_of_sequences(lengths):
    rng = np.random.default_rng(0)
    X = [rng.normal(size=(length, 2)) for length in lengths]
    weights = [np.zeros(lengths[0]), np.ones(lengths[1])]
    if lengths[0] == lengths[1]:
        X, weights = np.array(X), np.array(weights)
    model = MergeSOM((3, 3), random_state=0).fit(X)
    assert_array_equal(model.hits(X, weights), model.hits(X[1]))
    assert model.score(X, sample_weight=weights) == pytest.approx(model.score(X[1]))
