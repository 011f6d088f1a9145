"""YARP ports in the test process that record the drivers' requests or publish given data."""

import subprocess
import time
from contextlib import closing, contextmanager
from threading import Event, Thread

from sensorimotor.icub.yarp._network.bindings import decode_bottle, get_pixel_view, load_yarp
from tests.robot.environment.client import PORTS, open_session

PROXY_PREFIX = "/icubSim/proxy"


@contextmanager
def run_in_loop(run_iteration, interrupt_iteration=lambda: None):
    """Call `run_iteration` repeatedly in a thread for the duration of the block."""
    stop_event = Event()

    def run_loop():
        while not stop_event.is_set():
            run_iteration()

    thread = Thread(target=run_loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        interrupt_iteration()
        thread.join()


def open_port(port, name):
    assert port.open(name)
    return port


@contextmanager
def serve_port(port, name, run_iteration):
    with closing(open_port(port, name)), run_in_loop(run_iteration, port.interrupt):
        yield


def register_address(name, host, port_number):
    command = ["yarp", "name", "register", name, "tcp", host, str(port_number)]
    subprocess.run(command, check=True, capture_output=True, timeout=60)


def register_alias(alias, name):
    """Register `alias` with the address of the port `name`."""
    with open_session() as session:
        register_address(alias, *session.resolve_name(name))


@contextmanager
def proxy_arm(prefix=PROXY_PREFIX, forward_encoders=True):
    """Serve the arm's control board under `prefix`, and yield the list of requests it receives."""
    yarp, requests = load_yarp(), []
    server_port, client_port = yarp.Port(), yarp.Port()

    def forward_request():
        request, reply = yarp.Bottle(), yarp.Bottle()
        if server_port.read(request, True):
            requests.append(decode_bottle(request))
            client_port.write(request, reply)
            server_port.reply(reply)

    client_port.openFake("proxy")
    assert client_port.addOutput(f"{PORTS.arm}/rpc:i")
    if forward_encoders:
        register_alias(f"{prefix}/state:o", f"{PORTS.arm}/state:o")
    try:
        with serve_port(server_port, f"{prefix}/rpc:i", forward_request):
            yield requests
    finally:
        client_port.close()


def filter_commands(requests):
    """Return the requests that change a control board's state, without their leading `set`."""
    return [request[1:] for request in requests if request[0] != "get"]


def write_vector(port, values, stamp):
    vector = port.prepare()
    vector.clear()
    for value in values:
        vector.push_back(value)
    port.setEnvelope(stamp)
    port.write()


def publish_encoders(prefix, angles_deg, get_timestamp_s):
    yarp = load_yarp()
    port = yarp.BufferedPortVector()

    def write_sample():
        write_vector(port, angles_deg, yarp.Stamp(0, get_timestamp_s()))
        time.sleep(0.01)

    return serve_port(port, f"{prefix}/state:o", write_sample)


def write_image(port, pixels, timestamp_s):
    frame = port.prepare()
    frame.resize(pixels.shape[1], pixels.shape[0])
    get_pixel_view(frame)[:] = pixels
    if timestamp_s is not None:
        port.setEnvelope(load_yarp().Stamp(0, timestamp_s))
    port.write()


def publish_images(name, get_pixels, get_timestamp_s=time.time):
    """Publish `get_pixels()`, with the timestamp `get_timestamp_s()` unless that is None."""
    port = load_yarp().BufferedPortImageRgb()

    def write_frame():
        timestamp_s = get_timestamp_s()
        write_image(port, get_pixels(), timestamp_s)
        time.sleep(0.01)

    return serve_port(port, name, write_frame)
