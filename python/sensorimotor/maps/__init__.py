"""Self-organizing maps as scikit-learn estimators."""

from sensorimotor.maps.anomaly import AnomalyEvent, AnomalyStream, SOMAnomalyDetector
from sensorimotor.maps.classifier import MergeSOMClassifier
from sensorimotor.maps.encoder import TableEncoder
from sensorimotor.maps.merge_som import MergeSOM
from sensorimotor.maps.regressor import MergeSOMRegressor
from sensorimotor.maps.som import SOM
from sensorimotor.maps.som_predictors import SOMClassifier, SOMRegressor
from sensorimotor.maps.stream import Stream

__all__ = [
    "SOM",
    "AnomalyEvent",
    "AnomalyStream",
    "MergeSOM",
    "MergeSOMClassifier",
    "MergeSOMRegressor",
    "SOMAnomalyDetector",
    "SOMClassifier",
    "SOMRegressor",
    "Stream",
    "TableEncoder",
]
