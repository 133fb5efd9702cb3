"""Frames and a stage from Micro-Manager, through pycromanager or pymmcore-plus."""

from cytoloop_client.micromanager.additions import TrackedVisit
from cytoloop_client.micromanager.live import Live
from cytoloop_client.micromanager.microscope import Microscope
from cytoloop_client.micromanager.mitosis import MitosisRule
from cytoloop_client.micromanager.pycro import AcquisitionHook
from cytoloop_client.micromanager.remote import RemoteMicroscope

__all__ = [
    "AcquisitionHook",
    "Live",
    "Microscope",
    "MitosisRule",
    "RemoteMicroscope",
    "TrackedVisit",
]
