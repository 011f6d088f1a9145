"""Supervised maps for tables: a `SOM`, and a model of the target in each of its units."""

from sensorimotor.maps.som_predictors.classifier import SOMClassifier
from sensorimotor.maps.som_predictors.regressor import SOMRegressor

__all__ = ["SOMClassifier", "SOMRegressor"]
