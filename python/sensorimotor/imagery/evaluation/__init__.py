"""Evaluation of a trained system on held-out objects and on random scenes."""

from sensorimotor.imagery.evaluation.scoring import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
