"""The operations that depend on the device: search, accumulate and update."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sensorimotor import _core
from sensorimotor._engine._types import InputBatch, Map, OutputKind
from sensorimotor._engine.accumulators import AssignedRows, sum_sparse_rows
from sensorimotor._utils.validation import FloatArray, IndexArray


class Backend(Protocol):
    """What training and inference need from a device. A backend is picklable, for Dask.

    The arrays of a `Map` or an `InputBatch` may be on the host or on the device.
    """

    @property
    def max_chunk_values(self) -> int:
        """The memory budget of one chunk, in input, output and scratch values."""

    def wrap_input(self, name: str, value: Any) -> Any:
        """Return the argument `name` as a `DeviceArray` if it is on the device, else unchanged."""

    def move_to_device(self, map: Map) -> Map:
        """Return `map` with its arrays on the device, where training then keeps them."""

    def move_to_host(self, array: Any) -> NDArray[Any]:
        """Return an array of this backend as a NumPy array."""

    def start_upload(self, values: Any) -> Callable[[], Any]:
        """Start copying the array `values` to the device, for training that rereads it.

        Returns a function that waits for the copy. It returns `values` if they do not fit.
        """

    def validate_batch(self, batch: InputBatch) -> None:
        """Raise a `ValueError` with the index of the first non-finite or overflowing value."""

    def run_inference(self, kind: OutputKind, map: Map, batch: InputBatch) -> NDArray[Any]:
        """Return the output `kind` of each step.

        "distances" are `d`: the squared Euclidean distance, `1 - cos`, `1 - r` or the L1 sum.
        "bmu_distances" are `sqrt(d)` for the Euclidean metric, and `d` for the others.
        """

    def find_bmus(self, map: Map, batch: InputBatch) -> tuple[IndexArray, FloatArray]:
        """Return each step's BMU, and its distance `d`."""

    def accumulate(self, map: Map, batch: InputBatch) -> tuple[Any, Any]:
        """Return the per-BMU sums of `batch`, and `[distance_sum, weight_sum]`.

        Both are additive over batches, and are on the device if `map` is. The values of `batch`
        must have been validated.
        """

    def update(self, map: Map, accumulators: Any, neighborhood: str, sigma: float) -> Map:
        """Return the map whose units are the neighborhood-weighted means of `accumulators`.

        They are normalized for an angular metric, and are medians for "manhattan".
        """


@dataclass(frozen=True)
class CpuBackend:
    """The Rust core, on `n_threads` threads."""

    n_threads: int
    max_chunk_values: ClassVar[int] = 1 << 22

    def wrap_input(self, name: str, value: Any) -> Any:
        return value

    def move_to_device(self, map: Map) -> Map:
        return map

    def move_to_host(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def start_upload(self, values: Any) -> Callable[[], Any]:
        return lambda: values

    def validate_batch(self, batch: InputBatch) -> None:
        _core.validate_batch(batch, self.n_threads)

    def run_inference(self, kind: OutputKind, map: Map, batch: InputBatch) -> NDArray[Any]:
        return _core.run_inference(kind, map, batch, self.n_threads)

    def find_bmus(self, map: Map, batch: InputBatch) -> tuple[IndexArray, FloatArray]:
        return _core.find_bmus(map, batch, self.n_threads)

    def accumulate(self, map: Map, batch: InputBatch) -> tuple[Any, FloatArray]:
        if map.metric != "manhattan" and not issparse(batch.values):
            return _core.accumulate_batch(map, batch, self.n_threads)
        bmus, distances = self.find_bmus(map, batch)
        errors = np.sqrt(distances) if map.metric == "euclidean" else distances
        weights = np.ones(len(bmus)) if batch.sample_weight is None else batch.sample_weight
        error_sums = np.array([(weights * errors).sum(), weights.sum()])
        if map.metric == "manhattan":
            return AssignedRows.from_batch(batch, bmus), error_sums
        return sum_sparse_rows(map, batch, bmus, len(map.weights)), error_sums

    def update(self, map: Map, accumulators: Any, neighborhood: str, sigma: float) -> Map:
        if isinstance(accumulators, AssignedRows):
            medians = accumulators.compute_medians(map, neighborhood, sigma, self.n_threads)
            return map._replace(weights=medians)
        weights, context_weights = _core.apply_batch_update(
            map, accumulators, neighborhood, sigma, self.n_threads
        )
        return map._replace(weights=weights, context_weights=context_weights)


def create_backend(device: object, n_threads: int) -> Backend:
    """Return the backend of `device`: "cpu", "cuda" or "cuda:N".

    Raises `ImportError` without PyTorch and Triton, and `RuntimeError` without the GPU.
    """
    if device == "cpu":
        return CpuBackend(n_threads)
    if not (isinstance(device, str) and re.fullmatch(r"cuda(:[0-9]+)?", device)):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', got {device!r}")
    try:
        from sensorimotor._engine.cuda.backend import CudaBackend
    except ImportError as error:
        raise ImportError(
            f"device={device!r} requires PyTorch and Triton ({error}). Install sensorimotor's "
            "[cuda] extra, or use device='cpu'"
        ) from error
    return CudaBackend(device, n_threads)
