from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.exceptions import NotFittedError

from sensorimotor import _engine
from sensorimotor._engine import (
    InputBatch,
    Lattice,
    Map,
    MirrorPairs,
    SamplingOptions,
    TrainingSchedule,
)
from sensorimotor.mirror import MirrorSystem, census, recognition, record_grasps, shuffled_control
from support import reference
from support.strategies import generate_random_walks, rngs


def fit_system(recipe, data):
    return MirrorSystem(recipe, random_state=0).fit(data.motor, data.visual)


@pytest.fixture(scope="module")
def paper_system(train_data):
    return fit_system("paper", train_data)


@pytest.fixture(scope="module", params=[False, True], ids=["one-hot", "graded"])
def small_system(request, train_data, small_recipe):
    return fit_system(small_recipe.changed(graded=request.param, normalize=False), train_data)


@pytest.fixture(scope="module")
def inputs(held_out_data):
    return {"motor": held_out_data.motor[0], "visual": held_out_data.visual[0][2]}


@pytest.fixture(scope="module")
def reference_distances(small_system, train_data, inputs):
    """Distances from the NumPy reference: of F5 per modality, and of STSp."""

    def transform_scaled(som, sequence, training_sequences):
        samples = np.reshape(training_sequences, (-1, sequence.shape[-1]))
        low, high = samples.min(axis=0), samples.max(axis=0)
        scaled = 2 * (sequence - low) / (high - low) - 1
        return reference.transform(scaled, som.weights_, som.context_weights_, som.alpha, som.beta)

    system, recipe = small_system, small_system.recipe
    stsp = transform_scaled(system.stsp_, inputs["visual"], train_data.visual)
    stsp_output = np.exp(-stsp) if recipe.graded else np.eye(16)[stsp.argmin(axis=1)]
    return {
        "motor": transform_scaled(system.f5_, inputs["motor"], train_data.motor),
        "stsp": stsp,
        "visual": reference.transform(
            stsp_output, system.sts_weights_, system.sts_context_weights_, recipe.alpha, recipe.beta
        ),
    }


@given(rngs, st.floats(0, 1), st.booleans(), st.integers(1, 7), st.integers(1, 7))
def test_train_mirror_matches_reference(rng, kappa, graded, rows, cols):
    n_stsp_units, n_steps = 11, 300
    movements, lattice = generate_random_walks(rng, 4, 5), Lattice(rows, cols)
    motor_parameters = (*rng.normal(size=(2, rows * cols, 5)), 0.8, 0.9)
    offsets = np.cumsum([0, *map(len, movements)]).astype(np.uintp)
    bmus = rng.integers(n_stsp_units, size=offsets[-1]).astype(np.uintp)
    stsp_output = rng.random((len(bmus), n_stsp_units)) if graded else np.eye(n_stsp_units)[bmus]
    initial_weights = rng.uniform(0, 0.01, (rows * cols, n_stsp_units))

    pairs = MirrorPairs(
        Map(lattice, *motor_parameters),
        InputBatch("motor", np.concatenate(movements), offsets),
        InputBatch("visual", stsp_output, offsets) if graded else bmus,
        kappa,
    )
    visual_map = Map(lattice, initial_weights, np.zeros_like(initial_weights), 0.3, 0.6)
    schedule = TrainingSchedule((0.1, 0.01), (3, 0.5), n_steps)
    actual = _engine.train_mirror(visual_map, pairs, schedule, SamplingOptions(0, n_steps), None)

    expected = reference.fit_mirror(
        motor_parameters,
        list(zip(movements, np.split(stsp_output, offsets[1:-1].astype(int)), strict=True)),
        initial_weights,
        shape=(rows, cols),
        alpha=0.3,
        beta=0.6,
        kappa=kappa,
        steps=n_steps,
        learning_rate=(0.1, 0.01),
        sigma=(3, 0.5),
    )
    assert_allclose(actual[:2], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("method", "modality", "reference_key"),
    [
        ("execute", "motor", "motor"),
        ("perceive", "visual", "stsp"),
        ("observe", "visual", "visual"),
    ],
)
def test_bmus_match_reference(
    small_system, inputs, reference_distances, method, modality, reference_key
):
    bmus = getattr(small_system, method)(inputs[modality])
    assert_array_equal(bmus, reference_distances[reference_key].argmin(axis=1))


@pytest.mark.parametrize("modality", ["motor", "visual"])
def test_activations_match_reference(small_system, inputs, reference_distances, modality):
    distances = reference_distances[modality]
    expected = expit(-10 * (distances - distances.mean(axis=1, keepdims=True)))
    assert_allclose(small_system.activations(**{modality: inputs[modality]}), expected)


def test_observe_batch_invariance(small_system, held_out_data):
    views = held_out_data.visual[0]
    assert_array_equal(small_system.observe(views)[2], small_system.observe(views[2]))


def test_default_recipe_unit_counts(default_system, train_data):
    unit_census = census(default_system, train_data)
    assert 70 <= unit_census.mirror_units <= 105
    assert 0.15 < unit_census.invariant_share < 0.45


def test_default_recipe_grasp_selectivity(default_system, train_data):
    assert census(default_system, train_data).grasp_selectivity > 0.9


def test_default_recipe_held_out_accuracy(default_system, train_data, held_out_data):
    assert recognition(default_system, train_data, held_out_data) > 0.9


def test_default_recipe_novel_view_accuracy(default_system, train_data):
    novel_views = record_grasps(5, (45, 135, 225, 315), random_state=2)
    assert recognition(default_system, train_data, novel_views) > 0.85


def test_default_recipe_shuffled_accuracy(default_system, train_data, held_out_data):
    scores = [
        shuffled_control(default_system, train_data, held_out_data, seed) for seed in range(3)
    ]
    assert np.mean(scores) < 0.6


@pytest.mark.parametrize("views", [(90,), (0, 180), (180, 0, 270, 90)])
def test_default_recipe_arbitrary_view_accuracy(views):
    train, test = record_grasps(5, views, random_state=0), record_grasps(3, views, random_state=1)
    assert recognition(fit_system("default", train), train, test) > 0.85


def test_default_recipe_ignores_view(default_system, inputs):
    visual = inputs["visual"]
    assert_array_equal(default_system.observe(visual, view=0), default_system.observe(visual))


def test_paper_recipe_held_out_accuracy(paper_system, train_data, held_out_data):
    assert recognition(paper_system, train_data, held_out_data) > 0.85


@pytest.mark.parametrize("view", [None, 4, -1])
def test_paper_recipe_invalid_view(paper_system, inputs, view):
    with pytest.raises(ValueError, match=f"view must be .* got {view}"):
        paper_system.observe(inputs["visual"], view)


@st.composite
def random_recordings(draw):
    """Motor and visual sequences of random sizes, whose first coordinate is constant."""
    rng = draw(rngs)
    n_joints, n_coordinates, n_views = (draw(st.integers(1, 8)) for _ in range(3))
    motor = generate_random_walks(rng, 3, n_joints, max_length=6)
    visual = [rng.normal(size=(n_views, len(movement), n_coordinates)) for movement in motor]
    for views in visual:
        views[..., 0] = 4
    return motor, visual


@given(random_recordings(), st.booleans())
def test_activations_finite_for_any_shape(small_recipe, recordings, scale_per_view):
    motor, visual = recordings
    recipe = small_recipe.changed(scale_per_view=scale_per_view)
    system = MirrorSystem(recipe, random_state=5).fit(motor, visual)
    assert np.isfinite(system.activations(visual=visual[0][0] + 1, view=0)).all()


@given(random_recordings(), st.booleans())
def test_fit_determinism(small_recipe, recordings, scale_per_view):
    recipe = small_recipe.changed(scale_per_view=scale_per_view)
    first, second = (MirrorSystem(recipe, random_state=5).fit(*recordings) for _ in range(2))
    assert_array_equal(first.sts_weights_, second.sts_weights_)


def test_observe_before_fit_raises(inputs):
    with pytest.raises(NotFittedError):
        MirrorSystem().observe(inputs["visual"])


def refit_with_views(transform):
    """Return a call that refits with `transform` applied to the second movement's views."""
    return lambda system, motor, visual: system.fit(motor, [visual[0], transform(visual[1])])


def refit_with_recipe(get_recipe):
    return lambda system, *data: system.set_params(recipe=get_recipe(system.recipe)).fit(*data)


# error message -> call(system, motor, visual)
INVALID_CALLS = {
    r"len\(motor\) = 2 entries, one per movement, got 1": (
        lambda system, motor, visual: system.fit(motor, visual[:1])
    ),
    r"visual\[1\] has 3 views": refit_with_views(lambda views: views[:3]),
    r"visual\[1\] is empty": refit_with_views(lambda views: []),
    "one sequence per view": refit_with_views(lambda views: views[0]),
    r"9 steps, but motor\[1\]": refit_with_views(lambda views: views[:, :9]),
    "has 4 coordinates": refit_with_views(lambda views: views[..., :4]),
    r"visual\[1\] has NaN": refit_with_views(lambda views: views * np.nan),
    "motor has infinity": (
        lambda system, motor, visual: system.fit([motor[0], motor[1] + np.inf], visual)
    ),
    "motor is empty": lambda system, motor, visual: system.fit([], []),
    "visual has 16 features": lambda system, motor, visual: system.observe(motor[0]),
    "motor has 28 features": lambda system, motor, visual: system.execute(visual[0][0]),
    "exactly one of motor and visual": lambda system, motor, visual: system.activations(),
    "kappa": refit_with_recipe(lambda recipe: recipe.changed(kappa=2)),
    "'default' or 'paper'": refit_with_recipe(lambda recipe: "best"),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_invalid_call_error_message(train_data, small_recipe, message):
    data = train_data.select([0, 1])
    with pytest.raises(ValueError, match=message):
        INVALID_CALLS[message](fit_system(small_recipe, data), data.motor, data.visual)


@pytest.mark.parametrize("call", INVALID_CALLS.values(), ids=INVALID_CALLS)
def test_invalid_call_preserves_fit(train_data, small_recipe, call):
    data = train_data.select([0, 1])
    system = fit_system(small_recipe, data)
    expected = system.activations(visual=data.visual[0])
    with suppress(ValueError):
        call(system, data.motor, data.visual)
    assert_array_equal(system.activations(visual=data.visual[0]), expected)
