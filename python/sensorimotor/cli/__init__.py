"""The `sensorimotor` command. Commands import their models lazily, so that `--help` is fast."""

import signal
import sys
from collections.abc import Sequence
from types import FrameType

from cyclopts import App, CycloptsError

from sensorimotor._utils.signals import handle_termination
from sensorimotor.cli import bench, imagery, map, mirror, robot, study

app = App(
    name="sensorimotor",
    help="Self-organizing maps, and cognitive models of the iCub humanoid.",
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.command(bench.command, name="bench")
app.command(imagery.command, name="imagery")
app.command(map.command, name="map")
app.command(mirror.command, name="mirror")
app.command(robot.command, name="robot")
app.command(study.command, name="study")

# Errors that the user can correct. Any other exception is a bug, and prints its traceback.
_USER_ERRORS = (ValueError, OSError, MemoryError, ImportError)


class _Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, which unwinds as Ctrl-C does: workers stop and recordings are saved."""


def _raise_terminated(signal_number: int, _frame: FrameType | None) -> None:
    raise _Terminated(signal.Signals(signal_number))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` and return its exit code. An error prints one line."""
    try:
        with handle_termination(_raise_terminated):
            tokens = sys.argv[1:] if arguments is None else arguments
            exit_code = app(tokens, exit_on_error=False, print_error=False)
    except _Terminated as error:
        (received,) = error.args
        return _report_error(f"terminated by {received.name}", 128 + received)
    except KeyboardInterrupt:
        return _report_error("interrupted", 130)
    except CycloptsError as error:
        return _report_error(error, 2)
    except _USER_ERRORS as error:
        return _report_error(error, 1)
    return exit_code or 0


def _report_error(reason: object, exit_code: int) -> int:
    print("sensorimotor:", *str(reason).split(), file=sys.stderr)
    return exit_code
