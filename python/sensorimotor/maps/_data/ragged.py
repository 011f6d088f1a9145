"""Variable-length sequences, concatenated in one in-memory array."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._data.dense import BatchCallback, Dataset


@dataclass(frozen=True, kw_only=True)
class RaggedDataset(Dataset):
    """Sequence `i` is `array[sequence_offsets[i] : sequence_offsets[i + 1]]`.

    The dataset is a single chunk, and per-step results are lists with one array per sequence.
    """

    sequence_offsets: NDArray[np.uintp]

    def map_chunks[Result](
        self, callback: BatchCallback[Result], output_width: int = 1
    ) -> Iterator[Result]:
        yield callback(self.load_all())

    def restore_shape(self, output: NDArray[Any]) -> Any:
        return [output[start:stop] for start, stop in pairwise(self.sequence_offsets.tolist())]

    def compute_sequence_offsets(self) -> IndexArray:
        return self.sequence_offsets.astype(np.int64)

    def _get_sequence_offsets(self, chunk: FloatArray) -> NDArray[np.uintp]:
        return self.sequence_offsets
