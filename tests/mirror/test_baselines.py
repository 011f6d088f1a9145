import numpy as np
import pytest

from sensorimotor.mirror import RECIPES
from sensorimotor.mirror._baselines import Baselines, predict_dtw


@pytest.fixture(scope="module")
def baselines(train_data):
    return Baselines(train_data, RECIPES["default"].changed(blends=0), seed=0)


@pytest.mark.parametrize(("prefix_fraction", "expected"), [(1 / 16, 1 / 3), (1, 1)])
def test_nearest_frame_accuracy_by_prefix(baselines, held_out_data, prefix_fraction, expected):
    assert baselines.score_nearest_frame(held_out_data, prefix_fraction) == pytest.approx(expected)


def test_dtw_accuracy(baselines, held_out_data):
    assert baselines.score_dtw(held_out_data) == 1


def test_predict_dtw_speed_invariance():
    rising = np.linspace([0, 0], [1, 2], 10)
    sequences = [rising[::-3], rising.repeat(3, axis=0)]
    labels = predict_dtw([rising, rising[::-1]], np.array(["up", "down"]), sequences)
    assert labels.tolist() == ["down", "up"]
