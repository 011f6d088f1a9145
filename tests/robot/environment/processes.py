"""The YARP test environment: a name server, three control boards, iKinGazeCtrl and a camera."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from sensorimotor.icub import Intrinsics
from sensorimotor.icub.kinematics import JOINTS, VERSION
from sensorimotor.icub.yarp._network.bindings import format_floats
from sensorimotor.icub.yarp._network.session import Session
from tests.robot.environment.client import (
    PORTS,
    read_encoders,
    require_isolation,
    send_gaze_request,
    send_request,
    set_posture,
    wait_until,
)
from tests.robot.environment.emulator import LIMITS_DEG, GazeboEmulator, get_backend_prefix

_REPOSITORY_ROOT = Path(__file__).parents[3]
_START_ATTEMPTS = 3
_GAZEBO_GAZE_COMMAND = "iKinGazeCtrl --context gazeboCartesianControl --from iKinGazeCtrl.ini"


def _resume_gaze_controller():
    """Return whether it runs. It suspends itself when a loaded machine delays the encoders."""
    if send_gaze_request("status") == ["running"]:
        return True
    send_gaze_request("run")
    return False


def _stop_gaze_controller():
    wait_until(_resume_gaze_controller, "the gaze controller")
    send_gaze_request("stop")


class YarpEnvironment:
    """Starts and stops the processes. Their configuration files and logs go in `directory`."""

    def __init__(self, directory):
        require_isolation()
        self._directory = directory
        self._processes = {}
        self._needs_restart = True
        self.emulator = None

    def reset(self):
        """Select the fake motors, and restore the home posture and an empty scene."""
        self.set_scene([])
        if self._needs_restart or self.emulator:
            self._restart(self._start_fake_robot)
        _stop_gaze_controller()
        for part, joints in JOINTS.items():
            set_posture(part, [min(max(0.0, lower), upper) for lower, upper in joints.values()])

    def reset_emulator(self, profile):
        """Select the Gazebo emulator with the behaviour `profile`, and return it."""
        if self._needs_restart or not self.emulator:
            self._restart(self._start_emulated_robot)
        _stop_gaze_controller()
        self.emulator.reset(profile)
        return self.emulator

    def _restart(self, start_robot):
        self.kill_all()
        self._start_process(
            "server", "yarpserver", "--ip", "127.0.0.1", "--socket", "10000", "--write"
        )
        wait_until(lambda: Session(timeout_s=1).close() is None, "the name server")
        start_robot()
        self._needs_restart = False

    def _start_fake_robot(self):
        for part in JOINTS:
            self.start_board(part, PORTS.to_dict()[part], JOINTS[part].values(), wait=False)
        self._start_module("eyes", "eye_mode_server")
        self._start_module("camera", "camera_server", self._directory / "scene")
        for part in JOINTS:
            wait_until(lambda part=part: read_encoders(part), f"the {part} control board")
        self.start_gaze_controller()
        wait_until(lambda: "ready" in self._read_log("camera"), "the camera server")

    def _start_emulated_robot(self):
        for part, limits_deg in LIMITS_DEG.items():
            self.start_board(part, get_backend_prefix(part), limits_deg)
        self.emulator = GazeboEmulator()
        self._start_gaze_process(*_GAZEBO_GAZE_COMMAND.split())

    def start_board(self, name, prefix, limits_deg, wait=True):
        lower_deg, upper_deg = zip(*limits_deg, strict=True)
        config_path = self._write_file(
            f"{name}.ini",
            "device deviceBundler\nwrapper_device controlBoard_nws_yarp\n"
            f"attached_device fakeMotionControl\nname {prefix}\nperiod 0.01\n"
            f"[GENERAL]\nJoints {len(lower_deg)}\n"
            f"[LIMITS]\nMin ({format_floats(lower_deg)})\nMax ({format_floats(upper_deg)})\n",
        )
        self._start_process(name, "yarpdev", "--from", config_path)
        if wait:
            wait_until(lambda: send_request(f"{prefix}/rpc:i", "[get] [encs]"), prefix)

    def start_gaze_controller(self, extra_config="", extra_calibration=""):
        intrinsics = Intrinsics()
        values = "w {}\nh {}\nfx {}\nfy {}\ncx {}\ncy {}\n".format(
            intrinsics.width, intrinsics.height, *intrinsics.focal_px, *intrinsics.centre_px
        )
        groups = (f"[CAMERA_CALIBRATION_{side}]\n{values}" for side in ("LEFT", "RIGHT"))
        calibration_path = self._write_file("eyes.ini", "".join(groups) + extra_calibration)
        config_path = self._write_file(
            "gaze.ini",
            "robot icubSim\nhead_version v2.0\nsaccades off\nping_robot_tmo 40.0\n[imu]\nmode off\n"
            f"[cameras]\nfile {calibration_path}\n{extra_config}\n",
        )
        wait_until(lambda: "ready" in self._read_log("eyes"), "the eye mode server")
        self._start_gaze_process("iKinGazeCtrl", "--from", config_path)
        set_posture("head", [0.0] * 6)

    def _start_gaze_process(self, *command):
        """Start the controller. Occasionally its commands never reach the head, so verify them."""
        for remaining_attempts in reversed(range(_START_ATTEMPTS)):
            self._start_process("gaze", *command)
            try:
                wait_until(_resume_gaze_controller, "the gaze controller", timeout_s=30)
                send_gaze_request("look ang (abs 10.0 0.0 5.0)")
                wait_until(lambda: read_encoders("head")[VERSION] > 0.1, "the eyes", timeout_s=10)
            except TimeoutError:
                if not remaining_attempts:
                    raise
            else:
                send_gaze_request("stop")
                return

    def _write_file(self, name, text):
        path = self._directory / name
        path.write_text(text)
        return path

    def _start_module(self, name, module, *arguments):
        module = f"tests.robot.environment.{module}"
        self._start_process(name, sys.executable, "-m", module, *arguments)

    def _start_process(self, name, *command):
        self.kill_process(name)
        with (self._directory / f"{name}.log").open("w") as log:
            # Linux schedules each session as a group, so the control loops keep their share.
            self._processes[name] = subprocess.Popen(
                command,
                cwd=_REPOSITORY_ROOT,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _read_log(self, name):
        return (self._directory / f"{name}.log").read_text()

    def set_scene(self, shapes):
        """Set the shapes that the camera renders from its next frame on."""
        temporary_path = self._directory / "scene.tmp"
        temporary_path.write_bytes(pickle.dumps(list(shapes)))
        temporary_path.replace(self._directory / "scene")

    def send_signal(self, signal_number, *names):
        self._needs_restart = True
        for name in names:
            os.kill(self._processes[name].pid, signal_number)

    @contextmanager
    def suspend_processes(self, *names):
        """Suspend processes for the block. The others must tolerate their absence."""
        needed_restart = self._needs_restart
        self.send_signal(signal.SIGSTOP, *names)
        yield
        self.send_signal(signal.SIGCONT, *names)
        self._needs_restart = needed_restart

    def kill_process(self, name):
        if process := self._processes.pop(name, None):
            self._needs_restart = True
            process.kill()
            process.wait()

    def kill_all(self):
        if self.emulator:
            self.emulator.close()
            self.emulator = None
        for name in list(self._processes):
            self.kill_process(name)
