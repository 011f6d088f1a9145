"""The picklable values that the native module takes and returns."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

type OutputKind = Literal["bmus", "bmu_distances", "topographic_errors", "distances", "summaries"]

# (weights, context_weights, curve). A row of `curve` holds one schedule stage's sum of BMU
# distances and its sum of sample weights.
type TrainingResult = tuple[NDArray[Any], NDArray[Any] | None, NDArray[Any]]


class Lattice(NamedTuple):
    """The grid of a map's units."""

    rows: int
    cols: int
    topology: str = "rectangular"
    periodic: bool = False


class Map(NamedTuple):
    """A codebook of shape `(n_units, n_features)`, with context weights for a Merge SOM.

    The arrays are in the data's units. `feature_weights` is a float64 host array of shape
    `(n_features,)`, the `w` of SciPy's `cdist`. A feature of weight zero is not searched and not
    normalized, and its update is the mean.

    "cosine" and "correlation" normalize rows and units: they subtract the weighted mean for
    "correlation", and scale to a weighted norm of 1. A row without a direction is at distance 1
    from every unit and updates none. The context term is then half the squared Euclidean distance.
    """

    lattice: Lattice
    weights: NDArray[Any]
    context_weights: NDArray[Any] | None = None
    alpha: float = 0.0
    beta: float = 0.0
    initial_context: str = "zero"
    metric: str = "euclidean"
    feature_weights: NDArray[Any] | None = None


class InputBatch(NamedTuple):
    """Samples of shape `(n_steps, n_features)`, split into sequences at `sequence_offsets`.

    On the CPU, independent rows may be a `csr_array` with sorted indices and no duplicates.
    Error messages cite `name`, and add `start_index` to the index of the row or sequence.
    """

    name: str
    values: NDArray[Any]
    sequence_offsets: NDArray[np.uintp] | None = None
    allow_missing: bool = False
    sample_weight: NDArray[Any] | None = None
    start_index: int = 0


class TrainingSchedule(NamedTuple):
    """The `(first, last)` learning rate and neighborhood width over `total_steps`."""

    learning_rate: tuple[float, float]
    sigma: tuple[float, float]
    total_steps: int
    schedule: str = "linear"
    neighborhood: str = "gaussian"


class SamplingOptions(NamedTuple):
    """The range of schedule steps to run. `shuffle_seed=None` keeps the input order.

    With a seed and a `segment_length`, sequences of over 1000 steps are shuffled in segments of
    that mean length.
    """

    first_step: int
    n_steps: int
    shuffle_seed: int | None = None
    segment_length: int | None = None


class Window(NamedTuple):
    """A sliding window with stride `hop`: `taps` values per channel, `spacing` steps apart.

    `slopes` takes differences between taps, `centred` subtracts each channel's mean, and `floor`
    divides by the root mean square plus `floor`.
    """

    channels: list[int]
    taps: int
    spacing: int
    hop: int
    slopes: bool
    centred: bool
    floor: float | None


class ChannelModel(NamedTuple):
    """The float64 scales of a `WindowScorer`'s channels, and float32 models of their relations."""

    means: NDArray[Any]
    stds: NDArray[Any]
    residual_matrix: NDArray[Any] | None = None
    joint_weights: NDArray[Any] | None = None


class ScoredWindow(NamedTuple):
    """A causal window with stride `hop`, of `taps` means of `spacing` steps of a derived `signal`.

    Its score is `max(0, distance - offset) / scale`, for the root mean square distance to the
    nearest row of the float32 `weights`, or to the origin if they are None.
    """

    signal: str
    channel: int
    taps: int
    spacing: int
    hop: int
    subtract_mean: bool = False
    weights: NDArray[Any] | None = None
    offset: float = 0.0
    scale: float = 1.0


class MirrorPairs(NamedTuple):
    """The input of phase B: movements, and STSp's BMU or graded output at each step."""

    motor_map: Map
    movements: InputBatch
    visual_activity: NDArray[np.uintp] | InputBatch
    kappa: float
