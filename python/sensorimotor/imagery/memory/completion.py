"""Completion of a partly hidden contour from the remembered scan paths."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from sensorimotor.imagery.memory.paths import (
    N_FIXATIONS,
    Mask,
    ScanPath,
    compute_saccades,
    normalize,
    predict_path,
    resample,
)
from sensorimotor.imagery.memory.shape_memory import MAX_EXAMPLES, LearnedShape, Match

MIN_VISIBLE_FRACTION = 0.35

_ARC_POINTS = 16
_ARC_LENGTHS = N_FIXATIONS * np.geomspace(0.2, 0.98, 20)  # In saccades.
_MAX_HYPOTHESES = 400
_MAX_REFINED_SHAPES = 4
_MAX_REFINED_HYPOTHESES = 2
_GRID_SIZE = 128
_GRID_RADII = 5  # Half of the grid's width, in RMS radii of the visible part.


class _Surroundings:
    """A raster of the occluders, and of the distance to where a contour may run unseen or seen."""

    def __init__(self, visible_points: ScanPath, occluders: list[ScanPath]) -> None:
        self._center = visible_points.mean()
        self._scale = _GRID_SIZE / (2 * _GRID_RADII * visible_points.std())
        image = Image.new("1", (_GRID_SIZE, _GRID_SIZE))
        for occluder in occluders:
            points = (occluder - self._center) * self._scale + _GRID_SIZE / 2 * (1 + 1j)
            ImageDraw.Draw(image).polygon([(p.real, p.imag) for p in points[::3].tolist()], 1)
        self._covered = np.array(image)
        allowed = self._covered.copy()
        allowed[self._get_cells(visible_points)] = True
        self._distances = ndimage.distance_transform_edt(~allowed) / self._scale

    def is_covered(self, points: ScanPath) -> Mask:
        return np.asarray(self._covered[self._get_cells(points)])

    def get_distances(self, points: ScanPath) -> NDArray[np.float64]:
        return np.asarray(self._distances[self._get_cells(points)])

    def _get_cells(self, points: ScanPath) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        scaled = (points - self._center) * self._scale
        rows, columns = (np.array([scaled.imag, scaled.real]) + _GRID_SIZE / 2).astype(np.intp)
        return rows.clip(0, _GRID_SIZE - 1), columns.clip(0, _GRID_SIZE - 1)


def complete_path(
    shapes: Iterable[LearnedShape],
    path: ScanPath,
    visible: Mask,
    occluders: list[ScanPath],
    resolution: float,
    detached_points: ScanPath,
) -> list[tuple[Match, float]]:
    """Fit `shapes` to the `visible` fixations of `path`, with the rest behind `occluders`.

    `detached_points` are visible points of other pieces of the object, as dense as `path`.

    Returns
    -------
    list of (Match, float)
        The best fits with the visible fraction of each completed contour, the closest first.
    """
    start = int(visible.argmin())
    labels, _ = ndimage.label(np.roll(visible, -start))
    longest = np.roll(path, -start)[labels == np.bincount(labels)[1:].argmax() + 1]
    if len(longest) < N_FIXATIONS // 12:
        return []
    arc = resample(longest, _ARC_POINTS, closed=False)
    points = np.append(path[visible], detached_points)
    surroundings = _Surroundings(points, occluders)
    proposals = [(shape, *_propose(shape, arc, points, surroundings)) for shape in shapes]
    visible_length = np.abs(compute_saccades(path)).mean() * len(points)

    results = []
    for shape, hypotheses, _ in sorted(proposals, key=lambda item: item[2])[:_MAX_REFINED_SHAPES]:
        matches = [
            Match(shape, predict_path(initial, path, resolution, visible, surroundings.is_covered))
            for initial in hypotheses
        ]
        best = min(matches, key=lambda match: match.error)
        length = np.abs(compute_saccades(best.prediction.path)).sum()
        results.append((best, float(min(visible_length / length, 1))))
    return sorted(results, key=lambda result: result[0].distance)


@lru_cache(maxsize=32)
def _enumerate_arcs(shape: LearnedShape) -> tuple[NDArray[np.complex64], ScanPath, ScanPath]:
    """Return the normalized arcs of each exemplar, start and length, with their means and radii."""
    stride = 1 if len(shape.exemplars) <= MAX_EXAMPLES else 4
    offsets = np.linspace(0, 1, _ARC_POINTS) * _ARC_LENGTHS[:, None]
    fractions, indices = np.modf(np.arange(0, N_FIXATIONS, stride)[:, None, None] + offsets)
    indices = indices.astype(int).reshape(-1, _ARC_POINTS) % N_FIXATIONS
    exemplars = shape.exemplars.astype(np.complex64)
    steps = compute_saccades(shape.exemplars).astype(np.complex64)[:, indices] * fractions.reshape(
        indices.shape
    ).astype("f")
    arcs = exemplars[:, indices] + steps
    means = arcs.mean(axis=-1)
    arcs -= means[..., None]
    radii = np.linalg.norm(arcs, axis=-1) / np.float32(_ARC_POINTS**0.5)
    return arcs.conj() / radii[..., None], means, radii


def _propose(
    shape: LearnedShape, arc: ScanPath, visible_points: ScanPath, surroundings: _Surroundings
) -> tuple[ScanPath, float]:
    """Return the placements of `shape` that best continue `arc`, and the cost of the first."""
    arcs, means, radii = _enumerate_arcs(shape)
    products = arcs @ normalize(arc).astype(np.complex64) / _ARC_POINTS
    best = np.argpartition(-np.abs(products).ravel(), _MAX_HYPOTHESES)[:_MAX_HYPOTHESES]
    rows, columns = np.unravel_index(best, products.shape)
    factors = products[rows, columns] * arc.std() / radii[rows, columns]
    placements = (shape.exemplars[rows] - means[rows, columns, None]) * factors[
        :, None
    ] + arc.mean()

    arc_errors = np.sqrt(np.maximum(1 - np.abs(products[rows, columns]) ** 2, 0)) * arc.std()
    costs = arc_errors + np.sqrt(np.mean(surroundings.get_distances(placements[:, ::3]) ** 2, 1))
    gaps = np.abs(placements[:, None, ::2] - visible_points[::6, None]).min(axis=2)
    costs = costs + np.sqrt(np.mean(gaps**2, axis=1))
    order = np.argsort(costs)[:_MAX_REFINED_HYPOTHESES]
    return placements[order], float(costs[order[0]])
