"""Behaviour of `YarpRobot` before it opens a connection. tests/robot covers the rest."""

import sys

import pytest

from sensorimotor.icub import YarpRobot
from sensorimotor.icub.yarp import check


@pytest.fixture(autouse=True)
def _block_yarp_import(monkeypatch):
    monkeypatch.setitem(sys.modules, "yarp", None)


def test_init_missing_module_gives_install_hint():
    with pytest.raises(ImportError, match="conda install -c conda-forge yarp-python"):
        YarpRobot("gazebo")


def test_check_reports_missing_module():
    (finding,) = check("icub")
    assert (finding.part, finding.ready) == ("yarp module", False)


@pytest.mark.parametrize("source", ["class Value: ...", "raise AttributeError('too old')"])
def test_init_detects_unrelated_yarp_package(monkeypatch, tmp_path, source):
    (tmp_path / "yarp.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    del sys.modules["yarp"]
    with pytest.raises(ImportError, match=r"pip uninstall yarp.*conda-forge yarp-python"):
        YarpRobot("gazebo")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"preset": "nao"}, "'icub' or 'gazebo' or 'icub-sim'"),
        ({"ports": {"leg": "/icub/leg"}}, "'arm' or 'torso'"),
        ({"ports": {"arm": "icub/arm"}}, r"ports\['arm'\] must be a port name"),
        ({"ports": {"arm": "/icub/right arm"}}, r"ports\['arm'\] must be a port name"),
        ({"eye_convention": "half"}, "eye_convention must be 'auto' or 'mean' or 'sum'"),
        ({"eye_control": None}, "eye_control must be 'auto' or 'direct'"),
        ({"speed_deg_s": 0}, "speed_deg_s must be within"),
        ({"tolerance_deg": float("nan")}, "tolerance_deg must be within"),
        ({"timeout_s": float("inf")}, "timeout_s must be within"),
    ],
)
def test_init_rejects_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        YarpRobot(**{"preset": "icub", **arguments})


def test_allow_motion_requires_bool():
    with pytest.raises(TypeError, match="allow_motion must be True or False"):
        YarpRobot("icub", allow_motion="no")
