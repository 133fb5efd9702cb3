"""What can be asked on the control socket, apart from tracking a frame."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from cytoloop_client.messages import DEFAULT_STREAM, Calibration, Mark

MAX_NAME = 200  # characters
MAX_INTEGER = 2**53  # what every JSON reader holds exactly

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
Whole = Annotated[int, Meta(ge=0, le=MAX_INTEGER)]


class Request(Struct, tag_field="op", kw_only=True, omit_defaults=True):
    id: Name | None = None  # a request sent again under the same id is carried out once


class GetStatus(Request, tag="status"):
    pass


class MarkCells(Request, tag="mark", kw_only=True):
    marks: Annotated[tuple[Mark, ...], Meta(min_length=1)]
    stream: Name = DEFAULT_STREAM
    frame: Whole | None = None


class Forget(Request, tag="forget", kw_only=True):
    cell: Whole | Name
    stream: Name = DEFAULT_STREAM


class FindAll(Request, tag="find_all", kw_only=True):
    diameter: float | Literal["auto"] | None


class GetCalibration(Request, tag="calibration"):
    pass


class Calibrate(Request, tag="calibrate", kw_only=True):
    calibration: Calibration | None


class NewRun(Request, tag="new_run", kw_only=True):
    name: Name | None = None


class EndRun(Request, tag="end_run"):
    pass


class GetHistory(Request, tag="history", kw_only=True):
    after: Whole = 0
    stream: Name | None = None


class GetLatest(Request, tag="latest", kw_only=True):
    stream: Name = DEFAULT_STREAM


class GetPreview(Request, tag="preview", kw_only=True):
    stream: Name = DEFAULT_STREAM
    size: Annotated[int, Meta(ge=16, le=4096)] = 768


class GetPatches(Request, tag="patches", kw_only=True):
    cell: Whole
    stream: Name = DEFAULT_STREAM


class Stop(Request, tag="stop"):
    pass
