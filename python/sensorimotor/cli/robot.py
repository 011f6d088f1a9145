"""The `sensorimotor robot` command."""

from typing import Annotated

from cyclopts import App, Parameter

from sensorimotor.cli._output import print_table
from sensorimotor.cli._robot import Connection, Preset
from sensorimotor.reports import Table

command = App(help="Diagnose the YARP connection to an iCub.")


@command.command(name="check")
def check_robot(
    *,
    preset: Annotated[Preset, Parameter(name="--robot", group="Robot")] = "icub",
    connection: Connection | None = None,
) -> int:
    """Report the status of each part of the robot. Moves nothing.

    Parameters
    ----------
    preset
        Port names to probe: those of a physical iCub, Gazebo or iCub_SIM.
    """
    from sensorimotor.icub import yarp

    findings = yarp.check(preset, **(connection or Connection()).build_arguments())
    rows = [
        (finding.part, "ready" if finding.ready else "NOT READY", finding.detail)
        for finding in findings
    ]
    print_table(Table(f"--robot {preset}", ("Part", "State", "Detail"), rows))
    return 0 if all(finding.ready for finding in findings) else 1
