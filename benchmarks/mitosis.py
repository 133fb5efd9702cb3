"""How many mitoses `MitosisRule` catches, and at what cost in exposures.

    python benchmarks/mitosis.py virtual [--runs N] [--cells N]
    python benchmarks/mitosis.py movie FRAMES TRUTH.csv

`virtual` runs the hooks' schedule and rule and the tracker on a clock of its own. Each run is eight
hours at four positions, in one of the four modalities. The plan visits every 10 minutes, and the
rule every 30 s. A cell divides about every 20 hours, 40 minutes after it starts to round up.
A mitosis is caught if the rule's visits begin before it splits, and go on through the split.

`movie` gives, for each annotated division, how many frames earlier the `mitosis` event came.
"""

import itertools
import math
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
from pycromanager import multi_d_acquisition_events

from cytoloop.evaluation.truth import read_truth
from cytoloop.formats.movies import open_movie
from cytoloop.tracking import Engine
from cytoloop_client.micromanager import MitosisRule
from cytoloop_client.micromanager.pycro import PycroFormat
from cytoloop_client.micromanager.schedule import Schedule
from cytoloop_models.simulator import Recipe, Specimen
from cytoloop_models.simulator.recipe import MODALITIES

SLOW, FAST, VISIT = 600.0, 30.0, 2.0  # seconds; a frame of the simulator's is SLOW long
TIME_POINTS, POSITIONS = 49, "ABCD"
CYCLE_FRAMES, MITOSIS_FRAMES = 120, 4
DIAMETER, FIELD = 24, (192, 192)


class Clock:
    time = 0.0

    def now(self) -> float:
        return self.time

    def sleep(self, seconds: float) -> bool:
        self.time += seconds
        return True


class Position:
    """A dish that lives in steps of `FAST`, whenever it is looked at."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self.dish, self.steps = Specimen(recipe, seed), 0
        self.visits: list[int] = []  # the step of each
        self.splits: list[int] = []
        self.mitotic_steps = 0

    def look(self, now: float) -> np.ndarray:
        while self.steps < now // FAST:
            before = set(self.dish.cells)
            self.dish.advance(FAST / SLOW)
            self.steps += 1
            self.splits += [self.steps] * len(before - set(self.dish.cells))
            self.mitotic_steps += any(c.mitosis is not None for c in self.dish.cells.values())
        self.visits.append(self.steps)
        return self.dish.render()

    def minutes_fast_before(self, split: int) -> float:
        """For how long, up to a split, no step was missed. 0 if it was not caught."""
        seen = set(self.visits)
        missed = next(step for step in itertools.count(split, -1) if step not in seen)
        return FAST * (split - missed - 1) / 60 if split - missed > 2 else 0.0


def run(recipe: Recipe, seed: int) -> list[Position]:
    positions = {name: Position(recipe, seed * 4 + n) for n, name in enumerate(POSITIONS)}
    plan = multi_d_acquisition_events(
        TIME_POINTS, SLOW, xy_positions=[(0, 0)] * len(POSITIONS), position_labels=list(POSITIONS)
    )
    form = PycroFormat(SimpleNamespace())
    schedule = Schedule(form, MitosisRule(budget=10**6, interval=FAST))
    engine, clock = Engine(diameter=DIAMETER), Clock()
    for [event], _ in schedule.run(plan, clock, lambda stream: None):
        shot = form.read(event)
        pixels = positions[shot.stream].look(clock.time)
        answer = engine.track(pixels, stream=shot.stream, frame=shot.time_point, time=clock.time)
        clock.time += VISIT
        schedule.tell(answer, shot.time_point)
    return list(positions.values())


def summarise(name: str, positions: list[Position]) -> None:
    leads = [each.minutes_fast_before(split) for each in positions for split in each.splits]
    caught = [minutes for minutes in leads if minutes]
    sums: Counter[str] = Counter()
    for each in positions:
        sums.update(taken=len(each.visits), all=each.steps + 1, mitotic=each.mitotic_steps)
    # An ideal rule is fast exactly while a cell is in mitosis.
    ideal = len(positions) * TIME_POINTS + sums["mitotic"] * (1 - FAST / SLOW)
    click.echo(
        f"{name:13} caught {len(caught)} of {len(leads)}, from a median "
        f"{np.median(caught or [0]):.0f} minutes before the split; "
        f"{sums['taken'] / sums['all']:.1%} of the exposures of imaging all fast "
        f"(an ideal rule: {ideal / sums['all']:.1%})"
    )


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--runs", default=4, help="For each modality.")
@click.option("--cells", default=4, help="At each position, at the start.")
def virtual(runs: int, cells: int) -> None:
    everything = []
    for index, modality in enumerate(MODALITIES):
        recipe = Recipe(
            modality=modality,
            diameter=DIAMETER,
            cells=cells,
            world=FIELD,
            division_rate=math.log(2) / CYCLE_FRAMES,
            mitosis_frames=MITOSIS_FRAMES,
            shortest_cycle=CYCLE_FRAMES / 2,
        )
        positions = [each for seed in range(runs) for each in run(recipe, 4 * seed + index)]
        summarise(modality, positions)
        everything += positions
    summarise("all", everything)


@main.command()
@click.argument("frames", type=click.Path(exists=True, path_type=Path))
@click.argument("truth", type=click.Path(exists=True, path_type=Path))
def movie(frames: Path, truth: Path) -> None:
    engine = Engine(diameter="auto")
    answers = [engine.track(pixels, header) for pixels, header in open_movie(frames)]
    events = [
        (frame, cell)
        for frame, answer in enumerate(answers)
        for event in answer.events
        for cell in answer.cells
        if event.event == "mitosis" and cell.cell == event.cell
    ]
    rows = read_truth(truth)
    for mother, split in rows[rows.parent > 0].groupby("parent").frame.min().items():
        boxes = rows[rows.cell == mother].set_index("frame")
        hers = [
            frame
            for frame, cell in events
            if frame in boxes.index
            and abs(cell.x - boxes.x[frame]) < boxes.width[frame] / 2
            and abs(cell.y - boxes.y[frame]) < boxes.height[frame] / 2
        ]
        click.echo(f"division at frame {split}: mitosis events at frames {hers}")
    click.echo(f"{len(events)} mitosis events in {len(answers)} frames")


if __name__ == "__main__":
    main()
