"""Search, accumulate and update on an NVIDIA GPU."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sensorimotor import _engine
from sensorimotor._engine import InputBatch, Map, OutputKind
from sensorimotor._engine.cuda import _device, _search, _training
from sensorimotor._engine.cuda._distances import compute_row_distances
from sensorimotor._engine.cuda._metric import DeviceMetric, EmbeddedRows
from sensorimotor._engine.cuda._sequences import SequenceSearch
from sensorimotor._engine.device_array import DeviceArray
from sensorimotor._utils.validation import FloatArray, IndexArray, get_float_dtype

# The size of a matrix of distances from a chunk of rows to all units.
_MAX_DISTANCE_VALUES = 1 << 26
# Training keeps its data on the device if it needs at most this much of the free memory.
_MAX_RESIDENT_FRACTION = 0.5
# The number of units from which a map's center and scale are estimated.
_SAMPLED_UNITS = 33


class _MapConstants(NamedTuple):
    """Values derived from a map on the host, which stay valid while training changes it."""

    host_map: Map
    metric: DeviceMetric
    # The argument of `build_index` for a SOM, and that of `SequenceSearch` for a Merge SOM.
    normalization: Tensor | None
    context_scales: FloatArray | None
    min_magnitude: float


class CudaBackend:
    """The `Backend` of the device `name`, for the duration of one estimator call."""

    max_chunk_values: ClassVar[int] = 1 << 28

    def __init__(self, name: str, n_threads: int) -> None:
        self._name, self._n_threads = name, n_threads
        self._device = _device.resolve_device(name)
        self._constants: _MapConstants

    def __reduce__(self) -> tuple[Any, ...]:
        # A Dask worker resolves the name to its own GPU.
        return type(self), (self._name, self._n_threads)

    def wrap_input(self, name: str, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        array = DeviceArray.from_tensor(name, value)
        return array if value.device.type == self._device.type else np.asarray(array)

    def move_to_device(self, map: Map) -> Map:
        if isinstance(map.weights, Tensor):
            return map
        if map.metric == "manhattan":
            raise ValueError(
                f"device={self._name!r} does not support metric='manhattan', which does not reduce "
                "to a matrix product; call set_params(device='cpu') first"
            )
        # One search makes the core validate the map.
        _engine.run_inference("bmus", map, InputBatch("weights", map.weights[:1]), 1)
        with _device.use_device(self._device):
            self._constants = self._compute_constants(map)
            if map.context_weights is not None:
                map = map._replace(context_weights=self._upload(map.context_weights))
            return map._replace(weights=self._upload(map.weights))

    def move_to_host(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.cpu() if isinstance(array, Tensor) else array)

    def start_upload(self, values: Any) -> Callable[[], Any]:
        if not isinstance(values, np.ndarray):
            return lambda: values
        with _device.use_device(self._device):
            max_bytes = _MAX_RESIDENT_FRACTION * _device.get_free_bytes(self._device)
        if values.size * get_float_dtype(values.dtype).itemsize > max_bytes:
            return lambda: values
        return _device.start_upload(values, self._device)

    def validate_batch(self, batch: InputBatch) -> None:
        if isinstance(batch.values, np.ndarray):
            _engine.validate_batch(batch, self._n_threads)
            return
        with _device.use_device(self._device):
            if not _are_valid(list(batch.values.tensor.aminmax()), batch.values.shape[1]):
                _engine.validate_batch(batch._replace(values=np.asarray(batch.values)))

    def run_inference(self, kind: OutputKind, map: Map, batch: InputBatch) -> NDArray[Any]:
        if kind == "distances":
            return self._compute_all_distances(map, batch)
        if kind == "topographic_errors":
            best_units, _ = self._find_best_units(map, batch, ranks=2)
            pairs = self.move_to_host(best_units).view(np.uint32)
            return _engine.compute_topographic_errors(map.lattice, pairs)
        best_units, best_distances = self._find_best_units(map, batch, ranks=1)
        with _device.use_device(self._device):
            if kind == "bmus":
                return _device.download(best_units[:, 0].long())
            is_squared = map.metric == "euclidean"
            return _device.download(best_distances.sqrt() if is_squared else best_distances)

    def find_bmus(self, map: Map, batch: InputBatch) -> tuple[IndexArray, FloatArray]:
        best_units, best_distances = self._find_best_units(map, batch, ranks=1)
        with _device.use_device(self._device):
            return _device.download(best_units[:, 0].long()), _device.download(best_distances)

    def accumulate(self, map: Map, batch: InputBatch) -> tuple[Any, Any]:
        with _device.use_device(self._device):
            sums = None
            for chunk_sums in self._iter_chunk_sums(self.move_to_device(map), batch):
                sums = chunk_sums if sums is None else sums + chunk_sums
            assert sums is not None
            errors = sums[:, 0, -2:].sum(0)
            if isinstance(map.weights, Tensor):
                return sums, errors
            return self.move_to_host(sums), self.move_to_host(errors)

    def update(self, map: Map, accumulators: Any, neighborhood: str, sigma: float) -> Map:
        device_map = self.move_to_device(map)
        with _device.use_device(self._device):
            sums = _training.smooth_sums(
                self._upload(accumulators), map.lattice, neighborhood, sigma
            )
            weights, context_weights = device_map.weights, device_map.context_weights
            min_magnitude = self._constants.min_magnitude
            means = _training.compute_means(weights, sums[:, 0], min_magnitude)
            weights = self._constants.metric.normalize_codebook(means, weights)
            if context_weights is not None:
                context_weights = _training.compute_means(
                    context_weights, sums[:, 1], min_magnitude
                )
            if device_map is not map:
                weights = self.move_to_host(weights)
                if context_weights is not None:
                    context_weights = self.move_to_host(context_weights)
            return map._replace(weights=weights, context_weights=context_weights)

    def _upload(self, array: Any) -> Any:
        return _device.move_to_device(array, self._device)

    def _compute_constants(self, map: Map) -> _MapConstants:
        units = map.weights[np.linspace(0, len(map.weights) - 1, _SAMPLED_UNITS).astype(int)]
        normalization = context_scales = None
        if map.context_weights is None:
            points = _engine.embed_rows(map, units)
            normalization = self._upload(_search.compute_normalization(points))
        else:
            context_scales = _engine.compute_context_scales(map)
        # The threshold of the core's `flush_weights`.
        limits = np.finfo(map.weights.dtype)
        min_magnitude = min(8 * np.sqrt(limits.tiny), np.abs(units).max() * limits.eps / 256)
        metric = DeviceMetric(map, self._device)
        return _MapConstants(map, metric, normalization, context_scales, float(min_magnitude))

    def _build_index(self, map: Map) -> _search.SearchIndex:
        _, metric, normalization, *_ = self._constants
        assert normalization is not None
        return _search.build_index(metric.embed_rows(map.weights).points, normalization)

    def _create_sequence_search(self, map: Map, batch: InputBatch) -> SequenceSearch:
        _, metric, _, context_scales, _ = self._constants
        assert context_scales is not None
        offsets = batch.sequence_offsets
        if offsets is None:
            offsets = np.arange(len(batch.values) + 1, dtype=np.uintp)
        return SequenceSearch(map, metric, context_scales, offsets)

    def _iter_chunks(
        self, map: Map, batch: InputBatch, *, is_exhaustive: bool, is_validated: bool = False
    ) -> Iterator[tuple[slice, EmbeddedRows]]:
        """Yield the embedded chunks of `batch`, and then raise if any value was invalid.

        Checking only at the end lets the GPU work while the host prepares the next chunk.
        """
        max_rows = _MAX_DISTANCE_VALUES // len(map.weights) if is_exhaustive else None
        metric, extremes = self._constants.metric, list[Tensor]()
        for rows, samples in _device.iter_chunks(batch.values, self._device, max_rows):
            embedded = metric.embed_rows(samples)
            if not is_validated:
                extremes += samples.aminmax()
            if metric.can_overflow:
                extremes += embedded.points.aminmax()
            yield rows, embedded
        if extremes and not _are_valid(extremes, batch.values.shape[1]):
            values = np.asarray(batch.values)
            _engine.validate_batch(batch._replace(values=values))
            _engine.embed_rows(self._constants.host_map, values)

    def _find_best_units(self, map: Map, batch: InputBatch, ranks: int) -> tuple[Tensor, Tensor]:
        map = self.move_to_device(map)
        with _device.use_device(self._device):
            chunks = self._iter_chunks(map, batch, is_exhaustive=map.context_weights is not None)
            if map.context_weights is None:
                index = self._build_index(map)
                results = [_search.find_best_units(index, samples, ranks) for _, samples in chunks]
            else:
                search = self._create_sequence_search(map, batch)
                results = [search.search_chunk(*chunk, ranks)[:2] for chunk in chunks]
            best_units, best_distances = zip(*results, strict=True)
            return torch.cat(best_units), torch.cat(best_distances)

    def _compute_all_distances(self, map: Map, batch: InputBatch) -> FloatArray:
        map = self.move_to_device(map)
        output = np.empty((len(batch.values), len(map.weights)), batch.values.dtype)
        with _device.use_device(self._device):
            units = self._constants.metric.embed_rows(map.weights).points
            search = (
                None if map.context_weights is None else self._create_sequence_search(map, batch)
            )
            for rows, samples in self._iter_chunks(map, batch, is_exhaustive=True):
                if search is None:
                    distances = compute_row_distances(samples, units)
                else:
                    distances = search.search_chunk(rows, samples, ranks=1).distances
                torch.from_numpy(output[rows]).copy_(distances)
        return output

    def _iter_chunk_sums(self, map: Map, batch: InputBatch) -> Iterator[Tensor]:
        """Yield accumulators of shape `(n_units, n_parts, width)`: inputs, then any contexts."""
        unit_count, has_context = len(map.weights), map.context_weights is not None
        chunks = self._iter_chunks(map, batch, is_exhaustive=has_context, is_validated=True)
        if not has_context:
            index = self._build_index(map)
            for rows, samples in chunks:
                weight = (
                    None if batch.sample_weight is None else self._upload(batch.sample_weight[rows])
                )
                bmus, distances = _search.find_best_units(index, samples)
                sums = _training.sum_by_unit(
                    samples.targets,
                    bmus[:, 0],
                    distances,
                    unit_count,
                    weight,
                    samples.has_direction,
                )
                yield sums[:, None]
            return
        search = self._create_sequence_search(map, batch)
        for rows, samples in chunks:
            bmus, distances, _, states = search.search_chunk(rows, samples, ranks=1)
            contexts, scales = search.contexts[states[:, 0]], search.context_scales[states[:, 1]]
            matches = bmus[:, 0], distances, unit_count
            parts = [
                _training.sum_by_unit(samples.targets, *matches, None, samples.has_direction),
                _training.sum_by_unit(contexts, *matches, scales),
            ]
            yield torch.stack(parts, dim=1)


def _are_valid(extremes: list[Tensor], feature_count: int) -> bool:
    """Return whether the core accepts rows of `extremes`, which include any NaN."""
    rows = torch.stack(extremes).cpu().numpy()[:, None].repeat(feature_count, axis=1)
    try:
        _engine.validate_batch(InputBatch("extremes", rows))
    except ValueError:
        return False
    return True
