"""What can be asked on the control socket, apart from tracking a frame."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from cytoloop_client.messages import DEFAULT_STREAM, Calibration, FollowerReport, Mark

MAX_NAME = 200  # characters
MAX_INTEGER = 2**53  # what every JSON reader holds exactly

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
Whole = Annotated[int, Meta(ge=0, le=MAX_INTEGER)]


class Request(Struct, tag_field="op", kw_only=True, omit_defaults=True):
    id: Name | None = None  # a request sent again under the same id is carried out once


class Command(Request, kw_only=True):
    """A request that changes something."""

    run: Name | None = None  # refused unless this is the open run
    expires: float | None = None  # refused after this Unix time, by the daemon's clock


class GetStatus(Request, tag="status"):
    pass


class MarkCells(Command, tag="mark", kw_only=True):
    marks: Annotated[tuple[Mark, ...], Meta(min_length=1)]
    stream: Name = DEFAULT_STREAM
    frame: Whole | None = None
    strict: bool = False  # refused if a click lies on no cell


class Rename(Command, tag="rename", kw_only=True):
    cell: Whole | Name
    label: Name | None
    stream: Name = DEFAULT_STREAM


class Correct(Command, tag="correct", kw_only=True):
    cell: Whole | Name
    mark: Mark
    stream: Name = DEFAULT_STREAM
    frame: Whole | None = None
    strict: bool = False


class Forget(Command, tag="forget", kw_only=True):
    cell: Whole | Name
    stream: Name = DEFAULT_STREAM


class Undo(Command, tag="undo", kw_only=True):
    edit: Whole | None = None


class FindAll(Command, tag="find_all", kw_only=True):
    diameter: float | Literal["auto"] | None


class ReportFollower(Request, tag="follower", kw_only=True):
    report: FollowerReport


class GetCalibration(Request, tag="calibration"):
    pass


class Calibrate(Command, tag="calibrate", kw_only=True):
    calibration: Calibration | None


class NewRun(Command, tag="new_run", kw_only=True):
    name: Name | None = None


class EndRun(Command, tag="end_run"):
    pass


class GetRuns(Request, tag="runs"):
    pass


class GetHistory(Request, tag="history", kw_only=True):
    after: Whole = 0
    edits_after: Whole | None = None  # with this, amended frames come too
    stream: Name | None = None
    run: Name | None = None
    outlines: bool | None = True  # None: with or without, whichever costs the daemon less


class GetLatest(Request, tag="latest", kw_only=True):
    stream: Name = DEFAULT_STREAM
    outlines: bool = True


class GetPreview(Request, tag="preview", kw_only=True):
    stream: Name = DEFAULT_STREAM
    size: Annotated[int, Meta(ge=16, le=2**16)] = 768
    channel: Name | None = None
    outlines: bool = True


class GetPatches(Request, tag="patches", kw_only=True):
    cell: Whole
    stream: Name = DEFAULT_STREAM


class Stop(Command, tag="stop"):
    pass
