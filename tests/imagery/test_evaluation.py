from dataclasses import replace

import pytest

from sensorimotor.imagery import ImagerySystem
from sensorimotor.imagery.evaluation import evaluate
from sensorimotor.imagery.recipes import PAPER


@pytest.fixture(scope="module")
def trained_results(corpus, create_recipe):
    system = ImagerySystem(create_recipe(800, 200), random_state=0).fit(corpus[:250])
    return evaluate(system, corpus[250:], n_scenes=5, random_state=0).results


@pytest.fixture(scope="module")
def untrained_results(corpus, create_recipe):
    system = ImagerySystem(create_recipe(1, 1), random_state=0).fit(corpus[:20])
    return evaluate(system, corpus[250:280], n_scenes=5, random_state=0).results


@pytest.fixture(scope="module")
def paper_results(corpus):
    def set_epochs(design, epochs):
        return replace(design, optimizer=replace(design.optimizer, epochs=epochs))

    recipe = replace(
        PAPER,
        state=set_epochs(PAPER.state, 1),
        elman=set_epochs(PAPER.elman, 25),
        inverse=set_epochs(PAPER.inverse, 4),
    )
    system = ImagerySystem(recipe, random_state=0).fit(corpus[:250])
    return evaluate(system, corpus[250:280], random_state=0).results


def test_evaluate_object_count(trained_results):
    assert trained_results["held_out_objects"] == 50


@pytest.mark.parametrize("key", ["shape_accuracy", "relation_accuracy"])
def test_trained_system_perfect_scores(trained_results, key):
    assert trained_results[key] == 1


@pytest.mark.parametrize("key", ["size_accuracy", "verification_f1", "fidelity"])
def test_trained_system_high_scores(trained_results, key):
    assert trained_results[key] > 0.9


def test_trained_system_first_saccade_is_ambiguous(trained_results):
    assert trained_results["shape_accuracy_by_saccade"][0] < 1


def test_trained_system_inverse_error(trained_results):
    assert trained_results["inverse_error_deg"] < 0.3


@pytest.mark.parametrize(
    ("key", "upper_bound"),
    [
        ("shape_accuracy", 0.8),
        ("size_accuracy", 0.8),
        ("verification_f1", 0.2),
        ("fidelity", 0.2),
        ("relation_accuracy", 1),
    ],
)
def test_untrained_system_low_scores(untrained_results, key, upper_bound):
    assert untrained_results[key] < upper_bound


def test_untrained_system_inverse_error(untrained_results):
    assert untrained_results["inverse_error_deg"] > 3


def test_paper_recipe_shape_accuracy(paper_results):
    assert paper_results["shape_accuracy"] > 0.9


def test_paper_recipe_inverse_error(paper_results):
    assert paper_results["inverse_error_deg"] < 6.5  # Predicting zero gives 8.


def test_evaluate_world_mismatch(corpus, polygons_system):
    with pytest.raises(ValueError, match="polygons world, got 300 of the upright world"):
        evaluate(polygons_system, corpus)
