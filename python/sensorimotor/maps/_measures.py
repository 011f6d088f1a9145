"""Quality measures, hit counts and unit clusters, shared by `SOM` and `MergeSOM`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted

from sensorimotor import _engine
from sensorimotor._engine import InputBatch, Map, OutputKind
from sensorimotor._engine.backend import Backend
from sensorimotor._utils.validation import (
    BoolArray,
    FloatArray,
    IndexArray,
    validate_bool,
    validate_float_array,
    validate_integer,
)
from sensorimotor.maps._clustering import cluster_by_default, cluster_with_estimator
from sensorimotor.maps._data import Dataset, attach_sample_weight
from sensorimotor.maps._estimator import read_snapshot
from sensorimotor.maps._inference import FittedMap
from sensorimotor.maps._labels import convert_labels, count_pairs, encode_labels
from sensorimotor.maps._metric import embed_rows
from sensorimotor.maps._missing import find_empty_steps
from sensorimotor.maps._unit_graph import UnitGraph, compute_adjacency

# The chunk callbacks are module-level functions so that Dask can pickle them for its workers.


def _infer_observed_steps(
    kind: OutputKind, map: Map, backend: Backend, chunk: InputBatch
) -> NDArray[Any]:
    output = backend.run_inference(kind, map, chunk)
    return output[~find_empty_steps(chunk, map.feature_weights)] if chunk.allow_missing else output


def _infer_with_empty_mask(
    kind: OutputKind, map: Map, backend: Backend, chunk: InputBatch
) -> tuple[NDArray[Any], BoolArray]:
    return backend.run_inference(kind, map, chunk), find_empty_steps(chunk, map.feature_weights)


def _sum_chunk_output(
    kind: OutputKind, map: Map, backend: Backend, chunk: InputBatch
) -> FloatArray:
    output = _infer_observed_steps(kind, map, backend, chunk)
    return np.array([output.sum(dtype=np.float64), len(output)])


def count_chunk_hits(map: Map, backend: Backend, chunk: InputBatch) -> IndexArray:
    bmus = _infer_observed_steps("bmus", map, backend, chunk)
    return np.bincount(bmus, minlength=len(map.weights))


def expand_to_steps(
    name: str, values: Any, dataset: Dataset, convert: Callable[[Any], NDArray[Any]]
) -> NDArray[Any]:
    """Return one value per step, given one per sequence or the layout of `predict(X)`.

    `convert` turns array-likes into arrays.
    """
    lengths, n_steps = np.diff(dataset.compute_sequence_offsets()), dataset.n_steps
    is_nested = isinstance(values, list | tuple) and values and np.ndim(values[0]) == 1
    if is_nested and list(map(np.shape, values)) == [(length,) for length in lengths]:
        return np.concatenate(list(map(convert, values)))
    array = convert(values)
    if array.shape in ((n_steps,), dataset.array.shape[:-1]):
        return array.ravel()
    if array.shape == lengths.shape:
        return np.repeat(array, lengths)
    alternative = f" or {lengths.shape}" if 1 < len(lengths) < n_steps else ""
    raise ValueError(f"{name} must have shape ({n_steps},){alternative}, got {array.shape}")


class MeasuredMap(FittedMap):
    """The methods that summarize a fitted map, or a dataset on it."""

    @read_snapshot
    def quantization_error(self, X: Any) -> float:
        """Compute the quantization error (QE): the mean distance `sqrt(d)` to the BMU.

        Parameters
        ----------
        X : array-like of shape (..., n_features), or list of sequences
        """
        return self._compute_mean_output("bmu_distances", X)

    @read_snapshot
    def topographic_error(self, X: Any) -> float:
        """Compute the fraction of steps whose first and second BMUs are not adjacent.

        Parameters
        ----------
        X : array-like of shape (..., n_features), or list of sequences
        """
        return self._compute_mean_output("topographic_errors", X)

    @read_snapshot
    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """Compute the negative quantization error, so that higher is better.

        Parameters
        ----------
        X : array-like of shape (..., n_features), or list of sequences
        y : None
            Ignored.
        sample_weight : array-like of shape X.shape[:-1], or list of array-like, optional
            The non-negative weight of each step, or of each sequence.
        """
        if sample_weight is None:
            return -self.quantization_error(X)
        distances, weights, _ = self._infer_weighted_steps("bmu_distances", X, sample_weight)
        if not weights.any():
            return np.nan
        # Dividing by the maximum keeps the sums from overflowing.
        return -float(np.average(distances, weights=weights / weights.max()))

    @read_snapshot
    def hits(self, X: Any, sample_weight: Any = None) -> NDArray[Any]:
        """Count the steps for which each unit is the BMU.

        Parameters
        ----------
        X : array-like of shape (..., n_features), or list of sequences
        sample_weight : array-like of shape X.shape[:-1], or list of array-like, optional
            The non-negative weight of each step, or of each sequence.

        Returns
        -------
        counts : ndarray of shape (n_rows, n_cols)
            Integers, or with `sample_weight` the sums of the weights.
        """
        if sample_weight is not None:
            bmus, weights, _ = self._infer_weighted_steps("bmus", X, sample_weight)
            return np.bincount(bmus, weights, len(self.weights_)).reshape(self.shape_)
        map, dataset, _ = self._prepare_inference(X)
        callback = partial(count_chunk_hits, map, dataset.backend)
        return np.reshape(sum(dataset.map_chunks(callback)), self.shape_)

    def winner_distribution(self, X: Any) -> float:
        """Compute the winner distribution (WD): the fraction of units with at least one hit.

        Parameters
        ----------
        X : array-like of shape (..., n_features), or list of sequences
        """
        return float(np.mean(self.hits(X) > 0))

    def entropy(self, X: Any) -> float:
        """Compute the entropy (ENT) of the hit counts, in bits.

        Parameters
        ----------
        X : array-like of shape (..., n_features), or list of sequences
        """
        return float(stats.entropy(self.hits(X).ravel(), base=2))

    @read_snapshot
    def u_matrix(self) -> FloatArray:
        """Compute the U-matrix: each codebook vector's mean distance to those of adjacent units.

        Returns
        -------
        distances : ndarray of shape (n_rows, n_cols)
        """
        check_is_fitted(self)
        weights = validate_float_array("weights_", self.weights_)
        return _engine.compute_u_matrix(self._create_map(weights))

    @read_snapshot
    def adjacency_matrix(self) -> csr_array[np.bool_]:
        """Compute which units are adjacent. Diagonal units of a rectangular lattice are.

        Returns
        -------
        is_adjacent : sparse array of shape (n_units, n_units)
            Symmetric and boolean, with a false diagonal.
        """
        check_is_fitted(self)
        return compute_adjacency(self._build_lattice())

    @read_snapshot
    def cluster_units(
        self, clusterer: Any = None, *, n_clusters: int | None = None, connected: bool = False
    ) -> IndexArray:
        """Cluster the codebook vectors of the units with training hits (metaclustering).

        Every other unit joins the cluster of the nearest such unit.

        Parameters
        ----------
        clusterer : estimator, optional
            Any scikit-learn clusterer with a `fit_predict` method. A clone of it is fitted, with
            the hits as `sample_weight` if it accepts that. The default is a deterministic
            hierarchical clustering weighted by hits, which numbers its clusters by decreasing hits.
        n_clusters : int, optional
            The cluster count of the default clustering, which otherwise selects one from 2 to 40.
        connected : bool
            Whether each cluster must be one region of adjacent units. A `clusterer` then needs a
            `connectivity` parameter, which is set to `adjacency_matrix()`.

        Returns
        -------
        labels : ndarray of shape (n_units,)
            The cluster of each unit, so ``labels[model.predict(X)]`` clusters the data.
        """
        graph, connected = self._build_unit_graph(), validate_bool("connected", connected)
        if clusterer is None:
            if n_clusters is not None:
                n_clusters = validate_integer("n_clusters", n_clusters, max_value=len(graph.points))
            return cluster_by_default(graph, self._hit_counts, n_clusters, connected)
        if not hasattr(clusterer, "fit_predict"):
            raise TypeError(
                f"clusterer must have a fit_predict method, got {clusterer!r}; "
                "pass a cluster count as n_clusters"
            )
        if n_clusters is not None:
            raise ValueError(f"n_clusters must be None if clusterer is given, got {n_clusters!r}")
        return cluster_with_estimator(clusterer, graph, self._hit_counts, connected)

    @read_snapshot
    def count_hits_by_group(
        self, X: Any, groups: Any, *, clusters: Any = None, sample_weight: Any = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Count the hits of each group, such as the cells of each cytometry sample.

        Parameters
        ----------
        X : array-like of shape (..., n_features), or list of sequences
        groups : array-like of shape X.shape[:-1] or (n_sequences,), or list of array-like
            The group of each step or sequence. Those with a missing group are left out.
        clusters : array-like of shape (n_units,), optional
            The cluster of each unit, as from `cluster_units`, to count by cluster instead of unit.
        sample_weight : array-like of shape X.shape[:-1], or list of array-like, optional
            The non-negative weight of each step, or of each sequence.

        Returns
        -------
        group_names : ndarray of shape (n_groups,)
            The distinct groups, sorted.
        counts : ndarray of shape (n_groups, n_units) or (n_groups, n_clusters)
            The columns of clusters are in the order of ``np.unique(clusters)``.
        """
        bmus, weights, dataset = self._infer_weighted_steps("bmus", X, sample_weight)
        groups = expand_to_steps("groups", groups, dataset, convert_labels)
        group_names, rows = encode_labels("groups", groups)
        n_columns = len(self.weights_)
        if clusters is not None:
            cluster_names, unit_columns = encode_labels("clusters", clusters)
            bmus = self._flatten_units("clusters", unit_columns)[bmus]
            n_columns = len(cluster_names)
        counts = count_pairs(rows, bmus, (len(group_names), n_columns), weights)
        return group_names, counts.astype(np.int64) if sample_weight is None else counts

    def _build_unit_graph(self) -> UnitGraph:
        check_is_fitted(self)
        map = self._create_map(validate_float_array("weights_", self.weights_))
        metric = "manhattan" if map.metric == "manhattan" else "euclidean"
        return UnitGraph(map.lattice, embed_rows(map, map.weights), metric)

    def _flatten_units(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """Return `array`, which has one entry per unit, flattened to `(n_units,)`."""
        check_is_fitted(self)
        flat_shape = (len(self.weights_),)
        if array.shape not in (self.shape_, flat_shape):
            raise ValueError(
                f"{name} must have shape {self.shape_} or {flat_shape}, got {array.shape}"
            )
        return array.ravel()

    def _compute_mean_output(self, kind: OutputKind, X: Any) -> float:
        map, dataset, _ = self._prepare_inference(X)
        callback = partial(_sum_chunk_output, kind, map, dataset.backend)
        total, count = np.asarray(sum(dataset.map_chunks(callback)))
        return float(total / count) if count else np.nan

    def _infer_weighted_steps(
        self, kind: OutputKind, X: Any, sample_weight: Any
    ) -> tuple[NDArray[Any], FloatArray, Dataset]:
        """Return each step's output and weight, which is 0 without values, and `X` as a dataset."""
        map, dataset, _ = self._prepare_inference(X)
        weights: Any = 1.0
        if sample_weight is not None:
            convert = partial(validate_float_array, "sample_weight")
            sample_weight = expand_to_steps("sample_weight", sample_weight, dataset, convert)
            weights = attach_sample_weight(dataset, sample_weight).sample_weight
        callback = partial(_infer_with_empty_mask, kind, map, dataset.backend)
        outputs, masks = zip(*dataset.map_chunks(callback), strict=True)
        return np.concatenate(outputs), np.where(np.concatenate(masks), 0, weights), dataset
