"""The dashboard's one connection to the daemon, however many pages are open."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cytoloop_client import Client, DaemonAway, History, RequestError, Status
from cytoloop_client.dashboard.history import RunHistory

Reply = TypeVar("Reply")

STATUS_PERIOD = 1.0  # seconds
READ_PERIOD = 0.1
BUSY_PERIOD = 0.25  # while frames come: the daemon's memory may hold only a second of them
REST = 2  # the pause between two pages, over the time that one takes


class Link:
    """Keeps the daemon's status and the run's history up to date.

    `status` is the last one heard; `away` says why the daemon cannot be reached now.
    """

    def __init__(self, client: Client) -> None:
        self.status: Status | None = None
        self.away: str | None = None
        self.history = RunHistory()
        self._client = client
        self._worker = ThreadPoolExecutor(1)  # a client belongs to one thread
        self._reading = asyncio.Lock()
        self._read_at = 0.0
        self._behind = False  # the last page left more to read

    async def follow(self) -> None:
        """Ask how the daemon is, and read what it has recorded, until cancelled."""
        while True:
            await self.refresh_status()
            due = time.monotonic() + STATUS_PERIOD
            while time.monotonic() < due:
                read = self.history.after
                if not await self._extend_history():
                    pause = BUSY_PERIOD if self.history.after > read else STATUS_PERIOD
                    await asyncio.sleep(min(pause, due - time.monotonic()))

    async def ask(self, request: Callable[[Client], Reply]) -> Reply:
        """Make a request, or fail at once if the daemon is known to be away."""

        def attempt() -> Reply:
            if self.away:
                raise DaemonAway(self.away)
            self._client.run = None  # it serves many pages, each of which may show another run
            try:
                return request(self._client)
            except DaemonAway as away:
                self.away = str(away)
                raise

        return await asyncio.get_running_loop().run_in_executor(self._worker, attempt)

    async def read_page(
        self, after: int, edits_after: int, run: str | None = None, outlines: bool | None = None
    ) -> History:
        """A page of the record, at a pace that leaves the daemon most of its time."""
        started = time.monotonic()
        page = await self.ask(
            lambda client: client.history(
                after, edits_after=edits_after, run=run, outlines=outlines
            )
        )
        if page.more:
            await asyncio.sleep(min(REST * (time.monotonic() - started), READ_PERIOD))
        return page

    async def refresh_status(self) -> None:
        loop, read = asyncio.get_running_loop(), self.history.after
        try:
            self.status = await loop.run_in_executor(self._worker, self._client.status)
        except (DaemonAway, RequestError) as error:
            self.away = str(error)
            return
        self.away = None
        run = self.status.run
        # A sequence number goes back when a power cut has cost the record its newest frames.
        if run and (run != self.history.run or self.status.sequence < read):
            self.history = RunHistory(run)

    async def read_news(self, at_once: bool = False) -> None:
        """Read from the record: `at_once`, or else unless that was just done.

        A backlog is left to `follow`, so that no view waits for it.
        """
        if at_once or time.monotonic() - self._read_at >= READ_PERIOD:
            while not self._behind and await self._extend_history():
                pass

    def close(self) -> None:
        self._worker.submit(self._client.close)
        self._worker.shutdown()

    async def _extend_history(self) -> bool:
        """Add the next page to the history, and say whether there is more to read."""
        self._read_at = time.monotonic()
        async with self._reading:
            history = self.history
            try:
                page = await self.read_page(history.after, history.edits_after)
            except (DaemonAway, RequestError):
                return False
            if page.run != history.run:
                self.history = RunHistory(page.run)
                await self.refresh_status()
                return True
            history.add(page)
            self._behind = page.more
            return page.more
