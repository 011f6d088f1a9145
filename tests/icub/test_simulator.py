from numpy.testing import assert_allclose

from sensorimotor.icub import Simulator, hand_keypoints


def set_posture(robot, sample):
    robot.head.move_to(sample["head_deg"])
    robot.arm.move_to(sample["right_arm_deg"])
    robot.torso.move_to(sample["torso_deg"])


def test_keypoints_match_forward_kinematics(ikin_reference):
    robot = Simulator()
    for sample in ikin_reference["samples"]:
        set_posture(robot, sample)
        expected = hand_keypoints(sample["right_arm_deg"], sample["torso_deg"])
        assert_allclose(robot.keypoints(), expected, atol=1e-6)


def test_eye_pose_matches_ikin(ikin_reference):
    robot = Simulator()
    for sample in ikin_reference["samples"]:
        set_posture(robot, sample)
        assert_allclose(robot.eye_pose()[:3, 3], sample["left_v2"]["position"], atol=1e-6)
        assert_allclose(robot.eye_pose()[:3, :3], sample["left_v2"]["rotation"], atol=1e-6)
