"""Frames in, cell states out: no sockets, files or clocks."""

from typing import TYPE_CHECKING, Any

from cytoloop.tracking.settings import TrackingSettings

if TYPE_CHECKING:
    from cytoloop.tracking.engine import Engine

__all__ = ["Engine", "TrackingSettings"]


def __getattr__(name: str) -> Any:
    """Load the engine on first use, so that commands can read the settings without OpenCV."""
    if name != "Engine":
        raise AttributeError(name)
    from cytoloop.tracking.engine import Engine

    return Engine
