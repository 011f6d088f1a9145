"""Training data: the scan paths of random objects (section 3.1)."""

from sensorimotor.imagery.corpus.collection import collect_corpus
from sensorimotor.imagery.corpus.dataset import Corpus

__all__ = ["Corpus", "collect_corpus"]
