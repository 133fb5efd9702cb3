"""The Micro-Manager source: a child process reads the camera, so that it cannot stall the loop."""

from cytoloop.service.settings import ServeSettings
from cytoloop.service.sources.feed import feed_socket, pass_on
from cytoloop.service.sources.inlet import Inlet
from cytoloop_client.messages import DEFAULT_STREAM
from cytoloop_client.micromanager.bridge import Bridge, absence
from cytoloop_client.sockets import bind

KNOCK_SECONDS = 0.5


def follow_micro_manager(settings: ServeSettings, inlet: Inlet) -> None:
    """Wait for Micro-Manager, and pass its frames on. Raises once it stalls or fails."""
    port = settings.micro_manager_port
    while problem := absence(port):
        inlet.note(False, problem)
        if inlet.stopping.wait(KNOCK_SECONDS):
            return
    if not inlet.restarts:  # afterwards, the last failure says more
        inlet.note(False, f"attaching to Micro-Manager on port {port}")
    with feed_socket() as socket, Bridge(port) as bridge:
        last = inlet.last(DEFAULT_STREAM)
        address, first_frame = bind(socket, "tcp://127.0.0.1:*"), last.frame + 1 if last else 0
        bridge.send("relay", address, settings.settle, first_frame, settings.camera)
        while not inlet.stopping.is_set():
            pass_on(socket, inlet)
            while bridge.has_result():
                inlet.note(*bridge.receive())
