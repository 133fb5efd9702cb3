"""Talk to a cytoloop daemon."""

from cytoloop_client.client import Client, Preview
from cytoloop_client.connection import RequestError
from cytoloop_client.messages import (
    Calibration,
    Cell,
    Edit,
    Event,
    FollowerReport,
    FrameHeader,
    Mark,
    Positions,
)
from cytoloop_client.publisher import FramePublisher
from cytoloop_client.replies import History, Status
from cytoloop_client.sockets import DaemonAway
from cytoloop_client.subscription import Subscription

__all__ = [
    "Calibration",
    "Cell",
    "Client",
    "DaemonAway",
    "Edit",
    "Event",
    "FollowerReport",
    "FrameHeader",
    "FramePublisher",
    "History",
    "Mark",
    "Positions",
    "Preview",
    "RequestError",
    "Status",
    "Subscription",
]
