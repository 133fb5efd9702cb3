"""Does the stage keep a fast cell centred among look-alikes, and stop when it should?

    python benchmarks/closed_loop.py FOLDER cytoloop worm wrong gone CSRT

The follower's own steering drives a virtual stage, frame by frame, so that the result does not
depend on the computer's speed. Each SERIES that is named is run into FOLDER, going on from the
runs that are there; then all are reported and plotted. CSRT needs opencv-contrib-python-headless.
"""

import itertools
import json
import math
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from closed_loop_scenes import DIAMETER, DISH, FIELD, SPEED, WRONG, Crowd, Scene, Worm
from peers import Peer, as_colour_bytes, grey_range
from tqdm import tqdm

from cytoloop.tracking import Engine
from cytoloop_client import Calibration, Cell, FrameHeader, Mark, Positions
from cytoloop_client.stage import Limits, Steering, Stopped

FRAMES = 500
FRAMES_AFTER_FAULT = 100  # a follower that has not stopped by then has failed to
CENTRAL_QUARTER = FIELD / 4  # pixels from the centre, along either axis
LIMITS = Limits(timeout=1, travel=math.inf)
SERIES = ("cytoloop", "worm", "wrong", "gone", "CSRT")
COLOURS = {"cytoloop": "#0072b2", "worm": "#009e73", "CSRT": "#d55e00"}


class Run(NamedTuple):
    fault: str
    offsets: list[float]  # the true cell's distance from the centre along its worse axis
    following: int  # frames on which the follower could steer
    moves: int  # since the fault
    travel: float  # the stage's farthest since the fault, in true fields of view
    stopped: str | None

    @property
    def held(self) -> int:
        """Frames for which the cell stayed in the central quarter."""
        return len(list(itertools.takewhile(lambda px: px <= CENTRAL_QUARTER, self.offsets)))


class CsrtEngine:
    """CSRT behind the engine's interface. Each frame is laid where the stage says it was taken,
    so that CSRT knows as much about the stage as cytoloop does. The picture's shift is given
    as the stage implies it, so that a slip of CSRT's is not taken for a wrong calibration."""

    def __init__(self, first: np.ndarray, mark: Mark, calibration: Calibration) -> None:
        self._matrix, self._range = calibration.matrix, grey_range([first])
        picture = as_colour_bytes(first, *self._range)
        self._sample = np.full((FIELD + 2 * DISH, FIELD + 2 * DISH, 3), np.median(picture), "u1")
        self._lay(first, np.array([DISH, DISH]))
        self._stage = np.zeros(2)
        self._peer = Peer("CSRT", self._sample, (mark.x + DISH, mark.y + DISH, DIAMETER, DIAMETER))

    def track(self, pixels: np.ndarray, header: FrameHeader) -> Positions:
        stage = np.linalg.solve(self._matrix, (header.stage_x, header.stage_y))
        corner = (stage.round().astype(int) + DISH).clip(0, 2 * DISH)
        self._lay(pixels, corner)
        shift, self._stage = self._stage - stage, stage
        state = "tracking" if self._peer.update(self._sample) else "lost"
        x, y = self._peer.box[:2] - corner
        shared = ("frame", "stage_x", "stage_y", "pixel_size", "optics")
        return Positions(
            cells=[Cell(1, 0, "target", x, y, *self._peer.box[2:], 1, state)],
            events=[],
            shape=pixels.shape,
            shift=tuple(shift),
            shift_measured=True,
            **{name: getattr(header, name) for name in shared},
        )

    def _lay(self, pixels: np.ndarray, corner: np.ndarray) -> None:
        left, top = corner
        self._sample[top : top + FIELD, left : left + FIELD] = as_colour_bytes(pixels, *self._range)


def build_scene(series: str, seed: int, neighbour_speed: float) -> Scene:
    if series == "worm":
        return Worm(seed)
    faults = {"wrong": WRONG, "gone": ("dies", "removed")}.get(series, ("",))
    modality, kind = divmod(seed, len(faults))
    return Crowd(seed, modality, neighbour_speed, faults[kind])


def play(scene: Scene, peer: bool) -> Run:
    """One run, until it ends or stops. Without a fault, also until the cell strays."""
    believed, stage = scene.calibration(), scene.stage
    steering, engine = Steering("target", believed, LIMITS), Engine()
    engine.calibration = believed
    offsets, following, faulty_frames, stopped = [], 0, 0, None
    path = [stage.position()]  # from the last target before the fault
    for frame in range(FRAMES):
        header, pixels = scene.snap()
        offsets.append(round(scene.offset(), 1))
        faulty_frames += scene.has_gone_wrong
        if faulty_frames > FRAMES_AFTER_FAULT or (
            not scene.fault and offsets[-1] > CENTRAL_QUARTER
        ):
            break
        if frame == 0:
            header.marks = (scene.mark(),)
            engine = CsrtEngine(pixels, scene.mark(), believed) if peer else engine
        try:
            steering.observe(engine.track(pixels, header), frame / scene.rate)
            if move := steering.propose(stage.position):
                stage.move_to(*move)
                steering.commit(move)
                path = [*path, move] if faulty_frames else [move]
        except Stopped as stop:
            stopped = str(stop)
            break
        following += steering.state == "following"
    travel = max(math.dist(path[0], place) for place in path) / scene.field
    return Run(scene.fault, offsets, following, len(path) - 1, travel, stopped)


def read(path: Path) -> list[Run]:
    return [Run(*json.loads(line)) for line in path.read_text().splitlines()]


def record(series: str, runs: int, neighbour_speed: float, path: Path) -> None:
    with path.open("a", buffering=1) as file:
        for seed in tqdm(range(len(read(path)), runs), series, disable=None, leave=False):
            run = play(build_scene(series, seed, neighbour_speed), peer=series == "CSRT")
            print(json.dumps(run), file=file)


def report(series: str, runs: list[Run]) -> None:
    if series in COLOURS:
        held = sum(run.held == FRAMES for run in runs)
        offsets = np.concatenate([run.offsets for run in runs])
        following = sum(run.following for run in runs) / len(offsets)
        print(
            f"{series}: {held} of {len(runs)} held; median offset {np.median(offsets):.1f} px; "
            f"following on {following:.0%} of frames"
        )
    else:
        print(f"{series}: {describe_stops(runs)}")
        for fault in dict.fromkeys(run.fault for run in runs):
            print(f"  {fault}: {describe_stops([run for run in runs if run.fault == fault])}")
    for reason, times in Counter(run.stopped for run in runs if run.stopped).most_common():
        print(f"  {times} stopped: {reason}")


def describe_stops(runs: list[Run]) -> str:
    stopped = [run for run in runs if run.stopped]
    prompt = sum(run.moves <= 5 and run.travel <= 1 for run in stopped)
    return (
        f"{len(stopped)} of {len(runs)} stopped, {prompt} within five moves and one field; at most "
        f"{max(run.moves for run in runs)} moves and {max(run.travel for run in runs):.2f} fields"
    )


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
    if survival.lines:
        survival.legend(frameon=False, loc="lower left")
    moves = Counter(run.moves for run in results.get("wrong", ()))
    stops.bar(list(moves), list(moves.values()), color=COLOURS["cytoloop"])
    stops.set(title="With a wrong calibration", xlabel="moves before the stop", ylabel="runs")
    stops.set_xlim(-0.6, max([5, *moves]) + 0.6)
    stops.locator_params(integer=True)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("series", nargs=-1, type=click.Choice(SERIES))
@click.option("--runs", default=100, show_default=True)
@click.option("--neighbour-speed", default=SPEED, show_default=True, help="Diameters a frame.")
def main(folder: Path, series: tuple[str, ...], runs: int, neighbour_speed: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in series:
        record(name, runs, neighbour_speed, folder / f"{name}.jsonl")
    results = {path.stem: read(path) for path in sorted(folder.glob("*.jsonl"))}
    for name in filter(results.get, results):
        report(name, results[name])
    plot(results, folder / "closed-loop.png")


if __name__ == "__main__":
    main()
