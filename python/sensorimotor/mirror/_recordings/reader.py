"""Joins a motor table and a visual table into `GraspData`."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sensorimotor._tables import DataTable, KeyColumn, build_label_mapping, read_table, sort_labels
from sensorimotor._utils.files import FilePath
from sensorimotor._utils.validation import FloatArray
from sensorimotor.mirror.data import GraspData

_SUBJECT = KeyColumn("subject", ("participant", "person", "actor"), is_required=False)
_INSTANCE = KeyColumn("instance", ("trial", "repetition"))
_GRASP = KeyColumn("grasp", ("action", "label", "class"))
_VIEW = KeyColumn("view", ("camera",))
_STEP = KeyColumn("step", ("frame",), is_numeric=True)


class _Movement(NamedTuple):
    """The labels that identify a movement. `subject` is empty unless both tables have one."""

    subject: str
    instance: str
    grasp: str

    def __str__(self) -> str:
        suffix = self.subject and f" of subject {self.subject}"
        return f"instance {self.instance} of grasp {self.grasp}{suffix}"


class _GroupedTable(NamedTuple):
    """A table's row indices by movement and view, and then by step. Motor rows have view ""."""

    path: FilePath
    table: DataTable
    sequences: dict[tuple[_Movement, str], dict[float, int]]

    def locate_row(self, movement: _Movement, view: str, step: float | None = None) -> str:
        """Return the file and row of `step`, by default of the sequence's first row."""
        rows = self.sequences[movement, view]
        index = min(rows.values()) if step is None else rows[step]
        return f"{self.path}, row {self.table.row_numbers[index]}"

    def stack_steps(self, movement: _Movement, view: str = "") -> FloatArray:
        """Return the values in step order, with shape `(n_steps, n_features)`."""
        rows = self.sequences[movement, view]
        return self.table.values[[rows[step] for step in sorted(rows)]]


def read_recordings(motor: FilePath, visual: FilePath) -> GraspData:
    """Read paired recordings from two tables: delimited text, `.gz` or `.xlsx`.

    A movement is one instance of one grasp, and must have every view at each of its steps. Rows
    may be in any order, and a header is optional. It may name the keys trial, action and frame,
    and add a subject. An empty cell is a missing value. Index, time and text columns are skipped,
    with a warning to the `sensorimotor` logger.

    Parameters
    ----------
    motor : path-like
        Table with the columns instance, grasp and step, followed by the joint values.
    visual : path-like
        Table with the columns instance, grasp, view and step, followed by the image coordinates.

    Returns
    -------
    GraspData
        The movements, sorted by subject, instance and grasp.

    Raises
    ------
    ValueError
        If a value is not a number or the tables do not match. The message gives the file and row.
    """
    tables = _unify_labels(
        read_table(motor, (_SUBJECT, _INSTANCE, _GRASP, _STEP)),
        read_table(visual, (_SUBJECT, _INSTANCE, _GRASP, _VIEW, _STEP)),
    )
    is_subject_key = all("subject" in table.labels for table in tables)
    motor_rows = _group_rows(motor, tables[0], is_subject_key)
    visual_rows = _group_rows(visual, tables[1], is_subject_key)
    views = sort_labels(view for _, view in visual_rows.sequences)
    _validate_pairing(motor_rows, visual_rows, views)

    movements = _sort_movements([movement for movement, _ in motor_rows.sequences])
    subjects = _get_subjects(motor_rows) or _get_subjects(visual_rows)
    return GraspData(
        [motor_rows.stack_steps(movement) for movement in movements],
        [
            np.array([visual_rows.stack_steps(movement, view) for view in views])
            for movement in movements
        ],
        np.array([movement.grasp for movement in movements]),
        tuple(views),
        np.array([subjects[movement] for movement in movements]) if subjects else None,
    )


def _unify_labels(*tables: DataTable) -> list[DataTable]:
    """Give each label one spelling in all `tables`."""
    mappings = {
        name: build_label_mapping(cell for table in tables for cell in table.labels.get(name, ()))
        for name in ("subject", "instance", "grasp", "view")
    }
    return [
        table._replace(
            labels={
                name: [mappings[name][cell] for cell in cells]
                for name, cells in table.labels.items()
            }
        )
        for table in tables
    ]


def _group_rows(path: FilePath, table: DataTable, is_subject_key: bool) -> _GroupedTable:
    """Group the rows by every key except the step, and reject duplicate steps."""
    labels, blank = table.labels, [""] * len(table.values)
    subjects = labels["subject"] if is_subject_key else blank
    movements = map(_Movement, subjects, labels["instance"], labels["grasp"], strict=True)
    keys = zip(movements, labels.get("view", blank), table.numbers["step"], strict=True)
    sequences: dict[tuple[_Movement, str], dict[float, int]] = defaultdict(dict)
    for index, (movement, view, step) in enumerate(keys):
        if (first_index := sequences[movement, view].setdefault(step, index)) != index:
            names = [name for name in labels if name != "subject" or is_subject_key]
            hint = "; both tables need the subject column" if len(names) < len(labels) else ""
            raise ValueError(
                f"{path}, row {table.row_numbers[index]} has the same {', '.join(names)}, step "
                f"as row {table.row_numbers[first_index]}{hint}"
            )
    return _GroupedTable(path, table, dict(sequences))


def _validate_pairing(motor: _GroupedTable, visual: _GroupedTable, views: list[str]) -> None:
    """Check that both tables have the same movements and steps, in every view."""
    for movement, view in visual.sequences:
        if (movement, "") not in motor.sequences:
            raise ValueError(
                f"{visual.locate_row(movement, view)}: {movement} has no movement in {motor.path}"
            )
    for (movement, _), motor_steps in motor.sequences.items():
        for view in views:
            if (movement, view) not in visual.sequences:
                raise ValueError(
                    f"{motor.locate_row(movement, '')}: {movement} has no view {view} "
                    f"in {visual.path}"
                )
            if unpaired_steps := motor_steps.keys() ^ visual.sequences[movement, view].keys():
                step = min(unpaired_steps)
                if step in motor_steps:
                    location, other_path = motor.locate_row(movement, "", step), visual.path
                else:
                    location, other_path = visual.locate_row(movement, view, step), motor.path
                raise ValueError(
                    f"{location}: step {step:g} of {movement}, view {view}, "
                    f"is missing from {other_path}"
                )


def _sort_movements(movements: list[_Movement]) -> list[_Movement]:
    def rank_labels(labels: list[str]) -> dict[str, int]:
        return {label: rank for rank, label in enumerate(sort_labels(labels))}

    subject_ranks = rank_labels([movement.subject for movement in movements])
    instance_ranks = rank_labels([movement.instance for movement in movements])
    return sorted(
        movements,
        key=lambda key: (subject_ranks[key.subject], instance_ranks[key.instance], key.grasp),
    )


def _get_subjects(rows: _GroupedTable) -> dict[_Movement, str]:
    """Return the subject of each movement, or nothing if the table has no such column."""
    if (subjects := rows.table.labels.get("subject")) is None:
        return {}
    return {key[0]: subjects[min(steps.values())] for key, steps in rows.sequences.items()}
