"""Teach the iCub three actions, then have it name and imitate what it sees from a new viewpoint.

To use another iCub, replace `Simulator()` with a `YarpRobot`.
"""

import numpy as np

from sensorimotor.icub import Simulator
from sensorimotor.mirror import MirrorSystem, record_grasps

# Angles in degrees of the 7 arm joints and 9 hand joints.
OPEN_HAND = [20, 20, 0, 0, 0, 0, 0, 0, 0]
INDEX_EXTENDED = [20, 60, 30, 90, 0, 0, 70, 140, 220]
RAISED_LEFT, RAISED_RIGHT = [-70, 60, 0, 90, 0, 0, 0], [-70, 60, 50, 90, 0, 0, 0]
POSTURES = {
    "point": [-70, 20, 10, 20, 0, 0, 0, *INDEX_EXTENDED],
    "offer": [-35, 15, 0, 55, -55, 0, 0, *OPEN_HAND],
    "wave": [arm + OPEN_HAND for arm in (RAISED_LEFT, RAISED_RIGHT, RAISED_LEFT)],
}

train = record_grasps(5, postures=POSTURES, random_state=0)
system = MirrorSystem(random_state=0).fit(train.motor, train.visual)
system.label_units(train.motor, train.grasps)

demonstrations = record_grasps(1, views=[45], postures=POSTURES, random_state=1)
actions, errors_deg = [], []
with Simulator() as robot:
    for (frames,), expected_deg in zip(demonstrations.visual, demonstrations.motor, strict=True):
        performed_deg = []
        for angles_deg in system.imitate(frames):
            # Encoder noise can put a recorded angle just outside the joint's limits.
            robot.arm.move_to(angles_deg.clip(*robot.arm.limits_deg.T))
            performed_deg.append(robot.arm.angles_deg())
        actions += system.predict([frames])
        errors_deg.append(np.sqrt(np.mean((performed_deg - expected_deg) ** 2)))
        print(f"Saw {actions[-1]}, and imitated it within {errors_deg[-1]:.1f} degrees RMS")
