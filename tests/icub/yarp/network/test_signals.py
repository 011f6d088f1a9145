"""Installation of the termination handler. tests/robot sends the signals to a moving robot."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sensorimotor.icub.yarp._network.signals import termination_handler


@pytest.fixture(autouse=True)
def _default_disposition():
    previous_handler = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGTERM, previous_handler)


def test_handler_is_removed_with_last_owner():
    termination_handler.add_owner("first")
    termination_handler.add_owner("second")
    termination_handler.remove_owner("first")
    assert signal.getsignal(signal.SIGTERM) is termination_handler
    termination_handler.remove_owner("second")
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_remove_owner_keeps_later_host_handler():
    termination_handler.add_owner("robot")
    signal.signal(signal.SIGTERM, print)
    termination_handler.remove_owner("robot")
    assert signal.getsignal(signal.SIGTERM) is print


def test_add_owner_in_worker_thread_installs_nothing():
    with ThreadPoolExecutor(1) as executor:
        executor.submit(termination_handler.add_owner, "robot").result()
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    termination_handler.remove_owner("robot")


def test_forked_child_gets_default_action():
    source = """
import os, signal
from sensorimotor.icub.yarp._network.signals import termination_handler

termination_handler.add_owner("robot")
if os.fork() == 0:
    signal.raise_signal(signal.SIGTERM)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    output = subprocess.check_output([sys.executable, "-W", "ignore", "-c", source], timeout=120)
    assert int(output) == -signal.SIGTERM
