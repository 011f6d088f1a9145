"""Inference, shared by `SOM` and `MergeSOM`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sensorimotor import _engine
from sensorimotor._engine import InputBatch, Lattice, Map, OutputKind
from sensorimotor._engine.backend import Backend, create_backend
from sensorimotor._utils.parallel import resolve_thread_count
from sensorimotor._utils.validation import (
    BoolArray,
    FloatArray,
    validate_bool,
    validate_choice,
    validate_float_array,
    validate_shape,
    validate_string,
)
from sensorimotor.maps._data import Dataset, materialize_iterator, restore_container
from sensorimotor.maps._estimator import SaveableEstimator, read_snapshot
from sensorimotor.maps._metric import ANGULAR_METRICS, METRICS, validate_feature_weights
from sensorimotor.maps._missing import EstimateCallback, find_empty_steps, impute_chunk

# The chunk callbacks are module-level functions so that Dask can pickle them for its workers.


def _infer_chunk(
    kind: OutputKind, map: Map, backend: Backend, output_dtype: np.dtype[Any], chunk: InputBatch
) -> NDArray[Any]:
    output = backend.run_inference(kind, map, chunk)
    if kind == "bmu_distances" and chunk.allow_missing:
        output[find_empty_steps(chunk, map.feature_weights)] = np.nan
    return output.astype(output_dtype, copy=False) if output.dtype.kind == "f" else output


def _get_bmu_weights(map: Map, backend: Backend, chunk: InputBatch) -> FloatArray:
    estimates = map.weights[backend.run_inference("bmus", map, chunk)]
    if map.context_weights is None:
        # Without an observed feature or a context, all units tie and the BMU is arbitrary.
        estimates[find_empty_steps(chunk)] = map.weights.mean(axis=0)
    return np.asarray(estimates)


class OutputContainerMixin:
    """Applies `set_output` to one snapshot of the map, and to each sequence separately.

    These methods are in a mixin because scikit-learn wraps the output of an estimator's own
    `transform` and `fit_transform` in a single DataFrame.
    """

    @read_snapshot
    def transform(self, X: Any) -> Any:
        """Compute the distance `d` from each step to each unit.

        It is the squared distance of Eq. 1 for the Euclidean metric, and `1 - cos`, `1 - r` or the
        sum of absolute differences for the others.

        Parameters
        ----------
        X : array-like of shape (..., n_features), or list of sequences

        Returns
        -------
        distances : ndarray of shape (..., n_units), or list of ndarray
            With `set_output`, one DataFrame per table or sequence.
        """
        transform, X = super().transform, materialize_iterator(X)  # type: ignore[misc]
        container = self._get_output_container() or get_config()["transform_output"]
        if container != "default" and self._is_sequence_collection(X):
            return [transform(sequence) for sequence in X]
        return transform(X)

    def fit_transform(self: Any, X: Any, y: None = None, **fit_params: Any) -> Any:
        """Call `fit` on `X` and return `transform(X)`."""
        X = materialize_iterator(X)
        return self.fit(X, y, **fit_params).transform(X)

    def _get_output_container(self) -> str | None:
        """Return the `transform` argument of `set_output`, if it was called."""
        container: str | None = getattr(self, "_sklearn_output_config", {}).get("transform")
        return container

    def _is_sequence_collection(self, X: Any) -> bool:
        return False


class FittedMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SaveableEstimator):
    """The read-only methods of a fitted map: BMU search, distances and imputation."""

    metric: str
    feature_weights: Any
    topology: str
    periodic: bool
    allow_missing: bool
    n_jobs: int | None
    device: str

    shape_: tuple[int, int]
    weights_: FloatArray
    # Whether training never observed each feature, or None if it observed all.
    _unobserved_features: BoolArray | None
    # The recent training hits of each unit, or None in a map of format version 1.
    _hit_counts: FloatArray | None

    @property
    @read_snapshot
    def unit_positions_(self) -> FloatArray:
        """The `(vertical, horizontal)` lattice coordinates of the units, shape `(n_units, 2)`."""
        check_is_fitted(self)
        return _engine.compute_unit_positions(self._build_lattice())

    @read_snapshot
    def predict(self, X: Any) -> Any:
        """Find the best matching unit (BMU) of each step.

        Parameters
        ----------
        X : array-like of shape (..., n_features), or list of sequences
            Input in any form that `fit` accepts.

        Returns
        -------
        bmus : ndarray of shape X.shape[:-1], or list of ndarray
            Flat unit indices, `row * n_cols + col`. Ties go to the lowest index.
        """
        return self._run_inference("bmus", X)

    def transform(self, X: Any) -> Any:
        """Compute the distances, which scikit-learn wraps. See `OutputContainerMixin`."""
        return self._run_inference("distances", X)

    @read_snapshot
    def novelty(self, X: Any) -> Any:
        """Compute an anomaly score for each step: the distance to its BMU.

        That is `sqrt(d)` for the Euclidean metric, and `d` for the others.

        Parameters
        ----------
        X : array-like of shape (..., n_features), or list of sequences

        Returns
        -------
        scores : ndarray of shape X.shape[:-1], or list of ndarray
            Higher for steps that are unlike the training data, and NaN if all values are missing.
        """
        return self._run_inference("bmu_distances", X)

    @read_snapshot
    def impute(self, X: Any) -> Any:
        """Replace each NaN with an estimate, except in features that training never observed.

        Parameters
        ----------
        X : array-like of shape (..., n_features), or list of sequences

        Returns
        -------
        X_imputed : ndarray of shape (..., n_features), or list of ndarray
            A DataFrame for each DataFrame in `X`.

        Raises
        ------
        ValueError
            If the map has ``allow_missing=False``.
        """
        X = materialize_iterator(X)
        map, dataset, output_dtype = self._prepare_inference(X)
        if not dataset.allow_missing:
            raise ValueError("impute requires allow_missing=True, got allow_missing=False")
        estimate_values = self._create_estimate_callback(map, dataset.backend)
        callback = partial(impute_chunk, estimate_values, dataset.ignored_features, output_dtype)
        dataset = replace(dataset, ignored_features=None)
        # The mask, the estimates and the result each hold n_features values per step.
        return restore_container(dataset.map_steps(callback, 3 * dataset.n_features), X)

    @read_snapshot
    def inverse_transform(self, X: Any) -> Any:
        """Look up the codebook vector of each BMU.

        Parameters
        ----------
        X : array-like, or list of array-like
            Integer BMUs from `predict`, or distances of shape (..., n_units) from `transform`.

        Returns
        -------
        weights : ndarray of shape (..., n_features), or list of ndarray
            A list if the items of `X` differ in length.
        """
        check_is_fitted(self)
        X = materialize_iterator(X)
        if isinstance(X, list | tuple) and len({np.shape(item) for item in X}) > 1:
            return [self.inverse_transform(item) for item in X]
        bmus, n_units = np.asarray(X), len(self.weights_)
        if bmus.dtype.kind == "f" and bmus.ndim >= 2 and bmus.shape[-1] == n_units:
            bmus = bmus.argmin(axis=-1)
        if bmus.dtype.kind not in "iu":
            raise ValueError(
                f"X must be integer unit indices or distances of shape (..., {n_units}), "
                f"got {bmus.dtype} of shape {bmus.shape}"
            )
        if bmus.size and not 0 <= bmus.min() <= bmus.max() < n_units:
            raise ValueError(
                f"X must hold unit indices from 0 to {n_units - 1}, "
                f"got {bmus.min()} to {bmus.max()}"
            )
        weights = np.take(self.weights_, bmus, axis=0)
        if self._unobserved_features is not None:
            weights[..., self._unobserved_features] = np.nan
        return weights

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = bool(self.allow_missing)
        assert tags.transformer_tags is not None
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.weights_)

    def _create_dataset(self, X: Any) -> Dataset:
        raise NotImplementedError

    def _create_estimate_callback(self, map: Map, backend: Backend) -> EstimateCallback:
        """Return the function that gives `impute` its estimates."""
        return partial(_get_bmu_weights, map, backend)

    def _prepare_dataset(self, X: Any) -> Dataset:
        """Return `X` as a dataset that is processed on `device`."""
        backend = create_backend(self.device, resolve_thread_count(self.n_jobs))
        dataset = self._create_dataset(backend.wrap_input("X", X))
        if dataset.allow_missing:
            self._require_cpu("allow_missing=True")
        if self.device != "cpu" and issparse(dataset.array):
            self._require_cpu("sparse input")
        if self.n_jobs is None or self.n_jobs < 0:
            backend = dataset.share_cores(backend)
        return dataset.with_backend(backend)

    def _require_cpu(self, feature: str) -> None:
        """Raise a `ValueError` unless `device` is the CPU, which alone supports `feature`."""
        if self.device != "cpu":
            raise ValueError(
                f"device={self.device!r} does not support {feature}; "
                "call set_params(device='cpu') first"
            )

    def _build_lattice(self) -> Lattice:
        return Lattice(
            *validate_shape(self.shape_),
            validate_string("topology", self.topology),
            validate_bool("periodic", self.periodic),
        )

    def _build_map(self, dtype: np.dtype[Any] | None = None) -> Map:
        """Return the engine's `Map`. It is not cached, so that edits to `weights_` take effect."""
        return self._create_map(validate_float_array("weights_", self.weights_, dtype))

    def _create_map(self, weights: FloatArray) -> Map:
        """Return a `Map` of `weights` without context weights, with this lattice and metric."""
        if self.feature_weights is None and self.metric == "euclidean":
            return Map(self._build_lattice(), weights)  # The rest is 5% of a one-row predict.
        metric, feature_weights = self._resolve_metric(), self._resolve_feature_weights()
        if metric in ANGULAR_METRICS and self._unobserved_features is not None:
            # Such a feature has no value that the norm of a unit could include.
            feature_weights = ~self._unobserved_features * (
                1.0 if feature_weights is None else feature_weights
            )
        return Map(self._build_lattice(), weights, metric=metric, feature_weights=feature_weights)

    def _resolve_metric(self) -> str:
        return validate_choice("metric", self.metric, METRICS)

    def _resolve_feature_weights(self) -> FloatArray | None:
        if self.feature_weights is None:
            return None
        names = getattr(self, "feature_names_in_", self._column_labels)
        names = None if names is None else list(names)
        return validate_feature_weights(self.feature_weights, self.n_features_in_, names)

    def _prepare_inference(self, X: Any) -> tuple[Map, Dataset, np.dtype[Any]]:
        """Return the map and the dataset in their common dtype, and the output dtype of `X`."""
        if not hasattr(self, "weights_"):
            check_is_fitted(self)
        dataset = self._prepare_dataset(X)
        self._validate_features(dataset)
        if self._unobserved_features is not None and dataset.allow_missing:
            dataset = replace(dataset, ignored_features=self._unobserved_features)
        output_dtype, map = dataset.dtype, self._build_map()
        if map.weights.dtype == output_dtype:
            return map, dataset, output_dtype
        dtype = np.result_type(output_dtype, map.weights)
        return self._build_map(dtype), dataset.with_dtype(dtype), output_dtype

    def _run_inference(self, kind: OutputKind, X: Any) -> Any:
        map, dataset, output_dtype = self._prepare_inference(X)
        callback = partial(_infer_chunk, kind, map, dataset.backend, output_dtype)
        # A distance matrix that is returned without a copy does not count against the chunk size.
        is_copied = kind == "distances" and not (
            output_dtype == dataset.dtype and dataset.is_local and dataset.is_single_chunk
        )
        return dataset.map_steps(callback, len(map.weights) if is_copied else 1)
