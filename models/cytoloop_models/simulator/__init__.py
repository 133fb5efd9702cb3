"""Simulated live-cell microscopy with known truth: training data, test scenes, a demo camera."""

from cytoloop_models.simulator.cell import Cell, Phase
from cytoloop_models.simulator.look import Look
from cytoloop_models.simulator.recipe import MODALITIES, Modality, Recipe
from cytoloop_models.simulator.specimen import Movie, Specimen, Truth, simulate
from cytoloop_models.simulator.view import View

__all__ = [
    "MODALITIES",
    "Cell",
    "Look",
    "Modality",
    "Movie",
    "Phase",
    "Recipe",
    "Specimen",
    "Truth",
    "View",
    "simulate",
]
