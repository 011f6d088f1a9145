"""Recognition, imitation and streams of the default recipe."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from sensorimotor import load
from sensorimotor.mirror import RECIPES, GraspData, MirrorSystem
from sensorimotor.mirror.measures import compute_accuracy, hide_steps

# Phase B does not affect `predict` or `imitate`, so tests of those shorten it.
SHORT_RECIPE = RECIPES["default"].changed(steps=1, max_map_steps=60_000)


def fit_labeled(data, recipe=SHORT_RECIPE):
    system = MirrorSystem(recipe, random_state=0).fit(data.motor, data.visual)
    return system.label_units(data.motor, data.grasps)


def transform_images(data, transform):
    return replace(data, visual=[transform(views.copy()) for views in data.visual])


def lose_keypoints(views):
    is_lost = np.random.default_rng(0).random(views[..., ::2].shape) < 0.2
    return np.where(is_lost.repeat(2, axis=-1), np.nan, views)


def replace_steps(steps, value):
    def transform(views):
        views[..., steps, :] = value
        return views

    return transform


def add_releases(data):
    return GraspData(
        data.motor + [joints[::-1] for joints in data.motor],
        data.visual + [views[:, ::-1] for views in data.visual],
        [*data.grasps, *(f"release {grasp}" for grasp in data.grasps)],
        data.views,
    )


TRANSFORMS = {
    "unchanged": lambda views: views,
    "shifted": lambda views: views + 50,
    "scaled": lambda views: views * 1.2,
    "lost keypoints": lose_keypoints,
    "end hidden": replace_steps(slice(7, None), np.nan),
    "start hidden": replace_steps(slice(2), np.nan),
    "middle hidden": replace_steps(slice(6, 9), np.nan),
    "sentinel frame": replace_steps(0, -999),
}


@pytest.fixture(scope="module")
def small_data(train_data):
    return train_data.select(range(9))


@pytest.fixture
def small_system(small_data, small_recipe):
    return fit_labeled(small_data, small_recipe)


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_predict_accuracy(default_system, held_out_data, transform):
    assert compute_accuracy(default_system, transform_images(held_out_data, transform)) > 0.92


def test_predict_distinguishes_time_order(train_data, held_out_data):
    system = fit_labeled(add_releases(train_data.select(range(15))))
    assert compute_accuracy(system, add_releases(held_out_data)) > 0.92


@pytest.mark.parametrize("shape", [(16, 28), (1, 28)])
def test_predict_noise_is_none(default_system, shape):
    noise = np.random.default_rng(0).uniform(0, 300, (5, *shape))
    assert default_system.predict(noise) == [None] * 5


def test_predict_untrained_action_is_none(train_data, held_out_data):
    system = fit_labeled(train_data.select(np.flatnonzero(train_data.grasps != "side")))
    sequences = np.concatenate(held_out_data.visual[2::3])
    assert system.predict(sequences).count(None) >= 0.9 * len(sequences)


def test_predict_fully_occluded_is_none(default_system):
    assert default_system.predict([np.full((4, 28), np.nan)]) == [None]


def test_predict_proba_agrees_with_predict(default_system, held_out_data):
    sequences = np.concatenate(held_out_data.visual[:3])
    indices = default_system.predict_proba(sequences).argmax(axis=1)
    assert default_system.classes_[indices].tolist() == default_system.predict(sequences)


def test_predict_proba_unknown_is_uniform(default_system):
    noise = np.random.default_rng(0).uniform(0, 300, (1, 16, 28))
    assert_allclose(default_system.predict_proba(noise), [[1 / 3] * 3])


def test_predict_single_sequence_raises(default_system, held_out_data):
    with pytest.raises(ValueError, match="sequences must contain one sequence per movement"):
        default_system.predict(held_out_data.visual[0][0])


def test_predict_after_refit_raises(small_system, small_data):
    with pytest.raises(NotFittedError, match="call label_units"):
        small_system.fit(small_data.motor, small_data.visual).predict(small_data.visual[0])


@pytest.mark.parametrize(
    ("actions", "message"),
    [(["a"], r"must have shape \(9,\)"), (["a"] * 8 + [None], "got None at index 8")],
)
def test_label_units_invalid_actions(small_system, small_data, actions, message):
    with pytest.raises(ValueError, match=message):
        small_system.label_units(small_data.motor, actions)


@pytest.mark.parametrize("actions", [["a", "b", "c"] * 3, [7, 8, 9] * 3])
def test_save_preserves_predictions(small_system, small_data, actions, tmp_path):
    small_system.label_units(small_data.motor, actions).save(tmp_path / "model.npz")
    loaded, sequences = load(tmp_path / "model.npz"), lose_keypoints(small_data.visual[0])
    assert loaded.predict(sequences) == small_system.predict(sequences)
    assert_array_equal(loaded.predict_proba(sequences), small_system.predict_proba(sequences))


def test_imitate_error(default_system, held_out_data):
    joints = default_system.imitate([views[1] for views in held_out_data.visual])
    assert np.sqrt(np.mean(np.subtract(joints, held_out_data.motor) ** 2)) < 3.5


def test_imitate_completes_hidden_movement(default_system, held_out_data):
    hidden = hide_steps(held_out_data, 7 / 16)
    joints = default_system.imitate([views[1] for views in hidden.visual])
    assert np.sqrt(np.mean(np.subtract(joints, held_out_data.motor)[:, -1] ** 2)) < 7


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_stream_matches_observe(default_system, held_out_data, transform):
    stream = default_system.stream()
    for frames in transform(held_out_data.visual[0].copy()):
        stream.reset()
        assert list(map(stream.step, frames)) == default_system.observe(frames).tolist()


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_stream_action_matches_predict(default_system, held_out_data, transform):
    frames, stream = transform(held_out_data.visual[1][2].copy()), default_system.stream()
    actions = [(stream.step(frame), stream.action)[1] for frame in frames]
    assert actions == default_system.predict([frames[:stop] for stop in range(1, 17)])


def test_stream_resumes_after_pickling(default_system, held_out_data):
    frames, stream = held_out_data.visual[0][0], default_system.stream()
    bmus = list(map(stream.step, frames[:6]))
    bmus += map(pickle.loads(pickle.dumps(stream)).step, frames[6:])
    assert bmus == default_system.observe(frames).tolist()


@pytest.mark.parametrize(
    ("frame", "message"),
    [(np.zeros(5), r"frame must have shape \(28,\)"), (np.full(28, np.inf), "frame has infinity")],
)
def test_stream_invalid_frame(default_system, frame, message):
    with pytest.raises(ValueError, match=message):
        default_system.stream().step(frame)


def test_stream_per_view_scaling_matches_observe(small_data, small_recipe):
    system = fit_labeled(small_data, small_recipe.changed(normalize=False, scale_per_view=True))
    frames = TRANSFORMS["middle hidden"](lose_keypoints(small_data.visual[0][2]))
    assert list(map(system.stream(view=2).step, frames)) == system.observe(frames, 2).tolist()


@pytest.mark.parametrize("modality", ["motor", "visual"])
@pytest.mark.parametrize("coordinates", [slice(None), slice(2)], ids=["frame", "keypoint"])
def test_fit_sentinel_equals_missing_value(small_data, small_recipe, modality, coordinates):
    def fit_with(value):
        arrays = [array.copy() for array in getattr(small_data, modality)]
        arrays[0][..., 5, coordinates] = value
        return fit_labeled(replace(small_data, **{modality: arrays}), small_recipe)

    assert_allclose(fit_with(-999).link_, fit_with(np.nan).link_)


def test_fit_missing_values_accuracy(train_data, held_out_data):
    incomplete = transform_images(train_data.select(range(15)), lose_keypoints)
    incomplete.visual[0][1, :, :2] = np.nan
    assert compute_accuracy(fit_labeled(incomplete), held_out_data) > 0.92


def test_fit_keeps_rarely_moving_joint(small_data, small_recipe):
    motor = [np.column_stack([joints, np.zeros(16)]) for joints in small_data.motor]
    motor[0][:, -1] = np.linspace(0, 900, 16)
    system = MirrorSystem(small_recipe, random_state=0).fit(motor, small_data.visual)
    assert system.scale(motor=motor[0])[-1, -1] == pytest.approx(1)


def test_fit_skips_normalization_of_coincident_features(small_data, small_recipe):
    data = transform_images(small_data, lambda views: views[..., :1].repeat(6, axis=-1))
    assert np.isfinite(fit_labeled(data, small_recipe).scale(visual=data.visual[0])).all()
