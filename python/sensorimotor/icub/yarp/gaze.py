"""The gaze driver: closed-loop looks, through iKinGazeCtrl or directly on the eye joints."""

import logging
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub.kinematics import TILT, VERGENCE, VERSION, compute_gaze_angles
from sensorimotor.icub.robot import Camera, Gaze, RobotError, validate_target
from sensorimotor.icub.yarp._eye_convention import (
    VERSION_GAINS,
    View,
    convert_head_angles,
    identify_convention,
    locate_vertical_edges,
)
from sensorimotor.icub.yarp._gaze_controller import GazeController
from sensorimotor.icub.yarp._motion import MotionOptions, stop_on_error
from sensorimotor.icub.yarp._network.session import Session, run_in_background
from sensorimotor.icub.yarp._trajectory import MotionMonitor, Sample
from sensorimotor.icub.yarp.joints import YarpJoints

_logger = logging.getLogger(__name__)

_EYE_JOINTS = [TILT, VERSION, VERGENCE]
# An error above the threshold triggers a correction. A final error above the tolerance raises.
_CORRECTION_THRESHOLD_DEG = 0.3
_TOLERANCE_DEG = 0.5
# Calibration offsets the optical axis slightly. A larger error means a clamped target.
_MAX_CORRECTION_DEG = 3.0
_EYE_JOINT_TOLERANCE_DEG = 1.0
_MAX_ATTEMPTS = 3
# Nearly parallel eyes, above the controller's minimum vergence of 0.5 degrees.
_VERGENCE_DEG = 1.0
# The controller's default range, which protects the eyelids. It does not report the actual one.
_TILT_LIMITS_DEG = (-20.0, 15.0)
_RESPONSE_TIME_S = 0.3
# The conventions then differ by 4 degrees, or 18 pixels at the focal length of iCub_SIM.
_PROBE_VERSION_DEG = 8.0


class YarpGaze(Gaze):
    """Gaze control with feedback from the head encoders.

    Parameters
    ----------
    session : Session
        Owner of the connections.
    head : YarpJoints
        The neck and eye joints.
    controller : GazeController or None
        None selects direct control of the eye joints.
    get_camera : callable
        Returns the camera, with which the eye convention is measured.
    eye_convention : {"mean", "sum"} or None
        None measures it at the first look.
    options : MotionOptions
        Permission and speed.

    Attributes
    ----------
    controller : GazeController or None
        None while the eye joints are driven directly.
    eye_convention : {"mean", "sum"} or None
        None until it is measured. The angles then assume "mean".
    """

    def __init__(
        self,
        session: Session,
        head: YarpJoints,
        controller: GazeController | None,
        get_camera: Callable[[], Camera],
        eye_convention: str | None,
        options: MotionOptions,
    ) -> None:
        self.controller = controller
        self._session, self._head = session, head
        self._get_camera, self._options = get_camera, options
        self._has_looked = self._has_warned = self._has_controller_responded = False
        self._failed_measurement_count = 0
        self._measurement_failure = "it is measured at the first look"
        self._set_convention(eye_convention)

    def _set_convention(self, eye_convention: str | None) -> None:
        self.eye_convention = eye_convention
        self._version_gain = VERSION_GAINS[eye_convention or "mean"]
        head_limits_deg = self._head.limits_deg
        min_version_deg, max_version_deg = head_limits_deg[VERSION]
        # The controller applies the version limits to each eye, and the eyes differ by the
        # vergence. Beyond the range of the version, more vergence pans the left eye to the right.
        self._max_version_deg = max_version_deg - _VERGENCE_DEG / 2
        reach_deg = self._version_gain * self._max_version_deg + head_limits_deg[VERGENCE, 1] / 2
        azimuth_limits_deg = (
            self._version_gain * min_version_deg + _VERGENCE_DEG,
            min(max_version_deg, reach_deg),
        )
        self.limits_deg = np.array(
            [azimuth_limits_deg, head_limits_deg[TILT].clip(*_TILT_LIMITS_DEG)]
        )

    def angles_deg(self) -> tuple[float, float]:
        head_deg = self._head.angles_deg()
        self._warn_if_unverified(head_deg)
        return self._convert_to_gaze(head_deg)

    def _convert_to_gaze(self, head_deg: FloatArray) -> tuple[float, float]:
        return compute_gaze_angles(convert_head_angles(head_deg, self._version_gain))

    def _convert_to_encoders(self, gaze_deg: FloatArray) -> FloatArray:
        """Return the tilt, version and vergence that give an azimuth and an elevation."""
        azimuth_deg, elevation_deg = gaze_deg
        version_deg = (azimuth_deg - _VERGENCE_DEG / 2) / self._version_gain
        excess_deg = max(version_deg - self._max_version_deg, 0)
        vergence_deg = _VERGENCE_DEG + 2 * self._version_gain * excess_deg
        return np.array([elevation_deg, version_deg - excess_deg, vergence_deg])

    def _read_sample(self) -> Sample:
        sample = self._head.read_sample()
        return sample._replace(angles_deg=np.array(self._convert_to_gaze(sample.angles_deg)))

    def _warn_if_unverified(self, head_deg: FloatArray) -> None:
        # The conventions differ by half of the version.
        is_ambiguous = self.eye_convention is None and abs(head_deg[VERSION]) / 2 > _TOLERANCE_DEG
        if is_ambiguous and not self._has_warned:
            self._has_warned = True
            _logger.warning(
                "The eye convention is unverified: %s. If the version encoder reads left + right, "
                "as in Gazebo Classic, azimuths are twice the camera's. Pass --eye-convention "
                "(eye_convention=) mean or sum to skip the measurement.",
                self._measurement_failure,
            )

    def _look_at(self, azimuth_deg: float, elevation_deg: float) -> None:
        self._session.check_open()
        self._options.check_allowed()
        target_deg = np.array([azimuth_deg, elevation_deg])
        with stop_on_error(self._abort_look):
            self._head.check_control_modes()
            if not self._has_looked:
                self._has_looked = True
                self._measure_convention()
            self._fixate_target(target_deg)
            # The scene may be empty at the start and not at the target.
            if self._measure_convention():
                self._fixate_target(target_deg)
            if self.controller:
                self.controller.restore_eye_speed()
            if self.eye_convention is None:
                self._warn_if_unverified(self._head.angles_deg())

    def _measure_convention(self) -> bool:
        """Pan the eyes and compare two images, if necessary. Return whether the eyes moved."""
        if self.eye_convention or self._failed_measurement_count >= _MAX_ATTEMPTS:
            return False
        if (first_view := self._capture_view()) is None:
            return False
        if (edge_column := locate_vertical_edges(first_view.image)) is None:
            self._measurement_failure = "the camera image has no edges to track"
            return False

        intrinsics = self._get_camera().intrinsics
        azimuth_deg, elevation_deg = self._convert_to_gaze(first_view.head_deg)
        # Pan toward the edges to keep them in view, unless that passes a limit.
        step_deg = np.copysign(_PROBE_VERSION_DEG, edge_column - intrinsics.centre_px[0])
        if not self.limits_deg[0, 0] <= azimuth_deg + step_deg <= self.limits_deg[0, 1]:
            step_deg = np.copysign(_PROBE_VERSION_DEG, -azimuth_deg)
        probe_deg = np.clip([azimuth_deg + step_deg, elevation_deg], *self.limits_deg.T)
        self._move_eyes(probe_deg, probe_deg)

        if (second_view := self._capture_view()) is not None:
            self._set_convention(identify_convention(first_view, second_view, intrinsics))
            if self.eye_convention is None:
                self._record_failure("the image motion fits neither convention")
        return True

    def _capture_view(self) -> View | None:
        """Return the current view, or None if the camera fails. Looks do not require it."""
        try:
            image = self._get_camera().image()
        except RobotError as error:
            self._record_failure(str(error))
            return None
        return View(image, self._head.angles_deg())

    def _record_failure(self, reason: str) -> None:
        self._failed_measurement_count += 1
        self._measurement_failure = reason

    def _fixate_target(self, target_deg: FloatArray) -> None:
        """Move to `target_deg`, an azimuth and an elevation, and correct the residual error."""
        # A measurement may have narrowed the limits since `look_at` checked them.
        command_deg = validate_target(target_deg, ("azimuth", "elevation"), self.limits_deg)
        for _ in range(_MAX_ATTEMPTS):
            self._move_eyes(command_deg, target_deg)
            error_deg = target_deg - self._read_sample().angles_deg
            if np.abs(error_deg).max() <= _CORRECTION_THRESHOLD_DEG:
                break
            if np.abs(error_deg).max() <= _MAX_CORRECTION_DEG:
                command_deg = np.clip(command_deg + error_deg, *self.limits_deg.T)
        if np.abs(error_deg).max() > _TOLERANCE_DEG:
            actual, expected = (
                "({:.1f}, {:.1f})".format(*angles)
                for angles in (target_deg - error_deg, target_deg)
            )
            cause = "the eye joints are obstructed"
            if self.controller:
                cause = (
                    f"{self.controller.port_name} has narrower limits, or the head lacks the mixed "
                    "control mode (pass --eye-control direct)"
                )
            raise RobotError(
                f"the gaze stopped at {actual} degrees, expected {expected}: {cause}, "
                "or another process controls the eyes"
            )

    def _move_eyes(self, command_deg: FloatArray, target_deg: FloatArray) -> None:
        """Command the gaze `command_deg`, which is expected to result in `target_deg`."""
        eyes_deg = self._convert_to_encoders(command_deg)
        # With more vergence, the controller would find the left eye beyond the version limit.
        if self.controller and eyes_deg[-1] <= _VERGENCE_DEG:
            has_stalled = self._run_controller(self.controller, eyes_deg, target_deg)
            # A controller that has moved the eyes stalls at its own limits, which must hold.
            if not has_stalled or self._has_controller_responded or not self._options.is_simulator:
                return
            # gz-sim accepts the controller's mixed mode, and then ignores its commands.
            _logger.info(
                "%s cannot move the eyes: driving them directly", self.controller.port_name
            )
            self.release_controller()
            self.controller = None
        self.release_controller()
        eyes_deg = eyes_deg.clip(*self._head.limits_deg[_EYE_JOINTS].T)
        self._head.move_joints(_EYE_JOINTS, eyes_deg, _EYE_JOINT_TOLERANCE_DEG)

    def _run_controller(
        self, controller: GazeController, eyes_deg: FloatArray, target_deg: FloatArray
    ) -> bool:
        """Run one look. Return whether the eyes stalled while the controller was still active."""
        initial_errors_deg = np.abs(target_deg - self._read_sample().angles_deg)
        controller.start_look(eyes_deg)
        monitor = MotionMonitor(self._read_sample(), target_deg, _CORRECTION_THRESHOLD_DEG)
        # Query on every poll: if the controller dies, the eyes keep their last velocity.
        monitor.wait_until_finished(
            self._read_sample,
            lambda: controller.is_motion_done() and monitor.idle_time_s > _RESPONSE_TIME_S,
        )
        has_stalled = monitor.is_stalled.any() and not controller.is_motion_done()
        controller.stop_motion()
        # Prefer the azimuth as evidence, since gravity can tilt an uncontrolled eye.
        axis = 0 if initial_errors_deg[0] > _CORRECTION_THRESHOLD_DEG else 1
        progress_deg = initial_errors_deg[axis] - abs(target_deg - monitor.angles_deg)[axis]
        self._has_controller_responded |= bool(progress_deg > _CORRECTION_THRESHOLD_DEG)
        return bool(has_stalled)

    def release_controller(self) -> None:
        """Stop the gaze controller and restore its settings, if a look has changed them."""
        if self.controller:
            self.controller.release_control()

    def _abort_look(self) -> None:
        """Stop the head and the controller concurrently, since either may be unresponsive."""
        if self.controller is None:
            self._head.stop_motion()
            return

        def stop_head() -> None:
            with suppress(RobotError):
                self._head.stop_motion()

        with run_in_background(stop_head):
            self.controller.release_control()
