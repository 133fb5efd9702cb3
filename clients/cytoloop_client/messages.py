"""What travels between a rig and the daemon: frame headers in, positions out.

Pixels: x is the column, y the row, (0, 0) the centre of the top-left pixel. A box is its
centre, width and height. Stage coordinates are micrometres and times are seconds.
"""

import math
from typing import Literal

from msgspec import Struct

PROTOCOL_VERSION = 1
DEFAULT_STREAM = "default"

State = Literal["tracking", "uncertain", "lost"]
EventKind = Literal["appeared", "mitosis", "divided", "died", "lost", "found", "left", "ended"]
GroundState = Literal["moved", "still"]
EditKind = Literal["marked", "renamed", "corrected", "forgotten", "restored"]
FollowerState = Literal["following", "paused", "lost", "stopped"]
Flaw = Literal["dark", "saturated", "defocused", "moving", "different_field"]


class Mark(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A cell that the user points at. A click has no size, and the tracker measures it."""

    x: float
    y: float
    width: float | None = None
    height: float | None = None
    label: str | None = None


class FrameHeader(Struct, kw_only=True, omit_defaults=True):
    """What is known about one time point, apart from its pixels."""

    stream: str = DEFAULT_STREAM
    frame: int | None = None
    time: float | None = None
    stage_x: float | None = None
    stage_y: float | None = None
    pixel_size: float | None = None
    optics: str | None = None  # camera, objective and binning, in any fixed wording
    moving: bool = False  # the stage moved during the exposure
    axes: str | None = None  # such as "CZYX"; S is colour samples
    channels: tuple[str, ...] = ()
    slices: tuple[float, ...] = ()  # the focus drive's position for each, along the Z axis
    segmentation: str | None = None  # the channel that holds another program's label image
    marks: tuple[Mark, ...] = ()
    file: str | None = None  # the image file that it was read from, within a watched folder


class Cell(Struct, gc=False):
    """One cell on one frame."""

    cell: int
    parent: int  # 0 for none
    label: str | None
    x: float
    y: float
    width: float
    height: float
    confidence: float  # the probability that this is the right cell
    state: State
    updated: bool = False  # its model was fitted again on this frame
    stage_x: float | None = None
    stage_y: float | None = None
    intensity: dict[str, float] | None = None  # for each channel, the mean within its outline
    corrected: bool = False  # the user moved it on this frame, so its step here is not motion
    area: float | None = None  # within the outline, in square pixels
    major_axis: float | None = None  # of the ellipse with the outline's second moments
    minor_axis: float | None = None
    orientation: float | None = None  # of the major axis: degrees from +x towards +y, -90 to 90
    mitosis: float | None = None  # the probability that it is in mitosis now
    outline: list[tuple[float, float]] | None = None  # a polygon's (x, y) corners, to 0.1 pixel
    stage_z: float | None = None  # where it is sharpest, in a stack with `slices`
    stack_edge: bool | None = None  # that is the stack's first or last slice: it may lie beyond
    ring: dict[str, float] | None = None  # the mean in a ring around it that holds no other cell
    background: dict[str, float] | None = None  # the level of the empty ground nearby


class Event(Struct, frozen=True, omit_defaults=True):
    """A turn in a cell's life. `ended` closes one that was forgotten, or lost for good."""

    event: EventKind
    cell: int
    label: str | None = None
    daughters: tuple[int, ...] = ()


class Edit(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a user did to one cell, after a frame. The edits of one request share a number."""

    number: int
    edit: EditKind
    stream: str
    frame: int
    cell: int
    label: str | None = None
    before: Cell | None = None  # None if it was not tracked
    swapped: int = 0  # the cell that it changed places with
    undoes: int = 0  # the number of the edit that this takes back


class Positions(Struct, kw_only=True):
    """The whole state of one stream after one frame."""

    version: int = PROTOCOL_VERSION
    run: str = ""
    sequence: int = 0
    stream: str = DEFAULT_STREAM
    frame: int
    time: float | None = None
    cells: list[Cell]
    events: list[Event]
    shape: tuple[int, int]  # the frame's height and width
    shift: tuple[float, float] = (0.0, 0.0)  # how far the field moved, in x and y pixels
    shift_measured: bool = False  # from the pictures; else it is what the stage's move implies
    ground: GroundState | None = None  # now and then: did the ground between the cells shift too?
    flaw: Flaw | None = None
    diameter: float | None = None  # while every cell is tracked, the size looked for
    untracked: int = 0  # cells seen but left out, past the limit
    stage_x: float | None = None
    stage_y: float | None = None
    pixel_size: float | None = None
    optics: str | None = None
    slices: tuple[float, ...] = ()
    method: str = "default"  # of tracking
    file: str | None = None
    latency: float = 0.0  # seconds from the frame's arrival at the daemon to this message
    edits: tuple[Edit, ...] = ()  # if any, this amends the message of the same stream and frame
    dropped: tuple[Cell, ...] = ()  # the last rows of cells that were forgotten on this frame


class FollowerReport(Struct, frozen=True, kw_only=True):
    """What a stage follower is doing with a stream's cell."""

    stream: str = DEFAULT_STREAM
    state: FollowerState
    cell: int | None = None
    label: str | None = None
    reason: str = ""  # why it is not following
    stage_x: float | None = None
    stage_y: float | None = None
    stage_z: float | None = None
    virtual: bool = False  # its microscope is simulated


class Calibration(Struct, frozen=True, kw_only=True):
    """How the camera lies on the stage, and the settings that this holds for.

    Adding `matrix @ (dx, dy)` to the stage position centres a point that lies dx pixels
    right of the frame's centre and dy below it.
    """

    matrix: tuple[tuple[float, float], tuple[float, float]]
    optics: str | None = None
    pixel_size: float | None = None

    @property
    def scale(self) -> float:
        """Micrometres to a pixel, as measured."""
        (a, b), (c, d) = self.matrix
        return math.sqrt(abs(a * d - b * c))

    def holds_for(self, frame: FrameHeader | Positions) -> bool:
        return (frame.optics, frame.pixel_size) == (self.optics, self.pixel_size)
