"""Kohonen's self-organizing map, for independent samples."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from sensorimotor._engine import Map, TrainingResult
from sensorimotor._engine.backend import Backend
from sensorimotor._utils.validation import (
    BoolArray,
    IndexArray,
    RandomStateLike,
    validate_bool,
    validate_choice,
)
from sensorimotor.maps._base import BaseMap
from sensorimotor.maps._data import Dataset, attach_sample_weight, create_row_dataset
from sensorimotor.maps._estimator import update_atomically
from sensorimotor.maps._imputation.imputer import Imputer, fit_imputer
from sensorimotor.maps._imputation.soft_assignment import estimate_from_units
from sensorimotor.maps._metric import ANGULAR_METRICS
from sensorimotor.maps._missing import EstimateCallback, exclude_empty_rows
from sensorimotor.maps._trainable import Endpoints, OptionalEndpoints
from sensorimotor.maps._training.batch import BatchPlan, plan_epochs
from sensorimotor.maps._training.minibatch import is_minibatch_preferred, plan_minibatches
from sensorimotor.maps._training.rare_groups import label_rows
from sensorimotor.maps._training.restarts import MAX_RESTART_UNITS, train_with_restarts
from sensorimotor.maps._training.sigma import (
    MIN_SIGMA,
    SMOOTH_SIGMA,
    draw_validation_rows,
    train_with_tuned_sigma,
)

_DEFAULT_BATCH_EPOCHS = 30
_MAX_QUANTIZER_UNITS = 8
_N_SETTLING_STAGES = 3
_MAX_MEDIAN_BYTES = 1 << 32


class SOM(BaseMap):
    """A self-organizing map (Kohonen map) for data of shape `(n_samples, n_features)`.

    It takes the parameters of `MergeSOM`, except `alpha` and `beta`. Those below are new or have
    a different default.

    Parameters
    ----------
    metric : {"euclidean", "cosine", "correlation", "manhattan"}
        The distance between a sample and a codebook vector. Each has the update that minimizes it:
        the mean, the normalized mean of the normalized samples, or the median for "manhattan".
    method : {"auto", "batch", "minibatch", "online"}
        The training rule. "batch" sets each codebook vector to the mean of all samples, weighted
        by the neighborhood function of their best matching units (BMUs), for 30 epochs by
        default. "minibatch" applies that rule to growing random samples, about 100 rows per unit
        in total. Both have no learning rate, use `n_jobs` threads, and read memory-mapped and
        Dask arrays in chunks. "auto" is "minibatch" from 20,000 rows and 20 rows per unit if
        `epochs` is not set, and otherwise "batch". "online" updates the codebook after each
        sample. `partial_fit` and learning streams are always online.
    sigma : float or (float or None, float or None), optional
        The first and last neighborhood width, where None selects the default. The first is a
        sixth of the longer side for a non-periodic map with ``init="pca"``, and otherwise half.
        The last is the narrowest that keeps the topographic error under 0.1, found during the
        fit, or 1 in online training. It is 0.3 for one feature, one row of units, or at most 8
        units.

    Attributes
    ----------
    weights_ : ndarray of shape (n_units, n_features)
        The codebook.
    labels_ : ndarray of shape (n_samples,)
        The BMU of each sample of the last `fit` or `partial_fit`, in the final codebook.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris().data
    >>> som = SOM((6, 6)).fit(X)
    >>> som.weights_.shape, som.labels_.shape
    ((36, 4), (150,))
    >>> som.quantization_error(X) < 0.4
    True
    """

    labels_: IndexArray
    _imputer: Imputer | None = None

    def __init__(
        self,
        shape: tuple[int, int] | None = None,
        *,
        metric: str = "euclidean",
        feature_weights: Any = None,
        method: str = "auto",
        epochs: int | None = None,
        learning_rate: Endpoints = (0.6, 0.1),
        sigma: OptionalEndpoints = None,
        schedule: str = "linear",
        neighborhood: str = "gaussian",
        init: Any = "pca",
        topology: str = "rectangular",
        periodic: bool = False,
        allow_missing: bool = False,
        shuffle: bool = True,
        total_steps: int | None = None,
        progress: bool = True,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.shape = shape
        self.metric = metric
        self.feature_weights = feature_weights
        self.method = method
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.sigma = sigma
        self.schedule = schedule
        self.neighborhood = neighborhood
        self.init = init
        self.topology = topology
        self.periodic = periodic
        self.allow_missing = allow_missing
        self.shuffle = shuffle
        self.total_steps = total_steps
        self.progress = progress
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    @update_atomically
    def fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Initialize and train the map. An error or interrupt leaves the estimator unchanged.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Training data. It may be a memory-mapped or Dask array.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative weights. Only their ratios matter.
        """
        dataset = self._fit_codebook(X, sample_weight)
        # The imputer models the rows as they are, and so would depend on their scales.
        if dataset.allow_missing and self.metric not in ANGULAR_METRICS:
            assert self._hit_counts is not None
            self._imputer = fit_imputer(self._build_map(), dataset, self._hit_counts, self.n_steps_)
        return self

    @update_atomically
    def partial_fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Run one online pass over `X` in order, continuing the schedule from `n_steps_`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            A sample of weight `k` moves its BMU as far as `k` copies of the sample would.
        """
        dataset = self._prepare_weighted_dataset(X, sample_weight)
        self._validate_or_record_features(dataset)
        dataset = exclude_empty_rows(dataset, self._resolve_feature_weights())
        self._partial_fit_online(dataset)
        self._set_labels(dataset)
        return self

    def fit_predict(
        self, X: Any, y: None = None, sample_weight: ArrayLike | None = None
    ) -> IndexArray:
        """Call `fit` with the same parameters and return `labels_`, of shape `(n_samples,)`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.allow_missing
        return tags

    def _create_dataset(self, X: Any) -> Dataset:
        allow_missing = validate_bool("allow_missing", self.allow_missing)
        return create_row_dataset(X, allow_missing=allow_missing)

    def _prepare_weighted_dataset(self, X: Any, sample_weight: Any) -> Dataset:
        dataset = self._prepare_dataset(X)
        sample_weight = dataset.backend.wrap_input("sample_weight", sample_weight)
        return attach_sample_weight(dataset, sample_weight)

    def _fit_codebook(self, X: Any, sample_weight: ArrayLike | None = None) -> Dataset:
        """Run `fit` without training an imputer, and return the dataset of `X`."""
        vars(self).pop("_imputer", None)
        dataset = _normalize_sample_weight(self._prepare_weighted_dataset(X, sample_weight))
        self._record_features(dataset)
        dataset = exclude_empty_rows(dataset, self._resolve_feature_weights())
        if dataset.sample_weight is not None and not dataset.sample_weight.any():
            raise ValueError(
                "X must have an observed value in a row of nonzero weight, got only NaN"
            )
        method = self._resolve_method(dataset)
        if method == "online":
            self._fit_online(dataset)
            self._set_labels(dataset)
        else:
            self._fit_batch(dataset, is_minibatch=method == "minibatch")
        return dataset

    def _resolve_method(self, dataset: Dataset) -> str:
        method = validate_choice("method", self.method, ("auto", "batch", "minibatch", "online"))
        if method != "auto":
            return method
        n_units = math.prod(self._resolve_shape(dataset.n_steps))
        is_large = is_minibatch_preferred(dataset.n_steps, n_units)
        return "minibatch" if is_large and self.epochs is None else "batch"

    def _is_quantizer(self) -> bool:
        """Return whether the lattice has no two-dimensional order to preserve in the data."""
        is_small = min(self.shape_) == 1 or math.prod(self.shape_) <= _MAX_QUANTIZER_UNITS
        return is_small or self.n_features_in_ == 1

    def _compute_default_sigma(self) -> tuple[float, float]:
        # A PCA-initialized codebook is already ordered, so it needs no wide ordering phase.
        is_ordered = isinstance(self.init, str) and self.init == "pca" and not self.periodic
        first = max(max(self.shape_) / (6 if is_ordered else 2), 1)
        return first, MIN_SIGMA if self._is_quantizer() else SMOOTH_SIGMA

    def _compute_version_1_sigma(self) -> tuple[float, float]:
        # Version 1 ended at 0.3, or higher in a fit shorter than the default.
        n_units = len(self.weights_)
        relative_length = self.total_steps_ / (200 * n_units)
        if (
            self.method == "batch"
            and self.n_steps_ >= self.total_steps_
            and self.total_steps is None
        ):
            relative_length = (self.epochs or 30) / 30
        last = np.interp(relative_length, (0.4, 1), (max(0.165 * n_units**0.25, 0.3), 0.3))
        return self._compute_default_sigma()[0], float(last)

    def _fit_batch(self, dataset: Dataset, is_minibatch: bool) -> None:
        n_epochs = self._resolve_epochs(dataset, _DEFAULT_BATCH_EPOCHS)
        n_bytes = dataset.count_copied_bytes()
        if self.metric == "manhattan" and not is_minibatch and n_bytes > _MAX_MEDIAN_BYTES:
            raise ValueError(
                f"metric='manhattan' in batch training would load all {n_bytes:,} bytes of X for "
                f"its medians, above the limit of {_MAX_MEDIAN_BYTES:,}; use method='minibatch'"
            )

        def create_plan(dataset: Dataset, rng: np.random.Generator) -> BatchPlan:
            if not is_minibatch:
                return plan_epochs(dataset, n_epochs)
            given_epochs = None if self.epochs is None else n_epochs
            return plan_minibatches(dataset, len(self.weights_), given_epochs, rng)

        has_default_sigma = self._get_given_sigma()[1] is None
        with self._create_batch_trainer(dataset, create_plan) as (trainer, dataset):
            can_restart = isinstance(self.init, str) and len(self.weights_) <= MAX_RESTART_UNITS
            if has_default_sigma and not self._is_quantizer():
                last_sigma = train_with_tuned_sigma(trainer, draw_validation_rows(dataset))
                self.sigma_ = self.sigma_[0], last_sigma
            elif has_default_sigma and can_restart:
                train_with_restarts(trainer, dataset)
            else:
                # The sums of a mini-batch lag its sigma, so the last stages keep it constant.
                trainer.anneal_sigma(trainer.n_remaining - is_minibatch * _N_SETTLING_STAGES)
                trainer.run_remaining_stages()
        # Batch training with a given sigma is the textbook rule, with nothing added.
        self._set_labels(dataset, move_units=is_minibatch or has_default_sigma)

    def _set_labels(self, dataset: Dataset, *, move_units: bool = False) -> None:
        dtype = np.result_type(dataset.dtype, self.weights_)
        map, dataset = self._build_map(dtype), dataset.with_dtype(dtype)
        weights, self.labels_ = label_rows(map, dataset, move_units=move_units)
        if move_units:
            self.weights_ = weights
        self._add_hits(np.bincount(self.labels_, dataset.sample_weight, len(weights)))

    def _set_fitted_state(self, result: TrainingResult, n_steps: int) -> None:
        super()._set_fitted_state(result, n_steps)
        vars(self).pop("labels_", None)  # Stale: they refer to the previous codebook.
        # The imputer cannot follow online training, which changes the map in a step per unit.
        if self._imputer is not None and n_steps > self._imputer.n_steps + len(self.weights_):
            del self._imputer

    def _set_unobserved_features(self, is_unobserved: BoolArray) -> None:
        if not np.array_equal(is_unobserved, self._unobserved_features):  # type: ignore[arg-type]
            vars(self).pop("_imputer", None)
        super()._set_unobserved_features(is_unobserved)

    def _create_estimate_callback(self, map: Map, backend: Backend) -> EstimateCallback:
        if self._imputer is not None:
            return partial(self._imputer.estimate_values, backend)
        if self._hit_counts is not None:
            return partial(estimate_from_units, map, backend, self._hit_counts)
        return super()._create_estimate_callback(map, backend)

    def _dump_fitted_state(self) -> dict[str, Any]:
        return super()._dump_fitted_state() | {
            "labels": getattr(self, "labels_", None),
            "imputer": None if self._imputer is None else self._imputer.to_state(),
        }

    def _load_fitted_state(self, state: dict[str, Any]) -> None:
        super()._load_fitted_state(state)
        if state["labels"] is not None:
            self.labels_ = state["labels"]
        if (imputer_state := state.get("imputer")) is not None:
            self._imputer = Imputer.from_state(imputer_state, self.n_features_in_)


def _normalize_sample_weight(dataset: Dataset) -> Dataset:
    """Return `dataset` with its sample weights scaled to a mean of 1."""
    if dataset.sample_weight is None:
        return dataset
    if not dataset.sample_weight.any():
        raise ValueError("sample_weight must not be all zero")
    # Dividing by the maximum first keeps the mean from overflowing.
    relative_weight = dataset.sample_weight / dataset.sample_weight.max()
    return replace(dataset, sample_weight=relative_weight / relative_weight.mean())
