"""`follow` and `calibrate`."""

import logging
import pkgutil
import runpy
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from cytoloop_client import Client, Subscription
from cytoloop_client.commands.options import control_option, key_option, stream_option
from cytoloop_client.micromanager import RemoteMicroscope
from cytoloop_client.micromanager.bridge import DEFAULT_PORT
from cytoloop_client.micromanager.microscope import ACQUIRING
from cytoloop_client.stage import Follower, Limits, Reporter, Stage, calibration
from cytoloop_client.stage.validity import check_calibration, check_method

log = logging.getLogger("cytoloop_client.stage")

PATIENCE = 5.0  # seconds for the daemon to answer

stage_option = click.option(
    "--stage",
    "stage_name",
    metavar="STAGE",
    default="micro-manager",
    envvar="CYTOLOOP_STAGE",
    show_default=True,
    help="micro-manager[:PORT], or your own class as FILE.py:NAME or MODULE:NAME.",
)


def micro_manager_port(stage_name: str) -> int | None:
    kind, _, port = stage_name.partition(":")
    if kind != "micro-manager":
        return None
    return click.IntRange(1, 65535).convert(port or DEFAULT_PORT, None, None)


@contextmanager
def open_stage(name: str) -> Iterator[Stage]:
    if port := micro_manager_port(name):
        with RemoteMicroscope(port) as microscope:
            if microscope.ask("is_acquiring"):
                raise ValueError(ACQUIRING)
            yield microscope
    else:
        yield load_stage(name)


def load_stage(name: str) -> Stage:
    source, _, factory = name.rpartition(":")
    try:
        make = (
            runpy.run_path(source)[factory]
            if source.endswith(".py")
            else pkgutil.resolve_name(name)
        )
    except (ImportError, AttributeError, KeyError, ValueError) as error:
        raise ValueError(
            f"cannot load the stage {name} ({error}): give FILE.py:NAME or MODULE:NAME"
        ) from error
    if not callable(make) or not isinstance(stage := make(), Stage):
        raise ValueError(f"{name} is no stage: it needs the methods position() and move_to(x, y)")
    return stage


def start_log(file: Path | None = None) -> None:
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    if file:
        handlers.append(logging.FileHandler(file, encoding="utf-8"))
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", handlers=handlers)


@click.command()
@click.argument("label")
@stage_option
@click.option("--stream", help="The field of view.  [default: the one that has the label]")
@click.option("--dry-run", is_flag=True, help="Log the moves, but make none.")
@click.option("--max-step", type=float, metavar="UM", help="Longest move.  [default: half a field]")
@click.option(
    "--travel",
    default=Limits.travel,
    metavar="UM",
    show_default=True,
    help="How far the stage may go from its start.",
)
@click.option("--dead-band", type=float, metavar="UM", help="Least move.  [default: 2% of a field]")
@click.option(
    "--timeout",
    default=Limits.timeout,
    metavar="SECONDS",
    show_default=True,
    help="How long to wait for a lost cell, a late stage or a silent daemon.",
)
@click.option(
    "--any-method", is_flag=True, help="Steer by the papers' trackers too, which never say lost."
)
@click.option("--log", "log_file", type=click.Path(path_type=Path), help="Also log to this file.")
@click.option(
    "--metrics",
    default="127.0.0.1:9572",
    metavar="HOST:PORT",
    show_default=True,
    help="Where to serve /metrics.",
)
@control_option
@click.option(
    "--publish",
    metavar="ADDRESS",
    envvar="CYTOLOOP_PUBLISH",
    help="Where the daemon publishes positions.  [default: ask it]",
)
@key_option
def follow(
    label: str,
    stage_name: str,
    stream: str | None,
    dry_run: bool,
    log_file: Path | None,
    metrics: str,
    control: str,
    publish: str | None,
    key: Path | None,
    **options: Any,
) -> None:
    """Keep a cell centred with the stage. It is the one with this LABEL, through its divisions."""
    limits = Limits(**options)
    start_log(log_file)
    with Client(control, timeout=PATIENCE, key=key) as client:
        known = check_calibration(client.calibration())
        status = client.status()
        check_method(status.method, limits)
        subscription = (
            Subscription(publish, key=key, edits=True, outlines=False)
            if publish
            else client.subscribe(edits=True, outlines=False)
        )
    labels = sorted({name for each in status.streams for name in each.labels})
    if label not in labels:
        log.info(
            "no cell is labelled %s yet; the labels are: %s", label, ", ".join(labels) or "none"
        )
    with subscription, open_stage(stage_name) as stage, Reporter(client) as reporter:
        follower = Follower(
            label, stage, known, limits, stream=stream, dry_run=dry_run, reporter=reporter
        )
        log.info("metrics at %s", follower.metrics.serve(metrics))
        subscription.wait(PATIENCE)
        try:
            with suppress(KeyboardInterrupt):
                follower.run(subscription)
        except ValueError as stop:  # the steering's verdict, or the stage's failure
            log.info("stopped: %s", stop)
            raise SystemExit(1) from None


@click.command()
@stage_option
@click.option(
    "--max-step",
    default=calibration.MAX_STEP,
    metavar="UM",
    show_default=True,
    help="How far the stage may go along each axis.",
)
@stream_option
@control_option
@key_option
def calibrate(
    stage_name: str, max_step: float, stream: str, control: str, key: Path | None
) -> None:
    """Measure how the camera lies on the stage. It makes small moves over a still sample."""
    start_log()
    with Client(control, timeout=PATIENCE, key=key) as client, open_stage(stage_name) as stage:
        click.echo(f"Calibrated: {calibration.calibrate(stage, client, stream, max_step)}.")
