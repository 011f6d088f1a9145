import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor.icub import hand_keypoints
from sensorimotor.icub.kinematics import JOINTS, compute_left_eye_pose


def get_reference_keypoints(sample):
    arm = sample["right_v2"]
    return [arm["elbow"], arm["wrist"], *arm["thumb"][-4:], *arm["index"][-4:], *arm["middle"][-4:]]


def test_hand_keypoints_match_ikin(ikin_reference):
    samples = ikin_reference["samples"]
    arm_deg = [sample["right_arm_deg"] for sample in samples]
    torso_deg = [sample["torso_deg"] for sample in samples]
    expected = [get_reference_keypoints(sample) for sample in samples]
    assert_allclose(hand_keypoints(arm_deg, torso_deg), expected, atol=1e-6)


def test_left_eye_pose_matches_ikin(ikin_reference):
    for sample in ikin_reference["samples"]:
        pose = compute_left_eye_pose(sample["head_deg"], sample["torso_deg"])
        assert_allclose(pose[:3, 3], sample["left_v2"]["position"], atol=1e-6)
        assert_allclose(pose[:3, :3], sample["left_v2"]["rotation"], atol=1e-6)


@pytest.mark.parametrize(
    ("part", "reference_name"), [("torso", "torso"), ("arm", "right_arm"), ("head", "head")]
)
def test_joint_limits_match_ikin(ikin_reference, part, reference_name):
    joints = ikin_reference["header"]["joints"][reference_name]
    limits = zip(joints["min"], joints["max"], strict=True)
    assert JOINTS[part] == dict(zip(joints["names"], limits, strict=True))


def test_hand_keypoints_broadcasts_leading_axes():
    arm_deg, torso_deg = np.random.default_rng(0).uniform(0, 40, (2, 3, 16)), (5, 0, 9)
    expected = hand_keypoints(arm_deg[1, 2], torso_deg)
    assert_allclose(hand_keypoints(arm_deg, torso_deg)[1, 2], expected)
    assert hand_keypoints(arm_deg[0, 0], np.zeros((4, 3))).shape == (4, 14, 3)


@pytest.mark.parametrize(
    ("arm_deg", "torso_deg", "message"),
    [
        (np.zeros(15), (0, 0, 0), "arm_degrees must have 16 values"),
        (np.full(16, np.nan), (0, 0, 0), "arm_degrees must be finite"),
        (np.zeros(16), (0, 0), "torso must have 3 values"),
        (np.zeros((2, 16)), np.zeros((3, 3)), r"torso of shape \(3, 3\) does not broadcast"),
    ],
)
def test_hand_keypoints_rejects_invalid_angles(arm_deg, torso_deg, message):
    with pytest.raises(ValueError, match=message):
        hand_keypoints(arm_deg, torso_deg)
