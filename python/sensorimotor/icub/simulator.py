"""The embedded simulator: a kinematic MuJoCo model whose joints reach their targets instantly."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub._mjcf import SOLID_GEOM_NAME, build_model_xml, get_joint_name, get_site_name
from sensorimotor.icub.kinematics import (
    JOINTS,
    KEYPOINTS,
    TILT,
    VERGENCE,
    VERSION,
    compute_arm_chain_angles,
    compute_gaze_angles,
    compute_left_eye_chain_angles,
    load_chains,
)
from sensorimotor.icub.robot import Camera, Gaze, Intrinsics, Joints, Robot
from sensorimotor.icub.scene import FlatShape, render_scene
from sensorimotor.icub.solids import Capsule, Contact, Solid


class _SimulatedJoints(Joints):
    def __init__(self, part: str, on_move: Callable[[], None]) -> None:
        self.names = tuple(JOINTS[part])
        self.limits_deg = np.array(list(JOINTS[part].values()), dtype=np.float64)
        self._angles_deg: FloatArray = np.clip(0.0, *self.limits_deg.T)
        self._on_move = on_move

    def angles_deg(self) -> FloatArray:
        return self._angles_deg.copy()

    def _move_to(self, target_deg: FloatArray) -> None:
        self._angles_deg = target_deg
        self._on_move()


class _SimulatedGaze(Gaze):
    def __init__(self, head: Joints) -> None:
        self._head = head
        self.limits_deg = head.limits_deg[[VERSION, TILT]]

    def angles_deg(self) -> tuple[float, float]:
        return compute_gaze_angles(self._head.angles_deg())

    def _look_at(self, azimuth_deg: float, elevation_deg: float) -> None:
        head_deg = self._head.angles_deg()
        head_deg[[TILT, VERSION, VERGENCE]] = elevation_deg, azimuth_deg, 0
        self._head.move_to(head_deg)


class _SimulatedCamera(Camera):
    def __init__(self, simulator: Simulator, intrinsics: Intrinsics) -> None:
        self._simulator = simulator
        self.intrinsics = intrinsics

    def image(self) -> NDArray[np.uint8]:
        return render_scene(self._simulator.scene, self._simulator.eye_pose(), self.intrinsics)


class Simulator(Robot):
    """A kinematic iCub simulator that needs neither a display nor OpenGL.

    Parameters
    ----------
    intrinsics : Intrinsics, optional
        Camera parameters. The default is the camera of iCub_SIM.
    solid : Solid, optional
        A fixed object whose contacts `contacts` reports. It does not obstruct the hand.

    Attributes
    ----------
    scene : list of FlatShape
        Shapes that the camera renders.
    model : mujoco.MjModel
        The MuJoCo model.
    data : mujoco.MjData
        The MuJoCo state.

    Examples
    --------
    >>> with Simulator() as robot:
    ...     robot.gaze.look_at(20, -5)
    ...     robot.head.angles_deg(), robot.camera.image().shape
    (array([ 0.,  0.,  0., -5., 20.,  0.]), (240, 320, 3))
    """

    def __init__(self, intrinsics: Intrinsics | None = None, solid: Solid | None = None) -> None:
        import mujoco

        self.model = mujoco.MjModel.from_xml_string(build_model_xml(solid))
        self.data = mujoco.MjData(self.model)
        self.scene: list[FlatShape] = []
        self._qpos_indices = {
            chain_name: [
                self.model.joint(get_joint_name(chain_name, link_index)).qposadr[0]
                for link_index, is_revolute in enumerate(chain.is_revolute)
                if is_revolute
            ]
            for chain_name, chain in load_chains().items()
            if chain_name != "right_eye"
        }
        self.arm = _SimulatedJoints("arm", self._update_arm_pose)
        self.torso = _SimulatedJoints("torso", self._update_arm_pose)
        self.head = _SimulatedJoints("head", self._update_head_pose)
        self.gaze = _SimulatedGaze(self.head)
        self.camera = _SimulatedCamera(self, intrinsics or Intrinsics())
        self._update_arm_pose()

    def _update_arm_pose(self) -> None:
        arm_deg, torso_deg = self.arm.angles_deg(), self.torso.angles_deg()
        self._set_chain_angles(compute_arm_chain_angles(arm_deg, torso_deg))

    def _update_head_pose(self) -> None:
        head_deg, torso_deg = self.head.angles_deg(), self.torso.angles_deg()
        self._set_chain_angles({"left_eye": compute_left_eye_chain_angles(head_deg, torso_deg)})

    def _set_chain_angles(self, chain_angles_deg: dict[str, FloatArray]) -> None:
        import mujoco

        for chain_name, angles_deg in chain_angles_deg.items():
            self.data.qpos[self._qpos_indices[chain_name]] = np.radians(angles_deg)
        mujoco.mj_kinematics(self.model, self.data)

    def keypoints(self) -> FloatArray:
        """Return MuJoCo's positions of the `hand_keypoints` in metres, of shape `(14, 3)`."""
        return np.array([self.data.site(get_site_name(*keypoint)).xpos for keypoint in KEYPOINTS])

    def eye_pose(self) -> FloatArray:
        """Return the pose of the left camera in the root frame, of shape `(4, 4)`.

        x points right in the image, y down and z along the optical axis.
        """
        site = self.data.site(get_site_name("left_eye", len(load_chains()["left_eye"].links)))
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = site.xmat.reshape(3, 3), site.xpos
        return pose

    def contacts(self) -> list[Contact]:
        """Run collision detection, and return the contacts between the robot and the solid."""
        import mujoco

        mujoco.mj_collision(self.model, self.data)
        contacts = []
        for contact in self.data.contact:
            first_name, second_name = (self.model.geom(geom).name for geom in contact.geom)
            # MuJoCo's normal points from the first geom to the second.
            part, sign = (second_name, -1) if first_name == SOLID_GEOM_NAME else (first_name, 1)
            normal = sign * contact.frame[:3]
            contacts.append(Contact(part, contact.pos.copy(), normal, -contact.dist))
        return contacts

    def capsules(self) -> list[Capsule]:
        """Return the collision shape of each link in the current posture, for plotting."""
        capsules = []
        for index in range(self.model.ngeom):
            geom, geom_state = self.model.geom(index), self.data.geom(index)
            if geom.name != SOLID_GEOM_NAME:
                half_axis_m = geom_state.xmat[2::3] * geom.size[1]
                ends_m = np.array([geom_state.xpos - half_axis_m, geom_state.xpos + half_axis_m])
                capsules.append(Capsule(geom.name, ends_m, geom.size[0]))
        return capsules

    def close(self) -> None:
        """Do nothing: the simulator holds no external resources."""
