"""k-means++ restarts, for maps so small that each unit is meant to be a cluster.

Annealing often leaves two units in one cluster and one unit between two others, and the batch rule
cannot leave that local minimum.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from sensorimotor._engine import Map
from sensorimotor._utils.parallel import limit_blas_threads
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._metric import densify_rows, embed_rows, normalize_codebook, scale_features
from sensorimotor.maps._training.batch import BatchTrainer, plan_epochs
from sensorimotor.maps._training.initialization import draw_subsample
from sensorimotor.maps._training.sigma import MIN_SIGMA

MAX_RESTART_UNITS = 64

_N_RESTARTS, _N_RESTART_EPOCHS = 4, 3
_FINAL_FRACTION = 0.2
# A restart has no order along the lattice but what it inherits, so it must be clearly better.
_MAX_RELATIVE_ERROR = 0.9


def _compute_loss(map: Map, rows: Dataset) -> float:
    """Return the mean distance `d` to the BMU, which the batch rule minimizes."""
    batch = rows.load_all()
    return float(np.average(rows.backend.find_bmus(map, batch)[1], weights=batch.sample_weight))


@limit_blas_threads()
def train_with_restarts(trainer: BatchTrainer, dataset: Dataset) -> None:
    """Run all stages of `trainer`. Before the last few, switch to a better restart, if any."""
    # Only these small maps need sklearn.cluster, which is slow to import.
    from sklearn.cluster import kmeans_plusplus

    trainer.anneal_sigma(trainer.plan.n_stages - int(_FINAL_FRACTION * trainer.plan.n_stages))
    weights = trainer.backend.move_to_host(trainer.map.weights)
    map = trainer.map._replace(weights=weights)
    values, probabilities = draw_subsample(map, dataset)
    if trainer.n_remaining and values.shape[0] >= len(weights):
        rows = replace(
            dataset.create_subset(values), sample_weight=probabilities, allow_missing=False
        )
        points, units = scale_features(map, values), embed_rows(map, weights)
        points = points if issparse(points) else points - points[0]
        max_error = _MAX_RELATIVE_ERROR * _compute_loss(trainer.map, rows)
        schedule = trainer.schedule._replace(sigma=(MIN_SIGMA, MIN_SIGMA))
        for seed in range(_N_RESTARTS):
            _, indices = kmeans_plusplus(
                points, len(weights), sample_weight=probabilities, random_state=seed
            )
            centers = normalize_codebook(map, densify_rows(values[indices]))
            # Give each center the index of a nearby annealed unit, to keep the lattice's order.
            _, order = linear_sum_assignment(cdist(units, embed_rows(map, centers), "sqeuclidean"))
            map = map._replace(weights=centers[order].astype(weights.dtype))
            restart = BatchTrainer(
                trainer.backend, map, plan_epochs(rows, _N_RESTART_EPOCHS), schedule
            )
            restart.run_remaining_stages()
            if (error := _compute_loss(restart.map, rows)) < max_error:
                max_error = error
                trainer.replace_map(restart.map._replace(weights=restart.export_result()[0]))
    trainer.run_remaining_stages()
