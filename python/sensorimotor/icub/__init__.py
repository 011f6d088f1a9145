"""iCub kinematics, the `Robot` interface, an embedded simulator and YARP drivers."""

from sensorimotor.icub.kinematics import hand_keypoints
from sensorimotor.icub.robot import Camera, Gaze, Intrinsics, Joints, Robot, RobotError
from sensorimotor.icub.scene import FlatShape
from sensorimotor.icub.simulator import Simulator
from sensorimotor.icub.yarp import YarpRobot

__all__ = [
    "Camera",
    "FlatShape",
    "Gaze",
    "Intrinsics",
    "Joints",
    "Robot",
    "RobotError",
    "Simulator",
    "YarpRobot",
    "hand_keypoints",
]
