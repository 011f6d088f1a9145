import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import _engine
from sensorimotor._engine import Lattice, Map, Window
from support import reference
from support.batches import create_batch
from support.strategies import generate_random_walks, rngs


def compute_expected_windows(sequence, window):
    n_samples = window.taps + window.slopes
    tap_offsets = window.spacing * (np.arange(n_samples) - n_samples // 2)
    indices = (np.arange(len(sequence))[:, None] + tap_offsets).clip(0, len(sequence) - 1)
    values = sequence[indices][..., window.channels].transpose(0, 2, 1)
    if window.slopes:
        values = np.diff(values)
    if window.centred:
        values = values - values.mean(axis=2, keepdims=True)
    vectors = values.reshape(len(sequence), -1)[:: window.hop]
    if window.floor is None:
        return vectors
    return vectors / (np.sqrt((vectors**2).mean(axis=1, keepdims=True)) + window.floor)


windows = st.builds(
    Window,
    channels=st.just([3, 1]),
    taps=st.integers(1, 9),
    spacing=st.integers(1, 12),
    hop=st.integers(1, 4),
    slopes=st.booleans(),
    centred=st.booleans(),
    floor=st.sampled_from([None, 0.1]),
)


@given(rngs, windows)
def test_extract_windows_matches_numpy(rng, window):
    sequences = generate_random_walks(rng, 3, 4, max_length=50)
    expected = np.concatenate(
        [compute_expected_windows(sequence, window) for sequence in sequences]
    )
    assert_allclose(_engine.extract_windows(window, create_batch(sequences)), expected, atol=1e-12)


@given(rngs)
def test_summaries_equal_min_distances_and_hits(rng):
    sequences, (w, c) = generate_random_walks(rng, 4, 3), rng.normal(size=(2, 15, 3))
    map = Map(Lattice(3, 5), w, c, 0.2, 0.7)
    summaries = _engine.run_inference("summaries", map, create_batch(sequences), 1)
    for sequence, summary in zip(sequences, summaries, strict=True):
        distances = reference.transform(sequence, w, c, 0.2, 0.7)
        hits = np.bincount(distances.argmin(axis=1), minlength=15)
        assert_allclose(summary, [*distances.min(axis=0), *hits])


@given(rngs, windows, st.sampled_from([1, 15, 64, 70, 130]), st.integers(1, 3))
def test_pooled_responses_match_numpy(rng, window, n_units, n_threads):
    sequences = [
        walk.astype(np.float32) for walk in generate_random_walks(rng, 3, 4, max_length=50)
    ]
    w, c = rng.normal(size=(2, n_units, 2 * window.taps)).astype(np.float32)
    thresholds = rng.normal(size=n_units).astype(np.float32)
    views = [(window, w, c, 0.2, 0.7, thresholds)] * 2
    features = _engine.pool_map_responses(views, create_batch(sequences), n_threads)
    for sequence, (first, second) in zip(sequences, features.reshape(3, 2, 4, -1), strict=True):
        vectors = compute_expected_windows(sequence.astype(np.float64), window)
        distances = reference.transform(vectors, w, c, 0.2, 0.7)
        contrasts = vectors @ np.diff(w, axis=0, append=0).T
        # Rounding may resolve a near tie either way.
        gaps = np.diff(np.sort(distances)[:, :2]), np.abs(contrasts - thresholds)
        assume(all((gap > 1e-4).all() for gap in gaps))
        hits = np.bincount(distances.argmin(axis=1), minlength=n_units)
        assert_allclose(first[0] ** 2, distances.min(axis=0), rtol=1e-4, atol=1e-4)
        assert_allclose(first[1] ** 2 * len(vectors), hits, atol=1e-4)
        assert_allclose(first[2], contrasts.max(axis=0), rtol=1e-4, atol=1e-4)
        assert_allclose(first[3], (contrasts > thresholds).mean(axis=0), atol=1e-6)
        assert_array_equal(first, second)
