"""Time the copy of a 320x240 frame from a YARP port to a NumPy array.

Run it with `make bench-robot`, which provides an isolated network.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from sensorimotor.icub.yarp._network.bindings import get_pixel_view
from sensorimotor.icub.yarp._network.subscriber import Subscriber
from tests.robot.environment.client import PORTS, open_session
from tests.robot.environment.processes import YarpEnvironment

FRAME_COUNT = 300


def measure_frame_times_ms():
    """Time each poll that returns a frame: the port read, the timestamp and the pixel copy."""
    times_ms = []
    with open_session() as session:
        subscriber = Subscriber(session, PORTS.camera, session.yarp.BufferedPortImageRgb())
        for _ in session.poll_until_timeout(60):
            start_s = time.perf_counter()
            if (frame := subscriber.poll_sample()) is not None:
                image = get_pixel_view(frame).copy()
                times_ms.append(1000 * (time.perf_counter() - start_s))
                assert image.shape == (240, 320, 3)
                if len(times_ms) == FRAME_COUNT:
                    break
    return times_ms


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        environment = YarpEnvironment(Path(directory))
        try:
            environment.reset()
            times_ms = measure_frame_times_ms()
        finally:
            environment.kill_all()
    median_ms, p99_ms = np.percentile(times_ms, [50, 99])
    print(f"{len(times_ms)} frames: median {median_ms:.3f} ms, 99th percentile {p99_ms:.3f} ms")
