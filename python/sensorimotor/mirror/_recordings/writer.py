"""Writes `GraspData` as a motor table and a visual table."""

import csv
import io
from collections import Counter
from collections.abc import Iterator

from sensorimotor._tables import escape_label
from sensorimotor._utils.files import FilePath, stage_files
from sensorimotor._utils.validation import FloatArray
from sensorimotor.mirror.data import GraspData


def write_recordings(data: GraspData, motor: FilePath, visual: FilePath) -> None:
    """Write recordings as the two CSV files that `read_recordings` reads.

    Parameters
    ----------
    data : GraspData
        The movements. Instances are numbered from 1 within each grasp.
    motor, visual : path-like
        Output paths. An existing file is replaced atomically.
    """
    motor_buffer, visual_buffer = io.StringIO(), io.StringIO()
    motor_writer, visual_writer = csv.writer(motor_buffer), csv.writer(visual_buffer)
    n_joints, n_coordinates = data.motor[0].shape[-1], data.visual[0].shape[-1]
    key_names = ["instance", "grasp"] if data.subjects is None else ["subject", "instance", "grasp"]
    motor_writer.writerow([*key_names, "step", *(f"joint_{i}" for i in range(n_joints))])
    visual_writer.writerow(
        [*key_names, "view", "step", *(f"coordinate_{i}" for i in range(n_coordinates))]
    )

    instance_counts: Counter[str] = Counter()
    for index, grasp in enumerate(data.grasps.tolist()):
        joints, views = data.motor[index], data.visual[index]
        instance_counts[grasp] += 1
        keys = [instance_counts[grasp], escape_label(grasp)]
        if data.subjects is not None:
            keys.insert(0, escape_label(str(data.subjects[index])))
        motor_writer.writerows(_format_rows(joints, *keys))
        for view_name, sequence in zip(data.views, views, strict=True):
            visual_writer.writerows(_format_rows(sequence, *keys, escape_label(view_name)))

    contents = {motor: motor_buffer.getvalue().encode(), visual: visual_buffer.getvalue().encode()}
    with stage_files(contents):
        pass


def _format_rows(sequence: FloatArray, *keys: object) -> Iterator[list[object]]:
    """Yield `keys`, the 1-based step and the values of each step of `sequence`."""
    for step, values in enumerate(sequence.tolist(), 1):
        yield [*keys, step, *values]
