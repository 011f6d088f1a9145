from collections.abc import Callable
from typing import Any, Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from sensorimotor._engine._types import (
    ChannelModel,
    InputBatch,
    Lattice,
    Map,
    MirrorPairs,
    OutputKind,
    SamplingOptions,
    ScoredWindow,
    TrainingResult,
    TrainingSchedule,
    Window,
)
from sensorimotor._utils.validation import FloatArray, IndexArray

__all__ = [
    "Stream",
    "WindowScorer",
    "accumulate_batch",
    "activation",
    "apply_batch_update",
    "apply_median_update",
    "compute_context_scales",
    "compute_interval_statistics",
    "compute_stage",
    "compute_topographic_errors",
    "compute_u_matrix",
    "compute_unit_positions",
    "embed_rows",
    "extract_windows",
    "find_bmus",
    "merge_context",
    "merge_distances",
    "mirror_distances",
    "neighborhood",
    "normalize_rows",
    "pool_map_responses",
    "run_inference",
    "run_mirror_inference",
    "sum_sparse_rows",
    "train_mirror",
    "train_online",
    "update",
    "validate_batch",
    "validate_lattice",
    "validate_schedule",
]

def merge_distances(
    x: ArrayLike, context: ArrayLike, weights: FloatArray, context_weights: FloatArray, alpha: float
) -> FloatArray: ...
def merge_context(
    weights: FloatArray, context_weights: FloatArray, winner: int, beta: float
) -> FloatArray: ...
def neighborhood(
    lattice: Lattice, kind: str, winner: int, sigma: float, single: bool
) -> FloatArray: ...
def update(
    x: ArrayLike,
    context: ArrayLike,
    weights: FloatArray,
    context_weights: FloatArray,
    neighborhood: ArrayLike,
    rate: float,
) -> None: ...
def mirror_distances(motor: FloatArray, visual: FloatArray, kappa: float) -> FloatArray: ...
def activation(distances: FloatArray, k: float) -> FloatArray: ...
def validate_lattice(lattice: Lattice, n_features: int) -> None: ...
def validate_batch(batch: InputBatch, threads: int = 1) -> None: ...
def validate_schedule(schedule: TrainingSchedule) -> None: ...
def compute_unit_positions(lattice: Lattice) -> FloatArray: ...
def compute_u_matrix(map: Map) -> FloatArray: ...
def embed_rows(map: Map, rows: FloatArray) -> FloatArray: ...
def normalize_rows(
    map: Map, rows: FloatArray, fallback: FloatArray | None = None
) -> FloatArray: ...
def train_online(
    map: Map,
    batch: InputBatch,
    schedule: TrainingSchedule,
    sampling: SamplingOptions,
    progress: Callable[[int], None] | None,
    step_scales: FloatArray | None = None,
) -> TrainingResult: ...
def run_inference(what: OutputKind, map: Map, batch: InputBatch, threads: int) -> NDArray[Any]: ...
def find_bmus(map: Map, batch: InputBatch, threads: int) -> tuple[IndexArray, FloatArray]: ...
def compute_topographic_errors(
    lattice: Lattice, best_units: NDArray[np.uint32]
) -> NDArray[np.bool_]: ...
def compute_context_scales(map: Map) -> FloatArray: ...
def extract_windows(window: Window, batch: InputBatch) -> FloatArray: ...
def pool_map_responses(
    views: list[tuple[Window, FloatArray, FloatArray | None, float, float, FloatArray | None]],
    batch: InputBatch,
    threads: int,
) -> FloatArray: ...
def compute_interval_statistics(
    intervals: list[tuple[int, float, float]], n_differences: int, batch: InputBatch, threads: int
) -> FloatArray: ...
def accumulate_batch(
    map: Map, batch: InputBatch, threads: int
) -> tuple[FloatArray, FloatArray]: ...
def sum_sparse_rows(
    map: Map, batch: InputBatch, bmus: IndexArray, n_units: int
) -> tuple[NDArray[np.float64], NDArray[np.int32], IndexArray]: ...
def apply_median_update(
    map: Map,
    samples: list[FloatArray] | csr_array[Any],
    bmus: IndexArray,
    sample_weight: FloatArray,
    neighborhood: str,
    sigma: float,
    threads: int,
) -> FloatArray: ...
def compute_stage(schedule: TrainingSchedule, epoch: int) -> tuple[int, float]: ...
def apply_batch_update(
    map: Map,
    accumulators: FloatArray | csr_array[Any],
    neighborhood: str,
    sigma: float,
    threads: int = 1,
) -> tuple[FloatArray, FloatArray | None]: ...
def train_mirror(
    visual: Map,
    pairs: MirrorPairs,
    schedule: TrainingSchedule,
    sampling: SamplingOptions,
    progress: Callable[[int], None] | None,
) -> TrainingResult: ...
def run_mirror_inference(
    visual: Map, seen: NDArray[np.uintp], bounds: NDArray[np.uintp], distances: bool
) -> NDArray[Any]: ...

@final
class Stream:
    bmu_distance: float | None
    def __new__(
        cls,
        map: Map,
        allow_missing: bool,
        schedule: TrainingSchedule | None,
        first_step: int,
        step_scales: FloatArray | None = None,
    ) -> Self: ...
    def step(self, x: ArrayLike) -> int: ...
    def get_sequence_state(self) -> tuple[int | None, int]: ...
    def set_sequence_state(self, previous_bmu: int | None, position: int) -> None: ...
    def get_step_scales(self) -> list[float]: ...
    def get_training_state(self) -> tuple[int, TrainingResult] | None: ...

@final
class WindowScorer:
    def __new__(cls, model: ChannelModel, windows: list[ScoredWindow]) -> Self: ...
    def step(self, x: ArrayLike) -> float: ...
    def compute_channel_scores(self) -> list[float]: ...
    def compute_scores(self, values: FloatArray) -> FloatArray: ...
    def collect_windows(self, values: FloatArray, is_selected: NDArray[np.bool_]) -> FloatArray: ...
    def get_state(self) -> tuple[int, list[float], list[float], list[int], list[float]]: ...
    def set_state(
        self, state: tuple[int, list[float], list[float], list[int], list[float]]
    ) -> None: ...
