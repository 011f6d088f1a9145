"""Reading and writing `GraspData` as a motor table and a visual table of delimited text."""

from sensorimotor.mirror._recordings.reader import read_recordings
from sensorimotor.mirror._recordings.writer import write_recordings

__all__ = ["read_recordings", "write_recordings"]
