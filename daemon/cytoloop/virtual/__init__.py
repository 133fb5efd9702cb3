"""A microscope with no hardware: simulated cells under a camera, on a stage with real faults."""

from cytoloop.virtual.microscope import VirtualMicroscope
from cytoloop.virtual.stage import VirtualStage

__all__ = ["VirtualMicroscope", "VirtualStage"]
