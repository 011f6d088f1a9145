"""Imputation of the gaps in a time series, for `MergeSOM`."""

from sensorimotor.maps._gaps.estimation import estimate_gaps
from sensorimotor.maps._gaps.history import extend_history, validate_history

__all__ = ["estimate_gaps", "extend_history", "validate_history"]
