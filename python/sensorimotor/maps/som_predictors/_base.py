"""The map, the fit and the serialization shared by `SOMClassifier` and `SOMRegressor`."""

import math
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags, get_tags

from sensorimotor._engine import InputBatch, Map
from sensorimotor._engine.backend import Backend
from sensorimotor._utils.validation import (
    BoolArray,
    FloatArray,
    RandomStateLike,
    validate_finite_array,
    validate_float_array,
    validate_shape,
)
from sensorimotor.maps._data import Dataset, materialize_iterator
from sensorimotor.maps._estimator import SaveableEstimator
from sensorimotor.maps._labels import convert_labels
from sensorimotor.maps._missing import exclude_empty_rows
from sensorimotor.maps._trainable import Endpoints, OptionalEndpoints
from sensorimotor.maps.som import SOM
from sensorimotor.maps.som_predictors._fitting import LabeledRows, fit_readout
from sensorimotor.maps.som_predictors._readout import Readout, find_unmapped_rows

# The schedule length applies only to partial_fit and streams.
MAP_PARAMS = tuple(name for name in SOM._SAVED_PARAMS if name != "total_steps")

_UNITS_PER_ROOT_ROW, _MAX_UNITS_PER_ROW = 32, 0.8
# With slopes, more units than this add only search time.
_MAX_UNITS_PER_FEATURE = 400
_MAX_DEFAULT_UNITS, _MAX_DEFAULT_WEIGHTS = 64**2, 2**24
_MAX_SLOPE_FEATURES, _MAX_SLOPES = 1024, 2**24
_MAX_UNIT_VALUES = 2**26


class TrainingData(NamedTuple):
    """The arguments of `fit`, `X` as a dataset, and weights that are 0 for rows without values."""

    X: Any
    y: NDArray[Any]
    sample_weight: Any
    dataset: Dataset
    weights: FloatArray


class TargetGroup(NamedTuple):
    """Outputs, of shape `(n_samples, n_outputs)`, that are known for the same rows."""

    targets: Any
    is_labeled: BoolArray


def _predict_chunk(
    readout: Readout,
    finalize: Callable[[FloatArray], NDArray[Any]],
    map: Map,
    backend: Backend,
    chunk: InputBatch,
) -> NDArray[Any]:
    return finalize(readout.predict_chunk(map, backend, chunk))


def _get_observation_weights(weights: FloatArray) -> FloatArray:
    """Return the part of each weight that is one observation: 1 if the weights count rows."""
    are_counts = weights[weights > 0].min(initial=np.inf) == 1 and not (weights % 1).any()
    return np.ones(len(weights)) if are_counts else weights


class SOMPredictor(SaveableEstimator):
    """The base class of `SOMClassifier` and `SOMRegressor`. See `SOM` for the parameters."""

    _SAVED_PARAMS: ClassVar[tuple[str, ...]] = MAP_PARAMS

    som_: SOM
    _readout: Readout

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
        self.progress = progress
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def set_params(self, **params: Any) -> Self:
        """Set the parameters. `n_jobs` and `device` also apply to the fitted map."""
        super().set_params(**params)  # type: ignore[no-untyped-call]
        if hasattr(self, "som_"):
            forwarded = {name: params[name] for name in params.keys() & {"n_jobs", "device"}}
            self.som_ = copy(self.som_).set_params(**forwarded)  # type: ignore[no-untyped-call]
        return self

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags = get_tags(self._create_som()).input_tags
        return tags

    def _create_som(self) -> SOM:
        return SOM(**{name: getattr(self, name) for name in MAP_PARAMS})

    def _compute_default_shape(self, n_rows: float, n_features: int) -> tuple[int, int]:
        n_units = min(
            _UNITS_PER_ROOT_ROW * math.sqrt(n_rows),
            _MAX_UNITS_PER_ROW * n_rows,
            _MAX_UNITS_PER_FEATURE * n_features,
            _MAX_DEFAULT_UNITS,
            _MAX_DEFAULT_WEIGHTS / n_features,
        )
        side = max(round(math.sqrt(n_units)), 2)
        return side + (side % 2 if self.topology == "hexagonal" and self.periodic else 0), side

    def _prepare_training_data(self, X: Any, y: Any, sample_weight: Any) -> TrainingData:
        """Validate the shapes of the arguments of `fit`."""
        X = materialize_iterator(X)
        dataset = exclude_empty_rows(self._create_som()._prepare_weighted_dataset(X, sample_weight))
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        y = convert_labels(y)
        if y.shape[:1] != (dataset.n_steps,):
            raise ValueError(f"y must have {dataset.n_steps} rows like X, got shape {y.shape}")
        weights = np.ones(len(y)) if dataset.sample_weight is None else dataset.sample_weight
        if not weights.any():
            raise ValueError("sample_weight must not be zero for all rows with an observed value")
        return TrainingData(X, y, sample_weight, dataset, weights)

    def _fit_groups(self, data: TrainingData, groups: list[TargetGroup]) -> FloatArray:
        """Fit the map and the readout, and return each unit's mean targets, or NaN without any."""
        som, (X, _, sample_weight, dataset, weights) = self._create_som(), data
        observation_weights, is_weighted = _get_observation_weights(weights), weights > 0
        if self.shape is None:
            n_rows = np.sum(weights[is_weighted] / observation_weights[is_weighted])
            som.shape = self._compute_default_shape(n_rows, dataset.n_features)
        n_units = math.prod(validate_shape(som.shape))
        n_values = n_units * sum(group.targets.shape[1] for group in groups)
        if n_values > _MAX_UNIT_VALUES:
            raise ValueError(
                f"the {n_units} units times the classes or outputs of y must be at most "
                f"{_MAX_UNIT_VALUES}, got {n_values}"
            )
        self._set_som(som.fit(X, sample_weight=sample_weight))

        has_slopes = dataset.n_features <= min(_MAX_SLOPE_FEATURES, _MAX_SLOPES / n_values)
        scale = observation_weights[is_weighted].max()
        weights, observation_weights = weights / scale, observation_weights / scale
        map, graph = som._build_map(), som._build_unit_graph()
        is_unmapped = dataset.map_chunks(partial(find_unmapped_rows, map))
        is_weighted &= ~np.concatenate(list(is_unmapped))
        hits, readouts, means = np.bincount(som.labels_, weights, n_units), [], []
        for targets, is_labeled in groups:
            if len(indices := np.flatnonzero(is_labeled & is_weighted)) == 0:
                raise ValueError("y must have a target in a row with values and a nonzero weight")
            all_rows = np.arange(len(weights)), som.labels_, targets, weights, observation_weights
            rows = LabeledRows(*all_rows).select(indices)
            readouts.append(fit_readout(map, graph, dataset, rows, hits, has_slopes))
            sizes = np.bincount(rows.bmus, rows.weights, n_units)[:, None]
            means.append(rows.sum_by_unit(rows.targets, n_units) / np.where(sizes, sizes, np.nan))
        values, slopes, priors = zip(*readouts, strict=True)
        self._readout = Readout(
            np.hstack(values), np.hstack(slopes) if has_slopes else None, np.hstack(priors)
        )
        return np.hstack(means)

    def _set_som(self, som: SOM) -> None:
        self.som_, self.n_features_in_ = som, som.n_features_in_
        vars(self).pop("feature_names_in_", None)
        if hasattr(som, "feature_names_in_"):
            self.feature_names_in_ = som.feature_names_in_

    def _predict_outputs(self, X: Any, finalize: Callable[[FloatArray], NDArray[Any]]) -> Any:
        """Return the readout's outputs for `X`, with the picklable `finalize` applied by chunk."""
        map, dataset, _ = self.som_._prepare_inference(X)
        callback = partial(_predict_chunk, self._readout, finalize, map, dataset.backend)
        return dataset.map_steps(callback, len(self._readout.prior))

    def _to_state(self) -> dict[str, Any]:
        state = super()._to_state()
        state["params"]["feature_weights"] = self.som_._resolve_feature_weights()
        if not isinstance(self.init, str):
            state["params"]["init"] = validate_float_array("init", self.init)
        return state

    def _dump_fitted_state(self) -> dict[str, Any]:
        values, slopes, prior = self._readout
        return {"som": self.som_, "values": values, "slopes": slopes, "prior": prior}

    def _load_fitted_state(self, state: dict[str, Any]) -> None:
        if type(state["som"]) is not SOM:
            raise ValueError(f"som must be a SOM, got {type(state['som']).__name__}")
        self._set_som(state["som"])
        n_units, n_features = self.som_.weights_.shape
        n_outputs, slopes = len(state["prior"]), state["slopes"]
        prior = validate_finite_array("prior", state["prior"], n_outputs).reshape(n_outputs)
        values = validate_finite_array("values", state["values"], n_outputs)
        if slopes is not None:
            slopes = validate_finite_array("slopes", slopes, n_features)
            slopes = slopes.reshape(n_units, n_outputs, n_features)
        self._readout = Readout(values.reshape(n_units, n_outputs), slopes, prior)
