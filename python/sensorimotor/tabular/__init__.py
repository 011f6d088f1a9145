"""A map of a table as users store it: the model and the report of `sensorimotor map`."""

from sensorimotor.tabular.model import TableMap

__all__ = ["TableMap"]
