"""A mirror-neuron model: a motor map (F5) trained on the output of a visual map (STSp)."""

from sensorimotor.mirror._recordings import read_recordings, write_recordings
from sensorimotor.mirror.data import GraspData
from sensorimotor.mirror.grasps import record_grasps
from sensorimotor.mirror.measures import Census, census, recognition, shuffled_control
from sensorimotor.mirror.recipes import RECIPES, MapRecipe, Recipe
from sensorimotor.mirror.stream import MirrorStream
from sensorimotor.mirror.system import MirrorSystem

__all__ = [
    "RECIPES",
    "Census",
    "GraspData",
    "MapRecipe",
    "MirrorStream",
    "MirrorSystem",
    "Recipe",
    "census",
    "read_recordings",
    "recognition",
    "record_grasps",
    "shuffled_control",
    "write_recordings",
]
