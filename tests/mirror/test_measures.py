from types import SimpleNamespace

import numpy as np
import pytest

from sensorimotor.mirror import GraspData, census, recognition

# A stub with six units, whose BMU at each step is the input value.
IDENTITY_SYSTEM = SimpleNamespace(
    f5_=SimpleNamespace(weights_=range(6)),
    execute=lambda sequences: [sequence[:, 0] for sequence in sequences],
    observe=lambda sequences, view: [sequence[:, 0] for sequence in sequences],
)


def make_data(motor_bmus, visual_bmus, grasps):
    motor = [np.array(bmus)[..., None] for bmus in motor_bmus]
    visual = [np.array(bmus)[..., None] for bmus in visual_bmus]
    return GraspData(motor, visual, grasps, ("0", "90"))


TRAIN_DATA = make_data(
    motor_bmus=[[0, 1, 1, 1], [0, 2, 2, 2]],
    visual_bmus=[[[0, 0, 1, 1], [0, 4, 1, 3]], [[0, 4, 2, 2], [5, 0, 3, 3]]],
    grasps=["power", "side"],
)


@pytest.fixture(scope="module")
def unit_census():
    return census(IDENTITY_SYSTEM, TRAIN_DATA)


def test_census_mirror_mask(unit_census):
    assert np.flatnonzero(unit_census.mirror).tolist() == [0, 1, 3]


def test_census_view_mask(unit_census):
    assert unit_census.views[[0, 1, 3]].tolist() == [[True, True], [True, True], [False, True]]


def test_census_unit_counts(unit_census):
    assert (unit_census.mirror_units, unit_census.invariant_units) == (3, 2)


def test_census_grasp_selectivity(unit_census):
    # Unit 1 has hits in one class only, and the hits of unit 3 are split 2:1.
    assert unit_census.grasp_selectivity == 0.5


def score_power_grasp(bmus, seen=1.0):
    test_data = make_data([[0] * 4], [[bmus] * 2], ["power"])
    return recognition(IDENTITY_SYSTEM, TRAIN_DATA, test_data, seen)


@pytest.mark.parametrize(
    ("bmus", "expected"),
    [
        pytest.param([2, 2, 1, 1], 1, id="correct second half"),
        pytest.param([1, 1, 2, 2], 0, id="correct first half only"),
        pytest.param([2, 2, 1, 3], 1, id="unlabeled unit ignored"),
        pytest.param([1, 1, 1, 2], 0, id="tie"),
        pytest.param([1, 1, 0, 3], 0, id="no votes"),
    ],
)
def test_recognition_majority_vote(bmus, expected):
    assert score_power_grasp(bmus) == expected


def test_recognition_uses_seen_prefix():
    assert score_power_grasp([2, 1, 2, 2], seen=0.5) == 1
