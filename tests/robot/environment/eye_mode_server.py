"""Switch the eyes to velocity mode when iKinGazeCtrl sets mixed mode, which the motors ignore."""

import time

from tests.robot.environment.client import (
    PORTS,
    open_session,
    read_encoders,
    require_isolation,
    wait_until,
)

if __name__ == "__main__":
    require_isolation()
    wait_until(lambda: read_encoders("head"), "the head")
    with open_session() as session:
        head = session.open_client(f"{PORTS.head}/rpc:i")
        print("ready", flush=True)
        while True:
            for index, mode in enumerate(head.send_request("[get] [icmd] [cmds]")[2]):
                if mode == "mix":
                    head.send_request(f"[set] [icmd] [cmod] {index} [vel]")
            time.sleep(0.005)
