"""What the page can ask for."""

import contextlib
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web

from cytoloop_client import Client, DaemonAway, RequestError, requests
from cytoloop_client.dashboard import marking
from cytoloop_client.dashboard.access import Access
from cytoloop_client.dashboard.download import send_tracks
from cytoloop_client.dashboard.link import Link
from cytoloop_client.dashboard.picture import png_url
from cytoloop_client.dashboard.trails import Trails, speed
from cytoloop_client.dashboard.views import Views

STATIC = Path(__file__).with_name("static")
THUMBNAIL, USUAL, DETAILED = 256, 1400, 4096  # the longer side of a preview, at most

Shape = TypeVar("Shape")
Level = Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)]


class ViewQuery(msgspec.Struct):
    stream: requests.Name
    detailed: bool = False
    black: Level | None = None
    white: Level | None = None
    seen: str = ""


class CellQuery(msgspec.Struct):
    stream: requests.Name
    cell: requests.Whole


class Routes:
    def __init__(self, link: Link, access: Access) -> None:
        self._link = link
        self._access = access
        self._views = Views(link)

    def table(self) -> list[web.AbstractRouteDef]:
        return [
            web.get("/", self.page),
            web.static("/static", STATIC),
            web.get("/api/run", self.run),
            web.get("/api/view", self.view),
            web.get("/api/thumbnail", self.thumbnail),
            web.get("/api/cell", self.cell),
            web.get("/api/tracks.csv", self.tracks, allow_head=False),
            web.post("/api/follow", self.follow),
            web.post("/api/rename", self.rename),
            web.post("/api/forget", self.forget),
            web.post("/api/find_all", self.find_all),
            web.post("/api/new_run", self.new_run),
            web.post("/api/end_run", self.end_run),
        ]

    async def page(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    async def run(self, request: web.Request) -> web.Response:
        story = self._link.story
        return _json(
            {
                "status": self._link.status,
                "trouble": self._link.trouble,
                "recorded": story.run,
                "events": list(story.events),
                "divisions": story.divisions,
                "may_control": self._access.may_control(request),
            }
        )

    async def view(self, request: web.Request) -> web.Response:
        query = _query(request, ViewQuery)
        levels = None if query.black is None or query.white is None else (query.black, query.white)
        size = DETAILED if query.detailed else USUAL
        try:
            body = await self._views.render(query.stream, size, levels, query.seen)
        except RequestError:  # no picture yet
            body = None
        return web.Response(status=200 if body else 204, body=body, content_type="application/json")

    async def thumbnail(self, request: web.Request) -> web.Response:
        picture = (await self._views.shot(_query(request, ViewQuery).stream, THUMBNAIL)).picture
        return web.Response(body=picture.jpeg(picture.levels), content_type="image/jpeg")

    async def cell(self, request: web.Request) -> web.Response:
        query = _query(request, CellQuery)
        queue = []
        with contextlib.suppress(DaemonAway, RequestError):  # an ended cell has no queue
            queue = await self._link.ask(lambda client: client.patches(query.cell, query.stream))
        story = self._link.story
        trails = story.trails.get(query.stream, Trails())
        line = [trails.samples(life.cell) for life in story.lineage.ancestry(query.cell)]
        return _json(
            {
                "samples": [(s.frame, s.confidence, s.updated) for s in itertools.chain(*line)],
                "speed": speed(line[-1]) if line else None,
                "family": story.lineage.family(query.cell),
                "patches": [(png_url(patch), confidence) for patch, confidence in queue],
            }
        )

    async def tracks(self, request: web.Request) -> web.StreamResponse:
        return await send_tracks(request, self._link)

    async def follow(self, request: web.Request) -> web.Response:
        click = await _body(request, marking.Click)
        return await self._change(lambda client: marking.follow(client, click))

    async def rename(self, request: web.Request) -> web.Response:
        naming = await _body(request, marking.Naming)
        return await self._change(lambda client: marking.rename(client, naming))

    async def forget(self, request: web.Request) -> web.Response:
        body = await _body(request, requests.Forget)
        return await self._change(lambda client: client.forget(body.cell, body.stream))

    async def find_all(self, request: web.Request) -> web.Response:
        body = await _body(request, requests.FindAll)
        return await self._change(lambda client: client.find_all(body.diameter))

    async def new_run(self, request: web.Request) -> web.Response:
        body = await _body(request, requests.NewRun)
        return await self._change(lambda client: client.new_run(body.name))

    async def end_run(self, request: web.Request) -> web.Response:
        return await self._change(Client.end_run)

    async def _change(self, command: Callable[[Client], Any]) -> web.Response:
        reply = await self._link.ask(command)
        self._views.expire()
        await self._link.refresh_status()
        return _json(reply)


def _query(request: web.Request, shape: type[Shape]) -> Shape:
    return msgspec.convert(dict(request.query), shape, strict=False)


async def _body(request: web.Request, shape: type[Shape]) -> Shape:
    return msgspec.json.decode(await request.read(), type=shape)


def _json(content: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")
