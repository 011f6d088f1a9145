"""The base class of the estimators that fit a linear model to Merge SOM features."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from sensorimotor import _engine
from sensorimotor._engine import InputBatch, Lattice
from sensorimotor._utils.parallel import resolve_thread_count
from sensorimotor._utils.validation import (
    FloatArray,
    IndexArray,
    RandomStateLike,
    create_rng,
    validate_finite_array,
    validate_integer,
    validate_shape,
)
from sensorimotor.maps._data import (
    attach_sample_weight,
    create_row_dataset,
    create_sequence_dataset,
    get_column_labels,
    is_sequence_collection,
    materialize_iterator,
)
from sensorimotor.maps._data.frames import stack_series_rows
from sensorimotor.maps._estimator import SaveableEstimator, read_snapshot
from sensorimotor.maps._supervised.cases import merge_duplicates, remove_padding
from sensorimotor.maps._supervised.channels import find_informative_channels
from sensorimotor.maps._supervised.intervals import IntervalBlock, choose_interval_blocks
from sensorimotor.maps._supervised.layout import (
    add_channel_axis,
    validate_axis_order,
    validate_step_order,
)
from sensorimotor.maps._supervised.ranges import FeatureRanges, fit_feature_ranges
from sensorimotor.maps._supervised.ridge import RidgeSolution
from sensorimotor.maps._supervised.stacking import solve_stacked_ridge
from sensorimotor.maps._views import (
    View,
    extract_map_features,
    fit_views,
    get_sequence_offsets,
    select_sequences,
)

_CHUNK_STEPS = 1 << 15
# Each sequence counts as at least this long, which bounds the features of a chunk.
_MIN_CHUNK_STEPS_PER_SEQUENCE = 128
_PRODUCT_ROWS = 16
_MAX_VALIDATION_CASES = 8192
# Clipping keeps squared distances finite in float32.
_MAX_Z_SCORE = 1e6


class SupervisedMergeSOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SaveableEstimator):
    """Merge SOM features and interval statistics of whole sequences, and a linear model."""

    _SAVED_PARAMS: ClassVar[tuple[str, ...]] = ("n_jobs", "n_maps", "random_state", "shape")
    # Clipping the map features limits the effect of outliers.
    _MAX_FEATURE_Z_SCORE: ClassVar[float] = 2

    coef_: FloatArray
    intercept_: FloatArray

    # Version 1 pickles store these three attributes under these names.
    _centre: FloatArray  # The mean of each channel.
    _spread: FloatArray  # The standard deviation of each channel, or infinity if it is constant.
    _views: list[View]
    _interval_blocks: tuple[IntervalBlock, ...]
    _ranges: FeatureRanges | None
    # The column labels of a training DataFrame that has one sequence per row.
    _step_labels: list[str] | None = None

    def __init__(
        self,
        n_maps: int = 16,
        *,
        shape: tuple[int, int] = (8, 8),
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_maps = n_maps
        self.shape = shape
        self.random_state = random_state
        self.n_jobs = n_jobs

    @read_snapshot
    def transform(self, X: Any) -> FloatArray:
        """Compute the features of each sequence.

        Parameters
        ----------
        X : array-like or list of array-like
            Sequences, as for `fit`.

        Returns
        -------
        features : float32 ndarray of shape (n_sequences, 4 * n_maps * n_units + 2048)
            The features of each map in turn, then the interval statistics. Each is scaled and
            clipped to `[0, 1]`.
        """
        batch = self._prepare_batch(X)
        return self._extract_features(batch, np.arange(count_sequences(batch)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Older pickles have only unscaled map features.
        defaults = {"_interval_blocks": (), "_ranges": None} if "_views" in state else {}
        super().__setstate__(defaults | state)  # type: ignore[no-untyped-call]

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.three_d_array = True
        assert tags.transformer_tags is not None
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return sum(self._get_block_sizes())

    def _get_block_sizes(self) -> list[int]:
        """Return the feature count of all maps together, then that of each interval block."""
        n_map_features = sum(view.n_features for view in self._views)
        return [n_map_features, *(len(block.columns) for block in self._interval_blocks)]

    def _validate_sequences(self, X: Any, reset: bool) -> InputBatch:
        """Return `X` as a finite float64 batch. `reset` stores its features, as in `fit`."""
        X = materialize_iterator(X)
        if hasattr(X, "__array__") and not hasattr(X, "__len__"):
            X = np.asarray(X)
        if reset:
            vars(self).pop("_step_labels", None)
        if is_sequence_collection(X):
            validate_axis_order(X, None if reset else self.n_features_in_)
        else:
            if not reset and self.n_features_in_ > 1:
                raise ValueError(
                    f"X must hold sequences of shape (n_steps, {self.n_features_in_}); "
                    "pass [X] for one sequence"
                )
            X = stack_series_rows(X)
            if (labels := get_column_labels(X)) is not None:
                if reset:
                    self._step_labels = labels
                validate_step_order(labels, self._step_labels or [])
            X = add_channel_axis(X)
        dataset = create_sequence_dataset(X).with_dtype(np.dtype(np.float64))
        if reset:
            self._record_features(dataset)
        else:
            self._validate_features(dataset)
        batch = remove_padding(dataset.load_all())
        _engine.validate_batch(batch)
        return batch

    def _fit_linear_model(
        self, batch: InputBatch, targets: FloatArray, weights: FloatArray
    ) -> tuple[RidgeSolution, IndexArray, FloatArray]:
        """Train the maps, and regress `targets` of shape `(n_sequences, n_targets)` on them.

        Return the solution, and the indices and weights of the cases of its held-out outputs.
        """
        lattice = Lattice(*validate_shape(self.shape))
        n_maps = validate_integer("n_maps", self.n_maps, max_value=10_000)
        # Apply the engine's size limit to all codebooks together.
        _engine.validate_lattice(lattice, n_maps * max(64, self.n_features_in_))
        rng = create_rng(self.random_state)

        indices, weights = merge_duplicates(batch, targets, weights)
        batch, targets = select_sequences(batch, indices), targets[indices]
        weights /= weights.mean()
        # Subtracting a sample makes the deviations of a constant channel exactly 0.
        deviations = batch.values - batch.values[0]
        self._centre, std = batch.values[0] + deviations.mean(axis=0), deviations.std(axis=0)
        self._spread = np.where(std > 0, std, np.inf)
        batch = self._standardize_channels(batch)
        channels = find_informative_channels(batch, targets, rng)
        self._views = fit_views(batch, lattice, n_maps, channels, rng)
        self._interval_blocks = choose_interval_blocks(batch, channels, rng)

        validation, others = np.split(rng.permutation(len(indices)), [_MAX_VALIDATION_CASES])
        self._ranges = None
        features, block_sizes = self._extract_features(batch, validation), self._get_block_sizes()
        self._ranges = fit_feature_ranges(features, block_sizes[0], self._MAX_FEATURE_Z_SCORE, rng)
        self._ranges.scale_in_place(features)
        chunks = self._iter_features(batch, others)
        solution = solve_stacked_ridge(features, chunks, validation, targets, weights, block_sizes)
        return solution, indices[validation], weights[validation]

    def _standardize_channels(self, batch: InputBatch) -> InputBatch:
        z_scores = (batch.values - self._centre) / self._spread
        return batch._replace(values=z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE).astype(np.float32))

    def _prepare_batch(self, X: Any) -> InputBatch:
        check_is_fitted(self)
        return self._standardize_channels(self._validate_sequences(X, reset=False))

    def _iter_features(
        self, batch: InputBatch, indices: IndexArray
    ) -> Iterator[tuple[IndexArray, FloatArray]]:
        """Yield consecutive chunks of `indices` with their features, which share one buffer."""
        n_threads = resolve_thread_count(self.n_jobs)
        lengths = np.diff(get_sequence_offsets(batch))[indices].clip(_MIN_CHUNK_STEPS_PER_SEQUENCE)
        chunks = np.split(indices, np.flatnonzero(np.diff(lengths.cumsum() // _CHUNK_STEPS)) + 1)
        buffer = np.empty((max(map(len, chunks)), self._n_features_out), np.float32)
        for chunk_indices in filter(len, chunks):
            chunk = select_sequences(batch, chunk_indices)
            parts = [extract_map_features(self._views, chunk, n_threads)]
            parts += [block.extract_features(chunk, n_threads) for block in self._interval_blocks]
            features = np.concatenate(parts, axis=1, out=buffer[: len(chunk_indices)])
            del parts
            if self._ranges is not None:
                self._ranges.scale_in_place(features)
            yield chunk_indices, features

    def _extract_features(self, batch: InputBatch, indices: IndexArray) -> FloatArray:
        features, start = np.empty((len(indices), self._n_features_out), np.float32), 0
        for _, chunk in self._iter_features(batch, indices):
            features[start : start + len(chunk)] = chunk
            start += len(chunk)
        return features

    def _compute_outputs(self, X: Any) -> FloatArray:
        """Return the linear model's outputs, of shape `(n_sequences, *intercept_.shape)`."""
        batch = self._prepare_batch(X)
        chunks = self._iter_features(batch, np.arange(count_sequences(batch)))
        # In float64, the batch barely affects the rounding. A few rows stay in the CPU cache.
        outputs = [
            chunk[rows].astype(np.float64) @ self.coef_.T
            for _, chunk in chunks
            for rows in gen_batches(len(chunk), _PRODUCT_ROWS)
        ]
        return np.asarray(np.concatenate(outputs) + self.intercept_)

    def _dump_fitted_state(self) -> dict[str, Any]:
        return {
            "centre": self._centre,
            "spread": self._spread,
            "coef": self.coef_,
            "intercept": self.intercept_,
            "maps": [view.to_state() for view in self._views],
            "intervals": [block.to_state() for block in self._interval_blocks],
            "ranges": self._ranges and self._ranges.to_state(),
            "step_labels": self._step_labels,
        }

    def _load_fitted_state(self, state: dict[str, Any]) -> None:
        self.n_features_in_ = len(state["centre"])
        self._centre = validate_finite_array("centre", state["centre"], self.n_features_in_)
        self._spread = state["spread"].reshape(self.n_features_in_)
        if (labels := state.get("step_labels")) is not None:
            self._step_labels = [str(label) for label in labels]
        self._views = [View.from_state(view_state) for view_state in state["maps"]]
        for index, view in enumerate(self._views):
            window, n_columns = view.window, view.map.weights.shape[1]
            if (window_size := len(window.channels) * window.taps) != n_columns:
                raise ValueError(
                    f"maps[{index}]: len(channels) * taps is {window_size}, "
                    f"expected weights.shape[1] = {n_columns}"
                )
        self._interval_blocks = tuple(map(IntervalBlock.from_state, state.get("intervals", [])))
        ranges = state.get("ranges")
        self._ranges = ranges and FeatureRanges.from_state(ranges, self._n_features_out)
        # Extracting the features of one step makes the engine validate every view and interval.
        probe = InputBatch("centre", self._centre[None], np.array([0, 1], np.uintp))
        self._extract_features(self._standardize_channels(probe), np.arange(1))
        self.coef_ = validate_finite_array("coef", state["coef"], self._n_features_out)
        intercept = np.reshape(state["intercept"], -1)
        intercept = validate_finite_array("intercept", intercept, len(np.atleast_2d(self.coef_)))
        self.intercept_ = intercept.reshape(self.coef_.shape[:-1])


def count_sequences(batch: InputBatch) -> int:
    """Return the number of sequences in `batch`."""
    return len(get_sequence_offsets(batch)) - 1


def validate_sample_weight(sample_weight: ArrayLike | None, n_sequences: int) -> FloatArray:
    """Return non-negative weights of shape `(n_sequences,)`, scaled to a maximum of 1."""
    rows = attach_sample_weight(create_row_dataset(np.empty((n_sequences, 1))), sample_weight)
    if rows.sample_weight is None:
        return np.ones(n_sequences)
    if not rows.sample_weight.any():
        raise ValueError("sample_weight must not be all zero")
    return np.asarray(rows.sample_weight / rows.sample_weight.max())
