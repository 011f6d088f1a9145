"""YARP port names of a robot's parts, and the presets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from sensorimotor._utils.validation import validate_choice, validate_string

# The keys of `ports=` and `--port`, in the order of the fields of `Ports`.
PART_NAMES = ("arm", "torso", "head", "gaze", "camera")
_PORT_NAME_PATTERN = re.compile(r"(/[\w.:@#+-]+)+")


@dataclass(frozen=True)
class Ports:
    """The port names of a robot.

    Attributes
    ----------
    arm, torso, head : str
        Port prefixes of the control boards.
    gaze : str
        Port prefix of the gaze controller.
    camera : str
        Name of the left camera's image port.
    """

    arm: str
    torso: str
    head: str
    gaze: str
    camera: str

    def __post_init__(self) -> None:
        for part, name in self.to_dict().items():
            if not _PORT_NAME_PATTERN.fullmatch(validate_string(f"ports[{part!r}]", name)):
                raise ValueError(
                    f"ports[{part!r}] must be a port name such as /icub/head, got {name!r}"
                )

    def to_dict(self) -> dict[str, str]:
        """Return the port names, keyed by `PART_NAMES`."""
        port_names = self.arm, self.torso, self.head, self.gaze, self.camera
        return dict(zip(PART_NAMES, port_names, strict=True))

    @property
    def may_be_physical(self) -> bool:
        """Whether any control board is outside /icubSim, regardless of the preset."""
        return not all(name.startswith("/icubSim/") for name in (self.arm, self.torso, self.head))


def _build_preset(robot_prefix: str, camera_suffix: str) -> Ports:
    return Ports(
        arm=f"{robot_prefix}/right_arm",
        torso=f"{robot_prefix}/torso",
        head=f"{robot_prefix}/head",
        gaze="/iKinGazeCtrl",
        camera=robot_prefix + camera_suffix,
    )


PRESETS = {
    "icub": _build_preset("/icub", "/camcalib/left/out"),
    "gazebo": _build_preset("/icubSim", "/cam/left/rgbImage:o"),
    "icub-sim": _build_preset("/icubSim", "/cam/left"),
}


def resolve_ports(preset: str, overrides: Mapping[str, str] | None = None) -> Ports:
    """Return the port names of `preset`, updated with `overrides`, a mapping from part names.

    Examples
    --------
    >>> resolve_ports("gazebo", {"camera": "/left"}).camera
    '/left'
    """
    port_names = PRESETS[validate_choice("preset", preset, PRESETS)].to_dict()
    for part, name in (overrides or {}).items():
        port_names[validate_choice("each key of ports", part, PART_NAMES)] = name
    return Ports(*port_names.values())
