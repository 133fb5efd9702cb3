"""Does the stage keep a fast cell centred among look-alikes, and stop if its calibration is wrong?

    python benchmarks/closed_loop.py FOLDER cytoloop flipped CSRT

The follower's own steering drives a virtual stage, frame by frame, so that the result does not
depend on the computer's speed. Each SERIES that is named is run into FOLDER; then all
that are there are reported and plotted. CSRT needs opencv-contrib-python-headless.
"""

import cmath
import dataclasses
import itertools
import json
import math
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from msgspec.structs import replace
from peers import Peer, as_colour_bytes, grey_range
from tqdm import tqdm

from cytoloop.tracking import Engine
from cytoloop.virtual import VirtualMicroscope, VirtualStage
from cytoloop_client import Calibration, Cell, FrameHeader, Mark, Positions
from cytoloop_client.stage import Limits, Steering, Stopped
from cytoloop_models.simulator import MODALITIES, Recipe, Specimen
from cytoloop_models.simulator import Cell as SimulatedCell
from cytoloop_models.simulator.motion import crawl, jostle

FRAMES = 500
FIELD, DISH, DIAMETER = 320, 760, 16  # pixels
ROAMING = 200  # pixels from the dish's middle, beyond which the cell tends back
SPEED = 0.5  # diameters a frame, on average; it swells and fades by half
CENTRAL_QUARTER = FIELD / 4  # pixels from the centre, along either axis
LATE = 2  # frames that pass unchanged after a move is ordered
RATE = 50  # frames a second, which only the timeout depends on
FLIPS = ((-1, 1), (1, -1), (-1, -1))
SERIES = ("cytoloop", "flipped", "CSRT")
COLOURS = {"cytoloop": "#0072b2", "CSRT": "#d55e00"}


class Run(NamedTuple):
    offsets: list[float]  # the true cell's distance from the centre along its worse axis
    moves: int
    stopped: str | None

    @property
    def held(self) -> int:
        """Frames for which the cell stayed in the central quarter."""
        return len(list(itertools.takewhile(lambda px: px <= CENTRAL_QUARTER, self.offsets)))


class CsrtEngine:
    """CSRT behind the engine's interface. Each frame is laid where the stage says it was taken,
    so that CSRT knows as much about the stage as cytoloop does."""

    def __init__(self, first: np.ndarray, mark: Mark, calibration: Calibration) -> None:
        self._matrix, self._range = calibration.matrix, grey_range([first])
        picture = as_colour_bytes(first, *self._range)
        self._sample = np.full((FIELD + 2 * DISH, FIELD + 2 * DISH, 3), np.median(picture), "u1")
        self._lay(first, np.array([DISH, DISH]))
        self._peer = Peer("CSRT", self._sample, (mark.x + DISH, mark.y + DISH, DIAMETER, DIAMETER))

    def track(self, pixels: np.ndarray, header: FrameHeader) -> Positions:
        stage = np.linalg.solve(self._matrix, (header.stage_x, header.stage_y))
        corner = (stage.round().astype(int) + DISH).clip(0, 2 * DISH)
        self._lay(pixels, corner)
        state = "tracking" if self._peer.update(self._sample) else "lost"
        x, y = self._peer.box[:2] - corner
        shared = ("frame", "stage_x", "stage_y", "pixel_size", "optics")
        return Positions(
            cells=[Cell(1, 0, "target", x, y, *self._peer.box[2:], 1, state)],
            events=[],
            shape=pixels.shape,
            **{name: getattr(header, name) for name in shared},
        )

    def _lay(self, pixels: np.ndarray, corner: np.ndarray) -> None:
        left, top = corner
        self._sample[top : top + FIELD, left : left + FIELD] = as_colour_bytes(pixels, *self._range)


def build_microscope(seed: int, neighbour_speed: float) -> VirtualMicroscope:
    """About 18 cells of one kind in the field, under each of the four modalities in turn."""
    recipe = Recipe(
        modality=MODALITIES[seed % len(MODALITIES)],
        diameter=DIAMETER,
        speed=neighbour_speed,
        cells=100,
        world=(DISH, DISH),
    )
    microscope = VirtualMicroscope(
        Specimen(recipe, seed),
        shape=(FIELD, FIELD),
        angle=np.random.default_rng(seed).uniform(0, 360),
        exposure=0.1 / RATE,
    )
    # Once a frame is taken, this clock already shows the next one's time.
    microscope.stage = VirtualStage(
        (LATE - 0.5) / RATE, backlash=0.5, clock=lambda: microscope.frames / RATE
    )
    return microscope


def hurry(target: SimulatedCell, dish: Specimen, rng: np.random.Generator) -> None:
    """Bring one cell up to the full speed, and bend its path away from the dish's wall."""
    inward = complex(DISH / 2 - target.x, DISH / 2 - target.y)
    if abs(inward) > ROAMING:
        target.heading += 0.5 * math.sin(cmath.phase(inward) - target.heading)
    extra = dataclasses.replace(dish.recipe, speed=SPEED - dish.recipe.speed, persistence=math.inf)
    near = [c for c in dish.cells.values() if math.hypot(c.x - target.x, c.y - target.y) < 50]
    for _ in range(3):  # in short steps, so that it shoves its neighbours and does not enter them
        crawl([target], extra, 1 / 3, rng)
        jostle(near, dish.recipe, 0.6)


def play(seed: int, neighbour_speed: float, tracker: str, flip: tuple[int, int] = (1, 1)) -> Run:
    """One run, until it ends or stops. With a true calibration, also until the cell strays."""
    microscope, rng = build_microscope(seed, neighbour_speed), np.random.default_rng(seed)
    target, stage = microscope.cells_by_distance()[0], microscope.stage
    target.x = target.y = (DISH - 1) / 2
    true = microscope.true_calibration()
    believed = replace(true, matrix=(np.array(true.matrix) * flip).tolist())
    steering = Steering("target", believed, Limits(timeout=1))
    engine = Engine()
    engine.calibration = believed
    offsets, moves = [], 0
    for frame in range(FRAMES):
        header, pixels, _ = microscope.snap()
        truth = microscope.locate(target, "target")
        offsets.append(max(abs(truth.x - (FIELD - 1) / 2), abs(truth.y - (FIELD - 1) / 2)))
        if flip == (1, 1) and offsets[-1] > CENTRAL_QUARTER:
            break
        if frame == 0:
            header.marks = (truth,)
            engine = CsrtEngine(pixels, truth, believed) if tracker == "CSRT" else engine
        try:
            steering.observe(engine.track(pixels, header), frame / RATE)
            if move := steering.propose(stage.position):
                stage.move_to(*move)
                steering.commit(move)
                moves += 1
        except Stopped as stop:
            return Run(offsets, moves, str(stop))
        hurry(target, microscope.specimen, rng)
    return Run(offsets, moves, None)


def record(series: str, seeds: range, neighbour_speed: float, folder: Path) -> None:
    with (folder / f"{series}.jsonl").open("w", buffering=1) as file:
        for seed in tqdm(seeds, series, disable=None, leave=False):
            flip = FLIPS[seed % len(FLIPS)] if series == "flipped" else (1, 1)
            print(json.dumps(play(seed, neighbour_speed, series, flip)), file=file)


def report(series: str, runs: list[Run]) -> None:
    if series == "flipped":
        prompt = sum(run.moves <= 5 for run in runs if run.stopped)
        most = max(run.moves for run in runs)
        print(f"flipped: {prompt} of {len(runs)} stopped within five moves; the most was {most}")
    else:
        held = sum(run.held == FRAMES for run in runs)
        median = np.median(np.concatenate([run.offsets for run in runs]))
        print(f"{series}: {held} of {len(runs)} held the cell; median offset {median:.1f} px")
    for reason, times in Counter(run.stopped for run in runs if run.stopped).most_common():
        print(f"  {times} stopped: {reason}")


def plot(results: dict[str, list[Run]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 3.3), layout="constrained")
    survival, stops = figure.subplots(1, 2, width_ratios=(2, 1))
    for name in filter(results.get, COLOURS):
        held = np.array([run.held for run in results[name]])
        kept = held[:, None] >= np.arange(FRAMES + 1)
        label = f"{name}: {kept[:, -1].sum()} of {len(held)}"
        survival.plot(100 * kept.mean(0), color=COLOURS[name], label=label, linewidth=2)
    survival.set(title="Runs whose cell has never left the central quarter", xlabel="frame")
    survival.set(ylabel="% of runs", xlim=(0, FRAMES), ylim=(0, 103))
    survival.legend(frameon=False, loc="lower left")
    moves = Counter(run.moves for run in results.get("flipped", ()))
    stops.bar(list(moves), list(moves.values()), color=COLOURS["cytoloop"])
    stops.set(title="With a flipped calibration", xlabel="moves before the stop", ylabel="runs")
    stops.set_xticks(range(max([5, *moves]) + 1))
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("series", nargs=-1, type=click.Choice(SERIES))
@click.option("--runs", default=100, show_default=True)
@click.option("--neighbour-speed", default=0.1, show_default=True, help="Diameters a frame.")
def main(folder: Path, series: tuple[str, ...], runs: int, neighbour_speed: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in series:
        record(name, range(runs), neighbour_speed, folder)
    results = {
        path.stem: [Run(*json.loads(line)) for line in path.read_text().splitlines()]
        for path in sorted(folder.glob("*.jsonl"))
    }
    for name in filter(results.get, results):
        report(name, results[name])
    plot(results, folder / "closed-loop.png")


if __name__ == "__main__":
    main()
