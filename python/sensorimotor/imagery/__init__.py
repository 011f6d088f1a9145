"""Mental imagery: the iCub recognizes, verifies and imagines shapes from its saccades.

The model is that of Jug, Kolenik, Ofner and Farkaš, "Computational model of enactive visuospatial
mental imagery using saccadic perceptual actions". Section, figure and table numbers in this
package refer to that paper.
"""

from sensorimotor.imagery.corpus import Corpus, collect_corpus
from sensorimotor.imagery.memory import Answer, Belief, SceneAnswer
from sensorimotor.imagery.recipes import Recipe
from sensorimotor.imagery.staging import SceneObject, place_object, random_object, random_scene
from sensorimotor.imagery.system import ImagerySystem

__all__ = [
    "Answer",
    "Belief",
    "Corpus",
    "ImagerySystem",
    "Recipe",
    "SceneAnswer",
    "SceneObject",
    "collect_corpus",
    "place_object",
    "random_object",
    "random_scene",
]
