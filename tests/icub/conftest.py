import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def ikin_reference():
    """Joint limits and forward kinematics computed by iKin."""
    return json.loads(Path(__file__).with_name("ikin_reference.json").read_text())
