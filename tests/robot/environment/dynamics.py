"""Joint dynamics as in the control boards of Gazebo's YARP plug-ins, in simulation time."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The behaviour of an emulated simulator.

    Attributes
    ----------
    real_time_factor : float
        Simulation seconds per wall-clock second.
    version_gain : float
        Pan of the left camera per degree of the version encoder.
    has_mixed_mode : bool
        If False, a joint accepts mixed mode and then ignores all commands.
    has_encoder_time : bool
        If False, the time of the encoder stamps stays 0 while their count advances.
    has_clock_port : bool
        Whether /clock publishes the simulation time.
    repeats_frames : bool
        Whether the last frame is republished at 30 Hz with wall-clock timestamps.
    time_constant_s, dead_time_s : float
        First-order lag of the position loop, and delay of each trajectory.
    steady_state_error_deg : float
        Deadband of the position loop.
    """

    real_time_factor: float
    version_gain: float = 1.0
    has_mixed_mode: bool = True
    has_encoder_time: bool = True
    has_clock_port: bool = False
    repeats_frames: bool = False
    time_constant_s: float = 0.02
    dead_time_s: float = 0.0
    steady_state_error_deg: float = 0.0


CLASSIC = Profile(real_time_factor=0.99, version_gain=0.5)
GZ_SIM = Profile(
    real_time_factor=0.6, has_mixed_mode=False, has_encoder_time=False, repeats_frames=True
)


class JointDynamics:
    """The joints of one part. Arrays have shape `(n_joints,)`, and angles are in degrees."""

    def __init__(self, limits_deg, profile):
        self._lower_deg, self._upper_deg = np.array(limits_deg, float).T
        self._profile = profile
        joint_count = len(self._lower_deg)
        self.modes = np.full(joint_count, "pos", dtype=object)
        self.is_blocked = np.zeros(joint_count, bool)
        self.reference_speeds_deg_s = np.full(joint_count, 10.0)
        self.velocity_commands_deg_s = np.zeros(joint_count)
        self.peak_speeds_deg_s = np.zeros(joint_count)
        self.positions_deg = np.clip(0.0, self._lower_deg, self._upper_deg)
        self.references_deg = self.positions_deg.copy()
        self._setpoints_deg = self.positions_deg.copy()
        self._reference_velocities_deg_s = np.zeros(joint_count)
        # Maps a joint index to (start time, duration, coefficients of the quintic in the phase).
        self._trajectories = {}
        self._time_s = 0.0

    @property
    def is_motion_done(self):
        return not self._trajectories

    def set_positions(self, angles_deg):
        self.positions_deg[:] = self.references_deg[:] = self._setpoints_deg[:] = angles_deg

    def set_mode(self, index, mode):
        if self.modes[index] != mode:
            self.modes[index] = mode
            self.stop_joint(index)

    def stop_joint(self, index):
        self._trajectories.pop(index, None)
        self.velocity_commands_deg_s[index] = self._reference_velocities_deg_s[index] = 0
        self.references_deg[index] = self._setpoints_deg[index] = self.positions_deg[index]

    def start_trajectory(self, index, target_deg):
        """Start a minimum-jerk trajectory that lasts distance / reference speed."""
        if self.modes[index] == "pos" or self._accepts_velocity(index):
            start_deg = self.positions_deg[index]
            self.references_deg[index] = self._setpoints_deg[index] = start_deg
            distance = target_deg - start_deg
            duration_s = max(abs(distance) / self.reference_speeds_deg_s[index], 1e-3)
            # An interrupted trajectory passes its velocity on.
            slope = self._reference_velocities_deg_s[index] * duration_s
            coefficients = distance * np.array([6, -15, 10, 0, 0, 0])
            coefficients += slope * np.array([-3, 8, -6, 0, 1, 0])
            coefficients[-1] = start_deg
            start_s = self._time_s + self._profile.dead_time_s
            self._trajectories[index] = start_s, duration_s, coefficients

    def set_velocity(self, index, velocity_deg_s):
        if self._accepts_velocity(index):
            self.velocity_commands_deg_s[index] = velocity_deg_s

    def _accepts_velocity(self, index):
        return self._profile.has_mixed_mode and self.modes[index] in ("mix", "vel")

    def advance_time(self, step_s):
        self._time_s += step_s
        references_deg = self.references_deg + self.velocity_commands_deg_s * step_s
        finished_indices = []
        for index, (start_s, duration_s, coefficients) in list(self._trajectories.items()):
            phase = min(max((self._time_s - start_s) / duration_s, 0), 1)
            references_deg[index] = coefficients @ phase ** np.arange(5, -1, -1)
            if phase == 1:
                del self._trajectories[index]
                finished_indices.append(index)
        self._reference_velocities_deg_s = (references_deg - self.references_deg) / step_s
        self._reference_velocities_deg_s[finished_indices] = 0
        self.references_deg = references_deg.clip(self._lower_deg, self._upper_deg)

        deadband_deg = self._profile.steady_state_error_deg
        previous_deg = self._setpoints_deg
        self._setpoints_deg = previous_deg.clip(
            self.references_deg - deadband_deg, self.references_deg + deadband_deg
        )
        # The exact response of a first-order lag to a ramp, so the step size adds no speed.
        time_constant_s = self._profile.time_constant_s
        steady_lags_deg = (self._setpoints_deg - previous_deg) / step_s * time_constant_s
        transients_deg = previous_deg - self.positions_deg - steady_lags_deg
        lags_deg = steady_lags_deg + transients_deg * np.exp(-step_s / time_constant_s)
        steps_deg = np.where(
            self.is_blocked, 0, self._setpoints_deg - lags_deg - self.positions_deg
        )
        self.positions_deg = self.positions_deg + steps_deg
        self.peak_speeds_deg_s = np.maximum(self.peak_speeds_deg_s, np.abs(steps_deg) / step_s)
