import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_equal

from sensorimotor.mirror import GraspData, read_recordings, write_recordings


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    motor, visual = list(rng.random((2, 3, 4))), list(rng.random((2, 2, 3, 5)))
    return GraspData(motor, visual, ["=1+1", 'a,"b"'], ("-90", "@x"))


@pytest.mark.parametrize("subjects", [None, ["=al", "bo"]])
def test_write_recordings_round_trip(data, tmp_path, subjects):
    data = replace(data, subjects=subjects)
    paths = tmp_path / "motor.csv", tmp_path / "visual.csv"
    write_recordings(data, *paths)
    assert_equal(vars(read_recordings(*paths)), vars(data))


def test_write_recordings_escapes_formulas(data, tmp_path):
    write_recordings(data, tmp_path / "motor.csv", tmp_path / "visual.csv")
    assert not re.search(",[=@]", (tmp_path / "visual.csv").read_text())
