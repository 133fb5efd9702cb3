"""What a follower tells Prometheus."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, start_http_server

from cytoloop_client.messages import FollowerState
from cytoloop_client.sockets import split_address
from cytoloop_client.stage.steering import Steering

PREFIX = "cytoloop_follower_"
AGE_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)


class FollowerMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._moves = Counter(f"{PREFIX}moves", "Moves sent to the stage.", registry=self.registry)
        self._age = Histogram(
            f"{PREFIX}position_age_seconds",
            "Age of the newest position when it was weighed.",
            buckets=AGE_BUCKETS,
            registry=self.registry,
        )
        self._last_move = self._gauge("last_move_timestamp_seconds", "When the stage last moved.")
        self._offset = self._gauge("offset_ratio", "The cell's distance off centre, in fields.")
        self._travel = self._gauge("travel_ratio", "Share of the travel range in use.")
        self._delay = self._gauge("delay_frames", "From a frame to the first that shows its move.")
        states = self._gauge("state", "1 for the follower's present state.", "state")
        self._states = {state: states.labels(state) for state in get_args(FollowerState)}
        self._states["paused"].set(1)

    def serve(self, address: str) -> str:
        """Answer at HOST:PORT for as long as the process lives. Returns the URL."""
        host, port = split_address(address)
        try:
            server, _ = start_http_server(port, host, self.registry)
        except OSError as error:
            raise ValueError(
                f"cannot serve metrics at {address} ({error}): stop the follower that is running, "
                "or give --metrics another HOST:PORT"
            ) from error
        return f"http://{host}:{server.server_port}/metrics"

    def count_move(self) -> None:
        self._moves.inc()
        self._last_move.set_to_current_time()

    def update(self, steering: Steering, age: float) -> None:
        self._age.observe(age)
        self._offset.set(steering.offset)
        self._travel.set(steering.travelled / steering.limits.travel)
        self._delay.set(steering.pending.delay)
        for name, gauge in self._states.items():
            gauge.set(name == steering.state)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(PREFIX + name, meaning, labels, registry=self.registry)
