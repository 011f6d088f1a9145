import numpy as np
import pytest
from autograd import grad

from sensorimotor.imagery.models import ElmanNetwork, InverseModel, StateNetwork
from sensorimotor.imagery.recipes import DEFAULT, PAPER

ALL_ROWS = slice(None)


def initialize_network(network_class, recipe, corpus):
    network = network_class(corpus.world, recipe)
    inputs, targets = network.build_dataset(corpus[:8])
    network.initialize_parameters(inputs, np.random.default_rng(0))
    return network, inputs, targets


@pytest.mark.parametrize("progress", [0.0, 0.9])
@pytest.mark.parametrize("recipe", [DEFAULT, PAPER], ids=lambda recipe: recipe.name)
@pytest.mark.parametrize("network_class", [StateNetwork, ElmanNetwork, InverseModel])
def test_loss_gradient_matches_finite_differences(network_class, recipe, progress, corpus):
    network, inputs, targets = initialize_network(network_class, recipe, corpus)
    loss, weights = network.build_loss(inputs, targets), network.weights
    rng, epsilon = np.random.default_rng(1), 1e-7
    for index, gradient in enumerate(grad(loss)(weights, ALL_ROWS, progress)):
        direction = rng.normal(size=gradient.shape)
        loss_plus, loss_minus = (
            loss(
                [*weights[:index], weights[index] + delta, *weights[index + 1 :]],
                ALL_ROWS,
                progress,
            )
            for delta in (epsilon * direction, -epsilon * direction)
        )
        expected = (loss_plus - loss_minus) / (2 * epsilon)
        assert np.sum(gradient * direction) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("network_class", "expected"),
    [
        (StateNetwork, [(4, 17), (17, 2)]),
        (ElmanNetwork, [(4, 45), (45, 8), (45, 45)]),
        (InverseModel, [(9, 20), (20, 2)]),
    ],
)
def test_paper_recipe_layer_sizes(network_class, expected, corpus):
    network, _, _ = initialize_network(network_class, PAPER, corpus)
    assert [array.shape for array in network.weights if array.ndim == 2] == expected


@pytest.mark.parametrize(("progress", "expected"), [(0.74, 0.05**2), (0.75, 0.05**2 / 8)])
def test_paper_loss_size_tuning_phase(progress, expected, corpus):
    network, inputs, _ = initialize_network(ElmanNetwork, PAPER, corpus)
    loss = network.build_loss(inputs, network._forward(network.weights, inputs) + 0.05)
    assert loss(network.weights, ALL_ROWS, progress) == pytest.approx(expected)
