"""Variants of the emulated simulators, as test parameters."""

from copy import replace

import pytest

from tests.robot.environment.dynamics import CLASSIC, GZ_SIM

PROFILES = {
    "classic": CLASSIC,
    "gz_sim": GZ_SIM,
    "gz_sim_clock_port": replace(GZ_SIM, has_clock_port=True),
    "gz_sim_stamp_fix": replace(GZ_SIM, has_encoder_time=True),
}


def parametrize_profile(*names, **changes):
    """Parametrize `profile` with the named `PROFILES`, each with `changes` applied."""
    profiles = [replace(PROFILES[name], **changes) for name in names]
    return pytest.mark.parametrize("profile", profiles, ids=names)
