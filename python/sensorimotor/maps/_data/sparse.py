"""SciPy sparse matrices and arrays, which stay sparse throughout."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, safely_cast_index_arrays

from sensorimotor._engine import InputBatch
from sensorimotor._utils.validation import FloatArray, IndexArray, validate_float_array
from sensorimotor.maps._data.dense import Dataset

# Each chunk copies the codebook, which can be larger than all stored values, so chunks are large.
_STORED_VALUE_DISCOUNT = 4


class SparseDataset(Dataset):
    """Rows in a float `csr_array` with sorted indices and no duplicates, as are its chunks."""

    @classmethod
    def from_matrix(cls, matrix: Any, name: str, allow_missing: bool) -> Self:
        """Wrap `matrix`, in any of SciPy's formats. It is not modified."""
        if allow_missing:
            raise ValueError(
                f"{name} is sparse, so its absent values are zeros and it has no missing ones; "
                "set allow_missing=False, or pass a dense array"
            )
        if matrix.ndim != 2 or 0 in matrix.shape:
            raise ValueError(
                f"{name} must be non-empty and shaped (samples, features), "
                f"got a sparse array of shape {matrix.shape}"
            )
        array = csr_array(matrix)
        array.check_format()
        if not array.has_canonical_format:
            array = array.copy()
            array.sum_duplicates()
        with suppress(ValueError):  # The core then converts the indices of each chunk.
            array.indices, array.indptr = safely_cast_index_arrays(array, np.int32)
        array.data = validate_float_array(name, array.data)
        return cls(array, name, feature_template=np.empty((0, array.shape[1])))

    def take_steps(self, indices: IndexArray) -> Any:
        return self.array[indices]

    def take_subsets(self, index_arrays: Iterable[IndexArray]) -> Iterator[Dataset]:
        return (self.create_subset(self.array[indices]) for indices in index_arrays)

    def create_subset(self, array: Any) -> Dataset:
        return SparseDataset(array, self.name, compute_dtype=self.dtype, backend=self.backend)

    def _count_input_values(self) -> int:
        return int(self.array.nnz) // self.n_steps // _STORED_VALUE_DISCOUNT

    def _create_batch(
        self, chunk: Any, start_index: int, sample_weight: FloatArray | None
    ) -> InputBatch:
        values = chunk.astype(self.dtype, copy=False)
        return InputBatch(self.name, values, sample_weight=sample_weight, start_index=start_index)
