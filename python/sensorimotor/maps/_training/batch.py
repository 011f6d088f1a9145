"""The batch rule. A stage accumulates per-BMU sums on fixed weights, then updates them once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from sensorimotor import _engine
from sensorimotor._engine import Map, TrainingResult, TrainingSchedule
from sensorimotor._engine.backend import Backend
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._training.curve import CURVE_SHAPE


class BatchPlan(NamedTuple):
    """The data of `n_stages` stages, which hold `n_steps` steps in total.

    Each stage multiplies the sums of the earlier ones by `decay` before it adds its own.
    """

    stages: Iterator[Dataset]
    n_stages: int
    n_steps: int
    decay: float = 0.0


def plan_epochs(dataset: Dataset, n_epochs: int) -> BatchPlan:
    """Return the plan of batch training, in which each stage is the whole `dataset`."""
    return BatchPlan(repeat(dataset), n_epochs, n_epochs * dataset.n_steps)


@dataclass
class BatchTrainer:
    """Runs the stages of `plan`, rebinding `map`, whose arrays may then be on the device."""

    backend: Backend
    map: Map
    plan: BatchPlan
    schedule: TrainingSchedule
    report_progress: Callable[[int], None] = lambda n_stages: None
    _accumulators: Any = None
    # Left on the device until the end, so that a stage does not wait for the GPU.
    _error_sums: list[Any] = field(default_factory=list)

    @property
    def n_remaining(self) -> int:
        return self.plan.n_stages - len(self._error_sums)

    def run_stage(self, sigma: float) -> None:
        """Run the next stage with the neighborhood width `sigma`."""
        dataset, n_completed = next(self.plan.stages), len(self._error_sums)
        if dataset.is_local:
            self.map = self.backend.move_to_device(self.map)
        accumulators, error_sums = None, None
        if self.plan.decay and self._accumulators is not None:
            accumulators = self._accumulators * self.plan.decay
        for sums, errors in dataset.map_chunks(partial(self.backend.accumulate, self.map)):
            accumulators = sums if accumulators is None else accumulators + sums
            error_sums = errors if error_sums is None else error_sums + errors
            self.report_progress(n_completed)
        self.map = self.backend.update(self.map, accumulators, self.schedule.neighborhood, sigma)
        self._accumulators = accumulators
        self._error_sums.append(error_sums)

    def anneal_sigma(self, n_stages: int) -> None:
        """Run `n_stages` stages, from the schedule's first sigma to its last."""
        schedule = self.schedule._replace(total_steps=n_stages)
        for stage in range(n_stages):
            self.run_stage(_engine.compute_stage(schedule, stage)[1])

    def replace_map(self, map: Map) -> None:
        """Continue from `map`, discarding the sums that belong to the current units."""
        self.map, self._accumulators = map, None

    def run_remaining_stages(self) -> None:
        """Run the remaining stages at the schedule's last sigma."""
        for _ in range(self.n_remaining):
            self.run_stage(self.schedule.sigma[1])

    def export_result(self) -> TrainingResult:
        """Return the weights, the context weights and the training curve, on the host."""
        curve = np.zeros(CURVE_SHAPE)
        schedule = self.schedule._replace(total_steps=self.plan.n_stages)
        for stage, error_sums in enumerate(self._error_sums):
            curve[_engine.compute_stage(schedule, stage)[0]] += self.backend.move_to_host(
                error_sums
            )
        context_weights = self.map.context_weights
        if context_weights is not None:
            context_weights = self.backend.move_to_host(context_weights)
        return self.backend.move_to_host(self.map.weights), context_weights, curve
