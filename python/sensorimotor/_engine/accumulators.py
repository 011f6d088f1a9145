"""The CPU's accumulators where they are not a dense array: for sparse rows, and for the median."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, get_index_dtype, issparse, vstack

from sensorimotor import _core
from sensorimotor._engine._types import InputBatch, Map
from sensorimotor._utils.validation import FloatArray, IndexArray

# The median forgets the rows of earlier mini-batches once their weight has decayed below this.
_MIN_DECAY = 0.1


def sum_sparse_rows(
    map: Map, batch: InputBatch, bmus: IndexArray, n_units: int
) -> csr_array[np.float64]:
    """Return each unit's weighted feature sums, followed by its sum of sample weights.

    For an angular metric, the rows are scaled to the norm of their normalization, but not centered.
    """
    data, indices, indptr = _core.sum_sparse_rows(map, batch, bmus, n_units)
    indptr = indptr.astype(get_index_dtype(maxval=len(data)))
    return csr_array((data, indices, indptr), (n_units, batch.values.shape[1] + 1))


class _Chunk(NamedTuple):
    values: Any
    bmus: IndexArray
    sample_weight: FloatArray
    decay: float = 1.0


@dataclass(frozen=True)
class AssignedRows:
    """Weighted rows and their BMUs, since an exact median has no smaller summary.

    Like sums, they can be added, and multiplied by a factor. The rows are not copied.
    """

    chunks: tuple[_Chunk, ...]

    @classmethod
    def from_batch(cls, batch: InputBatch, bmus: IndexArray) -> Self:
        sample_weight = np.ones(len(bmus)) if batch.sample_weight is None else batch.sample_weight
        return cls((_Chunk(batch.values, bmus, sample_weight),))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.chunks + other.chunks)

    def __mul__(self, factor: float) -> Self:
        chunks = (chunk._replace(decay=chunk.decay * factor) for chunk in self.chunks)
        return type(self)(tuple(chunk for chunk in chunks if chunk.decay >= _MIN_DECAY))

    def compute_medians(
        self, map: Map, neighborhood: str, sigma: float, n_threads: int
    ) -> FloatArray:
        """Return the codebook of the neighborhood-weighted medians."""
        samples: Any = [chunk.values for chunk in self.chunks]
        if issparse(samples[0]):
            samples = vstack(samples, format="csr").T.tocsr()
        bmus = np.concatenate([chunk.bmus for chunk in self.chunks])
        weights = np.concatenate([chunk.sample_weight * chunk.decay for chunk in self.chunks])
        return _core.apply_median_update(
            map, samples, bmus, weights, neighborhood, sigma, n_threads
        )
