"""Dask arrays. Each chunk is processed on its worker, and only the results are transferred."""

import math
import multiprocessing
import threading
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import replace
from itertools import accumulate, batched, pairwise
from typing import Any, Self

import dask.array as da
import numpy as np
from dask import config
from dask.base import compute
from dask.delayed import delayed
from dask.utils import parse_bytes
from numpy.typing import NDArray
from scipy.sparse import issparse

from sensorimotor._engine import InputBatch
from sensorimotor._engine.backend import Backend, CpuBackend
from sensorimotor._utils.parallel import get_cpu_count, resolve_thread_count
from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._data.dense import BatchCallback, Dataset

# Bounds the client's memory: each result can be as large as the codebook.
_MAX_PENDING_RESULTS = 256
# The threads that the running task may use, or None outside a task.
_task_thread_limit: ContextVar[int | None] = ContextVar("task_thread_limit", default=None)


class _CoreSharingBackend(CpuBackend):
    """A CPU backend that uses only its share of the cores within a Dask task.

    The share is read in the task, since a lazy result can be computed by any scheduler.
    """

    def __init__(self, max_threads: int) -> None:
        vars(self)["max_threads"] = max_threads

    @property
    def n_threads(self) -> int:
        max_threads: int = vars(self)["max_threads"]
        return min(max_threads, _task_thread_limit.get() or max_threads)


def _count_task_threads(n_tasks: int) -> int:
    """Return the threads for one of `n_tasks` tasks, which the scheduler may run concurrently."""
    is_main_process = multiprocessing.parent_process() is None
    if is_main_process and threading.current_thread() is threading.main_thread():
        n_concurrent = 1  # The synchronous scheduler.
    else:
        n_concurrent = min(n_tasks, config.get("num_workers", None) or get_cpu_count())
    return max(resolve_thread_count(None) // n_concurrent, 1)


def _process_chunk[Result](
    metadata: Dataset,
    callback: BatchCallback[Result],
    chunk: Any,
    start_index: int,
    sample_weight: FloatArray | None,
    n_tasks: int,
) -> Result:
    with _task_thread_limit.set(_count_task_threads(n_tasks)):
        return callback(metadata._create_batch(chunk, start_index, sample_weight))


class DaskDataset(Dataset):
    """A Dask array. Per-step results are lazy Dask arrays, since they may not fit in memory."""

    is_local = False

    @classmethod
    def from_array(cls, array: Any, name: str, allow_missing: bool) -> Self:
        """Wrap `array`, rechunked so that each chunk is non-empty and holds whole items."""
        if np.isnan(array.shape).any():
            raise ValueError(
                f"{name} has chunks of unknown size (shape {array.shape}); "
                "call compute_chunk_sizes() first"
            )
        if issparse(array._meta):
            raise TypeError(
                f"{name} is a Dask array of sparse chunks; pass one SciPy sparse array instead"
            )
        if 0 in array.shape:
            raise ValueError(f"{name} is empty: its shape is {array.shape}")
        chunk_sizes = tuple(size for size in array.chunks[0] if size)
        array = array.rechunk((chunk_sizes, *array.shape[1:]))
        return cls(array, name, allow_missing, feature_template=np.empty((0, array.shape[-1])))

    def share_cores(self, backend: Backend) -> Backend:
        return _CoreSharingBackend(backend.n_threads) if type(backend) is CpuBackend else backend

    def map_chunks[Result](
        self, callback: BatchCallback[Result], output_width: int = 1
    ) -> Iterator[Result]:
        for tasks in batched(self._create_tasks(callback), _MAX_PENDING_RESULTS, strict=False):
            yield from compute(*tasks)

    def map_steps(self, callback: BatchCallback[NDArray[Any]], output_width: int = 1) -> Any:
        # Dask needs the output's shape and dtype in advance, so infer them from one step.
        probe = callback(InputBatch(self.name, np.zeros((1, self.n_features), self.dtype)))
        dataset, outputs = self._split_chunks(output_width), []
        for task, size in zip(
            dataset._create_tasks(callback), dataset.array.chunks[0], strict=True
        ):
            shape = (size, *self.array.shape[1:-1], *probe.shape[1:])
            outputs.append(da.from_delayed(task.reshape(shape), shape, probe.dtype))
        return da.concatenate(outputs)

    def take_steps(self, indices: IndexArray) -> FloatArray:
        unique_indices, inverse = np.unique(indices, return_inverse=True)
        rows = self.array.reshape(-1, self.n_features)[unique_indices].compute()
        return Dataset(rows, self.name).take_steps(inverse)

    def take_subsets(self, index_arrays: Iterable[IndexArray]) -> Iterator[Dataset]:
        # One pass gathers all subsets, since each pass recomputes the chunks.
        index_arrays = list(index_arrays)
        unique_indices, inverse = np.unique(np.concatenate(index_arrays), return_inverse=True)
        items = self.array.reshape(-1, self.n_features)[unique_indices].compute()
        for positions in np.split(inverse, list(accumulate(map(len, index_arrays[:-1])))):
            yield self.create_subset(items[positions])

    def _split_chunks(self, output_width: int) -> Self:
        """Return a dataset whose output chunks are within Dask's `array.chunk-size`."""
        item_bytes = math.prod(self.array.shape[1:-1]) * output_width * self.dtype.itemsize
        max_size = max(parse_bytes(config.get("array.chunk-size")) // item_bytes, 1)
        sizes = tuple(
            min(max_size, size - start)
            for size in self.array.chunks[0]
            for start in range(0, size, max_size)
        )
        return replace(self, array=self.array.rechunk({0: sizes}))

    def _create_tasks(self, callback: BatchCallback[Any]) -> list[Any]:
        """Return a delayed `callback(chunk)` for each chunk."""
        empty_array = np.empty((0, *self.array.shape[1:]), self.array.dtype)
        metadata = delayed(replace(self, array=empty_array, sample_weight=None), traverse=False)
        # The callback holds the codebook. As a graph node, it is serialized once for all chunks.
        shared_callback = delayed(callback, traverse=False)
        ranges = pairwise(accumulate(self.array.chunks[0], initial=0))
        tasks, process_chunk = [], delayed(_process_chunk)
        n_tasks = self.array.numblocks[0]
        for chunk, (start, stop) in zip(self.array.to_delayed().flat, ranges, strict=True):
            weight = None if self.sample_weight is None else self.sample_weight[start:stop]
            tasks.append(process_chunk(metadata, shared_callback, chunk, start, weight, n_tasks))
        return tasks
