import itertools
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor.icub import RobotError, YarpRobot
from tests.robot.environment.client import (
    HOME_ARM_DEG,
    PORTS,
    PRESET,
    list_driver_ports,
    make_arm_posture,
    open_session,
    read_control_modes,
    read_encoders,
    send_board_request,
    set_posture,
    wait_until,
)
from tests.robot.environment.peers import PROXY_PREFIX, filter_commands, proxy_arm, publish_encoders


@pytest.mark.parametrize("length", [0, 7, 15, 17])
def test_move_to_wrong_length_is_not_sent(length):
    with proxy_arm() as requests, YarpRobot(PRESET, ports={"arm": PROXY_PREFIX}) as robot:
        with pytest.raises(ValueError, match="16 values"):
            robot.arm.move_to(np.resize(HOME_ARM_DEG, length))
        assert requests
        assert filter_commands(requests) == []


@pytest.mark.parametrize("angle", [np.nan, np.inf, 500.0])
def test_move_to_invalid_angle_is_not_sent(angle):
    with proxy_arm() as requests, YarpRobot(PRESET, ports={"arm": PROXY_PREFIX}) as robot:
        with pytest.raises(ValueError, match=r"finite|r_elbow must be within"):
            robot.arm.move_to(make_arm_posture(angle))
        assert filter_commands(requests) == []
    send_board_request("arm", "[set] [pos] 3 500.0")
    wait_until(lambda: read_encoders("arm")[3] == 500, "the board to accept the invalid target")


def test_limits_are_read_from_board(environment):
    environment.start_board("narrow", "/icubSim/narrow", [(-5, 5), (-6, 6), (-7, 7)])
    with YarpRobot(PRESET, ports={"torso": "/icubSim/narrow"}) as robot:
        with pytest.raises(ValueError, match="torso_roll must be within -6 to 6"):
            robot.torso.move_to([0, 10, 0])
        robot.torso.move_to([0, 6, 0])


def test_joints_reject_wrong_joint_count():
    with (
        YarpRobot(PRESET, ports={"arm": PORTS.head}) as robot,
        pytest.raises(RobotError, match="not an iCub arm: it has 6 joints, expected 16"),
    ):
        robot.arm.angles_deg()


def test_angles_first_read_is_valid():
    set_posture("torso", [11.0, 12.0, 13.0])
    for _ in range(20):
        with YarpRobot(PRESET) as robot:
            assert robot.torso.angles_deg().tolist() == [11, 12, 13]


def test_move_to_reference_speeds():
    start_deg = make_arm_posture(60.0)
    set_posture("arm", start_deg.tolist())
    target_deg = start_deg + np.pad([-20, 40], (0, 14))
    with proxy_arm() as requests:
        with YarpRobot(PRESET, ports={"arm": PROXY_PREFIX}, speed_deg_s=30) as robot:
            robot.arm.move_to(target_deg)
            robot.arm.move_to(start_deg)
        opcodes, values = zip(*filter_commands(requests), strict=True)
    assert opcodes == ("vels", "poss", "vels", "poss")
    assert_allclose(values, [[2.5, 5] + [1] * 14, target_deg, [7.5, 15] + [1] * 14, start_deg])


def test_move_to_requires_motion_permission():
    with proxy_arm("/icub/right_arm") as requests:
        for preset, ports in [("icub", {}), ("gazebo", {"arm": "/icub/right_arm"})]:
            with YarpRobot(preset, ports=ports) as robot:
                assert_allclose(robot.arm.angles_deg(), HOME_ARM_DEG)
                with pytest.raises(PermissionError, match="--allow-motion"):
                    robot.arm.move_to(make_arm_posture(40))
        assert filter_commands(requests) == []
        with YarpRobot("icub", allow_motion=True) as robot:
            robot.arm.move_to(make_arm_posture(40))
    assert read_encoders("arm")[3] == 40


def test_move_to_ignores_done_flag(robot):
    robot.arm.move_to(make_arm_posture(40))
    assert send_board_request("arm", "[get] [dons]")[2] == 0
    assert read_encoders("arm")[3] == 40


@pytest.mark.usefixtures("_blocked_elbow")
def test_move_to_blocked_joint_stops_arm():
    with proxy_arm() as requests, YarpRobot(PRESET, ports={"arm": PROXY_PREFIX}) as robot:
        robot.arm.move_to(make_arm_posture(16.2))
        with pytest.raises(RobotError, match=r"r_elbow stalled at 15\.5 degrees, expected 17"):
            robot.arm.move_to(make_arm_posture(17))
        assert filter_commands(requests)[-1] == ["stos"]


@pytest.mark.usefixtures("_blocked_elbow")
def test_move_to_sigint_stops_arm(run_after_delay, send_sigint):
    with proxy_arm() as requests, YarpRobot(PRESET, ports={"arm": PROXY_PREFIX}) as robot:
        robot.arm.angles_deg()
        with pytest.raises(KeyboardInterrupt), run_after_delay(send_sigint, 0.5):
            robot.arm.move_to(make_arm_posture(90))
        assert [command[0] for command in filter_commands(requests)] == ["vels", "poss", "stos"]
        robot.arm.move_to(HOME_ARM_DEG)


def test_move_to_outlasts_stall_timeout():
    """The fake motors move instantly, so the test publishes a three-second ramp."""
    angles = HOME_ARM_DEG.tolist()
    start_s = time.monotonic()

    def advance_ramp():
        angles[3] = min(15.5 + 2 * (time.monotonic() - start_s), 21.5)
        return time.time()

    with (
        proxy_arm("/icubSim/slow", forward_encoders=False),
        publish_encoders("/icubSim/slow", angles, advance_ramp),
        YarpRobot(PRESET, ports={"arm": "/icubSim/slow"}) as robot,
    ):
        robot.arm.move_to(make_arm_posture(21.5))
        assert angles[3] >= 20.5


def test_move_to_preserves_idle_mode(robot):
    send_board_request("arm", "[set] [icmd] [cmod] 3 [idl]")
    with pytest.raises(RobotError, match=r"r_elbow of .* is idle"):
        robot.arm.move_to(HOME_ARM_DEG + np.eye(16)[1])
    assert read_control_modes("arm")[3] == "idl"
    assert_allclose(read_encoders("arm"), HOME_ARM_DEG)


@pytest.mark.parametrize(
    ("angles", "timestamps_s", "message"),
    [
        (HOME_ARM_DEG, itertools.repeat(7.0), "no new encoder values"),
        (make_arm_posture(np.nan), itertools.count(1.0), "sent the encoder values .*nan"),
        (HOME_ARM_DEG[:15], itertools.count(1.0), "sent the encoder values"),
    ],
    ids=["stale", "nan", "short"],
)
def test_move_to_rejects_invalid_encoders(angles, timestamps_s, message):
    with (
        proxy_arm("/icubSim/faulty", forward_encoders=False) as requests,
        publish_encoders("/icubSim/faulty", angles.tolist(), timestamps_s.__next__),
        YarpRobot(PRESET, ports={"arm": "/icubSim/faulty"}) as robot,
    ):
        with pytest.raises(RobotError, match=message):
            robot.arm.move_to(make_arm_posture(40))
        assert filter_commands(requests) == [["stos"]]


def test_subscriber_uses_yarp_ip(robot, monkeypatch):
    monkeypatch.setenv("YARP_IP", "127.0.0.2")
    assert_allclose(robot.arm.angles_deg(), HOME_ARM_DEG)
    with open_session() as session:
        assert [session.resolve_name(name)[0] for name in list_driver_ports()] == ["127.0.0.2"]
