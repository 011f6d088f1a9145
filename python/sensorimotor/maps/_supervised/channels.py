"""A fast supervised screen for the channels that the maps should read."""

import numpy as np
from scipy.special import betainc

from sensorimotor._engine import InputBatch
from sensorimotor._utils.validation import FloatArray
from sensorimotor.maps._views import get_sequence_offsets, sample_sequences, select_sequences

# With this many channels or fewer, random choices cover each several times.
_MAX_UNSCREENED_CHANNELS = 6
# The screen reads a sample of about this many values, but at least _MIN_SEQUENCES sequences.
_MAX_VALUES = 1 << 20
_MIN_SEQUENCES = 64
_SIGNIFICANCE_LEVEL = 0.05
_N_SEGMENTS = 4
_MAX_SCALES = 6


def find_informative_channels(
    batch: InputBatch, targets: FloatArray, rng: np.random.Generator
) -> list[int]:
    """Return the channels with a statistic that is significantly correlated with a target."""
    n_steps, n_channels = batch.values.shape
    if n_channels <= _MAX_UNSCREENED_CHANNELS or len(targets) < 4:
        return []
    min_steps = max(_MAX_VALUES // n_channels, _MIN_SEQUENCES * n_steps // len(targets))
    indices = sample_sequences(batch, min_steps, rng)
    statistics, targets = _compute_statistics(select_sequences(batch, indices)), targets[indices]
    correlations = _normalize_columns(targets).T @ _normalize_columns(statistics)
    max_r_squared = (correlations**2).max(axis=(0, 1)).clip(0, 1)
    p_values = betainc((len(indices) - 2) / 2, 0.5, 1 - max_r_squared)
    n_tests = len(statistics) * n_channels * targets.shape[1]
    return [int(channel) for channel in np.flatnonzero(p_values * n_tests < _SIGNIFICANCE_LEVEL)]


def _normalize_columns(values: FloatArray) -> FloatArray:
    centered = values - values.mean(axis=-2, keepdims=True)
    return np.asarray(centered / (np.linalg.norm(centered, axis=-2, keepdims=True) + 1e-9))


def _compute_statistics(batch: InputBatch) -> FloatArray:
    """Return segment means, and the energy, extremes and sign of Haar wavelet responses.

    The shape is `(n_statistics, n_sequences, n_channels)`.
    """
    offsets = get_sequence_offsets(batch).astype(np.int64)
    starts, lengths = offsets[:-1], np.diff(offsets)
    sums = np.zeros((len(batch.values) + 1, batch.values.shape[1]))
    np.cumsum(batch.values, axis=0, out=sums[1:])
    bounds = starts + np.arange(_N_SEGMENTS + 1)[:, None] * lengths // _N_SEGMENTS
    statistics = list(np.diff(sums[bounds], axis=0) / np.diff(bounds, axis=0).clip(1)[..., None])

    def add_statistics(response: FloatArray) -> None:
        statistics.append(np.add.reduceat(np.abs(response), starts) / lengths[:, None])
        statistics.append(np.add.reduceat(np.sign(response), starts) / lengths[:, None])
        statistics.extend(ufunc.reduceat(response, starts) for ufunc in (np.minimum, np.maximum))

    add_statistics(batch.values)
    steps = np.arange(len(batch.values))
    first_steps, stop_steps = starts.repeat(lengths), offsets[1:].repeat(lengths)
    max_scale = max(1, np.median(lengths) / 4)
    for scale in np.unique(np.geomspace(1, max_scale, _MAX_SCALES).round().astype(np.int64)):
        half_widths = np.minimum(np.minimum(steps - first_steps, stop_steps - steps), scale)
        add_statistics(sums[steps + half_widths] + sums[steps - half_widths] - 2 * sums[:-1])
    return np.array(statistics)
