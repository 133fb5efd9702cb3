"""Pictures of a specimen that is out of focus."""

import copy
import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cytoloop_models.simulator import Specimen, View
from cytoloop_models.simulator.optics import CELL_COUNTS, DARK_FIELD_COUNTS
from cytoloop_models.simulator.texture import blur


def render_slices(
    specimen: Specimen, view: View, blurs: Sequence[float], rng: np.random.Generator
) -> NDArray[np.uint16]:
    """A slice for each Gaussian blur, in pixels.

    The camera's noise is added after the blur: blurred noise would give the focus away.
    """
    recipe, noiseless = specimen.recipe, copy.copy(specimen)
    noiseless.recipe = dataclasses.replace(recipe, noise=0)
    sharp = noiseless.render(view).astype(np.float32)
    slices = np.stack([blur(sharp, sigma) if sigma else sharp for sigma in blurs])
    noise = recipe.noise * CELL_COUNTS * rng.standard_normal(slices.shape, np.float32)
    if recipe.modality == "fluorescence":
        noise *= np.sqrt(0.5 + 0.5 * np.abs(slices - DARK_FIELD_COUNTS) / CELL_COUNTS)
    return (slices + noise).clip(0, 65535).astype(np.uint16)
