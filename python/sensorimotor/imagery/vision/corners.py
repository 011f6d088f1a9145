"""Subpixel corner detection for convex polygons."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sensorimotor._utils.validation import FloatArray
from sensorimotor.imagery._reasons import Reason, RecognitionError
from sensorimotor.imagery.shapes.geometry import compute_polygon_area, roll_to_next
from sensorimotor.imagery.vision.blobs import Blob

_HARRIS_BLOCK_PX = 5
_HARRIS_K = 0.03  # Low enough to detect the obtuse corners of a hexagon.
_SUPPRESSION_RADIUS_PX = 4
_MIN_HARRIS_RESPONSE = 1.5e-4  # For a coverage image, which always has full contrast.

# Edges are sampled along their middle section, because blur rounds the corners.
_EDGE_FRACTIONS = np.linspace(0.2, 0.8, 13)
_NORMAL_OFFSETS_PX = np.arange(-5.0, 6.0)
# Linear least squares for a line, parameterized by its offsets at the two ends of the edge.
_LINE_DESIGN_MATRIX = np.column_stack([1 - _EDGE_FRACTIONS, _EDGE_FRACTIONS])
_LINE_PSEUDOINVERSE = np.linalg.pinv(_LINE_DESIGN_MATRIX)

# Acceptance criteria for a polygon.
MIN_AREA_PX2 = 150
_MAX_CORNERS = 12
_RESIDUAL_ATOL_PX = 0.3
_RESIDUAL_RTOL = 0.01
_AREA_RTOL = 0.05
_MIN_TURN_SINE = 0.2
_MIN_CORNER_PROMINENCE = 0.15


def find_corners(blob: Blob) -> FloatArray:
    """Locate corners with the Harris detector, then refine them by fitting lines to the edges.

    Parameters
    ----------
    blob : Blob

    Returns
    -------
    ndarray of shape (n_corners, 2)
        Image coordinates `(x, y)`, counterclockwise.

    Raises
    ------
    RecognitionError
        If `blob` is truncated, is too small, or is not a filled convex polygon.
    """
    area = float(blob.coverage.sum())
    if blob.truncated:
        raise RecognitionError(Reason.TRUNCATED_OBJECT)
    if area < MIN_AREA_PX2:
        raise RecognitionError(Reason.TOO_SMALL)
    corners = _find_harris_peaks(blob.coverage)
    if not 3 <= len(corners) <= _MAX_CORNERS:
        raise RecognitionError(Reason.NO_CORNERS)

    right, down = (corners - (blob.center_px - blob.origin_px)).T
    corners = corners[np.argsort(np.arctan2(-down, right))]
    for _ in range(2):
        corners, edges_are_straight = _refine_corners(blob.coverage, corners)

    if not edges_are_straight or abs(compute_polygon_area(corners) - area) > _AREA_RTOL * area:
        raise RecognitionError(Reason.NOT_POLYGON)
    if _compute_corner_prominence(blob.coverage, corners, area) < _MIN_CORNER_PROMINENCE:
        raise RecognitionError(Reason.ROUND)
    return corners + blob.origin_px


def _find_harris_peaks(coverage: NDArray[np.float32]) -> FloatArray:
    """Return the (n_peaks, 2) local maxima of the Harris response."""
    # Sobel derivatives, scaled by 1/4. Slicing is several times faster than `ndimage.sobel`.
    smooth_y = coverage[:-2] + 2 * coverage[1:-1] + coverage[2:]
    smooth_x = coverage[:, :-2] + 2 * coverage[:, 1:-1] + coverage[:, 2:]
    dx, dy = (smooth_y[:, 2:] - smooth_y[:, :-2]) / 4, (smooth_x[2:] - smooth_x[:-2]) / 4
    products = np.array([dx * dx, dx * dy, dy * dy])
    xx, xy, yy = ndimage.uniform_filter(products, _HARRIS_BLOCK_PX, axes=(1, 2))
    response = xx * yy - xy * xy - _HARRIS_K * (xx + yy) ** 2

    rows, columns = np.nonzero(response > _MIN_HARRIS_RESPONSE)
    points, values = np.column_stack([columns, rows]) + 1.0, response[rows, columns]
    peaks: list[FloatArray] = []
    while len(values) and len(peaks) <= _MAX_CORNERS:
        index = values.argmax()
        (x, y), radius = points[index].astype(int) - 1, _SUPPRESSION_RADIUS_PX
        window = response[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
        if values[index] == window.max():
            peaks.append(points[index])
        is_distant = np.abs(points - points[index]).max(axis=1) > radius
        points, values = points[is_distant], values[is_distant]
    return np.reshape(peaks, (-1, 2))


def _refine_corners(coverage: NDArray[np.float32], corners: FloatArray) -> tuple[FloatArray, bool]:
    """Fit a line to each edge. Return the intersections, and whether all residuals are small."""
    edges = roll_to_next(corners) - corners
    lengths = np.hypot(*edges.T)
    normals = edges[:, ::-1] * (-1, 1) / lengths[:, None]
    edge_points = corners[:, None] + _EDGE_FRACTIONS[:, None] * edges[:, None]
    sample_points = edge_points[:, :, None] + _NORMAL_OFFSETS_PX[:, None] * normals[:, None, None]
    profiles = _sample_bilinear(coverage, sample_points.reshape(-1, len(_NORMAL_OFFSETS_PX), 2))
    # The integral of coverage along the outward normal locates the edge.
    offsets = profiles.sum(axis=1).reshape(len(corners), -1) - len(_NORMAL_OFFSETS_PX) / 2
    end_offsets = offsets @ _LINE_PSEUDOINVERSE.T
    residuals = np.sqrt(np.mean((offsets - end_offsets @ _LINE_DESIGN_MATRIX.T) ** 2, axis=1))

    origins = corners + end_offsets[:, :1] * normals
    directions = edges + (end_offsets[:, 1:] - end_offsets[:, :1]) * normals
    determinants = _cross_2d(roll_to_next(directions), directions)
    if (determinants < _MIN_TURN_SINE * lengths * roll_to_next(lengths)).any():
        raise RecognitionError(Reason.NOT_CONVEX)
    scales = _cross_2d(roll_to_next(directions), roll_to_next(origins) - origins) / determinants
    edges_are_straight = bool((residuals < _RESIDUAL_ATOL_PX + _RESIDUAL_RTOL * lengths).all())
    return origins + scales[:, None] * directions, edges_are_straight


def _compute_corner_prominence(
    coverage: NDArray[np.float32], corners: FloatArray, area: float
) -> float:
    """Return the coverage toward corners minus that toward edges, on a circle of equal `area`.

    This rejects a small disk, on which noise creates Harris peaks joined by nearly straight arcs.
    """
    center = corners.mean(axis=0)
    midpoints = (corners + roll_to_next(corners)) / 2
    directions = np.array([corners, midpoints]) - center
    scales = np.sqrt(area / np.pi / np.square(directions).sum(axis=-1, keepdims=True))
    circle_points = center + directions * scales
    corner_coverage, edge_coverage = _sample_bilinear(coverage, circle_points).mean(axis=1)
    return float(corner_coverage - edge_coverage)


def _sample_bilinear(coverage: NDArray[np.float32], pixels: FloatArray) -> FloatArray:
    """Interpolate `coverage` at `pixels` of shape (n, m, 2). The result has shape (n, m)."""
    return ndimage.map_coordinates(coverage, np.moveaxis(pixels, -1, 0)[::-1], float, order=1)


def _cross_2d(first: FloatArray, second: FloatArray) -> FloatArray:
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]
