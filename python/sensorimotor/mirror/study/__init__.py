"""The paper's experiments repeated over many seeds, with held-out data and controls."""

from sensorimotor.mirror.study._plan import EXPERIMENTS, run_study
from sensorimotor.mirror.study.results import Results

__all__ = ["EXPERIMENTS", "Results", "run_study"]
