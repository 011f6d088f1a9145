"""A camera that renders at 30 Hz in simulation time, with a latency of one frame."""

import time

from sensorimotor.icub import Intrinsics
from sensorimotor.icub.kinematics import VERSION, compute_left_eye_pose
from sensorimotor.icub.scene import render_scene
from tests.robot.environment.peers import write_image

# The calibration in the context gazeboCartesianControl of iKinGazeCtrl.
INTRINSICS = Intrinsics(320, 240, (343.12110728152936, 343.12110728152936), (160, 120))
_FRAME_PERIOD_S = 1 / 30


class EmulatedCamera:
    """Publishes `scene` on `port`. `is_rendering = False` repeats the last frame indefinitely."""

    def __init__(self, port, profile):
        self._port, self._profile = port, profile
        self.scene = []
        self.is_rendering = True
        self._pending_view = self._completed_view = self._cached_view = self._pixels = None
        self._exposure_time_s = self._publish_time_s = -_FRAME_PERIOD_S

    def advance_time(self, time_s, head_deg, torso_deg):
        if self.is_rendering and time_s - self._exposure_time_s >= _FRAME_PERIOD_S:
            head_deg = head_deg.round(3)
            head_deg[VERSION] *= self._profile.version_gain
            self._completed_view = self._pending_view
            self._pending_view = self.scene, (tuple(head_deg), tuple(torso_deg.round(3)))
            if not self._profile.repeats_frames:
                self._publish_frame(self._exposure_time_s)
            self._exposure_time_s = time_s
        if self._profile.repeats_frames and time.time() - self._publish_time_s >= _FRAME_PERIOD_S:
            self._publish_time_s = time.time()
            self._publish_frame(self._publish_time_s)

    def _publish_frame(self, timestamp_s):
        if self._completed_view is None or self._port.getOutputCount() == 0:
            return
        scene, posture = self._completed_view
        cached_scene, cached_posture = self._cached_view or (None, None)
        if scene is not cached_scene or posture != cached_posture:
            self._pixels = render_scene(scene, compute_left_eye_pose(*posture), INTRINSICS)
            self._cached_view = self._completed_view
        write_image(self._port, self._pixels, timestamp_s)
