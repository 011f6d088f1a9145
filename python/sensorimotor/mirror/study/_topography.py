"""Metrics for the paper's qualitative claims about map topography and unit types."""

import numpy as np

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps import MergeSOM
from sensorimotor.mirror.data import GraspData
from sensorimotor.mirror.measures import (
    SELECTIVITY_THRESHOLD,
    Census,
    apply_per_view,
    get_second_half,
)
from sensorimotor.mirror.system import MirrorSystem

_REACHING_STEP_COUNT = 5


def compute_explained_variance(coordinates: FloatArray, labels: IndexArray) -> float:
    """Return the adjusted R² of `(n_samples, 2)` coordinates grouped by `(n_samples,)` labels."""
    n_samples = len(coordinates)
    total_squares = coordinates.var(axis=0).sum() * n_samples
    if total_squares == 0:
        return 0.0
    groups = [coordinates[labels == label] for label in np.unique(labels)]
    within_squares = sum(group.var(axis=0).sum() * len(group) for group in groups)
    within_variance = within_squares / (n_samples - len(groups))
    return float(1 - within_variance / (total_squares / (n_samples - 1)))


def _compute_centroids(som: MergeSOM, bmu_sequences: list[IndexArray]) -> FloatArray:
    """Return the mean BMU position in each sequence's second half, of shape `(n_sequences, 2)`."""
    positions = som.unit_positions_
    return np.array([positions[get_second_half(bmus)].mean(axis=0) for bmus in bmu_sequences])


def measure_topography(system: MirrorSystem, data: GraspData) -> dict[str, float]:
    """Return the variance of BMU position that view and grasp explain on each phase A map."""
    _, grasp_labels = np.unique(data.grasps, return_inverse=True)
    centroids_by_view = [
        _compute_centroids(system.stsp_, bmus) for bmus in apply_per_view(system.perceive, data)
    ]
    stsp_centroids, n_views = np.concatenate(centroids_by_view), len(centroids_by_view)
    view_labels = np.repeat(np.arange(n_views), len(data))
    within_view = [compute_explained_variance(xy, grasp_labels) for xy in centroids_by_view]
    f5_centroids = _compute_centroids(system.f5_, system.execute(data.motor))
    return {
        "stsp_by_view": compute_explained_variance(stsp_centroids, view_labels),
        "stsp_by_grasp": compute_explained_variance(stsp_centroids, np.tile(grasp_labels, n_views)),
        "stsp_by_grasp_within_view": float(np.mean(within_view)),
        "f5_by_grasp": compute_explained_variance(f5_centroids, grasp_labels),
    }


def measure_unit_types(system: MirrorSystem, census: Census, data: GraspData) -> dict[str, float]:
    """Return statistics of invariant, two-view and reaching units.

    `data` must have four views, ordered by azimuth. A fraction is omitted if it has no units.
    """
    is_invariant = np.asarray(census.views.all(axis=1))
    grasp_hits = census.wins.sum(axis=(1, 3))
    total_hits = grasp_hits.sum(axis=1)
    is_selective = grasp_hits.max(axis=1) >= SELECTIVITY_THRESHOLD * total_hits
    covered_grasps = set(grasp_hits[is_invariant & is_selective].argmax(axis=1))
    measures = {"grasps_with_invariant_units": float(len(covered_grasps))}

    two_view_masks = census.views[census.views.sum(axis=1) == 2]
    if len(two_view_masks):
        # Opposite pairs are (0, 2) and (1, 3), so views 0 and 2 are both set or both clear.
        is_opposite = two_view_masks[:, 0] == two_view_masks[:, 2]
        measures["opposite_share_of_two_view_units"] = float(np.mean(is_opposite))

    reaching_hits = np.zeros(len(total_hits))
    for bmu_sequences in apply_per_view(system.observe, data):
        for bmus in bmu_sequences:
            np.add.at(reaching_hits, bmus[:_REACHING_STEP_COUNT], 1)
    is_reaching = census.mirror & (reaching_hits > total_hits / 2)
    if is_reaching.any():
        measures["invariant_share_of_reaching_units"] = float(is_invariant[is_reaching].mean())
    return measures
