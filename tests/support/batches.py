"""Input for the native module."""

import numpy as np

from sensorimotor._engine import InputBatch


def create_batch(sequences):
    offsets = np.cumsum([0, *map(len, sequences)]).astype(np.uintp)
    return InputBatch("X", np.concatenate(sequences), offsets)
