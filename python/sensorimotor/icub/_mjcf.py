"""Generate the MuJoCo model (MJCF) of the iCub from its kinematic chains."""

from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import ArrayLike

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub.kinematics import FINGERS, load_chains
from sensorimotor.icub.solids import Solid

SOLID_GEOM_NAME = "solid"
_FINGER_RADIUS_M = 0.006
_ARM_RADIUS_M = 0.022
_MIN_CAPSULE_LENGTH_M = 1e-3
_TORSO_LINK_COUNT = 3
_PALM_FRAME_INDEX = 10


def get_joint_name(chain_name: str, link_index: int) -> str:
    """Return the MJCF name of a link's joint. The arm and eye chains share the torso joints."""
    if chain_name not in FINGERS and link_index < _TORSO_LINK_COUNT:
        return f"torso_{link_index}"
    return f"{chain_name}_{link_index}"


def get_site_name(chain_name: str, frame_index: int) -> str:
    """Return the MJCF name of the site that marks a frame of a chain."""
    return f"{chain_name}_frame_{frame_index}"


def _format_values(values: ArrayLike) -> str:
    return " ".join(f"{value:.9g}" for value in np.ravel(values).tolist())


def _format_pose(pose: FloatArray) -> dict[str, str]:
    return {"pos": _format_values(pose[:3, 3]), "xyaxes": _format_values(pose[:3, :2].T)}


def _add_capsule(body: Element, name: str, end_m: FloatArray, radius_m: float) -> None:
    """Add a capsule from the origin of `body` to `end_m`, unless it is degenerate."""
    if np.linalg.norm(end_m) > _MIN_CAPSULE_LENGTH_M:
        endpoints = _format_values([np.zeros(3), end_m])
        SubElement(body, "geom", name=name, fromto=endpoints, size=_format_values(radius_m))


def _add_chain(
    chain_name: str, parent: Element, pose: FloatArray, bodies: dict[str, Element]
) -> tuple[Element, FloatArray]:
    """Attach a chain to `parent` at `pose`, and return its last body and the end frame in it.

    `bodies` maps joint names to the bodies created so far, so that shared joints are reused.
    """
    chain = load_chains()[chain_name]
    pose = pose @ chain.base
    SubElement(parent, "site", _format_pose(pose), name=get_site_name(chain_name, 0))
    if chain_name in FINGERS:
        # The metacarpal starts at the wrist, which is the parent's origin.
        _add_capsule(parent, f"palm_{chain_name}", pose[:3, 3], _FINGER_RADIUS_M)
    radius_m = _FINGER_RADIUS_M if chain_name in FINGERS else _ARM_RADIUS_M
    for index, (link, is_revolute) in enumerate(zip(chain.links, chain.is_revolute, strict=True)):
        joint_name = get_joint_name(chain_name, index)
        if joint_name not in bodies:
            body = SubElement(parent, "body", _format_pose(pose), name=joint_name)
            SubElement(body, "inertial", pos="0 0 0", mass="0.1", diaginertia="1 1 1")
            if is_revolute:
                SubElement(body, "joint", name=joint_name, axis="0 0 1")
            bodies[joint_name] = body
        parent, pose = bodies[joint_name], link
        SubElement(parent, "site", _format_pose(pose), name=get_site_name(chain_name, index + 1))
        # The metacarpals replace the wrist-to-palm link.
        if (chain_name, index + 1) != ("right_arm", _PALM_FRAME_INDEX):
            _add_capsule(parent, f"{chain_name}_{index}", pose[:3, 3], radius_m)
    return parent, pose


def build_model_xml(solid: Solid | None) -> str:
    """Return the MJCF document. Links collide with `solid` but not with each other."""
    root = Element("mujoco", model="icub")
    defaults = SubElement(root, "default")
    SubElement(defaults, "geom", type="capsule", contype="1", conaffinity="0")
    world = SubElement(root, "worldbody")
    bodies: dict[str, Element] = {}
    palm_body, palm_pose = _add_chain("right_arm", world, np.eye(4), bodies)
    for finger in FINGERS:
        _add_chain(finger, palm_body, palm_pose, bodies)
    _add_chain("left_eye", world, np.eye(4), bodies)
    if solid is not None:
        geometry = {
            "type": solid.kind,
            "size": _format_values(solid.size_m),
            "zaxis": _format_values(solid.axis),
            "pos": _format_values(solid.center_m),
        }
        SubElement(world, "geom", geometry, name=SOLID_GEOM_NAME, contype="0", conaffinity="1")
    return tostring(root, encoding="unicode")
