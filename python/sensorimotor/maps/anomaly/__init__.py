"""Anomaly detection in time series, with self-organizing maps of sliding windows."""

from sensorimotor.maps.anomaly._events import AnomalyEvent
from sensorimotor.maps.anomaly._stream import AnomalyStream
from sensorimotor.maps.anomaly.detector import SOMAnomalyDetector

__all__ = ["AnomalyEvent", "AnomalyStream", "SOMAnomalyDetector"]
