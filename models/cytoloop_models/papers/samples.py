"""Patches to pre-train on, cut from simulated scenes and real stills."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cytoloop_models import layout
from cytoloop_models.masks import measure_regions
from cytoloop_models.papers.patches import cut_patches, standardise_image, standardise_patches
from cytoloop_models.simulator import Recipe, Specimen
from cytoloop_models.training.scenes import UNKNOWN, Scene, simulated_scene

PER_CLASS = 16  # patches of each class from one scene
STILL_SHARE = 0.3
SHIFT = 0.06  # of a box's size
NOISE = 0.1  # at most, of a patch's spread


class Samples(NamedTuple):
    patches: np.ndarray  # (count, SIDE, SIDE)
    masks: np.ndarray  # the share of each pixel that lies on a cell
    classes: np.ndarray


def draw_samples(
    count: int, stills: Sequence[Scene], zoom: float, rng: np.random.Generator
) -> Samples:
    """Patches of all three classes, turned, shifted and noisy, that span up to `zoom` cells."""
    parts: list[Samples] = []
    while sum(len(part.classes) for part in parts) < count:
        real = stills and rng.random() < STILL_SHARE
        scene = stills[int(rng.integers(len(stills)))] if real else _eventful_scene(rng)
        parts += _cut_samples(scene, zoom, rng)
    return Samples(*(np.concatenate(column)[:count] for column in zip(*parts, strict=True)))


def _eventful_scene(rng: np.random.Generator) -> Scene:
    recipe = Recipe.random(rng, diameter=20, world=(160, 160), division_rate=0.04, death_rate=0.015)
    specimen = Specimen(recipe, int(rng.integers(2**31)))
    specimen.advance(5)
    return simulated_scene(specimen)


def _cut_samples(scene: Scene, zoom: float, rng: np.random.Generator) -> Iterator[Samples]:
    image = standardise_image(scene.image)
    foreground = (scene.labels > 0).astype(np.float32)
    boxes, classes = _classed_boxes(scene, rng)
    for kind in np.unique(classes):
        chosen = rng.choice(boxes[classes == kind], PER_CLASS)
        chosen[:, :2] += rng.normal(0, SHIFT, (PER_CLASS, 2)) * chosen[:, 2:]
        chosen[:, 2:] *= rng.uniform(1, zoom, (PER_CLASS, 1))
        angles = rng.uniform(0, 2 * np.pi, PER_CLASS)
        patches = standardise_patches(cut_patches(image, chosen, angles))
        patches += rng.normal(0, rng.uniform(0, NOISE, (PER_CLASS, 1, 1)), patches.shape)
        yield Samples(patches, cut_patches(foreground, chosen, angles), np.full(PER_CLASS, kind))


def _classed_boxes(scene: Scene, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A square on each cell, and some on the background. An unclassed cell counts as general."""
    regions = measure_regions(scene.labels)
    classes = scene.classes[regions.ids]
    classes[classes == UNKNOWN] = layout.GENERAL
    spots = rng.integers(scene.labels.shape[::-1], size=(PER_CLASS, 2))
    spots = spots[scene.labels[spots[:, 1], spots[:, 0]] == 0]
    sides = np.append(np.sqrt(regions.sizes.prod(1)), np.full(len(spots), scene.diameter))
    boxes = np.column_stack([np.vstack([regions.centres, spots]), sides, sides])
    return boxes, np.append(classes, np.full(len(spots), layout.NO_CELL))
