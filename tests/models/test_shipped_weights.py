"""What the engine relies on the shipped trunk to do."""

import cv2
import numpy as np
import pytest

from cytoloop_models import layout
from cytoloop_models.masks import widths
from cytoloop_models.normalise import normalise
from cytoloop_models.runtime import load_runner, to_bytes, unfold
from cytoloop_models.simulator import MODALITIES, Look, Recipe, Specimen


@pytest.fixture(scope="module")
def look_at():
    run = load_runner()
    return lambda image: unfold(run(to_bytes(normalise(image.astype(np.float32)))[None]))[0]


def centres(grid):
    heat = np.ascontiguousarray(grid[..., layout.HEAT])
    rows, columns = np.nonzero((heat == cv2.dilate(heat, np.ones((3, 3)))) & (heat > -0.8))
    return 2 * np.stack([columns, rows], 1) + 0.5 + grid[rows, columns, layout.OFFSET]


def at(grid, row):
    return grid[int(row.y // 2), int(row.x // 2)]


OFF_CENTRE = pytest.mark.xfail(reason="in DIC, the worst of 25 peaks lies 2.1 px off")
REACHES = [pytest.param(m, 2, marks=[OFF_CENTRE] * (m == "dic")) for m in MODALITIES]


@pytest.mark.parametrize(("modality", "reach"), [*REACHES, ("dic", 2.5)])
def test_it_finds_every_cell_and_its_width(look_at, modality, reach):
    specimen = Specimen(Recipe(modality=modality, diameter=16, cells=25))
    grid, truth = look_at(specimen.render()), specimen.truth()
    apart = np.linalg.norm(centres(grid)[:, None] - [(row.x, row.y) for row in truth], axis=2)
    assert apart.min(0).max() < reach
    assert apart.min(1).max() < reach
    true = widths(specimen.labels())
    said = [
        layout.WORKING_WIDTH * np.exp(at(grid, row)[layout.WIDTH]) / true[row.cell] for row in truth
    ]
    assert np.median(said) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("modality", MODALITIES)
@pytest.mark.parametrize("look", [Look(), Look(shading=0.5), Look(hot_pixels=0.001)])
def test_an_empty_field_has_no_cells(look_at, modality, look):
    assert not len(centres(look_at(Specimen(Recipe(modality, cells=0, look=look)).render())))


DULL = pytest.mark.xfail(reason="a limit in the model card: in DIC it needs a ball to brighten")


@pytest.mark.parametrize(
    "modality", [pytest.param(m, marks=[DULL] * (m == "dic")) for m in MODALITIES]
)
def test_it_tells_mothers_from_resting_cells(look_at, modality):
    specimen = Specimen(Recipe(modality=modality, diameter=16, cells=40, elongation=1.6))
    for cell in list(specimen.cells.values())[:8]:
        specimen.divide(cell)
    specimen.advance(3)
    grid = look_at(specimen.render())
    right = [
        (at(grid, row)[layout.CLASSES].argmax() == layout.DIVIDING) == (row.phase == "dividing")
        for row in specimen.truth()
    ]
    assert np.mean(right) >= 0.95
