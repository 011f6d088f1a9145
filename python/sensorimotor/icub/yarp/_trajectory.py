"""Reference speeds of a move, and detection of its completion or stall.

A control board interpolates each joint along a minimum-jerk trajectory that lasts distance divided
by reference speed, on the robot's clock.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sensorimotor._utils.validation import FloatArray

# The slowest simulation that is supported when the robot has no clock.
MIN_REAL_TIME_FACTOR = 0.05

# The ratio is 1.875 for a minimum-jerk profile, and at most 2 for a trapezoidal one.
_PEAK_TO_MEAN_SPEED_RATIO = 2.0
# Control boards reject or ignore a reference speed of zero.
_MIN_REFERENCE_SPEED_DEG_S = 1.0
_STALL_TIMEOUT_S = 2.0
_SETTLING_TIME_S = 0.1
# Without a robot clock, the stall timeout is in wall-clock time and may not cover a dead time.
_DEAD_TIME_S = 0.2
# Only motors without dynamics come this close before their trajectory has ended.
_EXACT_ERROR_DEG = 1e-6
# The next two are fractions of the tolerance.
_NEGLIGIBLE_ERROR = 0.1
# Only simulators lack a clock, and their encoders have no noise.
_CLOCKLESS_RESOLUTION = 0.01

# The fraction of the distance that is covered at each fraction of the duration.
_PHASES = np.linspace(0, 1, 1001)
_DISTANCE_FRACTIONS = _PHASES**3 * (10 - 15 * _PHASES + 6 * _PHASES**2)


class Sample(NamedTuple):
    """Encoder values in degrees, and their time on the robot's clock or else the wall clock."""

    angles_deg: FloatArray
    time_s: float
    has_robot_clock: bool


def compute_reference_speeds(distances_deg: FloatArray, peak_speed_deg_s: float) -> FloatArray:
    """Return speeds in degrees per second at which the joints arrive together.

    The path is then straight in joint space, and no joint exceeds `peak_speed_deg_s`.

    Examples
    --------
    >>> compute_reference_speeds(np.array([40.0, 10.0, 0.0]), 20)
    array([10. ,  2.5,  1. ])
    """
    max_speed_deg_s = peak_speed_deg_s / _PEAK_TO_MEAN_SPEED_RATIO
    speeds_deg_s = max_speed_deg_s * distances_deg / (distances_deg.max() or 1.0)
    return np.maximum(speeds_deg_s, min(max_speed_deg_s, _MIN_REFERENCE_SPEED_DEG_S))


class MotionMonitor:
    """Decides from encoder samples whether a motion has finished or stalled.

    YARP's "motion done" flag does not suffice. It is true before the motion starts, for a clamped
    target and for a dead robot, and some control boards never set it.

    Parameters
    ----------
    first_sample : Sample
        The first sample after the command.
    target_deg : ndarray of shape (n_joints,)
        Commanded angles.
    tolerance_deg : float or ndarray of shape (n_joints,)
        Maximum final error.
    durations_s : float or ndarray of shape (n_joints,), default=0.0
        Duration of each joint's trajectory on the robot's clock, or 0 if it has none.
    is_trajectory_done : callable, optional
        Queries the "motion done" flag. Without a robot clock, it confirms that `durations_s` have
        elapsed.

    Attributes
    ----------
    angles_deg : ndarray of shape (n_joints,)
        The last sample.
    is_stalled : bool ndarray of shape (n_joints,)
        The joints that stalled outside their tolerance.
    idle_time_s : float
        Time since any joint last came closer to its target.
    """

    def __init__(
        self,
        first_sample: Sample,
        target_deg: FloatArray,
        tolerance_deg: FloatArray | float,
        durations_s: FloatArray | float = 0.0,
        is_trajectory_done: Callable[[], bool] = lambda: True,
    ) -> None:
        self.angles_deg, self._start_s, self._has_robot_clock = first_sample
        self.is_stalled = np.zeros(len(target_deg), bool)
        self.idle_time_s = 0.0
        self._target_deg, self._tolerance_deg = target_deg, tolerance_deg
        self._durations_s, self._is_trajectory_done = durations_s, is_trajectory_done
        self._resolution = _NEGLIGIBLE_ERROR if self._has_robot_clock else _CLOCKLESS_RESOLUTION
        # Errors are in units of the tolerance.
        self._initial_errors = self._min_errors = self._compute_errors()
        self._has_arrived = self._initial_errors <= 1
        self._progress_times_s = np.full(len(target_deg), self._start_s, np.float64)

    def _compute_errors(self) -> FloatArray:
        return np.asarray(np.abs(self.angles_deg - self._target_deg) / self._tolerance_deg)

    def wait_until_finished(
        self, read_sample: Callable[[], Sample], should_abort: Callable[[], bool] = lambda: False
    ) -> None:
        """Read samples until the joints are at rest, one stalls or `should_abort()` is true."""
        while np.abs(self.angles_deg - self._target_deg).max() > _EXACT_ERROR_DEG:
            if self._process_sample(read_sample()) or should_abort():
                return

    def _process_sample(self, sample: Sample) -> bool:
        """Update the progress of each joint, and return whether the motion has ended."""
        self.angles_deg = sample.angles_deg
        errors = self._compute_errors()
        has_progressed = errors < self._min_errors - self._resolution
        self._min_errors = np.where(has_progressed, errors, self._min_errors)
        self._progress_times_s[has_progressed] = sample.time_s
        self._has_arrived |= errors <= 1
        idle_times_s = sample.time_s - self._progress_times_s
        self.idle_time_s = float(idle_times_s.min())

        # Returning earlier would start the next move in motion, which raises its peak speed.
        is_due = sample.time_s - self._start_s >= np.max(self._durations_s)
        has_settled = errors.max() <= _NEGLIGIBLE_ERROR or (
            errors.max() <= 1 and self.idle_time_s > _SETTLING_TIME_S
        )
        if is_due and has_settled and (self._has_robot_clock or self._is_trajectory_done()):
            return True

        has_timed_out = idle_times_s > self._compute_stall_timeouts()
        if has_timed_out.all():
            self.is_stalled = errors > 1
            return bool(is_due or self.is_stalled.any())
        # Moving joints may deflect one that has arrived, so it is judged after they stop.
        self.is_stalled = has_timed_out & ~self._has_arrived
        return bool(self.is_stalled.any())

    def _compute_stall_timeouts(self) -> FloatArray:
        """Return the time in seconds for which each joint may make no progress."""
        if self._has_robot_clock:
            # Friction and backlash may hold a joint until its reference is a tolerance ahead.
            return _STALL_TIMEOUT_S + self._compute_travel_times(1 + self._resolution)
        is_starting = ~self._has_arrived & (self._min_errors == self._initial_errors)
        delays_s = self._compute_travel_times(2 * self._resolution) + _DEAD_TIME_S * is_starting
        return np.asarray(_STALL_TIMEOUT_S + delays_s / MIN_REAL_TIME_FACTOR)

    def _compute_travel_times(self, distance: float) -> FloatArray:
        """Return the seconds in which each trajectory advances by `distance` tolerances."""
        remaining_errors = np.array([self._min_errors, self._min_errors - distance])
        fractions = 1 - remaining_errors / np.maximum(self._initial_errors, self._resolution)
        start_phases, end_phases = np.interp(fractions, _DISTANCE_FRACTIONS, _PHASES)
        return np.asarray((end_phases - start_phases) * self._durations_s)
