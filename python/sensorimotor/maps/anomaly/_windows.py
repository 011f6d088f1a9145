"""The choice of each channel's sliding windows."""

import math

import numpy as np
from scipy import fft

from sensorimotor._engine import ScoredWindow
from sensorimotor._utils.validation import FloatArray

MIN_WINDOW = 8
MAX_WINDOW = 4096
RELATION_SIGNALS = ("linear_residual", "joint_residual")

_DEFAULT_WINDOW = 100
_MAX_TAPS = 32
_N_ROUGHNESS_TAPS = 4
_MIN_PEAK_PROMINENCE = 0.3
# The first peak within this fraction of the highest is the period, and later ones its multiples.
_PEAK_FRACTION = 0.8
_MAX_PERIOD_STEPS = 8 * MAX_WINDOW


def estimate_period(z_scores: FloatArray) -> int:
    """Return the lag of the first prominent autocorrelation peak, or 0 if there is none."""
    values = np.nan_to_num(z_scores[:_MAX_PERIOD_STEPS])
    spectrum = fft.rfft(values - values.mean(), n_padded := fft.next_fast_len(2 * len(values)))
    covariance = fft.irfft(np.abs(spectrum) ** 2, n_padded)[: min(len(values) // 4, MAX_WINDOW)]
    # A trend has a high autocorrelation at every lag, so measure the rise from the last minimum.
    prominence = np.minimum(covariance - np.minimum.accumulate(covariance), 2 * covariance)
    inner = prominence[1:-1]
    min_height = max(_PEAK_FRACTION * prominence.max(), _MIN_PEAK_PROMINENCE * covariance[0])
    is_peak = (inner >= prominence[2:]) & (inner >= prominence[:-2]) & (inner > min_height)
    return int(is_peak.argmax()) + 1 if is_peak.any() else 0


def choose_window_length(z_scores: FloatArray, max_length: int) -> int:
    """Return the channel's period or the default length, whichever is longer."""
    return min(max(estimate_period(z_scores), _DEFAULT_WINDOW), max_length)


def create_windows(channel: int, length: int, has_relations: bool) -> list[ScoredWindow]:
    """Return the untrained windows of `channel`, of which the longest spans about `length`."""

    def create_value_window(span: int, max_taps: int, subtract_mean: bool) -> ScoredWindow:
        spacing = math.ceil(span / max_taps)
        return ScoredWindow("value", channel, span // spacing, spacing, spacing, subtract_mean)

    hop, short_length = math.ceil(length / _MAX_TAPS), min(MIN_WINDOW, length)
    medium_length, n_taps = max(short_length, length // 4), min(_N_ROUGHNESS_TAPS, length)
    windows = [
        create_value_window(short_length, short_length, subtract_mean=True),
        create_value_window(medium_length, _MAX_TAPS // 2, subtract_mean=False),
        create_value_window(length, _MAX_TAPS, subtract_mean=False),
        create_value_window(length, _MAX_TAPS, subtract_mean=True),
        ScoredWindow("roughness", channel, n_taps, length // n_taps, hop),
        ScoredWindow("run_length", channel, 1, 1, 1),
    ]
    if has_relations:
        windows += [
            ScoredWindow(signal, channel, 1, medium_length, hop) for signal in RELATION_SIGNALS
        ]
    return windows
