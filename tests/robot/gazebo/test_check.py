"""The diagnostics of `robot check` in the emulated simulators."""

import re

import numpy as np
import pytest

from sensorimotor.cli import main
from sensorimotor.icub.kinematics import JOINTS
from sensorimotor.icub.yarp import check
from tests.icub.test_robot import make_square
from tests.robot.environment.client import read_gaze_settings
from tests.robot.gazebo.profiles import PROFILES, parametrize_profile


def collect_details():
    return {finding.part: finding.detail for finding in check("gazebo")}


@parametrize_profile(*PROFILES)
def test_check_is_ready_and_moves_nothing(emulator):
    emulator.camera.scene = [make_square(0, 0)]
    initial_settings = read_gaze_settings()
    assert main(["robot", "check", "--robot", "gazebo"]) == 0
    assert read_gaze_settings() == initial_settings
    for part in JOINTS:
        assert not emulator.get_joints(part).peak_speeds_deg_s.any()
        assert np.all(emulator.get_joints(part).modes == "pos")


@parametrize_profile("classic", "gz_sim_clock_port", real_time_factor=0.3)
def test_check_reports_real_time_factor(emulator):
    match = re.match(r"real-time factor ([\d.]+), from (/[\w/:]+)", collect_details()["clock"])
    assert float(match[1]) == pytest.approx(0.3, abs=0.1)
    assert match[2] == ("/clock" if emulator.profile.has_clock_port else "/icubSim/head/state:o")


@parametrize_profile("gz_sim")
def test_check_reports_plugin_limitations():
    details = collect_details()
    assert "real-time factor unknown" in details["clock"]
    assert "encoder timestamps are 0" in details["clock"]
    assert "no mixed control mode" in details["gaze"]
    assert "repeated frames" in details["camera"]


@parametrize_profile("classic")
def test_check_reports_control_modes(emulator):
    emulator.get_joints("head").modes[:] = ["posd"] * 3 + ["mix"] * 3
    details = collect_details()
    assert "Control modes: 16 position" in details["arm"]
    assert "Control modes: 3 position direct, 3 mixed" in details["head"]


@parametrize_profile("classic")
def test_check_reports_unmeasured_eye_convention():
    assert "Eye convention: measured at the first look" in collect_details()["gaze"]


@parametrize_profile("classic", "gz_sim_clock_port")
def test_check_reports_paused_simulation(emulator):
    emulator.is_paused = True
    failures = [finding.detail for finding in check("gazebo") if not finding.ready]
    assert failures
    assert all("paused" in detail for detail in failures)
