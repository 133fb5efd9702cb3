import numpy as np
import pytest

from cytoloop_models.masks import measure_regions
from cytoloop_models.simulator import (
    MODALITIES,
    Recipe,
    Specimen,
    View,
    simulate,
)


def test_a_seed_fixes_the_movie():
    first, again, other = (simulate(Recipe(cells=5), 3, seed) for seed in (1, 1, 2))
    assert np.array_equal(first.images, again.images)
    assert first.truth == again.truth != other.truth


def test_looking_does_not_change_what_happens():
    watched, alone = Specimen(Recipe()), Specimen(Recipe())
    watched.render()
    watched.advance(3)
    alone.advance(3)
    assert watched.truth() == alone.truth()


@pytest.mark.parametrize("elongation", [1, 4])
def test_the_diameter_is_that_of_a_typical_box(elongation):
    truth = Specimen(Recipe(diameter=24, cells=30, elongation=elongation)).truth()
    assert np.median([np.sqrt(row.width * row.height) for row in truth]) == pytest.approx(24, 0.15)


@pytest.mark.parametrize("modality", MODALITIES)
def test_cells_stand_out_where_their_labels_are(modality):
    image, labels = Specimen(Recipe(modality=modality, cells=6)).render_labelled()
    contrast = np.abs(image - np.median(image))
    assert contrast[labels > 0].mean() > 3 * np.median(contrast[labels == 0])


@pytest.mark.parametrize("seed", range(24))
def test_any_random_recipe_can_be_filmed(seed):
    recipe = Recipe.random(np.random.default_rng(seed), world=(72, 96), division_rate=0.2)
    with np.errstate(invalid="raise", divide="raise", over="raise"):
        movie = simulate(recipe, 6, seed)
    assert movie.images.shape == (6, 72, 96)
    assert movie.images.std() > 0
    assert all(0 <= row.x < 96 and 0 <= row.y < 72 for row in movie.truth)


def test_a_mother_gives_way_to_two_daughters():
    specimen = Specimen(Recipe(cells=0))
    mother = specimen.add(128, 128)
    specimen.divide(mother)
    specimen.advance(specimen.recipe.mitosis_frames - 1)
    assert [(row.cell, row.phase) for row in specimen.truth()] == [(mother.id, "dividing")]
    specimen.advance()
    assert [(row.parent, row.phase) for row in specimen.truth()] == [(mother.id, "dividing")] * 2
    specimen.advance(5)
    assert [row.phase for row in specimen.truth()] == ["general"] * 2


def test_a_dead_cell_shrinks_and_stays_still():
    specimen = Specimen(Recipe(cells=0, speed=0.5))
    cell = specimen.add(128, 128)
    area = np.count_nonzero(specimen.labels())
    specimen.kill(cell)
    specimen.advance(8)
    assert (cell.x, cell.y, cell.phase) == (128, 128, "dead")
    assert np.count_nonzero(specimen.labels()) < 0.6 * area


def test_a_turned_view_shows_a_cell_where_it_says():
    specimen = Specimen(Recipe(cells=0, world=(5000, 5000)))
    specimen.add(3020, 4000)
    (row,) = specimen.truth(View((101, 101), centre=(3000, 4000), angle=np.pi / 2))
    assert (row.x, row.y) == pytest.approx((50, 30), abs=1)


def test_regions_are_measured_in_order_of_label():
    mask = np.zeros((6, 8), int)
    mask[1:3, 2:6], mask[5, 0] = 70_000, 3
    regions = measure_regions(mask)
    assert regions.ids.tolist() == [3, 70_000]
    assert regions.centres.tolist() == [[0, 5], [3.5, 1.5]]
    assert regions.sizes.tolist() == [[1, 1], [4, 2]]
    assert regions.areas.tolist() == [1, 8]
