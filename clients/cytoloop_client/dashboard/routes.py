"""What the page can ask for."""

import contextlib
import itertools
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from aiohttp import web

from cytoloop_client import Client, DaemonAway, RequestError, requests
from cytoloop_client.dashboard.access import Access
from cytoloop_client.dashboard.curves import curves
from cytoloop_client.dashboard.download import CAN_REPORT, Downloads
from cytoloop_client.dashboard.editing import CHANGES, Change, carry_out
from cytoloop_client.dashboard.link import Link
from cytoloop_client.dashboard.picture import png_url
from cytoloop_client.dashboard.trails import Trails, speed
from cytoloop_client.dashboard.views import Subject, Views

STATIC = Path(__file__).with_name("static")

Shape = TypeVar("Shape")
Level = Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)]


class ViewQuery(msgspec.Struct):
    stream: requests.Name
    size: Literal[1400, 2800, 5600] = 1400  # a few only, so that pages share their previews
    channel: requests.Name | None = None
    black: Level | None = None
    white: Level | None = None
    seen: str = ""


class CellQuery(msgspec.Struct):
    stream: requests.Name
    cell: requests.Whole


class RunQuery(msgspec.Struct):
    run: requests.Name | None = None


class Routes:
    def __init__(self, link: Link, access: Access) -> None:
        self._link = link
        self._access = access
        self._views = Views(link)
        self._downloads = Downloads(link)

    def table(self) -> list[web.AbstractRouteDef]:
        return [
            web.get("/", self.page),
            web.static("/static", STATIC),
            web.get("/api/run", self.run),
            web.get("/api/runs", self.runs),
            web.get("/api/view", self.view),
            web.get("/api/thumbnail", self.thumbnail),
            web.get("/api/cell", self.cell),
            web.get("/api/tracks.csv", self.tracks, allow_head=False),
            web.get("/api/report.html", self.report, allow_head=False),
            *(web.post(f"/api/{op}", partial(self.change, kind)) for op, kind in CHANGES.items()),
        ]

    async def page(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    async def run(self, request: web.Request) -> web.Response:
        history = self._link.history
        return _json(
            {
                "status": self._link.status,
                "away": self._link.away,
                "recorded": history.run,
                "entries": history.log.entries(),
                "divisions": history.log.divisions,
                "has_token": self._access.token is not None,
                "may_control": self._access.may_control(request),
            }
        )

    async def runs(self, request: web.Request) -> web.Response:
        return _json({"runs": await self._link.ask(Client.runs), "can_report": CAN_REPORT})

    async def view(self, request: web.Request) -> web.Response:
        query = _query(request, ViewQuery)
        levels = None if query.black is None or query.white is None else (query.black, query.white)
        subject = Subject(query.stream, query.size, query.channel)
        try:
            body = await self._views.render(subject, levels, query.seen)
        except RequestError:  # no picture yet
            body = None
        return web.Response(status=200 if body else 204, body=body, content_type="application/json")

    async def thumbnail(self, request: web.Request) -> web.Response:
        body = await self._views.thumbnail(_query(request, ViewQuery).stream)
        return web.Response(body=body, content_type="image/jpeg")

    async def cell(self, request: web.Request) -> web.Response:
        query = _query(request, CellQuery)
        queue = []
        with contextlib.suppress(DaemonAway, RequestError):  # an ended cell has no queue
            queue = await self._link.ask(lambda client: client.patches(query.cell, query.stream))
        history = self._link.history
        trails = history.trails.get(query.stream, Trails())
        line = [trails.samples(life.cell) for life in history.lineage.ancestry(query.cell)]
        return _json(
            {
                "curves": curves(list(itertools.chain(*line))),
                "speed": speed(line[-1]) if line else None,
                "family": history.lineage.family(query.cell),
                "patches": [(png_url(patch), confidence) for patch, confidence in queue],
            }
        )

    async def tracks(self, request: web.Request) -> web.StreamResponse:
        return await self._downloads.tracks(request, _query(request, RunQuery).run)

    async def report(self, request: web.Request) -> web.Response:
        return await self._downloads.report(_query(request, RunQuery).run)

    async def change(self, kind: type[Change], request: web.Request) -> web.Response:
        change = msgspec.json.decode(await request.read(), type=kind)
        reply = await self._link.ask(partial(carry_out, change))
        self._views.expire()
        await self._link.refresh_status()
        await self._link.read_news(at_once=True)
        return _json(reply)


def _query(request: web.Request, shape: type[Shape]) -> Shape:
    return msgspec.convert(dict(request.query), shape, strict=False)


def _json(content: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")
