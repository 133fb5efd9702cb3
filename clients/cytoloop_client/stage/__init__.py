"""Keep a cell centred with a motorised stage, and measure how the camera lies on it."""

from cytoloop_client.stage.calibration import calibrate, measure_calibration
from cytoloop_client.stage.follower import Follower
from cytoloop_client.stage.interface import Stage
from cytoloop_client.stage.limits import Limits
from cytoloop_client.stage.reporting import Reporter
from cytoloop_client.stage.steering import Steering, Stopped

__all__ = [
    "Follower",
    "Limits",
    "Reporter",
    "Stage",
    "Steering",
    "Stopped",
    "calibrate",
    "measure_calibration",
]
