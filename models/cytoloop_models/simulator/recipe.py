"""Everything that sets one simulated experiment apart from another."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from cytoloop_models.simulator.kinds import random_kind
from cytoloop_models.simulator.look import Look, log_uniform, sometimes

Modality = Literal["fluorescence", "phase", "dic", "brightfield"]
MODALITIES: tuple[Modality, ...] = get_args(Modality)


@dataclass(frozen=True)
class Recipe:
    """The defaults are an easy field of fluorescent nuclei."""

    modality: Modality = "fluorescence"
    diameter: float = 20.0  # pixels: sqrt(width * height) of a typical cell's box
    cells: int = 20
    world: tuple[int, int] = (256, 256)  # height and width; cells turn back at its edge
    speed: float = 0.1  # diameters a frame
    division_rate: float = 0.0  # chance for each cell and frame
    death_rate: float = 0.0
    elongation: float = 1.3  # typical length over width
    debris: int = 0  # pieces in the world
    noise: float = 0.03  # share of a typical cell's contrast

    stain: Literal["nucleus", "cytoplasm", "membrane"] = "nucleus"  # in fluorescence
    target: Literal["cell", "nucleus"] = "cell"  # what the diameter and the truth describe
    nucleus: float = 0.5  # its share of the cell's width
    walled: bool = False  # yeast and bacteria, which divide without rounding up
    budding: bool = False  # a walled cell divides into itself and a tiny daughter
    rod: bool = False  # of even width, and grows in length alone
    undulation: float = 0.0  # the steepest slope of a wave along a rod
    channel_pitch: float = 0.0  # in a mother machine, from one channel to the next, in rod widths
    mitosis_frames: float = 4.0
    plate: float = 0.5  # the thickness of a metaphase plate, over a nucleus's width
    shortest_cycle: float = 12.0  # frames from birth before a cell may divide by itself
    size_spread: float = 0.08  # of the log size
    outliers: float = 0.0  # share of cells that are from a third to three times the typical size
    roughness: float = 0.04  # of the outline, as a share of the radius
    taper: float = 0.0  # 1: a pointed spindle; -1: blunt
    bend: float = 0.0
    arms: float = 0.0  # length of protrusions, in radii
    spacing: float = 1.2  # where neighbours start to push; below 1 they press into a sheet
    clumping: float = 0.0  # share of cells that start beside another
    persistence: float = 10.0  # frames for which a cell keeps its heading
    attachment: float = 0.0  # frames for which sisters stay joined
    spin: float = 0.0  # random turning of the long axis, in radians a frame
    deformation: float = 0.1  # how fast shape and texture change, in radians a frame
    look: Look = field(default_factory=Look)

    def __post_init__(self) -> None:
        if self.modality not in MODALITIES:
            raise ValueError(f"unknown modality {self.modality!r}: use one of {MODALITIES}")
        if self.diameter <= 0 or min(self.world) <= 0 or self.elongation < 1:
            raise ValueError("diameter and world must be positive, and elongation at least 1")

    @property
    def only_nuclei(self) -> bool:
        """Whether nothing of a cell shows but its nucleus."""
        return self.modality == "fluorescence" and self.stain == "nucleus"

    def semi_axes(self, elongation: float) -> tuple[float, float]:
        """Half the length and width of a resting cell of typical size."""
        if self.target == "nucleus":
            radius = 0.45 * self.diameter / self.nucleus
        else:
            # A slanted long cell, or one with arms, has a box much larger than itself.
            slant = (1 + (self.elongation - 1 / self.elongation) ** 2 / 8) ** 0.25
            squeeze = math.sqrt(min(self.spacing, 1))
            radius = self.diameter / 2 / (slant * squeeze * (1 + 0.2 * self.arms))
        return radius * math.sqrt(elongation), radius / math.sqrt(elongation)

    @classmethod
    def of_width(cls, width: float, seed: int, **fixed: Any) -> "Recipe":
        """A random recipe whose cells are about so many pixels wide, as `layout` measures it."""
        trial = cls.random(np.random.default_rng(seed), diameter=1, **fixed)
        across = 2 * trial.semi_axes(trial.elongation)[1]
        across *= (1.5 if trial.rod else 1.25) - 0.25 / trial.elongation
        diameter = width / (0.9 if trial.target == "nucleus" else across * min(trial.spacing, 1))
        return cls.random(np.random.default_rng(seed), diameter=diameter, **fixed)

    @classmethod
    def random(cls, rng: np.random.Generator, **fixed: Any) -> "Recipe":
        """Any kind of cell under any optics, apart from the fields given."""
        modality = fixed.get("modality") or MODALITIES[rng.choice(4, p=(0.31, 0.34, 0.22, 0.13))]
        coverage, kind = random_kind(rng, modality)
        common: dict[str, Any] = {
            "modality": modality,
            "diameter": log_uniform(rng, 12, 40),
            "speed": log_uniform(rng, 0.02, 0.3),
            "division_rate": sometimes(rng, 0.8, 0, 0.025),
            "death_rate": sometimes(rng, 0.35, 0, 0.008),
            "persistence": log_uniform(rng, 2, 20),
            "attachment": sometimes(rng, 0.5, 0, 8),
            "mitosis_frames": log_uniform(rng, 2, 10),
            "shortest_cycle": log_uniform(rng, 15, 80),
            "outliers": sometimes(rng, 0.3, 0, 0.25),
            "spin": sometimes(rng, 0.5, 0, 0.25),
            "deformation": log_uniform(rng, 0.04, 0.3),
        }
        recipe = cls(**(common | kind | fixed))
        area = recipe.world[0] * recipe.world[1]
        footprint = math.pi * (recipe.semi_axes(1)[0] * recipe.spacing) ** 2
        counts: dict[str, Any] = {
            "cells": max(1, round(coverage * area / footprint)),
            "debris": round(sometimes(rng, 0.7, 0, 1) ** 2 * 0.7 * area / recipe.diameter**2),
        }
        # A full dish leaves no room to clump in.
        counts["clumping"] = recipe.clumping * min(1, 2.2 * max(1 - coverage, recipe.rod))
        return replace(recipe, **(counts | fixed))
