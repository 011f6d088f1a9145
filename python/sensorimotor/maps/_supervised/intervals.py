"""Statistics of fixed parts of a sequence, which add what the maps lack: position and spectrum."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import fft

from sensorimotor import _engine
from sensorimotor._engine import InputBatch
from sensorimotor._utils.validation import FloatArray, IndexArray, validate_integer
from sensorimotor.maps._views import get_sequence_offsets

_N_FEATURES = 512
_N_LEVELS = 6
_MAX_INTERVALS = 128
_MAX_FFT_LENGTH = 4096
# For each of the engine's statistics, the interval length below which it adds no information.
_MIN_LENGTHS = np.array([1, 3, 3, 3, 8, 8, 8])


class IntervalBlock(NamedTuple):
    """Interval statistics of one representation: the values, their differences or the spectrum."""

    n_differences: int
    fft_length: int | None  # None for the time domain.
    channels: IndexArray  # Shape (n_intervals,).
    bounds: FloatArray  # Shape (n_intervals, 2), as fractions of each sequence's length.
    columns: IndexArray  # Each feature's flat index in the shape (n_intervals, n_statistics).

    def extract_features(self, batch: InputBatch, n_threads: int) -> FloatArray:
        """Return features of shape `(n_sequences, len(columns))`."""
        channels = self.channels
        if self.fft_length is not None:
            used_channels, channels = np.unique(channels, return_inverse=True)
            batch = batch._replace(values=batch.values[:, used_channels])
            batch = compute_spectra(batch, self.fft_length)
        intervals = list(zip(channels.tolist(), *self.bounds.T.tolist(), strict=True))
        values = _engine.compute_interval_statistics(
            intervals, self.n_differences, batch, n_threads
        )
        return values.take(self.columns, axis=1)

    def to_state(self) -> dict[str, Any]:
        """Return this block as an item of "intervals" in a saved file."""
        return {
            "n_differences": self.n_differences,
            "fft_length": self.fft_length,
            "channels": self.channels,
            "bounds": self.bounds,
            "columns": self.columns,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Invert `to_state`."""
        if (fft_length := state["fft_length"]) is not None:
            validate_integer("fft_length", fft_length, max_value=_MAX_FFT_LENGTH)
        arrays = (state[key] for key in ("channels", "bounds", "columns"))
        return cls(state["n_differences"], fft_length, *arrays)


def choose_interval_blocks(
    batch: InputBatch, informative_channels: list[int], rng: np.random.Generator
) -> tuple[IntervalBlock, ...]:
    """Return blocks for the values, their first and second differences, and the spectrum."""
    lengths = np.diff(get_sequence_offsets(batch))
    length = int(np.median(lengths))
    fft_length = min(int(lengths.max()), 2 * length, _MAX_FFT_LENGTH)
    channels = np.array(informative_channels or range(batch.values.shape[1]))
    return (
        *(
            IntervalBlock(order, None, *_choose_intervals(max(1, length - order), channels, rng))
            for order in range(3)
        ),
        IntervalBlock(0, fft_length, *_choose_intervals(fft_length // 2 + 1, channels, rng)),
    )


def _choose_intervals(
    length: int, channels: IndexArray, rng: np.random.Generator
) -> tuple[IndexArray, FloatArray, IndexArray]:
    """Sample dyadic intervals that overlap by half, and their statistics.

    Return the `channels`, `bounds` and `columns` of a block for sequences of about `length` steps.
    """
    counts = [2**level for level in range(min(_N_LEVELS, length.bit_length()))]
    bounds = np.concatenate([(np.arange(2 * n - 1)[:, None] + [0, 2]) / (2 * n) for n in counts])
    pairs = np.sort(rng.permutation(len(channels) * len(bounds))[:_MAX_INTERVALS])
    channel_indices, bound_indices = np.divmod(pairs, len(bounds))
    bounds = bounds[bound_indices]
    lengths = np.diff(np.floor(bounds * length)).clip(1)
    columns = np.resize(rng.permutation(np.flatnonzero(lengths >= _MIN_LENGTHS)), _N_FEATURES)
    return channels[channel_indices], bounds, np.sort(columns)


def compute_spectra(batch: InputBatch, fft_length: int) -> InputBatch:
    """Return the amplitude spectrum of each centered sequence, of `fft_length // 2 + 1` steps.

    This is Bartlett's method with zero padding, so a bin has one frequency for any sequence length.
    """
    offsets = get_sequence_offsets(batch).astype(np.int64)
    starts, lengths, n_channels = offsets[:-1], np.diff(offsets), batch.values.shape[1]
    divisors = lengths.astype(np.float32)[:, None]
    means = np.add.reduceat(batch.values, starts) / divisors
    segments = batch.values - means.repeat(lengths, axis=0)
    segment_counts = -(-lengths // fft_length)
    first_segments = segment_counts.cumsum() - segment_counts
    if (lengths % fft_length).any():
        padded = np.zeros((segment_counts.sum() * fft_length, n_channels), np.float32)
        shifts = (first_segments * fft_length - starts).repeat(lengths)
        padded[shifts + np.arange(len(shifts))] = segments
        segments = padded
    amplitudes = np.abs(fft.rfft(segments.reshape(-1, fft_length, n_channels), axis=1))
    if len(amplitudes) > len(lengths):
        amplitudes = np.hypot.reduceat(amplitudes, first_segments)
    amplitudes /= np.sqrt(divisors)[..., None]
    offsets = np.arange(len(lengths) + 1, dtype=np.uintp) * amplitudes.shape[1]
    return InputBatch(batch.name, amplitudes.reshape(-1, n_channels), offsets)
