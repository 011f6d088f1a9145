"""Read-only diagnostics of a robot's connection."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sensorimotor.icub.robot import Intrinsics, RobotError
from sensorimotor.icub.yarp._trajectory import MIN_REAL_TIME_FACTOR
from sensorimotor.icub.yarp.gaze import YarpGaze
from sensorimotor.icub.yarp.joints import MODE_NAMES, YarpJoints
from sensorimotor.icub.yarp.robot import YarpRobot

_CLOCK_MEASUREMENT_TIME_S = 1.0


@dataclass(frozen=True)
class Finding:
    """The status of one component.

    Attributes
    ----------
    part : str
        Name of the component.
    ready : bool
        Whether the component is usable.
    detail : str
        Description of the component, or the cause of its failure.
    """

    part: str
    ready: bool
    detail: str


def check(
    preset: str,
    *,
    ports: Mapping[str, str] | None = None,
    intrinsics: Intrinsics | None = None,
    timeout_s: float = 1.0,
    eye_convention: str = "auto",
    eye_control: str = "auto",
) -> list[Finding]:
    """Probe the `yarp` module, the name server, each part and the clock. Changes nothing.

    Parameters
    ----------
    preset, ports, intrinsics, timeout_s, eye_convention, eye_control
        As in `YarpRobot`.

    Returns
    -------
    list of Finding
        One entry per component. A failure of the module or the name server ends the list.
    """
    module_finding = Finding("yarp module", True, "robotology's")
    try:
        robot = YarpRobot(
            preset,
            ports=ports,
            intrinsics=intrinsics,
            timeout_s=timeout_s,
            eye_convention=eye_convention,
            eye_control=eye_control,
        )
    except ImportError as error:
        return [Finding(module_finding.part, False, str(error))]
    except RobotError as error:
        return [module_finding, Finding("name server", False, str(error))]
    probes: dict[str, Callable[[], str]] = {
        "arm": lambda: _probe_joints(robot.arm),
        "torso": lambda: _probe_joints(robot.torso),
        "head": lambda: _probe_joints(robot.head),
        "gaze": lambda: _probe_gaze(robot.gaze),
        "camera": lambda: _probe_camera(robot),
    }
    findings = [module_finding, Finding("name server", True, robot.name_server)]
    port_names = robot.ports.to_dict()
    with robot:
        for part, probe in probes.items():
            findings.append(_run_probe(part, probe, f"{port_names[part]}: "))
        ready_parts = {finding.part for finding in findings if finding.ready}
        boards = [part for part in ("head", "arm", "torso") if part in ready_parts]
        if boards:
            findings.append(_run_probe("clock", lambda: _probe_clock(getattr(robot, boards[0]))))
    return findings


def _run_probe(part: str, probe: Callable[[], str], detail_prefix: str = "") -> Finding:
    try:
        return Finding(part, True, detail_prefix + probe())
    except RobotError as error:
        return Finding(part, False, str(error))


def _probe_joints(joints: YarpJoints) -> str:
    mode_counts = Counter(joints.check_control_modes())
    modes = ", ".join(f"{count} {MODE_NAMES[mode]}" for mode, count in mode_counts.items())
    detail = f"{len(joints.angles_deg())} joints with live encoders. Control modes: {modes}"
    if mode_counts.keys() != {"pos"}:
        detail += ". A move first sets position mode"
    return detail


def _probe_gaze(gaze: YarpGaze) -> str:
    limits = zip(("azimuth", "elevation"), gaze.limits_deg, strict=True)
    details = [
        ", ".join(f"{name} {lower:g} to {upper:g} degrees" for name, (lower, upper) in limits)
    ]
    if gaze.controller is None:
        details.append(
            "Looks drive the eye joints directly, as gz-sim requires: it has no mixed control mode"
        )
    else:
        details.append(
            "Looks use the controller, which needs the mixed control mode. If a simulator ignores "
            "that mode, as gz-sim does, they drive the eye joints directly"
        )
        if bound_joints := gaze.controller.find_bound_neck_joints():
            requests = ", ".join(f"`clear {name}`" for name in bound_joints)
            details.append(
                "Some neck joints are bound by another client, or by one that was killed: "
                f"to release them, send {requests} to {gaze.controller.port_name}"
            )
    if gaze.eye_convention:
        details.append(f"Eye convention: {gaze.eye_convention}, as given")
    else:
        details.append(
            "Eye convention: measured at the first look. If the version encoder reads left + "
            "right, as in Gazebo Classic, the azimuth range to the left is halved"
        )
    return ". ".join(details)


def _probe_camera(robot: YarpRobot) -> str:
    camera = robot.camera
    height, width, _ = camera.image().shape
    detail = f"{width}x{height}, focal length {camera.intrinsics.focal_px[0]:g} px"
    sample = robot.head.read_sample()
    if camera.compute_lag_s(robot.head.encoders.timestamp_s) is None:
        clock_name = "robot" if sample.has_robot_clock else "wall-clock"
        detail += (
            ". Its timestamps are not on the head's clock and may hide repeated frames, so each "
            f"image waits up to {camera.compute_rendering_delay_s(sample):g} s of {clock_name} time"
        )
    return detail


def _probe_clock(joints: YarpJoints) -> str:
    first_sample, start_s = joints.read_sample(), time.monotonic()
    details = []
    if first_sample.has_robot_clock:
        time.sleep(_CLOCK_MEASUREMENT_TIME_S)
        robot_interval_s = joints.read_sample().time_s - first_sample.time_s
        real_time_factor = robot_interval_s / (time.monotonic() - start_s)
        details.append(f"real-time factor {real_time_factor:.2f}, from {joints.clock.source_name}")
    else:
        details.append(
            f"real-time factor unknown, so timeouts allow for {MIN_REAL_TIME_FACTOR:g}. "
            "Load Gazebo's YARP clock plug-in to publish /clock"
        )
    if joints.encoders.timestamp_s is None:
        details.append("The encoder timestamps are 0 or missing, as in gz-sim-yarp-plugins 0.5.3")
    return ". ".join(details)
