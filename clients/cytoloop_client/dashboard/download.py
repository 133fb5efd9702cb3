"""A run's tracks table and its report, made from the daemon's record."""

import asyncio
import importlib.util
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from cytoloop_client import History, RequestError
from cytoloop_client.dashboard.link import Link
from cytoloop_client.table import TableWriter

CHUNK = 2**20  # bytes
CAN_REPORT = importlib.util.find_spec("cytoloop") is not None  # the client alone cannot
# A report has scripts of its own. The sandbox keeps them from the dashboard's token.
REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads; default-src 'none'; img-src data:; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'"
)


class Downloads:
    """Each is of the run with a given id, or else of the latest."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._reporting = asyncio.Lock()  # one at a time, as the daemon may share the computer

    async def tracks(self, request: web.Request, run: str | None) -> web.StreamResponse:
        page = await self._first_page(run)
        response = web.StreamResponse()
        response.content_type = "text/csv"
        name = quote(_table_name(page.run), safe="")
        response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{name}"
        await response.prepare(request)  # the browser shows the download while the table is made
        with tempfile.TemporaryDirectory() as folder:
            try:
                table = await self._write_table(page, Path(folder))
            except (RequestError, OSError):
                if request.transport:
                    request.transport.abort()  # so that the browser reports a failed download
                return response
            with table.open("rb") as file:
                while chunk := file.read(CHUNK):
                    await response.write(chunk)
        return response

    async def report(self, run: str | None) -> web.Response:
        if not CAN_REPORT:
            raise ValueError("a report needs the full cytoloop package on the dashboard's computer")
        async with self._reporting:
            with tempfile.TemporaryDirectory() as folder:
                table = await self._write_table(await self._first_page(run), Path(folder))
                body = await _make_report(table)
        headers = {"Content-Security-Policy": REPORT_POLICY}
        return web.Response(body=body, content_type="text/html", charset="utf-8", headers=headers)

    async def _first_page(self, run: str | None) -> History:
        page = await self._link.read_page(0, 0, run, outlines=True)
        if not page.run:
            raise ValueError("no run has begun yet")
        return page

    async def _write_table(self, page: History, folder: Path) -> Path:
        path = folder / _table_name(page.run)
        with path.open("w+", encoding="utf-8", newline="") as file:
            table = TableWriter(file)
            while True:
                for positions in page.positions:
                    table.write(positions)
                if not page.more:
                    break
                cursor = page.after, page.edits_after or 0
                page = await self._link.read_page(*cursor, page.run, outlines=True)
            await asyncio.to_thread(table.finish)
        return path


def _table_name(run: str) -> str:
    return f"{Path(run).name}-tracks.csv"


async def _make_report(table: Path) -> bytes:
    """In a process of its own, so that pages go on being served."""
    page = table.with_name("report.html")
    command = [sys.executable, "-m", "cytoloop", "report", str(table), "--out", str(page)]
    process = await asyncio.create_subprocess_exec(
        *command, stdout=asyncio.subprocess.DEVNULL, stderr=asyncio.subprocess.PIPE
    )
    try:
        _, complaint = await process.communicate()
    except asyncio.CancelledError:
        process.kill()
        await process.wait()
        raise
    if process.returncode:
        raise ValueError(f"no report could be made. {complaint.decode(errors='replace')}")
    return page.read_bytes()
