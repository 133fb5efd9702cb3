"""`doctor`: the part of a rig's first-run checklist that a program can check."""

import math
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import click

from cytoloop_client import Client, Positions
from cytoloop_client.commands.options import control_option, key_option
from cytoloop_client.commands.stage import load_stage, micro_manager_port, stage_option
from cytoloop_client.micromanager import RemoteMicroscope
from cytoloop_client.micromanager.microscope import ACQUIRING
from cytoloop_client.micromanager.tags import read_header
from cytoloop_client.stage.validity import (
    NO_POSITION,
    check_calibration,
    describe_change,
    stage_position,
)

Finding = tuple[Literal["ok", "note", "FAIL"], str]

COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}
PATIENCE = 3.0  # seconds
LOW_DISK = 5e9  # bytes


def check_stage(name: str) -> Iterator[Finding]:
    if port := micro_manager_port(name):
        with RemoteMicroscope(port) as microscope:
            yield from check_micro_manager(microscope)
    else:
        yield "ok", "the stage is at {:.1f}, {:.1f} um".format(*load_stage(name).position())


def check_micro_manager(microscope: RemoteMicroscope) -> Iterator[Finding]:
    header = read_header(microscope.ask("settings"))
    yield "ok", f"{microscope.name} answers: {header.optics}"
    yield compare_interfaces(microscope.ask("call", "getAPIVersionInfo"), version("pymmcore"))
    if header.pixel_size is None:
        yield "note", "no pixel size is set for this objective: Devices > Pixel Size Calibration"
    if microscope.ask("is_acquiring"):
        yield "note", ACQUIRING
    elif not microscope.ask("is_live"):
        yield "note", "Live mode is off: --source micro-manager reads its frames"
    yield "ok", "the stage is at {:.1f}, {:.1f} um".format(*microscope.position())


def compare_interfaces(api_info: str, pymmcore_version: str) -> Finding:
    """Device adapters load only into a core with the very same interface version."""
    theirs, ours = re.findall(r"\d+", api_info)[0], pymmcore_version.split(".")[3]
    if theirs == ours:
        return "ok", f"Micro-Manager and pymmcore both have device interface {ours}"
    return "note", (
        f"Micro-Manager has device interface {theirs} and pymmcore has {ours}. Scripts that load "
        f"its devices in Python need a pymmcore whose fourth number is {theirs}"
    )


def check_daemon(control: str, key: Path | None) -> Iterator[Finding]:
    with Client(control, timeout=PATIENCE, key=key) as client:
        status = client.status()
        yield "ok", f"the daemon answers at {control}"
        if status.storage_error:
            yield "FAIL", f"the run is not being recorded: {status.storage_error}"
        room = f"{status.free_bytes / 1e9:.1f} GB are free for its record"
        yield "ok" if status.free_bytes > LOW_DISK else "note", room
        if not status.streams:
            raise ValueError(
                f"no frame has come: {status.source_detail or 'give serve a --source'}"
            )
        newest = min(status.streams, key=lambda stream: stream.age)
        if newest.age > max(PATIENCE, 3 * (status.interval or 0)):
            yield "FAIL", f"the last frame came {newest.age:.0f} s ago. {status.source_detail}"
        else:
            rate = f"{status.frame_rate:.3g} a second, each in {1000 * status.latency:.1f} ms"
            yield "ok", f"frames are tracked: {rate}"
        yield from check_steering(client, client.latest(newest.stream))


def check_steering(client: Client, frame: Positions) -> Iterator[Finding]:
    if frame.flaw:
        yield "note", f"the last frame was {frame.flaw}, and such frames are not steered by"
    if stage_position(frame) is None:
        raise ValueError(NO_POSITION)
    calibration = check_calibration(client.calibration())
    if change := describe_change(calibration, frame):
        raise ValueError(change)
    measured = calibration.scale
    yield "ok", f"the calibration holds for these frames: {measured:.4g} um a pixel"
    if frame.pixel_size and not math.isclose(measured, frame.pixel_size, rel_tol=0.1):
        yield "note", f"the frames say {frame.pixel_size:g} um a pixel, so scale bars will be off"


def until_failure(check: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from check
    except (ValueError, OSError) as error:
        yield "FAIL", str(error)


@click.command()
@stage_option
@control_option
@key_option
def doctor(stage_name: str, control: str, key: Path | None) -> None:
    """Check that this rig is ready to follow a cell. Nothing is moved."""
    failed = False
    for check in (check_stage(stage_name), check_daemon(control, key)):
        for verdict, sentence in until_failure(check):
            click.echo(f"{click.style(verdict.ljust(4), COLOURS[verdict])}  {sentence}".rstrip())
            failed |= verdict == "FAIL"
    raise SystemExit(failed)
