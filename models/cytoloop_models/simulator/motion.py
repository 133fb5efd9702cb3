"""Crawling, and pushing for room."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cytoloop_models.simulator.cell import Cell
from cytoloop_models.simulator.recipe import Recipe
from cytoloop_models.simulator.rods import Rods, stack_in_channels


def crawl(cells: Sequence[Cell], recipe: Recipe, frames: float, rng: np.random.Generator) -> None:
    """A persistent random walk, in which each cell slowly turns to face the way it goes."""
    height, width = recipe.world
    draws = rng.standard_normal((len(cells), 3)) * math.sqrt(frames)
    for cell, (turn, jitter_x, jitter_y) in zip(cells, draws.tolist(), strict=True):
        if cell.decay is not None or recipe.channel_pitch:
            continue
        cell.heading += turn * math.sqrt(2 / recipe.persistence)
        pace = recipe.speed * recipe.diameter * (1 - 0.7 * max(cell.rounding, cell.cling(recipe)))
        pace *= 1 + 0.5 * math.sin(0.3 * cell.age + cell.id)
        cell.x += pace * (frames * math.cos(cell.heading) + 0.2 * jitter_x)
        cell.y += pace * (frames * math.sin(cell.heading) + 0.2 * jitter_y)
        steering = min(recipe.speed, 0.2) * frames * (1 - cell.rounding)
        cell.angle += steering * math.sin(2 * (cell.heading - cell.angle))
        cell.angle += recipe.spin * turn * (1 - cell.cling(recipe))
        if recipe.rod and recipe.undulation:  # a worm goes head first
            cell.angle += min(frames, 1) * 0.3 * math.sin(cell.heading - cell.angle)
        margin = recipe.diameter / 2
        if not (margin < cell.x < width - margin and margin < cell.y < height - margin):
            inward = math.atan2(height / 2 - cell.y, width / 2 - cell.x)
            if math.cos(cell.heading - inward) < 0.5:
                cell.heading = inward + turn


def jostle(cells: Sequence[Cell], recipe: Recipe, strength: float, rounds: int = 1) -> None:
    """Push overlapping cells apart and line long ones up, keeping all within the world."""
    if not cells:
        return
    if recipe.channel_pitch:
        stack_in_channels(cells, recipe)
    else:
        (_jostle_rods if recipe.rod else _jostle_ellipses)(cells, recipe, strength, rounds)


def _jostle_rods(cells: Sequence[Cell], recipe: Recipe, strength: float, rounds: int) -> None:
    """Each is a stiff chain of discs. In a colony, discs that nearly touch also cling."""
    rods = Rods(cells, recipe)
    owners, arms = rods.discs()
    radii, count = rods.widths[owners] * recipe.spacing, len(cells)
    for _ in range(rounds + 3):
        discs = rods.centres[owners] + arms
        i, j = _near_pairs(discs.real, discs.imag, 2.8 * radii.max())
        i, j = i[others := owners[i] != owners[j]], j[others]
        apart = discs[j] - discs[i] + 1e-3
        overlap = radii[i] + radii[j] - np.abs(apart)
        overlap *= np.where(overlap > 0, 1, 0.05 * recipe.clumping * (overlap > -0.8 * radii[i]))
        push = min(strength, 1) * overlap * apart / np.abs(apart)
        push, pushed = np.concatenate((-push, push)), np.concatenate((i, j))
        owner = owners[pushed]
        contacts = 1.5 + np.bincount(owner, np.tile(overlap > 0, 2), count)
        force = np.bincount(owner, push.real, count) + 1j * np.bincount(owner, push.imag, count)
        torque = np.bincount(owner, (arms[pushed].conj() * push).imag, count)
        turn = 1.5 * torque / (contacts * rods.lengths**2)
        rods.centres += force / contacts
        rods.angles += turn
        arms *= np.exp(1j * turn)[owners]
    for cell, centre, angle in zip(cells, rods.centres.tolist(), rods.angles.tolist(), strict=True):
        cell.x, cell.y, cell.angle = centre.real, centre.imag, angle


def _jostle_ellipses(cells: Sequence[Cell], recipe: Recipe, strength: float, rounds: int) -> None:
    x, y, angle, length, width, mobile = np.array(
        [(c.x, c.y, c.angle, *c.semi_axes(recipe), c.decay is None) for c in cells]
    ).T
    # Balls are firm: they keep their room even in a sheet.
    firm = np.array([cell.rounding for cell in cells]) * (recipe.spacing < 1)
    room = recipe.spacing + firm * (1 - recipe.spacing)
    length, width = length * room, width * room
    parent, cling = np.array([(cell.parent, cell.cling(recipe)) for cell in cells]).T
    if recipe.budding:  # a bud gives way, and its mother stays put
        mobile, cling = mobile * np.array([1.6 - cell.growth for cell in cells]), 0 * cling
    for _ in range(rounds):
        i, j = _near_pairs(x, y, 2 * length.max())
        cos, sin = np.cos(angle), np.sin(angle)
        xx = (length * cos) ** 2 + (width * sin) ** 2
        yy = (length * sin) ** 2 + (width * cos) ** 2
        xy = (length**2 - width**2) * cos * sin
        # Two ellipses touch about where their Mahalanobis distance, by summed shapes, is 1.
        xx, yy, xy = (2 * (moment[i] + moment[j]) for moment in (xx, yy, xy))
        dx, dy = x[j] - x[i] + 1e-3, y[j] - y[i]
        determinant = xx * yy - xy**2
        normal_x, normal_y = (yy * dx - xy * dy) / determinant, (xx * dy - xy * dx) / determinant
        distance = np.sqrt(dx * normal_x + dy * normal_y)
        overlap = strength * np.maximum(1 - 0.4 * cling[i] * (parent[i] == parent[j]) - distance, 0)
        push = 0.5 * overlap * distance / (normal_x**2 + normal_y**2)
        twist = overlap * np.sin(2 * (angle[j] - angle[i])) * (1 - 1 / recipe.elongation)
        for value, change in ((x, push * normal_x), (y, push * normal_y), (angle, -twist)):
            value += mobile * (np.bincount(j, change, len(x)) - np.bincount(i, change, len(x)))
        x, y = x.clip(0, recipe.world[1] - 1), y.clip(0, recipe.world[0] - 1)
    for cell, pose in zip(cells, np.stack([x, y, angle], 1).tolist(), strict=True):
        cell.x, cell.y, cell.angle = pose


def _near_pairs(
    x: NDArray[np.float64], y: NDArray[np.float64], reach: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each pair of points within `reach` on both axes, found by a sweep along x."""
    order = np.argsort(x)
    rank = np.arange(len(x))
    followers = np.searchsorted(x[order], x[order] + reach) - rank - 1
    first = np.repeat(rank, followers)
    second = (
        first + 1 + np.arange(len(first)) - np.repeat(followers.cumsum() - followers, followers)
    )
    first, second = order[first], order[second]
    near = np.abs(y[first] - y[second]) < reach
    return first[near], second[near]
