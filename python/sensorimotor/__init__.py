"""Fast self-organizing maps for sequences, and cognitive models of the iCub humanoid."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sensorimotor import kernels
    from sensorimotor.maps import (
        SOM,
        MergeSOM,
        MergeSOMClassifier,
        MergeSOMRegressor,
        SOMAnomalyDetector,
        SOMClassifier,
        SOMRegressor,
        TableEncoder,
    )
    from sensorimotor.saving import load
    from sensorimotor.tabular import TableMap

__all__ = [
    "SOM",
    "MergeSOM",
    "MergeSOMClassifier",
    "MergeSOMRegressor",
    "SOMAnomalyDetector",
    "SOMClassifier",
    "SOMRegressor",
    "TableEncoder",
    "TableMap",
    "kernels",
    "load",
]
__version__: str


def __getattr__(name: str) -> object:
    # Import lazily: scikit-learn takes about a second, and `--help` and `kernels` do not need it.
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name == "kernels":
        return import_module("sensorimotor.kernels")
    if name in __all__:
        module = {"load": "saving", "TableMap": "tabular"}.get(name, "maps")
        return getattr(import_module(f"sensorimotor.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
