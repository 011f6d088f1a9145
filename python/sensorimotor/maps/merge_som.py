"""The Merge SOM: a self-organizing map for time series."""

import math
from functools import partial
from typing import Any, Self

import numpy as np

from sensorimotor import _engine
from sensorimotor._engine import Map, TrainingResult
from sensorimotor._engine.backend import Backend
from sensorimotor._utils.validation import (
    FloatArray,
    IndexArray,
    RandomStateLike,
    validate_bool,
    validate_choice,
    validate_endpoints,
    validate_float_array,
    validate_number,
)
from sensorimotor.maps._base import BaseMap
from sensorimotor.maps._data import Dataset, create_sequence_dataset, is_sequence_collection
from sensorimotor.maps._estimator import update_atomically
from sensorimotor.maps._gaps import estimate_gaps, extend_history, validate_history
from sensorimotor.maps._metric import ANGULAR_METRICS
from sensorimotor.maps._missing import EstimateCallback
from sensorimotor.maps._trainable import Endpoints, OptionalEndpoints
from sensorimotor.maps._training.batch import BatchPlan
from sensorimotor.maps._training.segments import (
    ANNEALING_FRACTION,
    is_minibatch_preferred,
    plan_segments,
)

_DEFAULT_LEARNING_RATE = (0.3, 0.02)
# Longer segments make the updates more correlated, and shorter ones train the context less.
_MIN_SEGMENT_LENGTH = 32


class MergeSOM(BaseMap):
    """A self-organizing map (Kohonen map) for time series.

    The best matching unit (BMU) of a step depends on the sample and on a context vector that
    encodes the preceding steps. float32 input gives a float32 map, and any other dtype float64.

    Parameters
    ----------
    shape : (int, int), optional
        The lattice's rows and columns. By default a square of about `5 sqrt(n_steps)` units, up
        to 64x64.
    alpha : float
        The weight of the context term in the distance (Eq. 1), from 0 to 1.
    beta : float
        The weight of the previous BMU's context weights in the context (Eq. 2), from 0 to 1.
        Higher values give a longer memory.
    initial_context : {"missing", "zero"}
        The context at the start of a sequence. With "missing", its weight in the distance and in
        the update grows from 0 to full within 16 steps. "zero" is the paper's rule: the first
        context is the zero vector, so results depend on the offset of the data.
    metric : {"euclidean", "cosine", "correlation"}
        The distance between a sample and a codebook vector. With "cosine" and "correlation", the
        samples are normalized, and the codebook vectors have unit norm.
    feature_weights : array-like of shape (n_features,) or dict, optional
        The non-negative factor on each feature's term of the distance, as `w` in SciPy's `cdist`.
        A dict or Series is matched to the columns of a DataFrame, with 1 for those that it omits.
        A feature of weight 0 does not affect the BMU, and its weights are the units' means.
    method : {"auto", "minibatch", "online"}
        The training rule of `fit`. "online" updates after each step. "minibatch" applies the batch
        rule to samples of the data, and is faster on large problems. "auto" is "minibatch" from 400
        units or 500,000 steps, unless `epochs`, `learning_rate`, `shuffle` or `initial_context`
        differs from its default.
    epochs : int, optional
        The number of passes over the data. By default, enough for 200 steps per unit online, and
        80 per unit in mini-batches.
    learning_rate : float or (float, float)
        The first and last learning rate of online training, annealed over the whole fit.
    sigma : float or (float or None, float or None), optional
        The first and last neighborhood width in `exp(-distance^2 / sigma^2)`. By default it
        decreases from half the longer side to 0.5 in online training, and ends at 0.8 in mini-batch
        training, or 0.65 for one feature, or up to 2 if the map has more units than the data has
        steps. None selects the default for one end.
    schedule : {"linear", "exponential"}
        The interpolation between the first and last values of `learning_rate` and `sigma`.
    neighborhood : {"gaussian", "bubble"}
        The neighborhood function.
    init : {"pca", "sample", "random"} or array-like of shape (n_units, n_features)
        The initial codebook: the plane of the first two principal components, random samples, or
        uniform values within each feature's range. The context weights start as a copy of it,
        or at zero with ``initial_context="zero"``.
    topology : {"rectangular", "hexagonal"}
        The lattice type.
    periodic : bool
        Whether the lattice is toroidal, wrapping around on both axes.
    allow_missing : bool
        Whether to exclude NaN from distances and updates instead of raising an error.
    shuffle : bool
        Whether to shuffle the sequences in each epoch. With ``initial_context="missing"``, those
        of over 1000 steps are shuffled in short segments, whose steps keep their order.
    total_steps : int, optional
        The schedule length for `partial_fit` and learning streams. By default 200 per unit.
    progress : bool
        Whether to show a progress bar in a terminal or notebook once a fit exceeds one second.
    random_state : int, Generator or RandomState, optional
        The seed for initialization and shuffling.
    n_jobs : int, optional
        The number of threads for inference and mini-batch training, by default all cores. Results
        do not depend on it.
    device : str
        "cpu", or "cuda" or "cuda:N" for an NVIDIA GPU, which requires the `[cuda]` extra.

    Attributes
    ----------
    weights_, context_weights_ : ndarray of shape (n_units, n_features)
        The codebook and its context weights. The unit at `(row, col)` has index
        `row * n_cols + col`.
    shape_ : (int, int)
        The lattice's rows and columns.
    sigma_ : (float, float)
        The first and last neighborhood width that training used.
    n_steps_, total_steps_ : int
        The number of training steps so far, and the schedule length.

    Examples
    --------
    The same value has different BMUs on a rising and a falling slope:

    >>> import numpy as np
    >>> ramp = np.linspace(-1, 1, 9)[:, None]
    >>> model = MergeSOM((4, 4), random_state=0).fit([ramp, -ramp])
    >>> rising, falling = model.predict([ramp, -ramp])
    >>> bool(rising[4] != falling[4])
    True
    """

    _SAVED_PARAMS = tuple(sorted((*BaseMap._SAVED_PARAMS, "alpha", "beta", "initial_context")))

    context_weights_: FloatArray
    # BMUs of the training data, for `impute`. None if training had allow_missing=False.
    _history: IndexArray | None

    def __init__(
        self,
        shape: tuple[int, int] | None = None,
        *,
        alpha: float = 0.3,
        beta: float = 0.6,
        initial_context: str = "missing",
        metric: str = "euclidean",
        feature_weights: Any = None,
        method: str = "auto",
        epochs: int | None = None,
        learning_rate: Endpoints = _DEFAULT_LEARNING_RATE,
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
        self.alpha = alpha
        self.beta = beta
        self.initial_context = initial_context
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
    def fit(self, X: Any, y: None = None) -> Self:
        """Initialize and train the map. An error or interrupt leaves the estimator unchanged.

        Parameters
        ----------
        X : array-like or list of array-like
            One sequence of shape (n_steps, n_features), an array of shape
            (n_sequences, n_steps, n_features), or a list of variable-length sequences.
        y : None
            Ignored.
        """
        dataset = self._prepare_dataset(X)
        self._record_features(dataset)
        if self._resolve_method(dataset) == "minibatch":
            self._fit_minibatch(dataset)
        else:
            self._fit_online(dataset)
        self._record_statistics(dataset)
        return self

    @update_atomically
    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Run one pass over `X` in order, continuing the schedule from `n_steps_`.

        Parameters
        ----------
        X : array-like or list of array-like
            Whole sequences, as for `fit`. Each starts without a context.
        y : None
            Ignored.
        """
        dataset = self._prepare_dataset(X)
        self._validate_or_record_features(dataset)
        self._partial_fit_online(dataset)
        self._record_statistics(dataset)
        return self

    def _create_dataset(self, X: Any) -> Dataset:
        allow_missing = validate_bool("allow_missing", self.allow_missing)
        return create_sequence_dataset(X, allow_missing=allow_missing)

    def _is_sequence_collection(self, X: Any) -> bool:
        return is_sequence_collection(X)

    def _record_statistics(self, dataset: Dataset) -> None:
        """Store what `cluster_units` and `impute` need to know about the training data."""
        self._add_sampled_hits(dataset)
        if dataset.allow_missing:
            self._history = extend_history(self._history, self._build_map(), dataset)

    def _create_estimate_callback(self, map: Map, backend: Backend) -> EstimateCallback:
        if self._hit_counts is None and self.initial_context == "zero":
            return super()._create_estimate_callback(map, backend)  # As saved in version 1.
        return partial(estimate_gaps, map, backend, self._history)

    def _resolve_method(self, dataset: Dataset) -> str:
        method = validate_choice("method", self.method, ("auto", "minibatch", "online"))
        if method != "auto":
            return method
        # These select the online rule, to which alone they apply or whose results they preserve.
        is_online = (
            self.epochs is not None
            or not validate_bool("shuffle", self.shuffle)
            or validate_endpoints("learning_rate", self.learning_rate) != _DEFAULT_LEARNING_RATE
            or self._get_initial_context() == "zero"
        )
        n_units = math.prod(self._resolve_shape(dataset.n_steps))
        is_preferred = self.device != "cpu" or is_minibatch_preferred(dataset.n_steps, n_units)
        return "minibatch" if is_preferred and not is_online else "online"

    def _fit_minibatch(self, dataset: Dataset) -> None:
        n_epochs = None if self.epochs is None else self._resolve_epochs(dataset, 1)

        def create_plan(dataset: Dataset, rng: np.random.Generator) -> BatchPlan:
            self._initialize_for_minibatches(dataset.n_steps)
            segment_length = self._get_segment_length()
            return plan_segments(dataset, len(self.weights_), n_epochs, segment_length, rng)

        with self._create_batch_trainer(dataset, create_plan) as (trainer, _):
            trainer.anneal_sigma(round(trainer.n_remaining * ANNEALING_FRACTION))
            trainer.run_remaining_stages()

    def _initialize_for_minibatches(self, n_steps: int) -> None:
        """Adapt the initial state, since the batch rule moves each unit to a mean in one stage."""
        is_pca = isinstance(self.init, str) and self.init == "pca"
        is_univariate = self.n_features_in_ == 1
        # An ordered codebook needs no wide ordering phase. Below these last values, the map folds.
        first = max(max(self.shape_) / (6 if is_pca and not self.periodic else 2), 1)
        last = 0.65 if is_univariate else 0.8
        # With more units than steps, a narrow neighborhood leaves no units between the samples.
        last = max(last, min(0.9 * math.sqrt(len(self.weights_) / n_steps), 2))
        self.sigma_ = self._resolve_sigma((first, last))
        if is_pca and is_univariate:
            # The codebook varies along one lattice axis. The contexts must span the other.
            axis = int(self.shape_[0] >= self.shape_[1])
            coordinates = np.indices(self.shape_)[axis].reshape(-1, 1) / self.shape_[axis] - 0.5
            self.context_weights_ += 0.4 * self.weights_.std() * coordinates

    def _build_map(self, dtype: np.dtype[Any] | None = None) -> Map:
        map = super()._build_map(dtype)
        context_weights = validate_float_array(
            "context_weights_", self.context_weights_, map.weights.dtype
        )
        return map._replace(
            context_weights=context_weights,
            alpha=validate_number("alpha", self.alpha),
            beta=validate_number("beta", self.beta),
            initial_context=self._get_initial_context(),
        )

    def _resolve_metric(self) -> str:
        metric = super()._resolve_metric()
        if metric == "manhattan":
            raise ValueError(
                "MergeSOM does not support metric='manhattan': its context is a mean of earlier "
                "steps (Eq. 2), which needs a metric that the mean minimizes"
            )
        if metric in ANGULAR_METRICS and self.allow_missing:
            raise ValueError(
                f"MergeSOM does not support metric={metric!r} with allow_missing=True: "
                "an incomplete step has no norm; impute the gaps first"
            )
        return metric

    def _get_initial_context(self) -> str:
        return validate_choice("initial_context", self.initial_context, ("missing", "zero"))

    def _get_segment_length(self) -> int | None:
        # A segment's past is missing. A zero context there would be one that inference never sees.
        if self._get_initial_context() == "zero":
            return None
        ramp_length = len(_engine.compute_context_scales(self._build_map())) - 1
        return max(_MIN_SEGMENT_LENGTH, 3 * ramp_length)

    def _initialize_state(self, weights: FloatArray) -> None:
        super()._initialize_state(weights)
        self._history = None
        # A copy of the codebook is the context of a constant signal, at any offset of the data.
        is_zero = self._get_initial_context() == "zero"
        self.context_weights_ = np.zeros_like(weights) if is_zero else weights.copy()

    def _set_fitted_state(self, result: TrainingResult, n_steps: int) -> None:
        super()._set_fitted_state(result, n_steps)
        _, context_weights, _ = result
        assert context_weights is not None
        self.context_weights_ = context_weights

    def _upgrade_version_1(self) -> None:
        super()._upgrade_version_1()
        self.method, self.initial_context = "online", "zero"
        if hasattr(self, "weights_"):
            self._history = None

    def _dump_fitted_state(self) -> dict[str, Any]:
        state = {"context_weights": self._build_map().context_weights, "history": self._history}
        return super()._dump_fitted_state() | state

    def _load_fitted_state(self, state: dict[str, Any]) -> None:
        self.context_weights_ = validate_float_array("context_weights", state["context_weights"])
        super()._load_fitted_state(state)
        history = state.get("history")
        self._history = None if history is None else validate_history(history, len(self.weights_))
