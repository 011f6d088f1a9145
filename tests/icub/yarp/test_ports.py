import pytest

from sensorimotor.icub.yarp import PRESETS
from sensorimotor.icub.yarp.ports import resolve_ports


@pytest.mark.parametrize(
    ("preset", "prefix", "camera"),
    [
        ("icub", "/icub", "/icub/camcalib/left/out"),
        ("gazebo", "/icubSim", "/icubSim/cam/left/rgbImage:o"),
        ("icub-sim", "/icubSim", "/icubSim/cam/left"),
    ],
)
def test_presets_snapshot(preset, prefix, camera):
    assert PRESETS[preset].to_dict() == {
        "arm": f"{prefix}/right_arm",
        "torso": f"{prefix}/torso",
        "head": f"{prefix}/head",
        "gaze": "/iKinGazeCtrl",
        "camera": camera,
    }


@pytest.mark.parametrize("part", ["arm", "torso", "head", "gaze", "camera"])
def test_resolve_ports_overrides_one_part(part):
    expected = PRESETS["icub"].to_dict() | {part: "/other"}
    assert resolve_ports("icub", {part: "/other"}).to_dict() == expected


def test_may_be_physical_depends_on_control_boards():
    assert [name for name, ports in PRESETS.items() if ports.may_be_physical] == ["icub"]
    assert resolve_ports("gazebo", {"torso": "/lab/torso"}).may_be_physical
    assert not resolve_ports("gazebo", {"camera": "/lab/camera"}).may_be_physical
