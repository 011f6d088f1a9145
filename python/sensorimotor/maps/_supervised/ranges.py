"""The range of each feature that the linear model sees."""

from typing import Any, NamedTuple, Self

import numpy as np

from sensorimotor._utils.validation import FloatArray, validate_finite_array

_MAX_SAMPLED_ROWS = 256
# An interval statistic is clipped to a random range that holds this fraction of the cases. The
# ramps of a statistic then combine into a nonlinear function, as the splits of a forest do.
_RAMP_FRACTION = 0.4
_MIN_MAP_WIDTH, _MIN_RAMP_WIDTH = 1e-3, 1e-6


class FeatureRanges(NamedTuple):
    """The affine map of each feature's range to `[0, 1]`, as float32 of shape `(n_features,)`."""

    starts: FloatArray
    scales: FloatArray

    def scale_in_place(self, features: FloatArray) -> None:
        """Scale `features` of shape `(n_rows, n_features)`, and clip them to `[0, 1]`."""
        features -= self.starts
        features *= self.scales
        features.clip(0, 1, out=features)

    def to_state(self) -> dict[str, Any]:
        """Return the "ranges" of a saved file."""
        return {"starts": self.starts, "scales": self.scales}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_features: int) -> Self:
        """Invert `to_state`."""
        arrays = (
            validate_finite_array(key, state[key], n_features) for key in ("starts", "scales")
        )
        return cls(*(array.astype(np.float32) for array in arrays))


def fit_feature_ranges(
    features: FloatArray, n_map_features: int, max_z_score: float, rng: np.random.Generator
) -> FeatureRanges:
    """Choose ranges from shuffled rows, whose interval statistics follow their map features.

    A map feature's range extends `max_z_score` standard deviations from its mean.
    """
    map_features, statistics = np.split(features[:_MAX_SAMPLED_ROWS], [n_map_features], axis=1)
    radii = max_z_score * map_features.std(axis=0) + _MIN_MAP_WIDTH
    n_rows, n_statistics = statistics.shape
    quantiles = rng.uniform(0, 1 - _RAMP_FRACTION, n_statistics)
    ranks = np.floor(quantiles * (n_rows - 1)), np.ceil((quantiles + _RAMP_FRACTION) * (n_rows - 1))
    sorted_statistics = np.sort(np.ascontiguousarray(statistics.T))
    lows, highs = sorted_statistics[np.arange(n_statistics), np.array(ranks, np.int64)]
    return FeatureRanges(
        np.concatenate([map_features.mean(axis=0) - radii, lows]),
        1 / np.concatenate([2 * radii, highs - lows + _MIN_RAMP_WIDTH]),
    )
