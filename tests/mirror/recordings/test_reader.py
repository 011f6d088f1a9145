import re

import numpy as np
import pytest

from sensorimotor.mirror import read_recordings

MOTOR = "1;1;1;0.5;-2;\n1;1;2;1.5;3e-2;\n1;2;1;7;8;\n"
VISUAL = "1;1;0;1;1.25;\n1;1;0;2;2;\n1;1;90;1;3;\n1;1;90;2;4;\n1;2;0;1;5;\n1;2;90;1;6;\n"
HEADERS = {MOTOR: "Instance;Grasp;Step;a;b\n", VISUAL: "Instance;Grasp;View;Step;x\n"}


def read_texts(directory, motor=MOTOR, visual=VISUAL):
    for name, text in ("motor.csv", motor), ("visual.csv", visual):
        (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_recordings(directory / "motor.csv", directory / "visual.csv")


def format_rows(text, format_row):
    """Rewrite each line of `text` as `format_row(row_index, cells)`."""
    rows = [line.rstrip(";").split(";") for line in text.split()]
    return "".join(format_row(index, cells) + "\n" for index, cells in enumerate(rows))


DIALECTS = {
    "semicolons": lambda text: text,
    "commas": lambda text: text.replace(";", ","),
    "commas and spaces": lambda text: text.replace(";", ", "),
    "tabs": lambda text: text.replace(";", "\t"),
    "bars": lambda text: text.replace(";", "|"),
    "spaces": lambda text: text.replace(";", "   "),
    "decimal commas": lambda text: text.replace(".", ","),
    "quoted decimal commas": lambda text: format_rows(
        text.replace(".", ","), lambda _, cells: ",".join(f'"{cell}"' for cell in cells)
    ),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n;;;\n\n"),
    "header": lambda text: HEADERS[text] + text,
    "unrecognized header": lambda text: re.sub("[A-Z]", "x", HEADERS[text]) + text,
    "title and header": lambda text: "Recordings of 2026, run 3\n\n" + HEADERS[text] + text,
    "numpy header": lambda text: ("# " + HEADERS[text] + text).replace(";", " "),
    "numpy numbers": lambda text: format_rows(
        text, lambda _, cells: " ".join(f"{float(cell):e}" for cell in cells)
    ),
    "numbered header": lambda text: "0;1;2;3;4\n" + text,
    "pandas index": lambda text: format_rows(
        HEADERS[text] + text,
        lambda index, cells: ",".join([str(index - 1) if index else "", *cells]),
    ),
    "keys last": lambda text: format_rows(
        HEADERS[text] + text, lambda _, cells: ";".join(cells[2:] + cells[:2])
    ),
    "trial, action and frame": lambda text: (
        HEADERS[text].replace("Instance;Grasp", "Trial;Action").replace("Step", "Frame") + text
    ),
    "frame beside step": lambda text: format_rows(
        HEADERS[text] + text,
        lambda index, cells: ";".join([*cells, str(7 * index) if index else "frame"]),
    ),
    "R row names": lambda text: format_rows(
        HEADERS[text] + text,
        lambda index, cells: " ".join([f'"{index}"', *cells] if index else cells),
    ),
    "UTF-16": lambda text: (HEADERS[text] + text).replace(";", "\t").encode("utf-16"),
    "rows reversed": lambda text: "\n".join(reversed(text.split())),
}


@pytest.mark.parametrize("convert_visual", [True, False], ids=["both tables", "motor only"])
@pytest.mark.parametrize("convert", DIALECTS.values(), ids=DIALECTS)
def test_read_recordings_dialect_invariance(tmp_path, convert, convert_visual):
    data = read_texts(tmp_path, convert(MOTOR), convert(VISUAL) if convert_visual else VISUAL)
    assert [joints.tolist() for joints in data.motor] == [[[0.5, -2], [1.5, 0.03]], [[7, 8]]]
    assert [views[..., 0].tolist() for views in data.visual] == [[[1.25, 2], [3, 4]], [[5], [6]]]
    assert (data.grasps.tolist(), data.views) == (["1", "2"], ("0", "90"))


def test_read_recordings_labels_are_case_insensitive(tmp_path):
    data = read_texts(tmp_path, "a,Power,1,5\n", "A,power,front,1,6\na,POWER,back,1,7\n")
    assert (data.grasps.tolist(), data.views) == (["Power"], ("front", "back"))


def test_read_recordings_uses_most_frequent_normalized_label(tmp_path):
    data = read_texts(tmp_path, "1,PINCE\u0301,1,5\n", "1,pincé,0,1,6\n1,pincé,90,1,7\n")
    assert data.grasps.tolist() == ["pincé"]


@pytest.mark.parametrize(
    "cells", ["-1,234.5;0.25", "-1.234,5;0,25", "-1\xa0234,5;0,25", "\u22121234\uff0e5;0.25"]
)
def test_read_recordings_unambiguous_thousands(tmp_path, cells):
    data = read_texts(tmp_path, f"1;1;1;{cells}\n", "1;1;0;1;6\n")
    assert data.motor[0].tolist() == [[-1234.5, 0.25]]


@pytest.mark.parametrize(
    ("motor", "visual", "message"),
    [
        (MOTOR.replace("1.5", "inf"), VISUAL, "motor.csv, row 2, column 4: 'inf' is not a finite"),
        (MOTOR.replace("0.5", "text"), VISUAL, "motor.csv, row 1, column 4: 'text'"),
        (MOTOR, VISUAL.replace("1.25", "text"), "visual.csv, row 1"),
        (MOTOR + "1;2;2;9", VISUAL, "motor.csv, row 4 has 4 columns, expected 5"),
        (MOTOR + "1;;2;9;9", VISUAL, "motor.csv, row 4 has no grasp"),
        (MOTOR + "1;2;1;9;9", VISUAL, "motor.csv, row 4 has the same .* as row 3"),
        (MOTOR + "5;2;1;9;9", VISUAL, "motor.csv, row 4: instance 5 of grasp 2 has no view 0"),
        (MOTOR + "1;2;2;9;9", VISUAL, "motor.csv, row 4: step 2 .* missing from .*visual.csv"),
        (MOTOR, VISUAL + "9;1;0;1;1", "visual.csv, row 7: instance 9 of grasp 1 has no movement"),
        (MOTOR.replace("7", "1,234"), VISUAL, "motor.csv, row 3: '1,234' may have a decimal comma"),
        ("1;1;1;1.234,5;2.345", VISUAL, "row 1: '1.234,5' may have a decimal comma"),
        ("", VISUAL, "motor.csv has no rows"),
        ("grasp;attempt;step;a;b\n" + MOTOR, VISUAL, "has no column named 'instance' or 'trial'"),
    ],
)
def test_read_recordings_error_cites_file_and_row(tmp_path, motor, visual, message):
    with pytest.raises(ValueError, match=message):
        read_texts(tmp_path, motor, visual)


def test_read_recordings_empty_cell_is_missing(tmp_path):
    data = read_texts(tmp_path, MOTOR.replace("3e-2", ""))
    np.testing.assert_array_equal(data.motor[0], [[0.5, -2], [1.5, np.nan]])


@pytest.mark.parametrize("template", ["{}°", "{} deg", "cam{}"])
def test_read_recordings_orders_views_by_number(tmp_path, template):
    visual = "".join(f"1;1;{template.format(view)};1;{view}\n" for view in (180, 0, 90))
    assert read_texts(tmp_path, "1;1;1;5\n", visual).visual[0].ravel().tolist() == [0, 90, 180]


def test_read_recordings_subject_distinguishes_movements(tmp_path):
    motor = "subject,trial,action,frame,a\nbo,1,wave,1,5.5\nal,1,wave,1,6.5\n"
    visual = "trial,action,view,frame,x,Subject\n1,wave,0,1,8.5,al\n1,wave,0,1,7.5,bo\n"
    data = read_texts(tmp_path, motor, visual)
    assert data.subjects.tolist() == ["bo", "al"]
    assert np.ravel(data.visual).tolist() == [7.5, 8.5]


def test_read_recordings_subject_in_one_table(tmp_path):
    motor = "subject,trial,action,frame,a\nbo,1,wave,1,5.5\nal,2,wave,1,6.5\n"
    data = read_texts(tmp_path, motor, "1,wave,0,1,7.5\n2,wave,0,1,8.5\n")
    assert data.subjects.tolist() == ["bo", "al"]
