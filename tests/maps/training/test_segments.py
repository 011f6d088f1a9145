"""Mini-batch training of a `MergeSOM`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import MergeSOM
from sensorimotor._engine import Lattice, Map
from sensorimotor.maps._data import create_sequence_dataset
from sensorimotor.maps._training.segments import SegmentSampler
from support import reference
from support.strategies import (
    context_params,
    generate_codebook,
    generate_random_walks,
    generate_sine,
    lattice_params,
    rngs,
)

WALKS = np.random.default_rng(0).normal(size=(40, 100, 3)).cumsum(axis=1)


def fit_map(X, **params):
    return MergeSOM((5, 6), method="minibatch", **params).fit(X)


@given(rngs, lattice_params(), context_params, st.integers(1, 9), st.sampled_from([0, 0.2]))
def test_stage_matches_reference(rng, lattice, context, n_features, missing_fraction):
    X = generate_random_walks(rng, 12, n_features, missing_fraction=missing_fraction)
    for sequence in X:
        sequence[:, 0] = rng.normal(size=len(sequence))  # A step that is all NaN can give ties.
    w, c = (generate_codebook(rng, lattice["shape"], n_features) for _ in range(2))
    grid = Lattice(*lattice["shape"], lattice["topology"], lattice["periodic"])
    map = Map(grid, w, c, 0.4, **context)
    dataset = create_sequence_dataset(X, allow_missing=missing_fraction > 0)
    accumulators, _ = dataset.backend.accumulate(map, dataset.load_all())
    actual = dataset.backend.update(map, accumulators, "gaussian", 1.5)
    expected = reference.run_merge_stage(X, w, c, alpha=0.4, sigma=1.5, **context, **lattice)
    assert_allclose((actual.weights, actual.context_weights), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("segment_length", [None, 8])
def test_sampler_steps_equally_probable(segment_length):
    dataset = create_sequence_dataset([np.zeros((length, 1)) for length in (1, 16, 17, 300, 5)])
    sampler = SegmentSampler(dataset, segment_length, np.random.default_rng(0))
    steps = np.concatenate([sampler.draw_segments(200).list_steps() for _ in range(2000)])
    counts = np.bincount(steps, minlength=dataset.n_steps)
    assert_allclose(counts, counts.mean(), rtol=0.1)


def test_sampler_segments_within_sequences():
    dataset = create_sequence_dataset(WALKS)
    starts, lengths = SegmentSampler(dataset, 8, np.random.default_rng(0)).draw_segments(5000)
    assert_array_equal(starts // 100, (starts + lengths - 1) // 100)


def test_fit_n_jobs_invariance():
    actual, expected = (fit_map(WALKS, n_jobs=n_jobs).context_weights_ for n_jobs in (3, 1))
    assert_array_equal(actual, expected)


def test_fit_container_invariance(tmp_path):
    np.save(tmp_path / "walks.npy", WALKS)
    expected = fit_map(WALKS).weights_
    for X in list(WALKS), np.load(tmp_path / "walks.npy", mmap_mode="r"):
        assert_array_equal(fit_map(X).weights_, expected)


def test_fit_tolerates_missing_values():
    X = np.where(np.random.default_rng(0).random(WALKS.shape) < 0.1, np.nan, WALKS)
    expected = fit_map(WALKS).quantization_error(WALKS)
    assert fit_map(X, allow_missing=True).quantization_error(WALKS) < 1.1 * expected


def test_fit_epochs_set_sample_size():
    assert fit_map(WALKS, epochs=20).n_steps_ == pytest.approx(20 * 4000, rel=0.05)


@pytest.mark.parametrize("X", [WALKS, generate_sine(8000, 0.02).reshape(2, -1, 1)], ids=["3", "1"])
def test_fit_as_accurate_as_online(X):
    train, test = np.split(X, 2)
    minibatch, online = (
        MergeSOM((24, 24), method=method, random_state=0).fit(train)
        for method in ("minibatch", "online")
    )
    assert minibatch.quantization_error(test) < 1.03 * online.quantization_error(test)


def test_fit_fewer_steps_than_units_as_accurate_as_online():
    train, test = np.split(generate_sine(2300, noise_std=0.2), [300])
    minibatch, online = (
        MergeSOM((32, 32), method=method, random_state=0).fit(train)
        for method in ("minibatch", "online")
    )
    assert minibatch.quantization_error(test) < 1.1 * online.quantization_error(test)


@pytest.mark.parametrize(
    ("params", "expected_method"),
    [
        ({}, "minibatch"),
        ({"shape": (19, 20)}, "online"),
        ({"epochs": 2}, "online"),
        ({"shuffle": False}, "online"),
        ({"learning_rate": 0.1}, "online"),
        ({"initial_context": "zero"}, "online"),
    ],
)
def test_auto_method_selection(params, expected_method):
    model = MergeSOM(**{"shape": (20, 20), "random_state": 0} | params)
    actual = model.fit(WALKS).weights_
    assert_array_equal(actual, model.set_params(method=expected_method).fit(WALKS).weights_)
