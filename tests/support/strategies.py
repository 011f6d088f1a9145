"""Hypothesis strategies, parametrizations and test inputs for the maps."""

from functools import partial

import numpy as np
import pytest
from hypothesis import strategies as st

from sensorimotor import SOM, MergeSOM

parametrize_map_classes = pytest.mark.parametrize("map_class", [SOM, MergeSOM])
parametrize_training_rules = pytest.mark.parametrize(
    "create_map", [SOM, partial(SOM, method="online"), MergeSOM], ids=["batch", "online", "merge"]
)
parametrize_online_rules = pytest.mark.parametrize(
    "create_map", [partial(SOM, method="online"), MergeSOM], ids=["online", "merge"]
)

context_params = st.fixed_dictionaries(
    {
        "beta": st.sampled_from([0.0, 0.3, 0.7, 0.95]),
        "initial_context": st.sampled_from(["missing", "zero"]),
    }
)
rngs = st.integers(0, 2**32).map(np.random.default_rng)


@st.composite
def lattice_params(draw, max_side=9):
    topology = draw(st.sampled_from(["rectangular", "hexagonal"]))
    periodic = draw(st.booleans())
    n_rows, n_cols = draw(st.integers(1, max_side)), draw(st.integers(1, max_side))
    n_rows += topology == "hexagonal" and periodic and n_rows % 2
    return {"shape": (n_rows, n_cols), "topology": topology, "periodic": periodic}


@st.composite
def training_params(draw):
    neighborhood = draw(st.sampled_from(["gaussian", "bubble"]))
    return draw(lattice_params()) | {
        # At a high rate a wide bubble collapses codebook vectors, and rounding decides the BMU.
        "learning_rate": (0.3, 0.02) if neighborhood == "gaussian" else (0.02, 0.005),
        "schedule": draw(st.sampled_from(["linear", "exponential"])),
        "neighborhood": neighborhood,
        "sigma": (3.1416, 0.618),
    }


def generate_codebook(rng, shape, n_features):
    return rng.normal(size=(np.prod(shape), n_features))


def generate_rows(rng, n_rows, n_features, missing_fraction):
    """Return normal samples with NaNs. Feature 0 is always observed, so no row is all NaN."""
    X = rng.normal(size=(n_rows, n_features))
    X[:, 1:][rng.random((n_rows, n_features - 1)) < missing_fraction] = np.nan
    return X


def generate_random_walks(rng, n_sequences, n_features, max_length=30, missing_fraction=0.0):
    walks = [
        rng.normal(size=(rng.integers(1, max_length + 1), n_features)).cumsum(axis=0) / 3
        for _ in range(n_sequences)
    ]
    return [np.where(rng.random(walk.shape) < missing_fraction, np.nan, walk) for walk in walks]


def generate_sine(n_steps, noise_std=0.0, seed=0):
    """Return a sine with a period of about 31 steps, of shape `(n_steps, 1)`."""
    noise = np.random.default_rng(seed).normal(0, noise_std, (n_steps, 1))
    return np.sin(np.arange(n_steps) / 5)[:, None] + noise


def _copy_read_only(array):
    copy = array.copy()
    copy.flags.writeable = False
    return copy


def _copy_misaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    assert not copy.flags.aligned
    return copy


# Conversions that preserve the values of an integer-valued float64 array.
LAYOUTS = {
    "fortran": np.asfortranarray,
    "negative strides": lambda array: np.flip(np.flip(array).copy()),
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "read-only": _copy_read_only,
    "misaligned": _copy_misaligned,
    "big-endian": lambda array: array.astype(">f8"),
    "integer": lambda array: array.astype(np.int32),
    "list": np.ndarray.tolist,
}
