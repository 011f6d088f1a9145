import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sensorimotor import _engine
from sensorimotor.maps._supervised.intervals import compute_spectra
from support.batches import create_batch
from support.strategies import rngs


def generate_sequences(rng):
    return [rng.normal(size=(length, 3)).astype(np.float32) for length in rng.integers(1, 70, 4)]


def compute_expected_statistics(sequence, channel, start, stop, n_differences):
    values = np.diff(sequence[:, channel].astype(np.float64), n_differences)
    values = values if len(values) else np.zeros(1)
    first = int(start * len(values))
    values = values[first : max(first + 1, int(stop * len(values)))]
    deviations = values - values.mean()
    moments = values.mean(), values.min(), values.max(), np.abs(deviations).mean()
    return [*moments, deviations.min(), deviations.max(), np.mean(deviations > 0)]


@given(rngs, st.integers(0, 2))
def test_interval_statistics_match_numpy(rng, n_differences):
    sequences = generate_sequences(rng)
    intervals = [(2, 0.0, 1.0), (2, 0.25, 0.75), (0, 0.5, 0.53), (2, 0.98, 1.0)]
    expected = [
        [compute_expected_statistics(sequence, *interval, n_differences) for interval in intervals]
        for sequence in sequences
    ]
    actual = _engine.compute_interval_statistics(
        intervals, n_differences, create_batch(sequences), 1
    )
    assert_allclose(actual, np.reshape(expected, (4, -1)), atol=1e-5)


@pytest.mark.parametrize(
    ("intervals", "message"),
    [([(3, 0, 1)], "channel must be below 3"), ([(0, 0, 2)], "stop"), ([], r"len\(intervals\)")],
)
def test_interval_statistics_invalid_interval_error(intervals, message):
    batch = create_batch([np.ones((5, 3), np.float32)])
    with pytest.raises(ValueError, match=message):
        _engine.compute_interval_statistics(intervals, 0, batch, 1)


@given(rngs, st.integers(1, 40))
def test_spectra_match_numpy(rng, fft_length):
    sequences = generate_sequences(rng)
    spectra = compute_spectra(create_batch(sequences), fft_length)
    for sequence, actual in zip(sequences, np.split(spectra.values, 4), strict=True):
        segments = np.split(sequence - sequence.mean(axis=0), range(0, len(sequence), fft_length))
        powers = [np.abs(np.fft.rfft(segment, fft_length, axis=0)) ** 2 for segment in segments[1:]]
        assert_allclose(actual, np.sqrt(sum(powers) / len(sequence)), atol=1e-5)
