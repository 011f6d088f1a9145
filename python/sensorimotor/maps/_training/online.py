"""Online training: the codebook is updated after every step."""

from sensorimotor import _engine
from sensorimotor._engine import InputBatch, Map, SamplingOptions, TrainingResult, TrainingSchedule
from sensorimotor._utils.progress import show_progress
from sensorimotor._utils.validation import FloatArray


def train_online(
    map: Map,
    batch: InputBatch,
    schedule: TrainingSchedule,
    sampling: SamplingOptions,
    *,
    description: str,
    progress: bool,
    step_scales: FloatArray | None = None,
) -> TrainingResult:
    """Run `sampling.n_steps` steps of the online rule, cycling over `batch`.

    `map` is not modified. `description` labels the progress bar, which is shown only if
    `progress` is true. `step_scales`, the state of the Manhattan rule, is updated in place.
    """
    with show_progress(description, sampling.n_steps, progress) as report_progress:
        return _engine.train_online(map, batch, schedule, sampling, report_progress, step_scales)
