"""Does the stage keep a fast cell centred among look-alikes, and stop if its calibration is wrong?

    python benchmarks/closed_loop.py --plot docs/images/closed-loop.png

The follower's own steering drives a virtual stage, frame by frame, so that the result does not
depend on the computer's speed. CSRT needs opencv-contrib-python-headless.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from msgspec.structs import replace
from peers import Peer, as_colour_bytes, grey_range
from tqdm import trange

from cytoloop.tracking import Engine
from cytoloop.virtual import VirtualMicroscope, VirtualStage
from cytoloop_client import Calibration, Cell, FrameHeader, Positions
from cytoloop_client.stage import Limits, Steering, Stopped
from cytoloop_models.simulator import MODALITIES, Recipe, Specimen

FRAMES = 500
FIELD = 256
CENTRAL_QUARTER = FIELD / 4  # pixels from the centre, along either axis
LATE = 2  # frames that pass unchanged after a move is ordered
RATE = 50  # frames a second, which only the timeout depends on
FLIPS = ((-1, 1), (1, -1), (-1, -1))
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
    """OpenCV's CSRT behind the engine's interface. Its picture is shifted back by each stage
    move, so it has the same knowledge of the stage as cytoloop."""

    def __init__(self) -> None:
        self.calibration: Calibration

    def track(self, pixels: np.ndarray, header: FrameHeader) -> Positions:
        stage = np.linalg.solve(self.calibration.matrix, (header.stage_x, header.stage_y))
        shift = stage.round().astype(int)
        if header.marks:
            self._range = grey_range([pixels])
        canvas = self._lay_on_sample(as_colour_bytes(pixels, *self._range), shift)
        if header.marks:
            mark = header.marks[0]
            box = mark.x + self.HOME, mark.y + self.HOME, mark.width, mark.height
            self._peer = Peer("CSRT", canvas, box)
        found = bool(header.marks) or self._peer.update(canvas)
        x, y = self._peer.box[:2] - shift - self.HOME
        cell = Cell(1, 0, "target", x, y, *self._peer.box[2:], 1, "tracking" if found else "lost")
        shared = ("frame", "stage_x", "stage_y", "pixel_size", "optics")
        fields = {name: getattr(header, name) for name in shared}
        return Positions(cells=[cell], events=[], shape=pixels.shape, **fields)

    HOME = 900  # room for the stage to travel either way, in pixels

    def _lay_on_sample(self, picture: np.ndarray, shift: np.ndarray) -> np.ndarray:
        if not hasattr(self, "_canvas"):
            side = FIELD + 2 * self.HOME
            self._canvas = np.full((side, side, 3), np.median(picture), np.uint8)
        left, top = (shift + self.HOME).clip(0, 2 * self.HOME)
        self._canvas[top : top + FIELD, left : left + FIELD] = picture
        return self._canvas


def build_microscope(seed: int) -> VirtualMicroscope:
    """About twelve cells of one kind in the field, all moving half a diameter a frame."""
    recipe = Recipe(
        modality=MODALITIES[seed % len(MODALITIES)],
        diameter=16,
        speed=0.5,
        cells=190,
        world=(1024, 1024),
    )
    microscope = VirtualMicroscope(
        Specimen(recipe, seed),
        shape=(FIELD, FIELD),
        angle=np.random.default_rng(seed).uniform(0, 360),
        exposure=0.1 / RATE,
    )
    microscope.stage = VirtualStage(
        (LATE + 0.5) / RATE, backlash=0.5, clock=lambda: (microscope.frames - 1) / RATE
    )
    return microscope


def play(seed: int, tracker: str, flip: tuple[int, int] = (1, 1)) -> Iterator[Run]:
    """The run so far, after each frame."""
    microscope = build_microscope(seed)
    target = microscope.cells_by_distance()[0]
    target.x, target.y = np.subtract(microscope.specimen.recipe.world, 1) / 2
    true = microscope.true_calibration()
    engine = Engine() if tracker == "cytoloop" else CsrtEngine()
    engine.calibration = replace(true, matrix=(np.array(true.matrix) * flip).tolist())
    steering = Steering("target", engine.calibration, Limits(timeout=1))
    offsets, moves = [], 0
    for frame in range(FRAMES):
        header, pixels, _ = microscope.snap()
        truth = microscope.locate(target, "target")
        offsets.append(max(abs(truth.x - (FIELD - 1) / 2), abs(truth.y - (FIELD - 1) / 2)))
        header.marks = () if frame else (truth,)
        try:
            steering.observe(engine.track(pixels, header), frame / RATE)
            if move := steering.propose(microscope.stage.position):
                microscope.stage.move_to(*move)
                steering.commit(move)
                moves += 1
        except Stopped as stop:
            yield Run(offsets, moves, str(stop))
            return
        yield Run(offsets, moves, None)


def follow(seed: int, tracker: str) -> Run:
    for run in play(seed, tracker):
        if run.offsets[-1] > CENTRAL_QUARTER:
            break
    return run


def follow_flipped(seed: int) -> Run:
    *_, run = play(seed, "cytoloop", FLIPS[seed % len(FLIPS)])
    return run


def plot(runs: dict[str, list[Run]], flipped: list[Run], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((11, 3.3), layout="constrained")
    survival, spread, stops = figure.subplots(1, 3)
    for name, own in runs.items():
        held = np.array([run.held for run in own])
        counts = (held[:, None] >= np.arange(FRAMES + 1)).sum(0)
        survival.plot(counts, color=COLOURS[name], label=f"{name}: {counts[-1]}", linewidth=2)
    survival.set(title="Runs still in the central quarter", xlabel="frame", xlim=(0, FRAMES))
    survival.set_ylim(0, 1.03 * len(flipped))
    survival.legend(frameon=False)
    offsets = np.concatenate([run.offsets for run in runs["cytoloop"]])
    spread.hist(offsets, np.arange(0, CENTRAL_QUARTER + 8, 2), color=COLOURS["cytoloop"])
    spread.axvline(CENTRAL_QUARTER, color="grey", linestyle="--")
    spread.set(title="Frames by the cell's offset (cytoloop)", xlabel="pixels; dashes: the limit")
    moves = Counter(run.moves for run in flipped)
    stops.bar(list(moves), list(moves.values()), color=COLOURS["cytoloop"])
    stops.set(title="Runs with a flipped calibration", xlabel="moves before the stop")
    stops.set_xticks(range(max(5, *moves) + 1))
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


@click.command(help=__doc__)
@click.option("--runs", "count", default=100, show_default=True)
@click.option("--first-seed", default=0, show_default=True)
@click.option("--csrt/--no-csrt", default=True, help="Run CSRT in the same loop.")
@click.option("--plot", "picture", type=click.Path(path_type=Path))
def main(count: int, first_seed: int, csrt: bool, picture: Path | None) -> None:
    def seeds(name: str) -> Iterator[int]:
        return trange(first_seed, first_seed + count, desc=name, disable=None, leave=False)

    runs = {}
    for name in ["CSRT"] * csrt + ["cytoloop"]:
        own = runs[name] = [follow(seed, name) for seed in seeds(name)]
        offsets = np.concatenate([run.offsets for run in own])
        print(
            f"{name}: {sum(run.held == FRAMES for run in own)} of {count} runs held for "
            f"{FRAMES} frames; median offset {np.median(offsets):.1f} px",
            flush=True,
        )
    flipped = [follow_flipped(seed) for seed in seeds("flipped")]
    stopped = [run.moves for run in flipped if run.stopped]
    print(
        f"flipped: {sum(moves <= 5 for moves in stopped)} of {count} runs stopped within five "
        f"moves; the most was {max(run.moves for run in flipped)}"
    )
    for reason, times in Counter(run.stopped for run in flipped).most_common():
        print(f"  {times}: {reason or 'not stopped'}")
    if picture:
        plot(runs, flipped, picture)


if __name__ == "__main__":
    main()
