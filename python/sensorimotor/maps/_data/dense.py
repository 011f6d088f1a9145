"""Dense arrays, converted one chunk at a time so that a memory-mapped array stays on disk."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from sensorimotor._engine import InputBatch
from sensorimotor._engine.backend import Backend, CpuBackend
from sensorimotor._engine.device_array import DeviceArray
from sensorimotor._utils.validation import (
    BoolArray,
    FloatArray,
    IndexArray,
    get_float_dtype,
    validate_float_array,
)

type BatchCallback[Result] = Callable[[InputBatch], Result]

_SCRATCH_VALUES_PER_STEP = 3
_MIN_CHUNK_ROWS = 64
# Each chunk rebuilds the search indices on one thread, so chunks that cost no memory are larger.
_IN_PLACE_DISCOUNT = 16
_DEFAULT_BACKEND = CpuBackend(n_threads=1)


def mask_features(batch: InputBatch, is_masked: BoolArray | None) -> InputBatch:
    """Return `batch` with the features of `is_masked` missing. Infinity remains an error."""
    if is_masked is None:
        return batch
    values = np.where(is_masked & np.isfinite(batch.values), np.nan, batch.values)
    return batch._replace(values=values)


@dataclass(frozen=True)
class Dataset:
    """Rows or equal-length sequences, split into chunks along the first axis.

    Attributes
    ----------
    array : array of shape (n_samples, n_features) or (n_sequences, sequence_length, n_features)
    name : str
        The parameter name that error messages cite.
    allow_missing : bool
        Whether NaN marks a missing value instead of raising an error.
    sample_weight : ndarray of shape (n_samples,), optional
    compute_dtype : dtype, optional
        The dtype of the chunks. By default float32 for float32 input, otherwise float64.
    feature_template : array or DataFrame of shape (n, n_features)
        What scikit-learn's `validate_data` reads the feature count and names from.
    backend : Backend
        The device that processes the chunks, which determines their size.
    ignored_features : ndarray of shape (n_features,), optional
        Whether each feature is replaced by NaN in the chunks. It requires `allow_missing`.
    """

    array: Any
    name: str = "X"
    allow_missing: bool = False
    sample_weight: FloatArray | None = None
    compute_dtype: np.dtype[Any] | None = None
    feature_template: Any = None
    backend: Backend = _DEFAULT_BACKEND
    ignored_features: BoolArray | None = None

    # Whether chunks are processed in this process, and so can use arrays on its device.
    is_local: ClassVar[bool] = True

    @property
    def n_features(self) -> int:
        return int(self.array.shape[-1])

    @property
    def n_steps(self) -> int:
        """The number of rows, or of time steps in all sequences."""
        return math.prod(self.array.shape[:-1])

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.compute_dtype or get_float_dtype(self.array.dtype)

    @property
    def is_single_chunk(self) -> bool:
        """Whether the whole dataset is within one chunk at `output_width=1`."""
        return self.n_steps * self._count_values_per_step(1) <= self.backend.max_chunk_values

    def count_copied_bytes(self) -> int:
        """Return the memory that the chunks take together, unless they are views of the array."""
        array = self.array
        if isinstance(array, np.ndarray) and array.dtype == self.dtype and array.flags.c_contiguous:
            return 0
        return int(array.size) * self.dtype.itemsize

    def with_dtype(self, dtype: np.dtype[Any]) -> Self:
        """Return a dataset whose chunks have `dtype`. The array is not copied."""
        return self if dtype == self.dtype else replace(self, compute_dtype=dtype)

    def with_backend(self, backend: Backend) -> Self:
        """Return a dataset whose chunks `backend` processes."""
        # dataclasses.replace would take a fifth of a one-row predict.
        dataset = object.__new__(type(self))
        vars(dataset).update(vars(self), backend=backend)
        return dataset

    def share_cores(self, backend: Backend) -> Backend:
        """Return a `backend` that divides its threads among the chunks that run concurrently."""
        return backend

    def load_all(self) -> InputBatch:
        """Return the whole dataset as one in-memory batch."""
        return self._create_batch(self.array, 0, self.sample_weight)

    def validate_values(self) -> None:
        """Raise a `ValueError` with the index of the first non-finite or overflowing value."""
        for _ in self.map_chunks(self.backend.validate_batch):
            pass

    def map_chunks[Result](
        self, callback: BatchCallback[Result], output_width: int = 1
    ) -> Iterator[Result]:
        """Yield `callback(chunk)` for each chunk in order.

        `output_width`, the number of output values per step, limits the chunk size.
        """
        steps_per_item = math.prod(self.array.shape[1:-1])
        values_per_item = steps_per_item * self._count_values_per_step(output_width)
        min_chunk_size = _MIN_CHUNK_ROWS if self.array.ndim == 2 else 1
        chunk_size = max(self.backend.max_chunk_values // values_per_item, min_chunk_size)
        if self.array.shape[0] <= chunk_size:
            # The parameter validation of gen_batches would dominate a one-row call.
            yield callback(self.load_all())
            return
        for chunk in gen_batches(self.array.shape[0], chunk_size):
            sample_weight = None if self.sample_weight is None else self.sample_weight[chunk]
            yield callback(self._create_batch(self.array[chunk], chunk.start, sample_weight))

    def map_steps(self, callback: BatchCallback[NDArray[Any]], output_width: int = 1) -> Any:
        """Concatenate the results of `map_chunks`, one row per step, and restore their shape."""
        output, start = None, 0
        for chunk_output in self.map_chunks(callback, output_width):
            if len(chunk_output) == self.n_steps:
                return self.restore_shape(chunk_output)
            if output is None:
                output = np.empty((self.n_steps, *chunk_output.shape[1:]), chunk_output.dtype)
            output[start : start + len(chunk_output)] = chunk_output
            start += len(chunk_output)
        assert output is not None
        return self.restore_shape(output)

    def restore_shape(self, output: NDArray[Any]) -> Any:
        """Give `output`, of shape `(n_steps, ...)`, the leading axes of the input."""
        return output.reshape(*self.array.shape[:-1], *output.shape[1:])

    def take_steps(self, indices: IndexArray) -> FloatArray:
        """Return the steps at the flat `indices`, of shape `(len(indices), n_features)`."""
        rows = self.array[np.unravel_index(indices, self.array.shape[:-1])]
        return validate_float_array(self.name, rows)

    def take_subsets(self, index_arrays: Iterable[IndexArray]) -> Iterator[Dataset]:
        """Yield an unweighted local dataset of rows for each array of flat step indices."""
        # `take` is several times as fast as indexing on short rows, but copies other layouts whole.
        can_take = self._is_read_in_place()
        for indices in index_arrays:
            if can_take:
                rows = self.array.reshape(-1, self.n_features).take(indices, axis=0)
            elif self.array.ndim == 3:
                rows = self.array[np.divmod(indices, self.array.shape[1])]
            else:
                rows = self.array[indices]
            yield self.create_subset(rows)

    def compute_sequence_offsets(self) -> IndexArray:
        """Return the flat index of each sequence's first step, followed by `n_steps`."""
        return np.arange(self.array.shape[0] + 1) * math.prod(self.array.shape[1:-1])

    def create_subset(self, array: Any) -> Dataset:
        """Return an unweighted local dataset of `array`, which holds rows of this one."""
        return Dataset(array, self.name, self.allow_missing, None, self.dtype, backend=self.backend)

    def _count_values_per_step(self, output_width: int) -> int:
        return self._count_input_values() + output_width + _SCRATCH_VALUES_PER_STEP

    def _count_input_values(self) -> int:
        return self.n_features // (_IN_PLACE_DISCOUNT if self._is_read_in_place() else 1)

    def _is_read_in_place(self) -> bool:
        """Return whether the chunks are views of an array in memory, and so allocate nothing."""
        return (
            type(self.array) is np.ndarray
            and self.array.dtype == self.dtype
            and self.array.flags.c_contiguous
            and self.array.flags.aligned
            and not self.allow_missing  # Masking and counting missing values copies a chunk.
            and isinstance(self.backend, CpuBackend)
        )

    def _create_batch(
        self, chunk: Any, start_index: int, sample_weight: FloatArray | None
    ) -> InputBatch:
        values: Any
        if isinstance(chunk, DeviceArray):
            values = chunk.astype(self.dtype)
        else:
            values = validate_float_array(self.name, chunk, self.dtype)
        offsets = self._get_sequence_offsets(values)
        rows = values.reshape(-1, self.n_features)
        batch = InputBatch(self.name, rows, offsets, self.allow_missing, sample_weight, start_index)
        return mask_features(batch, self.ignored_features)

    def _get_sequence_offsets(self, chunk: FloatArray) -> NDArray[np.uintp] | None:
        if chunk.ndim == 2:
            return None
        return np.arange(len(chunk) + 1, dtype=np.uintp) * np.uintp(chunk.shape[1])


class SingleSequenceDataset(Dataset):
    """One sequence, stored as `(1, n_steps, n_features)`. Its results have no sequence axis."""

    def restore_shape(self, output: NDArray[Any]) -> Any:
        return output
