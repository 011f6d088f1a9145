"""An emulation of the iCub in Gazebo, which runs in threads of the test process."""

import time
from contextlib import ExitStack
from threading import RLock

from sensorimotor.icub.kinematics import JOINTS, TILT, VERGENCE, VERSION
from sensorimotor.icub.yarp import PRESETS
from sensorimotor.icub.yarp._network.bindings import load_yarp
from tests.robot.environment.dynamics import CLASSIC
from tests.robot.environment.emulated_board import EmulatedBoard
from tests.robot.environment.emulated_camera import EmulatedCamera
from tests.robot.environment.peers import open_port, run_in_loop

# The eye limits are those of iCubGazeboV2_5_visuomanip.
LIMITS_DEG = {part: list(joints.values()) for part, joints in JOINTS.items()}
LIMITS_DEG["head"][TILT:] = (-30, 30), (-30, 30), (0, 50)
_PORT_NAMES = PRESETS["gazebo"].to_dict()
_PERIOD_S = 0.01
# A loaded machine lowers the real-time factor instead of lengthening the step further.
_MAX_PERIOD_S = 0.05


def get_backend_prefix(part):
    return f"/backend/{part}"


class GazeboEmulator:
    """The control boards, camera and clock of the `gazebo` preset.

    Attributes
    ----------
    time_s : float
        Simulation time.
    is_paused : bool
        Stops the simulation time. The ports keep publishing, except /clock.
    camera : EmulatedCamera
    """

    def __init__(self):
        self._yarp, self._lock, self._exit_stack = load_yarp(), RLock(), ExitStack()
        self._boards = {
            part: EmulatedBoard(
                _PORT_NAMES[part],
                get_backend_prefix(part),
                limits_deg,
                CLASSIC,
                self._lock,
                self._exit_stack,
            )
            for part, limits_deg in LIMITS_DEG.items()
        }
        self._camera_port = open_port(self._yarp.BufferedPortImageRgb(), _PORT_NAMES["camera"])
        self._exit_stack.callback(self._camera_port.close)
        self._clock_port = None
        self._exit_stack.callback(self._close_clock_port)
        self.time_s, self._step_count, self._last_step_s = 1.0, 0, time.monotonic()
        self.reset(CLASSIC)
        self._exit_stack.enter_context(run_in_loop(self._run_step))

    def reset(self, profile):
        """Select `profile`, and restore the home posture and an empty scene."""
        with self._lock:
            self.profile, self.is_paused = profile, False
            for board in self._boards.values():
                board.reset(profile)
            self.camera = EmulatedCamera(self._camera_port, profile)
            self._close_clock_port()
            if profile.has_clock_port:
                self._clock_port = open_port(self._yarp.BufferedPortBottle(), "/clock")

    def get_joints(self, part):
        return self._boards[part].joints

    def set_posture(self, part, angles_deg):
        with self._lock:
            self.get_joints(part).set_positions(angles_deg)

    def get_camera_angles_deg(self):
        """Return the true azimuth and elevation of the left camera."""
        head_deg = self.get_joints("head").positions_deg
        azimuth_deg = self.profile.version_gain * head_deg[VERSION] + head_deg[VERGENCE] / 2
        return azimuth_deg, head_deg[TILT]

    def _run_step(self):
        time.sleep(_PERIOD_S)
        previous_s, self._last_step_s = self._last_step_s, time.monotonic()
        with self._lock:
            if not self.is_paused:
                period_s = min(self._last_step_s - previous_s, _MAX_PERIOD_S)
                self._advance_time(period_s * self.profile.real_time_factor)
            self._step_count += 1
            timestamp_s = self.time_s if self.profile.has_encoder_time else 0.0
            for board in self._boards.values():
                board.publish_state(self._yarp.Stamp(self._step_count, timestamp_s))
            head, torso = self.get_joints("head"), self.get_joints("torso")
            self.camera.advance_time(self.time_s, head.positions_deg, torso.positions_deg)

    def _advance_time(self, step_s):
        for board in self._boards.values():
            board.apply_streamed_commands()
            board.joints.advance_time(step_s)
        self.time_s += step_s
        if self._clock_port is not None:
            seconds, nanoseconds = divmod(int(self.time_s * 1e9), 10**9)
            self._clock_port.prepare().fromString(f"{seconds} {nanoseconds}")
            self._clock_port.write()

    def _close_clock_port(self):
        if self._clock_port is not None:
            self._clock_port.close()
            self._clock_port = None

    def close(self):
        self._exit_stack.close()
