"""The single-seed experiment of `sensorimotor mirror`, and its report."""

from sensorimotor.mirror._experiment.report import (
    build_accuracy_table,
    build_summary_table,
    render_report,
)
from sensorimotor.mirror._experiment.run import run_experiment

__all__ = ["build_accuracy_table", "build_summary_table", "render_report", "run_experiment"]
