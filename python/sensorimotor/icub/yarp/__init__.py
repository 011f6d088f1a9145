"""YARP drivers of the `Robot` interface, for a physical iCub, Gazebo and iCub_SIM."""

from sensorimotor.icub.yarp.check import Finding, check
from sensorimotor.icub.yarp.ports import PRESETS, Ports
from sensorimotor.icub.yarp.robot import YarpRobot

__all__ = ["PRESETS", "Finding", "Ports", "YarpRobot", "check"]
