from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor import load
from sensorimotor.imagery import collect_corpus
from sensorimotor.imagery._parallel import limit_to_one_thread
from sensorimotor.imagery.optimizers import LBFGS, Adam
from sensorimotor.imagery.recipes import DEFAULT
from support.drawings import TAUGHT_SHAPES, draw_shape

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"


@pytest.fixture(scope="package", autouse=True)
def _single_thread():
    with limit_to_one_thread():
        yield


@pytest.fixture(scope="session")
def load_saved():
    return lambda name: load(SAVED_DIRECTORY / f"imagery-{name}.npz")


@pytest.fixture(scope="session")
def system(load_saved):
    """A fully trained model, loaded because training it is too slow for a test."""
    return load_saved("upright")


@pytest.fixture(scope="session")
def polygons_system(load_saved):
    return load_saved("polygons")


@pytest.fixture(scope="session")
def taught_system(load_saved):
    """The upright model, taught each of `TAUGHT_SHAPES` from one picture."""
    system = load_saved("upright")
    for name in TAUGHT_SHAPES:
        system.learn_shape(name, draw_shape(name))
    return system


@pytest.fixture(scope="session")
def corpus():
    return collect_corpus(300, random_state=0)


@pytest.fixture(scope="session")
def create_recipe():
    """Return a factory for the default recipe with shorter training."""
    return lambda adam_steps, lbfgs_iterations: replace(
        DEFAULT,
        state=replace(DEFAULT.state, optimizer=LBFGS(lbfgs_iterations)),
        elman=replace(DEFAULT.elman, optimizer=Adam(adam_steps, 32, 0.01)),
        inverse=replace(DEFAULT.inverse, optimizer=LBFGS(lbfgs_iterations)),
    )


@pytest.fixture(scope="session")
def assert_matches_ground_truth():
    """Return a check that a corpus's fixations and bearings are those of its true corners."""

    def check_corpus(corpus):
        for row, n_corners in enumerate(corpus.n_corners):
            expected = corpus.scene_object(row).outline
            offsets = np.arange(n_corners + 1) * (-1 if corpus.clockwise[row] else 1)
            order = (corpus.start_corners[row] + offsets) % n_corners
            fixations_deg = corpus.fixations_deg[row, : n_corners + 1]
            assert_allclose(fixations_deg, expected.corners_deg[order], atol=0.15)
            assert_allclose(corpus.bearings_deg[row], expected.bearings_deg[order[0]], atol=2)

    return check_corpus
