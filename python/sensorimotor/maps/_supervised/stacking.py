"""A weighted mean of ridge regressions, each on one block of the features."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np
from scipy.optimize import nnls

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._supervised.ridge import RidgeProblem, RidgeSolution

# The prior weight of the maps. The interval blocks share the remainder.
_MAP_PRIOR = 2 / 3
# With this many validation cases, the fitted weights count as much as the prior.
_PRIOR_CASES = 64
_N_FOLDS = 4
# Time is cubic in the smaller of a block's dimensions, so above _MAX_JOINT_CASES the map features
# are split into blocks of at most _MAX_BLOCK_FEATURES.
_MAX_JOINT_CASES = 2048
_MAX_BLOCK_FEATURES = 1536


def solve_stacked_ridge(
    validation_features: FloatArray,
    other_chunks: Iterable[tuple[IndexArray, FloatArray]],
    validation_indices: IndexArray,
    targets: FloatArray,
    weights: FloatArray,
    block_sizes: list[int],
) -> RidgeSolution:
    """Regress `targets` on each block of columns, and weight the blocks by their held-out outputs.

    The first block holds the map features. `other_chunks` yields the indices and features of the
    rows other than `validation_indices`, which are read once and not stored.
    """
    n_map_features, n_interval_blocks = block_sizes[0], len(block_sizes) - 1
    is_joint = len(targets) <= _MAX_JOINT_CASES
    n_map_blocks = 1 if is_joint else -(-n_map_features // _MAX_BLOCK_FEATURES)
    # With a stride, each block has features of every map.
    blocks = [slice(start, n_map_features, n_map_blocks) for start in range(n_map_blocks)]
    blocks += [slice(start, stop) for start, stop in pairwise(accumulate(block_sizes))]
    problems = [
        RidgeProblem(validation_features[:, block], validation_indices, targets, weights)
        for block in blocks
    ]
    for indices, features in other_chunks:
        for problem, block in zip(problems, blocks, strict=True):
            problem.add_rows(features[:, block], indices)
    # Interval blocks gain almost nothing from the refit.
    solutions = [problem.solve(index < n_map_blocks) for index, problem in enumerate(problems)]
    coefs, intercepts, outputs = zip(*solutions, strict=True)

    counts = np.array([n_map_blocks, n_interval_blocks])
    prior = np.repeat([_MAP_PRIOR, 1 - _MAP_PRIOR] / counts, counts)
    block_outputs = np.stack(outputs, axis=-1)
    row_targets, row_weights = targets[validation_indices], weights[validation_indices]
    block_weights = _fit_block_weights(block_outputs, row_targets, row_weights, prior)
    # Block weights that have seen a row would make its output optimistic.
    held_out_outputs, folds = np.empty_like(row_targets), np.arange(len(row_targets)) % _N_FOLDS
    for is_held_out in folds == np.arange(_N_FOLDS)[:, None]:
        fold_weights = _fit_block_weights(
            block_outputs, row_targets, row_weights * ~is_held_out, prior
        )
        held_out_outputs[is_held_out] = block_outputs[is_held_out] @ fold_weights
    coef = np.empty((targets.shape[1], validation_features.shape[1]))
    for block, block_weight, block_coef in zip(blocks, block_weights, coefs, strict=True):
        coef[:, block] = block_weight * block_coef
    return RidgeSolution(coef, block_weights @ intercepts, held_out_outputs)


def _fit_block_weights(
    outputs: FloatArray, targets: FloatArray, weights: FloatArray, prior: FloatArray
) -> FloatArray:
    """Return a mean of `prior` and the normalized non-negative least-squares weights of `outputs`.

    `outputs` has shape `(n_rows, n_targets, n_blocks)`.
    """
    if not weights.any():
        return prior
    mean, roots = weights @ targets / weights.sum(), np.sqrt(weights)[:, None]
    design = (outputs - mean[:, None]) * roots[..., None]
    fitted = nnls(design.reshape(-1, len(prior)), ((targets - mean) * roots).ravel())[0]
    if not fitted.any():
        return prior
    effective_count = weights.sum() ** 2 / (weights @ weights)
    fraction = effective_count / (effective_count + _PRIOR_CASES)
    return np.asarray(fraction * fitted / fitted.sum() + (1 - fraction) * prior)
