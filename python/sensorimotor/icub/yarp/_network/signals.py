"""Turn SIGTERM and SIGHUP into `SystemExit` while a robot is open, so that cleanup code runs.

Only a signal with its default disposition is handled. A handler of the host program stays in
place, and so does an ignored signal, as under `nohup`.
"""

import os
import signal
import threading
import time
from contextlib import ExitStack
from types import FrameType

from sensorimotor._utils.signals import handle_termination

# Supervisors and shells send several signals at once. The later ones must not abort the cleanup.
_CLEANUP_TIME_S = 10.0


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class _TerminationHandler:
    """The signal handler that all open robots of the process share."""

    def __init__(self) -> None:
        self._owners: set[object] = set()
        self._process_id = os.getpid()
        self._installations = ExitStack()
        self._exit_code = 0
        self._cleanup_deadline_s = -float("inf")

    def add_owner(self, owner: object) -> None:
        """Install the handler, which Python allows only in the main thread."""
        if self._process_id != os.getpid():
            self._owners, self._process_id = set(), os.getpid()
        self._owners.add(owner)
        self._installations.enter_context(handle_termination(self))

    def remove_owner(self, owner: object) -> None:
        """Restore the default disposition after the last owner."""
        self._owners.discard(owner)
        if not self._owners:
            self._cleanup_deadline_s = -float("inf")
            if _is_main_thread():
                self._installations.close()

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        if not self._owners or self._process_id != os.getpid():
            # A forked child or a host that saved this handler gets the default action.
            signal.signal(signal_number, signal.SIG_DFL)
            signal.raise_signal(signal_number)
        elif time.monotonic() > self._cleanup_deadline_s:
            self._exit_code = 128 + signal_number
            self._cleanup_deadline_s = time.monotonic() + _CLEANUP_TIME_S
            raise SystemExit(self._exit_code)

    def propagate_exit(self) -> None:
        """Raise a recent `SystemExit` in a worker thread too. Handlers run in the main thread."""
        if time.monotonic() < self._cleanup_deadline_s and not _is_main_thread():
            raise SystemExit(self._exit_code)


termination_handler = _TerminationHandler()
