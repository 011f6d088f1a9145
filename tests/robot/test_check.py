import pytest

from sensorimotor.cli import main
from sensorimotor.icub import RobotError, YarpRobot
from sensorimotor.icub.yarp import check
from tests.robot.environment.client import (
    PORTS,
    PRESET,
    list_driver_ports,
    read_control_modes,
    read_encoders,
    read_gaze_settings,
    send_board_request,
    send_gaze_request,
)
from tests.robot.environment.peers import (
    PROXY_PREFIX,
    filter_commands,
    proxy_arm,
    register_address,
    register_alias,
)


def collect_failures(preset):
    return {finding.part: finding.detail for finding in check(preset) if not finding.ready}


def test_check_ready_robot_is_unchanged(capsys):
    def read_state():
        parts = ("arm", "torso", "head")
        modes = [read_control_modes(part) for part in parts]
        return read_gaze_settings(), modes, [read_encoders(part) for part in parts]

    initial_state = read_state()
    with proxy_arm() as requests:
        assert main(["robot", "check", "--robot", PRESET, "--port", f"arm={PROXY_PREFIX}"]) == 0
    output = capsys.readouterr().out
    assert output.count("ready") == 8
    assert "16 joints" in output
    assert requests
    assert filter_commands(requests) == []
    assert read_state() == initial_state
    assert list_driver_ports() == []


def test_check_continues_after_failed_part(capsys):
    send_board_request("torso", "[set] [icmd] [cmod] 1 [idl]")
    failures = collect_failures("gazebo")
    assert list(failures) == ["torso", "camera"]
    assert "torso_roll of /icubSim/torso/rpc:i is idle" in failures["torso"]
    assert "/icubSim/cam/left/rgbImage:o is not registered" in failures["camera"]
    assert main(["robot", "check", "--robot", "gazebo"]) == 1
    assert capsys.readouterr().out.count("NOT READY") == 2


def test_check_reports_unresponsive_process(environment):
    for process_name, part in [("arm", "arm"), ("server", "name server")]:
        with environment.suspend_processes(process_name):
            failures = collect_failures(PRESET)
        assert list(failures) == [part]
        assert "did not reply" in failures[part]


def test_check_reports_bound_neck():
    send_gaze_request("bind yaw 0.0 0.0")
    try:
        details = {finding.part: finding.detail for finding in check(PRESET)}
    finally:
        send_gaze_request("clear yaw")
    assert "neck joints are bound" in details["gaze"]
    assert "`clear yaw`" in details["gaze"]
    assert "clear pitch" not in details["gaze"]


@pytest.fixture(params=[False, True], ids=["clean", "stale_registration"])
def yarp4_prefix(request):
    """A control board with the port names of YARP 4, and optionally a dead one of YARP 3."""
    prefix = f"/icubSim/yarp4_{request.param_index}"
    register_alias(f"{prefix}/nws/rpc:i", f"{PORTS.arm}/rpc:i")
    register_alias(f"{prefix}/state:o", f"{PORTS.arm}/state:o")
    if request.param:
        register_address(f"{prefix}/rpc:i", "127.0.0.1", 9)
    return prefix


def test_check_recognizes_yarp4(yarp4_prefix, capsys):
    assert main(["robot", "check", "--robot", PRESET, "--port", f"arm={yarp4_prefix}"]) == 1
    output = capsys.readouterr().out
    assert output.count("NOT READY") == 1
    assert "is a YARP 4 control board" in " ".join(output.split())


def test_joints_reject_yarp4(yarp4_prefix):
    with (
        YarpRobot(PRESET, ports={"arm": yarp4_prefix}) as robot,
        pytest.raises(
            RobotError, match=f"YARP 4 control board: it serves {yarp4_prefix}/nws/rpc:i"
        ),
    ):
        robot.arm.angles_deg()
