import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from sensorimotor.icub import YarpRobot
from tests.robot.environment.client import ELBOW, PRESET, require_isolation, send_board_request
from tests.robot.environment.processes import YarpEnvironment

require_isolation()


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the models at their full sizes")


@pytest.fixture(scope="session")
def is_full_size(pytestconfig):
    return pytestconfig.getoption("--full")


@pytest.fixture(scope="session")
def shared_environment(tmp_path_factory):
    environment = YarpEnvironment(tmp_path_factory.mktemp("environment"))
    yield environment
    environment.kill_all()


@pytest.fixture(scope="session")
def imagery_model_path():
    """The model that `sensorimotor imagery` trains in the embedded simulator."""
    return Path(__file__).parents[1] / "saved" / "imagery-upright.npz"


@pytest.fixture(autouse=True)
def environment(shared_environment):
    shared_environment.reset()
    return shared_environment


@pytest.fixture
def robot(environment):
    with YarpRobot(PRESET) as robot:
        yield robot


@pytest.fixture
def _blocked_elbow(environment, monkeypatch):
    """Keep the elbow in mixed mode, in which fakeMotionControl accepts targets and ignores them."""
    send_board_request("arm", f"[set] [icmd] [cmod] {ELBOW} [mix]")
    monkeypatch.setattr("sensorimotor.icub.yarp.joints._SWITCHABLE_MODES", ())


@pytest.fixture
def run_after_delay():
    """Return a context manager that calls `callback` in another thread after `delay_s` seconds."""

    @contextmanager
    def schedule_callback(callback, delay_s=0.3):
        timer = threading.Timer(delay_s, callback)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()

    return schedule_callback


@pytest.fixture
def send_sigint():
    # Background jobs of a shell start with SIGINT ignored.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, previous_handler)
