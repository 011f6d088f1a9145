"""Scan paths along contours, and the error with which one predicts another.

A path is a closed, counterclockwise sequence of fixations `right + 1j * up`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sensorimotor._utils.validation import FloatArray, IndexArray

type ScanPath = NDArray[np.complex128]
type Mask = NDArray[np.bool_]

N_FIXATIONS = 96

_OVERSAMPLING = 4
_MAX_HARMONIC = 4
# Smooth displacement fields along a path, which absorb the wobble of a drawing.
_WOBBLE_BASIS = np.exp(
    2j
    * np.pi
    * np.outer(np.arange(N_FIXATIONS), range(-_MAX_HARMONIC, _MAX_HARMONIC + 1))
    / N_FIXATIONS
)
_DIRECTION_WEIGHT = 0.08  # Keeps a fixation from matching the far side of a thin limb.
_TURN_SPAN = 4  # Saccades on each side of a fixation that define its turn.
_MIN_TURN_NOISE = np.radians(1.5)


class Prediction(NamedTuple):
    """A remembered path, fitted to an observed one.

    Attributes
    ----------
    path : ndarray of shape (N_FIXATIONS,)
        The predicted fixations.
    errors : ndarray of shape (4,)
        The RMS distance after rotation and scaling; the RMS and the largest distance after a
        smooth deformation too; and the largest unpredicted turn, relative to the usual one.
        Distances are relative to the RMS radius of the path.
    """

    path: ScanPath
    errors: FloatArray


def resample(points: ScanPath, count: int, closed: bool = True) -> ScanPath:
    """Return `count` points at equal distances along the polyline through `points`."""
    if closed:
        points = np.append(points, points[0])
    lengths = np.concatenate([[0], np.abs(np.diff(points)).cumsum()])
    positions = np.linspace(0, lengths[-1], count, endpoint=not closed)
    return np.asarray(np.interp(positions, lengths, points))


def plan_scan_path(contour: ScanPath) -> ScanPath:
    """Return `N_FIXATIONS` equidistant fixations along a closed `contour` of any direction."""
    if compute_signed_area(contour) < 0:
        contour = contour[::-1]
    # Smoothing first keeps a ragged part from receiving more fixations.
    dense = resample(contour, _OVERSAMPLING * N_FIXATIONS)
    return resample(smooth_path(dense, 0.5 * _OVERSAMPLING), N_FIXATIONS)


def smooth_path(path: ScanPath, std: float) -> ScanPath:
    """Apply a cyclic Gaussian filter, with `std` in fixations."""
    gains = np.exp(-2 * (np.pi * std * np.fft.fftfreq(len(path))) ** 2)
    return np.fft.ifft(np.fft.fft(path) * gains)


def compute_signed_area(path: ScanPath) -> float:
    return float((path.conj() * np.roll(path, -1)).imag.sum() / 2)


def compute_saccades(path: ScanPath) -> ScanPath:
    return np.concatenate([path[..., 1:], path[..., :1]], axis=-1) - path


def normalize(paths: ScanPath) -> ScanPath:
    """Center each path on the last axis, and scale it to an RMS radius of 1."""
    centered = paths - paths.mean(axis=-1, keepdims=True)
    return np.asarray(centered / np.maximum(centered.std(axis=-1, keepdims=True), 1e-12))


def align_paths(exemplars: ScanPath, path: ScanPath) -> tuple[ScanPath, FloatArray]:
    """Fit each of the normalized `exemplars` to `path` over all starts, rotations and scales.

    Returns
    -------
    aligned : ndarray of shape (n_exemplars, N_FIXATIONS)
    correlations : ndarray of shape (n_exemplars,)
        From 0 to 1.
    """
    spectra = np.fft.fft(exemplars).conj() * np.fft.fft(normalize(path))
    products = np.fft.ifft(spectra) / N_FIXATIONS
    rows, shifts = np.arange(len(exemplars)), np.abs(products).argmax(axis=1)
    best = products[rows, shifts]
    rolled = exemplars[rows[:, None], (np.arange(N_FIXATIONS) - shifts[:, None]) % N_FIXATIONS]
    rotations = np.exp(1j * np.angle(best))[:, None]
    return path.mean() + path.std() * rotations * rolled, np.abs(best)


def predict_path(
    initial: ScanPath,
    path: ScanPath,
    resolution: float = 0.0,
    visible: Mask | None = None,
    is_covered: Callable[[ScanPath], Mask] | None = None,
) -> Prediction:
    """Refine the fit of a remembered path to the observed `path`, and measure its errors.

    Parameters
    ----------
    initial, path : ndarray of shape (N_FIXATIONS,)
        The roughly aligned remembered path, and the observed one.
    resolution : float, default=0
        Size of a pixel. Detail below it is not compared.
    visible : ndarray of shape (N_FIXATIONS,), optional
        Which fixations of `path` are on the object's own contour. All by default.
    is_covered : callable, optional
        Returns which predicted fixations are behind another object, and so cannot be wrong.
    """
    radius, amplitude = initial.std(), np.abs(compute_saccades(path)).mean()
    std = max(0.8, 1.6 * resolution / amplitude)
    rows = np.arange(N_FIXATIONS) if visible is None else np.flatnonzero(visible)
    initial_std = std * amplitude / np.abs(compute_saccades(initial)).mean()
    # The observed path is already blurred by about a pixel.
    predicted = smooth_path(initial, np.hypot(initial_std, 0.8 * resolution / amplitude)) / radius
    observed = smooth_path(path, std) / radius

    def measure_distances(candidate: ScanPath) -> FloatArray:
        distances = np.abs(_project(candidate, observed)[1])
        if is_covered is not None:
            distances = distances[~is_covered(candidate * radius)]
        return np.concatenate([np.abs(_project(observed, candidate)[1][rows]), distances])

    for _ in range(2 if visible is None else 4):
        basis = np.column_stack([np.ones(N_FIXATIONS), predicted - predicted.mean()])
        predicted = _fit_displacement(predicted, observed, rows, basis, 0.01)
    rigid, rigid_distances = predicted, measure_distances(predicted)
    for _ in range(2):
        predicted = _fit_displacement(predicted, observed, rows, _WOBBLE_BASIS, 0.06)
    distances = measure_distances(predicted)
    turn_noise = _MIN_TURN_NOISE + 0.5 * resolution / (_TURN_SPAN * amplitude)
    errors = [
        np.sqrt(np.mean(rigid_distances**2)),
        np.sqrt(np.mean(distances**2)),
        distances.max(),
        _measure_surprise(rigid, observed, visible, turn_noise),
    ]
    return Prediction(rigid * radius, np.array(errors))


def _project(points: ScanPath, path: ScanPath) -> tuple[IndexArray, ScanPath, ScanPath]:
    """Return the nearest saccade of `path` to each point, the offset from it, and its direction."""
    saccades = compute_saccades(path)
    lengths = np.maximum(np.abs(saccades), 1e-12)
    tangents, directions = saccades / lengths, compute_saccades(points)
    directions /= np.maximum(np.abs(directions), 1e-12)
    # One matrix product gives the squared distances to the midpoints, less a constant per row.
    midpoints = path + saccades / 2
    queries = np.array([points, _DIRECTION_WEIGHT * directions]).T.copy().view(float)
    keys = np.array([midpoints, _DIRECTION_WEIGHT * tangents]).T.copy().view(float)
    nearest = (np.abs(midpoints) ** 2 / 2 - queries @ keys.T).argmin(axis=1)

    candidates = (nearest[:, None] + np.arange(-2, 3)) % N_FIXATIONS
    local = (points[:, None] - path[candidates]) * tangents[candidates].conj()
    local -= np.minimum(np.maximum(local.real, 0), lengths[candidates])
    best = np.arange(len(points)), np.abs(local).argmin(axis=1)
    indices = candidates[best]
    return indices, local[best] * tangents[indices], tangents[indices]


def _fit_displacement(
    predicted: ScanPath, observed: ScanPath, rows: IndexArray, basis: ScanPath, damping: float
) -> ScanPath:
    """Move `predicted` within the span of `basis`, by one point-to-line Gauss-Newton step."""
    indices, offsets, tangents = _project(observed, predicted)
    indices, offsets, tangents = indices[rows], offsets[rows], tangents[rows]
    distances = np.abs(offsets)
    normals = np.where(distances > 1e-9, offsets / np.maximum(distances, 1e-9), 1j * tangents)
    slopes = basis[indices] * normals.conj()[:, None]
    design = np.hstack([slopes.real, -slopes.imag])
    regularizer = damping * len(rows) * np.eye(design.shape[1])
    real, imaginary = np.split(
        np.linalg.solve(design.T @ design + regularizer, distances @ design), 2
    )
    return np.asarray(predicted + basis @ (real + 1j * imaginary))


def _compute_turns(path: ScanPath) -> FloatArray:
    ahead, behind = np.roll(path, -_TURN_SPAN) - path, path - np.roll(path, _TURN_SPAN)
    return np.asarray(np.angle(ahead * behind.conj()))


def _measure_surprise(
    predicted: ScanPath, observed: ScanPath, visible: Mask | None, min_noise: float
) -> float:
    """Return the largest turn error where `predicted` is smooth, over the 70th percentile of those.

    A sketch has such errors everywhere. A precise drawing with one extra corner has one.
    """
    turns = _compute_turns(predicted)
    span = 2 * _TURN_SPAN - 1
    variations = ndimage.maximum_filter1d(turns, span, mode="wrap")
    variations -= ndimage.minimum_filter1d(turns, span, mode="wrap")
    indices = _project(observed, predicted)[0]
    is_smooth = variations[indices] < np.radians(25)
    if visible is not None:
        is_smooth &= ndimage.minimum_filter1d(visible, 2 * _TURN_SPAN + 3, mode="wrap")
    errors = np.abs(_compute_turns(observed) - turns[indices])[is_smooth]
    if len(errors) < N_FIXATIONS // 8:
        return 0.0
    usual_error = np.sort(errors)[int(0.7 * len(errors))] + min_noise
    return float(errors.max() / usual_error)
