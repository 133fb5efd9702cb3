"""The daemon's answers to requests. Each is a JSON object; pictures follow as further parts."""

from typing import Literal

from msgspec import Struct

from cytoloop_client.messages import PROTOCOL_VERSION, Calibration, Cell, Flaw, Positions, State

SourceState = Literal["none", "waiting", "connected"]


class Refusal(Struct):
    error: str


class Heartbeat(Struct):
    run: str | None
    sequence: int
    version: int = PROTOCOL_VERSION


class StreamStatus(Struct, kw_only=True):
    stream: str
    frame: int
    age: float  # seconds since that frame
    cells: int
    lost: int
    labels: dict[str, State]
    flaw: Flaw | None


class Status(Struct, kw_only=True):
    version: int = PROTOCOL_VERSION
    software: str
    model: str
    method: str
    uptime: float
    publish: str

    run: str | None  # None while no run is open
    run_name: str | None
    run_started: float | None
    sequence: int
    interval: float | None  # the usual seconds between two frames of a stream
    stalled: bool  # the run is open, but frames have stopped
    diameter: float | Literal["auto"] | None
    streams: list[StreamStatus]

    frames: int  # these three count from the daemon's start
    skipped: int
    rejected: int
    frame_rate: float
    latency: float  # the mean seconds from arrival to publication, of recent frames
    latency_p99: float

    source: str | None
    source_state: SourceState
    source_detail: str
    storage_error: str | None
    free_bytes: int
    calibrated: bool


class Cells(Struct):
    cells: list[Cell]


class CalibrationReply(Struct):
    calibration: Calibration | None


class History(Struct):
    """A page of a run's record. While there is `more`, ask again with this `after`."""

    run: str
    positions: list[Positions]
    after: int
    more: bool


class PreviewHeader(Struct):
    dtype: str
    shape: tuple[int, int]
    positions: Positions


class PatchesHeader(Struct):
    shapes: list[tuple[int, ...]]
    confidences: list[float]
