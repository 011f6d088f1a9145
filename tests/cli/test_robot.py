import re
import sys

import pytest

from sensorimotor.cli import main
from sensorimotor.cli._robot import RobotOptions
from sensorimotor.icub import Intrinsics, Simulator


@pytest.fixture(autouse=True)
def _block_yarp_import(monkeypatch):
    monkeypatch.setitem(sys.modules, "yarp", None)


def test_check_missing_module_gives_install_hint(capsys):
    assert main(["robot", "check"]) == 1
    assert "conda-forge yarp-python" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ("--robot nao", 2, "gazebo"),
        ("--eye-convention half", 2, "sum"),
        ("--port /icub/head", 1, "--port takes PART=NAME"),
        ("--port leg=/icub/leg", 1, "'arm' or 'torso'"),
        ("--intrinsics 320 240 0 0 160 120", 1, "focal_px must be positive"),
    ],
)
def test_check_invalid_option_prints_one_line(capsys, arguments, exit_code, message):
    assert main(["robot", "check", *arguments.split()]) == exit_code
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_open_defaults_to_simulator_with_intrinsics():
    with RobotOptions(intrinsics=(64, 48, 50, 51, 32, 24)).open_robot() as robot:
        assert isinstance(robot, Simulator)
        assert robot.camera.intrinsics == Intrinsics(64, 48, (50, 51), (32, 24))


def test_open_rejects_port_for_simulator():
    with pytest.raises(ValueError, match="--port needs --robot"):
        RobotOptions(port=["arm=/icub/right_arm"]).open_robot()


def test_open_missing_module_gives_install_hint():
    with pytest.raises(ImportError, match="conda-forge yarp-python"):
        RobotOptions("gazebo").open_robot()


@pytest.mark.parametrize(
    ("command", "motion_flags"),
    [
        ("robot check", set()),
        ("imagery identify", {"--allow-motion", "--speed-deg-s", "--tolerance-deg"}),
    ],
)
def test_robot_flags_snapshot(capsys, command, motion_flags):
    assert main([*command.split(), "--help"]) == 0
    robot_panel = capsys.readouterr().out.split("─ Robot ─")[1].split("╰")[0]
    expected = {"--intrinsics", "--port", "--robot", "--timeout-s"} | motion_flags
    expected |= {"--eye-control", "--eye-convention"}
    assert set(re.findall(r"--[a-z-]+", robot_panel)) == expected
