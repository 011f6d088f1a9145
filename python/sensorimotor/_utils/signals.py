"""Temporary handlers for the signals that terminate a process."""

import ctypes
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

# `signal.getsignal` reports SIG_DFL for a handler that native code installed after startup.
_get_native_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(
    ("PyOS_getsig", ctypes.pythonapi)
)


@contextmanager
def handle_termination(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Call `handler` on a SIGTERM or SIGHUP that would otherwise kill the process in the block.

    A signal that the program handles or ignores is left unchanged.
    """
    installed = []
    try:
        # Only the main thread may set handlers; the others get a ValueError.
        with suppress(ValueError):
            for signal_number in _SIGNALS:
                # The default action of PID 1, as in a container, is to ignore the signal.
                if not _get_native_handler(signal_number) and os.getpid() != 1:
                    signal.signal(signal_number, handler)
                    installed.append(signal_number)
        yield
    finally:
        for signal_number in installed:
            if signal.getsignal(signal_number) is handler:
                signal.signal(signal_number, signal.SIG_DFL)
