"""Turns recordings into the maps' training input: repair, normalization, blends and scaling."""

import logging

import numpy as np

from sensorimotor._utils.validation import FloatArray, validate_bool, validate_integer
from sensorimotor.mirror._observation import FrameNormalizer
from sensorimotor.mirror._preprocessing import (
    FeatureScaler,
    balance_feature_range,
    compute_feature_range,
)
from sensorimotor.mirror.recipes import Recipe
from sensorimotor.mirror.views import augment_views

_LOGGER = logging.getLogger("sensorimotor")
_MAX_BLENDS = 1000
_CENTRAL_QUANTILES = (0.1, 0.9)
# A gap of this many central ranges separates outliers from the data. Movement leaves no such gap.
_OUTLIER_GAP_FACTOR = 3
_MIN_OUTLIER_SAMPLE_SIZE = 50


def prepare_motor(motor: list[FloatArray], recipe: Recipe) -> tuple[list[FloatArray], FloatArray]:
    """Return the scaled movements, and the range of each joint.

    Missing values are interpolated in time. A joint absent from a whole movement gets its mean.
    """
    if validate_bool("normalize", recipe.normalize):
        motor = mask_outliers("motor", motor)
    motor = _fill_with_means("motor", list(map(interpolate_steps, motor)))
    feature_range = compute_feature_range(np.concatenate(motor), axis=0)
    return list(map(FeatureScaler(feature_range).scale, motor)), feature_range


def prepare_visual(
    visual: list[FloatArray], recipe: Recipe, rng: np.random.Generator
) -> tuple[list[FloatArray], FrameNormalizer | None, FloatArray]:
    """Return each movement's scaled views and blends, the normalizer if any, and the range."""
    n_blends = validate_integer("blends", recipe.blends, min_value=0, max_value=_MAX_BLENDS)
    if normalize := validate_bool("normalize", recipe.normalize):
        visual = mask_outliers("visual", visual)
    visual, normalizer = _fill_visual(visual, normalize)

    def blend_views(movements: list[FloatArray]) -> list[FloatArray]:
        return [augment_views(views, n_blends, rng) for views in movements]

    # Blending is linear in pixels, so it precedes normalization unless each view has its own range.
    blends_first = normalizer is not None and not recipe.scale_per_view
    if blends_first:
        visual = blend_views(visual)
    if normalizer:
        visual = [np.array(list(map(normalizer.normalize_sequence, views))) for views in visual]
    axis = 1 if recipe.scale_per_view else (0, 1)
    feature_range = compute_feature_range(np.concatenate(visual, axis=1), axis)
    if normalizer:
        feature_range = balance_feature_range(feature_range)
    visual = list(map(FeatureScaler(feature_range).scale, visual))
    return visual if blends_first else blend_views(visual), normalizer, feature_range


def mask_outliers(name: str, arrays: list[FloatArray]) -> list[FloatArray]:
    """Replace with NaN the values that a wide gap separates from the rest, such as -999."""
    samples = np.concatenate([array.reshape(-1, array.shape[-1]) for array in arrays])
    columns = [np.sort(column[~np.isnan(column)]) for column in samples.T]
    central_ranges = [
        np.quantile(column, _CENTRAL_QUANTILES) if len(column) else np.zeros(2)
        for column in columns
    ]
    # The widest feature sets the gap, because a joint may rest in most movements.
    min_gap = _OUTLIER_GAP_FACTOR * np.ptp(central_ranges, axis=1).max()
    if min_gap == 0 or len(samples) < _MIN_OUTLIER_SAMPLE_SIZE:
        return arrays
    low, high = np.full((2, len(columns)), [[-np.inf], [np.inf]])
    for index, (column, central_range) in enumerate(zip(columns, central_ranges, strict=True)):
        gaps = np.flatnonzero(np.diff(column) > min_gap)
        starts, ends = column[gaps], column[gaps + 1]
        low[index] = ends[ends <= central_range[0]].max(initial=-np.inf)
        high[index] = starts[starts >= central_range[1]].min(initial=np.inf)
    outliers = samples[(samples < low) | (samples > high)]
    if len(outliers) == 0:
        return arrays
    _LOGGER.warning(
        "%s has %d values far outside the range of the others, such as %g; they count as missing",
        *(name, len(outliers), outliers[0]),
    )
    return [np.where((array < low) | (array > high), np.nan, array) for array in arrays]


def _fit_normalizer(visual: list[FloatArray]) -> FrameNormalizer | None:
    """Return a normalizer, or None if the frames cannot be the keypoints of a body."""
    frames = np.concatenate(visual, axis=1).reshape(-1, visual[0].shape[-1])
    if not FrameNormalizer.supports(frames.shape[1]):
        return None
    normalizer = FrameNormalizer.fit(frames)
    return None if normalizer.find_collapsed(frames).mean() > 0.5 else normalizer


def _fill_visual(
    visual: list[FloatArray], normalize: bool
) -> tuple[list[FloatArray], FrameNormalizer | None]:
    """Fill in missing coordinates, and fit a normalizer if `normalize` and the frames allow it.

    A coordinate is interpolated in time. If it is absent from a whole sequence, the normalizer
    estimates it from the other keypoints.
    """
    normalizer = _fit_normalizer(visual) if normalize else None
    if normalizer:
        visual = [
            np.where(normalizer.find_collapsed(views)[..., None], np.nan, views) for views in visual
        ]
    filled = []
    for index, views in enumerate(visual):
        if np.isnan(views).any():
            for view in np.flatnonzero(np.isnan(views).all(axis=(1, 2)))[:1]:
                raise ValueError(
                    f"visual[{index}] has NaN or coincident keypoints at every step of view {view}"
                )
            views = np.array(list(map(interpolate_steps, views)))
            if normalizer:
                views = np.apply_along_axis(normalizer.complete, -1, views)
        filled.append(views)
    return _fill_with_means("visual", filled), normalizer


def interpolate_steps(sequence: FloatArray) -> FloatArray:
    """Fill each feature's NaN linearly from its other steps, if it has any."""
    is_missing = np.isnan(sequence)
    filled = sequence.copy()
    for feature in np.flatnonzero(is_missing.any(axis=0) & ~is_missing.all(axis=0)):
        steps = np.flatnonzero(~is_missing[:, feature])
        filled[:, feature] = np.interp(np.arange(len(sequence)), steps, sequence[steps, feature])
    return filled


def _fill_with_means(name: str, arrays: list[FloatArray]) -> list[FloatArray]:
    samples = np.concatenate([array.reshape(-1, array.shape[-1]) for array in arrays])
    is_missing = np.isnan(samples)
    if not is_missing.any():
        return arrays
    for feature in np.flatnonzero(is_missing.all(axis=0))[:1]:
        raise ValueError(f"{name} has NaN at every step of feature {feature}")
    means = np.nanmean(samples, axis=0)
    return [np.where(np.isnan(array), means, array) for array in arrays]
