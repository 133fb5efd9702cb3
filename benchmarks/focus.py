"""Does `Steering` keep a crawling cell in focus while the sample drifts, and once jumps?

Each visit is a stack of five slices on the virtual microscope, in the four modalities in turn.
A run holds if the stack's middle is within one slice of the true focus at every visit, but for
the one at which the jump has just happened and cannot yet be known.
"""

import math

import click
import numpy as np
from tqdm import tqdm

from cytoloop.tracking import Engine
from cytoloop.virtual import VirtualMicroscope
from cytoloop_client.stage import Limits, Steering, Stopped
from cytoloop_models.simulator import MODALITIES, Recipe, Specimen

VISITS = 200
SPACING = 1.5  # micrometres between slices, each of which adds 1.5 px of blur
DRIFT, JUMP = 1 / 3, 2  # slices
STACK = SPACING * np.arange(-2, 3)


def play(seed: int, noise: float) -> list[float]:
    """The error at each visit that counts, in slices, until the run fails or ends."""
    rng = np.random.default_rng(seed)
    recipe = Recipe(
        modality=MODALITIES[seed % len(MODALITIES)], cells=25, world=(420, 420), noise=noise
    )
    microscope = VirtualMicroscope(Specimen(recipe, seed), shape=(160, 160))
    microscope.drift = rng.choice([-1, 1]) * DRIFT * SPACING
    microscope.exposure = 0
    cell = microscope.cells_by_distance()[0]
    cell.x = cell.y = (recipe.world[0] - 1) / 2
    jump_at, jump = rng.integers(10, VISITS - 10), rng.choice([-1, 1]) * JUMP * SPACING
    engine, middle, errors = Engine(), 0.0, []
    engine.calibration = microscope.true_calibration()
    steering = Steering("a", engine.calibration, Limits(focus_travel=math.inf), keep_focus=True)
    for visit in range(VISITS):
        microscope.sample_z += jump * (visit == jump_at)
        header, pixels, _ = microscope.snap_stack(middle + STACK)
        header.time = 300.0 * visit
        if visit == 0:
            header.marks = (microscope.locate(cell, "a"),)
        if visit != jump_at:
            errors.append(abs(middle - microscope.sample_z) / SPACING)
        if errors[-1] > 1:
            break
        try:
            steering.observe(engine.track(pixels, header), header.time)
            if target := steering.propose(microscope.stage.position):
                microscope.stage.move_to(*target)
                steering.commit(target)
            if (height := steering.propose_focus(lambda: False)) is not None:
                middle = height
        except Stopped as stop:
            tqdm.write(f"run {seed} stopped at visit {visit}: {stop}")
            return [*errors, math.inf]
    if errors[-1] > 1:
        tqdm.write(f"run {seed} lost the focus at visit {visit}; the jump is at {jump_at}")
    return errors


@click.command(help=__doc__)
@click.option("--runs", default=100, show_default=True)
@click.option("--noise", default=Recipe.noise, show_default=True, help="Over a cell's contrast.")
def main(runs: int, noise: float) -> None:
    results = [play(seed, noise) for seed in tqdm(range(runs), disable=None, leave=False)]
    held = sum(max(errors) <= 1 for errors in results)
    median = np.median(np.concatenate(results))
    print(f"{held} of {runs} runs stayed within one slice; median error {median:.2f} slices")


if __name__ == "__main__":
    main()
