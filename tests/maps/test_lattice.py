"""Hexagonal and periodic lattices, on which other SOM libraries have had defects."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sensorimotor import MergeSOM, kernels
from support import reference
from support.strategies import lattice_params, parametrize_map_classes, rngs

NEIGHBOR_COUNTS = {"hexagonal": 6, "rectangular": 8}
shapes = st.tuples(st.integers(3, 9), st.integers(3, 9))
periodic_lattices = lattice_params().filter(
    lambda lattice: lattice["periodic"] and min(lattice["shape"]) > 2
)


def create_identity_map(map_class, **lattice):
    """Return a map whose codebook vectors are its unit positions."""
    model = map_class(epochs=1, **lattice).fit(np.eye(2))
    model.weights_ = model.unit_positions_
    if map_class is MergeSOM:
        model.context_weights_[:] = 0
    return model


@given(lattice_params())
def test_unit_positions_match_reference(lattice):
    expected = reference.compute_positions(lattice["shape"], lattice["topology"])
    assert_allclose(create_identity_map(MergeSOM, **lattice).unit_positions_, expected)


@parametrize_map_classes
@given(shape=shapes)
def test_hexagonal_interior_unit_has_six_neighbors(map_class, shape):
    positions = create_identity_map(map_class, shape=shape, topology="hexagonal").unit_positions_
    is_adjacent = np.isclose(np.linalg.norm(positions[:, None] - positions, axis=-1), 1)
    assert (is_adjacent.sum(axis=1).reshape(shape)[1:-1, 1:-1] == 6).all()


@parametrize_map_classes
@given(shape=shapes)
def test_hexagonal_u_matrix_uses_hexagonal_adjacency(map_class, shape):
    assert_allclose(create_identity_map(map_class, shape=shape, topology="hexagonal").u_matrix(), 1)


@parametrize_map_classes
@given(shape=shapes, rng=rngs)
def test_hexagonal_topographic_error_uses_hexagonal_adjacency(map_class, shape, rng):
    model = create_identity_map(map_class, shape=shape, topology="hexagonal")
    X = model.unit_positions_ + rng.uniform(-0.1, 0.1, model.weights_.shape)
    assert model.topographic_error(X) == 0


@given(periodic_lattices)
def test_periodic_neighborhood_size_constant(lattice):
    sigma = 1 if lattice["topology"] == "hexagonal" else 1.5
    for unit in range(np.prod(lattice["shape"])):
        h = kernels.neighborhood(winner=unit, sigma=sigma, kind="bubble", **lattice)
        assert h.sum() == 1 + NEIGHBOR_COUNTS[lattice["topology"]]


@parametrize_map_classes
@given(lattice=periodic_lattices)
def test_periodic_u_matrix_wraps_around(map_class, lattice):
    model, n_neighbors = (
        create_identity_map(map_class, **lattice),
        NEIGHBOR_COUNTS[lattice["topology"]],
    )
    model.weights_[:] = 0
    model.weights_[0, 0] = n_neighbors
    u_matrix = model.u_matrix()
    assert u_matrix[0, -1] == u_matrix[-1, 0] == 1
    assert np.count_nonzero(u_matrix) == 1 + n_neighbors


@parametrize_map_classes
def test_periodic_hexagonal_rejects_odd_row_count(map_class):
    with pytest.raises(ValueError, match="even"):
        map_class((5, 4), topology="hexagonal", periodic=True).fit(np.eye(2))
