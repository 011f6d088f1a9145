"""The camera driver."""

import time

import numpy as np
from numpy.typing import NDArray

from sensorimotor.icub.robot import Camera, Intrinsics, RobotError
from sensorimotor.icub.yarp._eye_convention import VERSION_GAINS, View, compute_camera_rotation
from sensorimotor.icub.yarp._network.bindings import get_pixel_view, parse_properties
from sensorimotor.icub.yarp._network.session import Session
from sensorimotor.icub.yarp._network.subscriber import Subscriber
from sensorimotor.icub.yarp._trajectory import MIN_REAL_TIME_FACTOR, Sample
from sensorimotor.icub.yarp.joints import YarpJoints

# The frame rate is lower than the encoder rate, especially in a slow simulator.
_FRAME_TIMEOUT_FACTOR = 2
# A larger offset means different clocks, such as simulation time and wall-clock time.
_MAX_CLOCK_OFFSET_S = 3600.0
# Three periods of the Gazebo model's 30 Hz camera: two until a frame is rendered, and a margin.
_RENDERING_DELAY_S = 0.1
# A rotation that displaces the image by several pixels.
_MIN_VISIBLE_ROTATION_DEG = 1.0


def read_intrinsics(session: Session, gaze_prefix: str) -> Intrinsics:
    """Read the left camera's calibration from the gaze controller at `gaze_prefix`."""
    hint = "pass --intrinsics (intrinsics=Intrinsics(...))"
    try:
        reply = session.open_client(f"{gaze_prefix}/rpc").send_request("get info")
    except RobotError as error:
        raise RobotError(f"cannot read the camera intrinsics, so {hint}: {error}") from error
    info = parse_properties(reply[1])
    projection = info.get("camera_intrinsics_left")
    width, height = info.get("camera_width_left"), info.get("camera_height_left")
    if not (projection and width and height):
        raise RobotError(f"{gaze_prefix} has no camera intrinsics: {hint}")
    (focal_x, _, center_x, _), (_, focal_y, center_y, _) = projection[:4], projection[4:8]
    return Intrinsics(width, height, (focal_x, focal_y), (center_x, center_y))


def _is_repeated_frame(previous: View, current: View) -> bool:
    """Return whether the images are identical although the camera's rotation must change them."""
    image = current.image
    if not np.array_equal(previous.image, image):
        return False
    # An empty scene or a bare horizon looks the same after a pan.
    if (image == image[:1]).all() or (image == image[:, :1]).all():
        return False
    return all(
        compute_camera_rotation(previous.head_deg, current.head_deg, version_gain)[2, 2]
        < np.cos(np.radians(_MIN_VISIBLE_ROTATION_DEG))
        for version_gain in VERSION_GAINS.values()
    )


class YarpCamera(Camera):
    """The left camera, read from the image port `port_name`.

    `head` provides the robot's clock and the pose of the camera.
    """

    def __init__(
        self, session: Session, port_name: str, intrinsics: Intrinsics, head: YarpJoints
    ) -> None:
        self.intrinsics = intrinsics
        self._head = head
        self._last_view: View | None = None
        self._timeout_s = _FRAME_TIMEOUT_FACTOR * session.timeout_s
        self._frames = Subscriber(session, port_name, session.yarp.BufferedPortImageRgb())

    def image(self) -> NDArray[np.uint8]:
        request = self._head.read_sample()
        request_timestamp_s = self._head.encoders.timestamp_s
        self._wait_for_rendering(request)
        deadline_s = time.monotonic() + self._timeout_s
        while True:
            view = View(self._read_frame(), request.angles_deg)
            if (reason := self._diagnose_staleness(view, request_timestamp_s)) is None:
                # The caller owns the returned array.
                self._last_view = view._replace(image=view.image.copy())
                return view.image
            if time.monotonic() > deadline_s:
                raise RobotError(
                    f"{self._frames.name} sends stale images: after {self._timeout_s:g} s, {reason}"
                )

    def _read_frame(self) -> NDArray[np.uint8]:
        start_s = self._head.read_sample().time_s
        while True:
            try:
                frame = self._frames.wait_for_sample("image", self._timeout_s)
            except RobotError:
                # The frame rate of a slow simulation is low on the wall clock only.
                if self._head.read_sample().time_s - start_s > self._timeout_s / 2:
                    raise
            else:
                return self._validate_size(get_pixel_view(frame).copy())

    def _wait_for_rendering(self, request: Sample) -> None:
        """Discard frames until the camera has rendered the state at the time of `request`.

        Timestamps cannot show this: a slow gz-sim repeats its last frame under new ones.
        """
        end_s = request.time_s + self.compute_rendering_delay_s(request)
        previous_image, change_count = self._read_frame(), 0
        # The first changed frame may have been exposed before the request, but not the second.
        while change_count < 2 and self._head.read_sample().time_s < end_s:
            image = self._read_frame()
            change_count += not np.array_equal(image, previous_image)
            previous_image = image

    @staticmethod
    def compute_rendering_delay_s(sample: Sample) -> float:
        """Return the longest wait for a new frame in seconds, on the clock of `sample`."""
        return _RENDERING_DELAY_S / (1 if sample.has_robot_clock else MIN_REAL_TIME_FACTOR)

    def compute_lag_s(self, head_timestamp_s: float | None) -> float | None:
        """Return the age of the last frame at a head timestamp, or None if the clocks differ."""
        if head_timestamp_s is None or self._frames.timestamp_s is None:
            return None
        lag_s = head_timestamp_s - self._frames.timestamp_s
        return lag_s if abs(lag_s) < _MAX_CLOCK_OFFSET_S else None

    def _diagnose_staleness(self, view: View, request_timestamp_s: float | None) -> str | None:
        """Return the evidence that `view` precedes the request, or None if there is none."""
        if (lag_s := self.compute_lag_s(request_timestamp_s)) is not None and lag_s > 0:
            return (
                f"their timestamps still precede the request by {lag_s:.1f} s. "
                "The camera lags, or its clock is behind the head's"
            )
        if self._last_view is not None and _is_repeated_frame(self._last_view, view):
            return "the frame is identical to one from before the eye moved. Rendering has stopped"
        return None

    def _validate_size(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        height, width, _ = image.shape
        if (width, height) != (self.intrinsics.width, self.intrinsics.height):
            raise RobotError(
                f"{self._frames.name} sends {width}x{height} images, but the intrinsics are for "
                f"{self.intrinsics.width}x{self.intrinsics.height}"
            )
        return image
