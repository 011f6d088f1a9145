"""A control board whose joints have dynamics.

It serves the motion commands and the encoder stream itself. All other requests go to a real
`controlBoard_nws_yarp` backend, which mirrors the joint positions for iKinGazeCtrl.
"""

from contextlib import closing

import numpy as np

from sensorimotor.icub.yarp._network.bindings import decode_bottle, format_floats, load_yarp
from tests.robot.environment.dynamics import JointDynamics
from tests.robot.environment.peers import open_port, register_alias, serve_port, write_vector


class EmulatedBoard:
    """Serves `prefix` until `exit_stack` closes. `lock` guards `joints`."""

    def __init__(self, prefix, backend_prefix, limits_deg, profile, lock, exit_stack):
        self._yarp, self._limits_deg, self._lock = load_yarp(), limits_deg, lock
        self.joints = JointDynamics(limits_deg, profile)
        self._mirrored_deg = None
        self._backend = exit_stack.enter_context(closing(self._yarp.Port()))
        self._backend.openFake("emulator")
        assert self._backend.addOutput(f"{backend_prefix}/rpc:i")
        register_alias(f"{prefix}/stateExt:o", f"{backend_prefix}/stateExt:o")
        self._state_port = open_port(self._yarp.BufferedPortVector(), f"{prefix}/state:o")
        self._command_port = open_port(self._yarp.BufferedPortBottle(), f"{prefix}/command:i")
        self._command_port.setStrict()
        exit_stack.callback(self._state_port.close)
        exit_stack.callback(self._command_port.close)
        self._rpc_port = self._yarp.Port()
        exit_stack.enter_context(serve_port(self._rpc_port, f"{prefix}/rpc:i", self._serve_request))

    def reset(self, profile):
        self.joints = JointDynamics(self._limits_deg, profile)

    def _serve_request(self):
        request, reply = self._yarp.Bottle(), self._yarp.Bottle()
        if self._rpc_port.read(request, True):
            with self._lock:
                reply_text = self._handle_request(decode_bottle(request))
                if reply_text is None:
                    self._backend.write(request, reply)
                else:
                    reply.fromString(f"{reply_text} [ok]")
            self._rpc_port.reply(reply)

    def _handle_request(self, request):
        """Return the text of the reply, or None for a request that the backend must handle."""
        joints = self.joints
        all_indices = range(len(joints.modes))
        match request:
            case ["get", "encs"]:
                return f"[is] [encs] ({format_floats(joints.positions_deg)})"
            case ["get", "dons"]:
                return f"[is] [dons] {int(joints.is_motion_done)}"
            case ["get", "icmd", "cmds"]:
                return f"[is] [cmds] ({' '.join(f'[{mode}]' for mode in joints.modes)})"
            case ["set", "icmd", "cmod", index, mode]:
                joints.set_mode(index, mode)
            case ["set", "icmd", "cmog", _, indices, modes]:
                for index, mode in zip(indices, modes, strict=True):
                    joints.set_mode(index, mode)
            case ["set", "vels", speeds]:
                joints.reference_speeds_deg_s[:] = speeds
            case ["set", "velg", _, indices, speeds]:
                joints.reference_speeds_deg_s[indices] = speeds
            case ["set", "poss", targets]:
                return self._handle_request(["set", "posg", len(targets), all_indices, targets])
            case ["set", "posg", _, indices, targets]:
                for index, target_deg in zip(indices, targets, strict=True):
                    joints.start_trajectory(index, target_deg)
            case ["set", "stos"]:
                return self._handle_request(["set", "stog", len(all_indices), all_indices])
            case ["set", "stog", _, indices]:
                for index in indices:
                    joints.stop_joint(index)
            case _:
                return None
        return ""

    def apply_streamed_commands(self):
        """Apply the velocity commands of iKinGazeCtrl. Its neck commands are ignored."""
        while (command := self._command_port.read(False)) is not None:
            match decode_bottle(command):
                case [["vmog", _, indices], velocities]:
                    for index, velocity_deg_s in zip(indices, velocities, strict=True):
                        self.joints.set_velocity(index, velocity_deg_s)

    def publish_state(self, stamp):
        positions_deg = self.joints.positions_deg.round(6)
        write_vector(self._state_port, positions_deg.tolist(), stamp)
        if not np.array_equal(positions_deg, self._mirrored_deg):
            request = self._yarp.Bottle()
            request.fromString(f"[set] [poss] ({format_floats(positions_deg)})")
            self._backend.write(request, self._yarp.Bottle())
            self._mirrored_deg = positions_deg
