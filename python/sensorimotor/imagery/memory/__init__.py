"""The memory module, which runs the tasks (section 3.6), and the answers that it returns."""

from sensorimotor.imagery.memory.answers import Answer, Belief, SceneAnswer
from sensorimotor.imagery.memory.tasks import MemoryModule

__all__ = ["Answer", "Belief", "MemoryModule", "SceneAnswer"]
