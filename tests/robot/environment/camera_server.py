"""Publish rendered images of a pickled scene, from the eye pose that the encoders give."""

import pickle
import sys
import time
from functools import lru_cache
from pathlib import Path

from sensorimotor.icub import Intrinsics
from sensorimotor.icub.kinematics import compute_left_eye_pose
from sensorimotor.icub.scene import render_scene
from tests.robot.environment.client import (
    PORTS,
    open_session,
    read_encoders,
    require_isolation,
    wait_until,
)
from tests.robot.environment.peers import write_image

_FRAME_PERIOD_S = 1 / 30


@lru_cache(maxsize=1)
def _render_frame(pickled_scene, head_deg, torso_deg):
    pose = compute_left_eye_pose(head_deg, torso_deg)
    return render_scene(pickle.loads(pickled_scene), pose, Intrinsics())


if __name__ == "__main__":
    require_isolation()
    wait_until(lambda: read_encoders("head") and read_encoders("torso"), "the head and the torso")
    with open_session() as session:
        boards = [session.open_client(f"{prefix}/rpc:i") for prefix in (PORTS.head, PORTS.torso)]
        port = session.yarp.BufferedPortImageRgb()
        port.open(PORTS.camera)
        print("ready", flush=True)
        while True:
            timestamp_s = time.time()
            angles_deg = [tuple(board.send_request("[get] [encs]")[2]) for board in boards]
            pixels = _render_frame(Path(sys.argv[1]).read_bytes(), *angles_deg)
            write_image(port, pixels, timestamp_s)
            time.sleep(_FRAME_PERIOD_S)
