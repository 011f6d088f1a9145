"""Initialization and fitting, shared by `SOM` and `MergeSOM`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from sensorimotor import _engine
from sensorimotor._engine import InputBatch, SamplingOptions, TrainingResult, TrainingSchedule
from sensorimotor._utils.progress import show_progress
from sensorimotor._utils.validation import (
    BoolArray,
    FloatArray,
    RandomStateLike,
    create_rng,
    validate_bool,
    validate_endpoints,
    validate_float_array,
    validate_integer,
    validate_number,
    validate_shape,
    validate_string,
)
from sensorimotor.maps._clustering import HIT_HALF_LIFE, decay_hits
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._estimator import read_snapshot
from sensorimotor.maps._inference import OutputContainerMixin
from sensorimotor.maps._measures import MeasuredMap, count_chunk_hits
from sensorimotor.maps._metric import ANGULAR_METRICS, compute_relative_moves, normalize_codebook
from sensorimotor.maps._missing import compute_feature_means
from sensorimotor.maps._training.batch import BatchPlan, BatchTrainer
from sensorimotor.maps._training.curve import CURVE_SHAPE, compute_stage_errors
from sensorimotor.maps._training.initialization import (
    compute_default_shape,
    initialize_weights,
    validate_init_array,
)
from sensorimotor.maps._training.minibatch import StratifiedSampler
from sensorimotor.maps._training.online import train_online
from sensorimotor.maps.stream import Stream

# A constant, or the (first, last) values of a schedule.
type Endpoints = float | tuple[float, float]
# The same, where None selects a default.
type OptionalEndpoints = float | tuple[float | None, float | None] | None

_DEFAULT_STEPS_PER_UNIT = 200
_MAX_TOTAL_STEPS = 2**62
# The first call of partial_fit says little about the data to come. This gives a 10x10 map.
_MIN_EXPECTED_STEPS = 400
_HIT_SAMPLE_STEPS_PER_UNIT, _MIN_HIT_SAMPLE_STEPS = 8, 4096
_ONLINE_RULE = "online training, in which each step depends on the previous update"


class TrainableMap(OutputContainerMixin, MeasuredMap):
    """The training state of a map. See `MergeSOM` for the parameters."""

    shape: tuple[int, int] | None
    epochs: int | None
    learning_rate: Endpoints
    method: str
    sigma: OptionalEndpoints
    schedule: str
    neighborhood: str
    init: Any
    shuffle: bool
    total_steps: int | None
    progress: bool
    random_state: RandomStateLike

    sigma_: tuple[float, float]
    n_steps_: int
    total_steps_: int
    # The training curve, of shape CURVE_SHAPE. Version 1 pickles store it under this name.
    _curve: FloatArray
    # Each feature's recent distance to the BMU, once online training has used "manhattan".
    _step_scales: FloatArray | None = None

    @property
    def training_errors_(self) -> FloatArray:
        """The mean BMU distance of each schedule stage so far, shape `(n_stages,)`."""
        check_is_fitted(self)
        return compute_stage_errors(self._curve)

    @read_snapshot
    def stream(self, *, learn: bool = False) -> Stream:
        """Create a `Stream` that runs a copy of this map on one step at a time.

        Parameters
        ----------
        learn : bool
            Whether to train on each step, continuing the schedule from `n_steps_`. If true, the
            map may be unfitted, provided that `shape` is set and `init` is an array.
        """
        self._require_cpu("streams, which process one step at a time")
        if validate_bool("learn", learn) and not hasattr(self, "weights_"):
            return Stream(clone(self)._initialize_from_init_array(), learn=True)
        check_is_fitted(self)
        return Stream(self, learn=learn)

    def _initialize_from_init_array(self) -> Self:
        if isinstance(self.init, str) or self.shape is None:
            check_is_fitted(self, msg="Call fit or partial_fit, or give shape and an init array.")
        init = np.atleast_2d(validate_float_array("init", self.init))
        self.shape_, self.n_features_in_ = validate_shape(self.shape), init.shape[-1]
        weights = validate_init_array(init, self._build_lattice(), self.n_features_in_, init.dtype)
        self._unobserved_features = None
        self._initialize_state(normalize_codebook(self._create_map(weights), weights))
        self.total_steps_ = self._resolve_total_steps()
        return self

    def _initialize_from_dataset(
        self, dataset: Dataset, expected_steps: int
    ) -> np.random.Generator:
        """Discard any previous fit, initialize the codebook, and return the fit's generator.

        The features must have been recorded. `expected_steps` determines the default shape.
        """
        rng = create_rng(self.random_state)
        self.shape_ = self._resolve_shape(expected_steps)
        _engine.validate_lattice(self._build_lattice(), dataset.n_features)
        means = compute_feature_means(dataset) if dataset.allow_missing else None
        self._unobserved_features = None
        if means is not None:
            self._set_unobserved_features(np.isnan(means))
        map = self._create_map(np.empty((0, dataset.n_features)))
        weights = initialize_weights(self.init, map, dataset, rng)
        if means is not None and isinstance(self.init, str) and map.metric not in ANGULAR_METRICS:
            # The subsample of the initialization can lack a feature that is rarely observed.
            np.copyto(weights, means, where=~weights.any(axis=0) & ~np.isnan(means))
        self._initialize_state(weights)
        return rng

    def _set_unobserved_features(self, is_unobserved: BoolArray) -> None:
        self._unobserved_features = is_unobserved if is_unobserved.any() else None

    def _initialize_new_features(self, dataset: Dataset) -> None:
        """Start each feature that `dataset` is the first to observe at its mean."""
        if self._unobserved_features is None:
            return
        means = compute_feature_means(dataset)
        is_new = self._unobserved_features & ~np.isnan(means)
        if self.metric in ANGULAR_METRICS:
            # The codebook is normalized, except in features of weight zero.
            feature_weights = self._resolve_feature_weights()
            means = means * (feature_weights is not None and feature_weights == 0)
        for name in vars(self).keys() & {"weights_", "context_weights_"}:
            weights = getattr(self, name)
            setattr(self, name, np.where(is_new, means, weights).astype(weights.dtype))
        self._set_unobserved_features(self._unobserved_features & ~is_new)

    def _add_hits(self, hits: NDArray[Any]) -> None:
        if self._hit_counts is not None:
            self._hit_counts = self._hit_counts + hits

    def _add_sampled_hits(self, dataset: Dataset) -> None:
        """Add the hits of a sample of steps, without their context, as `cluster_units` needs."""
        n_units = len(self.weights_)
        count = max(_HIT_SAMPLE_STEPS_PER_UNIT * n_units, _MIN_HIT_SAMPLE_STEPS)
        sampler = StratifiedSampler(dataset.n_steps, None, np.random.default_rng(0))
        steps = dataset.take_steps(sampler.draw_indices(min(count, dataset.n_steps)))
        steps = validate_float_array(dataset.name, steps, self.weights_.dtype)
        batch = InputBatch(dataset.name, steps, allow_missing=dataset.allow_missing)
        map = self._create_map(self.weights_)
        hits = count_chunk_hits(map, dataset.backend, batch)
        self._add_hits(hits * (dataset.n_steps / len(steps)))

    def _resolve_shape(self, expected_steps: int) -> tuple[int, int]:
        even_rows = bool(self.topology == "hexagonal" and self.periodic)
        return validate_shape(
            compute_default_shape(expected_steps, even_rows) if self.shape is None else self.shape
        )

    def _initialize_state(self, weights: FloatArray) -> None:
        self.weights_, self.n_steps_, self._curve = weights, 0, np.zeros(CURVE_SHAPE)
        self._hit_counts = np.zeros(len(weights))
        vars(self).pop("_step_scales", None)
        self.sigma_ = self._resolve_sigma(self._compute_default_sigma())
        _engine.validate_schedule(self._build_schedule(1))

    def _set_fitted_state(self, result: TrainingResult, n_steps: int) -> None:
        """Store a training result. `n_steps` is the step count since initialization."""
        weights, _, curve = result
        if self._unobserved_features is not None and self.metric not in ANGULAR_METRICS:
            # A learning stream may have observed such a feature since. An angular one ignores it.
            is_unchanged = np.isclose(weights, self.weights_).all(axis=0)
            self._set_unobserved_features(self._unobserved_features & is_unchanged)
        if self._hit_counts is not None and n_steps > self.n_steps_ + HIT_HALF_LIFE * len(weights):
            self._hit_counts = np.zeros(len(weights))  # Stale, and a stream counts no new ones.
        self.weights_ = weights
        self.n_steps_, self._curve = n_steps, self._curve + curve

    def _compute_default_sigma(self) -> tuple[float, float]:
        return max(max(self.shape_) / 2, 1), 0.5

    def _get_given_sigma(self) -> tuple[Any, Any]:
        """Return the `(first, last)` values of `sigma`, with None for each default."""
        match self.sigma:
            case None:
                return None, None
            case [first, last]:
                return first, last
        return validate_endpoints("sigma", self.sigma)

    def _resolve_sigma(self, defaults: tuple[float, float]) -> tuple[float, float]:
        """Return the `(first, last)` values of `sigma`, taking those not given from `defaults`."""
        given_first, given_last = self._get_given_sigma()
        first = defaults[0] if given_first is None else validate_number("sigma", given_first)
        last = defaults[1] if given_last is None else validate_number("sigma", given_last)
        # A default first value never makes the neighborhood widen.
        return max(first, last) if given_first is None else first, last

    def _build_schedule(self, total_steps: int) -> TrainingSchedule:
        return TrainingSchedule(
            validate_endpoints("learning_rate", self.learning_rate),
            self._resolve_sigma(self.sigma_),
            total_steps,
            validate_string("schedule", self.schedule),
            validate_string("neighborhood", self.neighborhood),
        )

    def _resolve_total_steps(self) -> int:
        """Return the schedule length for `partial_fit` and learning streams."""
        if self.total_steps is None:
            return _DEFAULT_STEPS_PER_UNIT * len(self.weights_)
        return validate_integer("total_steps", self.total_steps)

    def _resolve_epochs(self, dataset: Dataset, default: int) -> int:
        epochs = default if self.epochs is None else self.epochs
        return validate_integer("epochs", epochs, max_value=_MAX_TOTAL_STEPS // dataset.n_steps)

    @contextmanager
    def _create_batch_trainer(
        self, dataset: Dataset, create_plan: Callable[[Dataset, np.random.Generator], BatchPlan]
    ) -> Iterator[tuple[BatchTrainer, Dataset]]:
        """Initialize the map, and yield its trainer and the dataset as stored on the device.

        The block runs the trainer's stages, and their result is then stored.
        """
        # The upload runs while the host computes the initial codebook.
        wait_for_upload = dataset.backend.start_upload(dataset.array)
        rng = self._initialize_from_dataset(dataset, dataset.n_steps)
        dataset = replace(dataset, array=wait_for_upload(), compute_dtype=dataset.dtype)
        dataset.validate_values()
        # Without a seed the sample is fixed, so that a default fit is deterministic.
        plan = create_plan(dataset, np.random.default_rng(0) if self.random_state is None else rng)
        description, schedule = type(self).__name__, self._build_schedule(plan.n_stages)
        with show_progress(description, plan.n_stages, self.progress, "stage") as report_progress:
            trainer = BatchTrainer(
                dataset.backend, self._build_map(), plan, schedule, report_progress
            )
            yield trainer, dataset
        self.total_steps_ = plan.n_steps
        self._set_fitted_state(trainer.export_result(), plan.n_steps)

    def _fit_online(self, dataset: Dataset) -> None:
        self._require_cpu(f"{_ONLINE_RULE} (method='minibatch' runs there)")
        rng = self._initialize_from_dataset(dataset, dataset.n_steps)
        default_epochs = math.ceil(_DEFAULT_STEPS_PER_UNIT * len(self.weights_) / dataset.n_steps)
        self.total_steps_ = self._resolve_epochs(dataset, default_epochs) * dataset.n_steps
        shuffle_seed = int(rng.integers(2**63)) if validate_bool("shuffle", self.shuffle) else None
        self._run_online_steps(dataset.load_all(), self.total_steps_, shuffle_seed)

    def _validate_or_record_features(self, dataset: Dataset) -> None:
        if hasattr(self, "weights_"):
            self._validate_features(dataset)
        else:
            self._record_features(dataset)

    def _partial_fit_online(self, dataset: Dataset) -> None:
        self._require_cpu(f"partial_fit, which uses {_ONLINE_RULE}")
        if hasattr(self, "weights_"):
            self._initialize_new_features(dataset)
        else:
            expected_steps = max(dataset.n_steps, _MIN_EXPECTED_STEPS)
            if self.total_steps is not None:
                expected_steps = max(dataset.n_steps, self._resolve_total_steps())
            self._initialize_from_dataset(dataset, expected_steps)
            self.total_steps_ = self._resolve_total_steps()
        dtype = validate_float_array("weights_", self.weights_).dtype
        hits, weights, curve = self._hit_counts, self.weights_, self._curve
        self._run_online_steps(dataset.with_dtype(dtype).load_all(), dataset.n_steps, None)
        distance_sum, weight_sum = (self._curve - curve).sum(axis=0)
        if hits is not None and distance_sum > 0:
            displacements = compute_relative_moves(
                self._build_map(), weights, distance_sum / weight_sum
            )
            self._hit_counts = decay_hits(hits, displacements, dataset.n_steps)

    def _get_segment_length(self) -> int | None:
        """Return the mean length of the segments that training may split sequences into."""
        return None

    def _run_online_steps(self, batch: InputBatch, n_steps: int, shuffle_seed: int | None) -> None:
        """Advance the schedule by `n_steps`. `shuffle_seed=None` keeps the order of `batch`."""
        step_scales = self._copy_step_scales()
        result = train_online(
            self._build_map(batch.values.dtype),
            batch,
            self._build_schedule(self.total_steps_),
            SamplingOptions(self.n_steps_, n_steps, shuffle_seed, self._get_segment_length()),
            description=type(self).__name__,
            progress=self.progress,
            step_scales=step_scales,
        )
        self._set_fitted_state(result, self.n_steps_ + n_steps)
        if step_scales is not None:
            self._step_scales = step_scales

    def _copy_step_scales(self) -> FloatArray | None:
        """Return the state of the online Manhattan rule, or None for another metric."""
        if self.metric != "manhattan":
            return None
        scales = np.zeros(self.n_features_in_) if self._step_scales is None else self._step_scales
        return scales.astype(validate_float_array("weights_", self.weights_).dtype)
