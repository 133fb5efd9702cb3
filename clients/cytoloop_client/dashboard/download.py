"""The run's tracks table, made from the daemon's record as a download."""

import asyncio
import tempfile
from urllib.parse import quote

from aiohttp import web

from cytoloop_client import History, RequestError
from cytoloop_client.dashboard.link import Link
from cytoloop_client.table import TableWriter

CHUNK = 2**20  # characters


async def send_tracks(request: web.Request, link: Link) -> web.StreamResponse:
    page = await link.history(0)
    if not page.run:
        raise ValueError("no run has begun yet")
    response = web.StreamResponse()
    response.content_type = "text/csv"
    name = quote(f"{page.run}-tracks.csv", safe="")
    response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{name}"
    await response.prepare(request)  # the browser shows the download while the table is made
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as file:
        try:
            await _write_table(TableWriter(file), page, link)
        except (RequestError, OSError):
            if request.transport:
                request.transport.abort()  # so that the browser reports a failed download
            return response
        file.seek(0)
        while text := file.read(CHUNK):
            await response.write(text.encode())
    return response


async def _write_table(table: TableWriter, page: History, link: Link) -> None:
    run = page.run
    while True:
        for positions in page.positions:
            table.write(positions)
        if not page.more:
            return await asyncio.to_thread(table.finish)
        page = await link.history(page.after)
        if page.run != run:
            raise RequestError(f"a new run began while {run} was being read")
