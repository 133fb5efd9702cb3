"""The dashboard's one connection to the daemon, however many pages are open."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cytoloop_client import Client, DaemonAway, History, RequestError, Status
from cytoloop_client.dashboard.story import Story

Reply = TypeVar("Reply")

STATUS_PERIOD = 1.0  # seconds
READ_PERIOD = 0.1
PAGES_AT_ONCE = 4  # while a view waits; a longer backlog is read in the background
REST = 2  # the pause between two pages, over the time that one takes


class Link:
    """Keeps the daemon's status and the run's story up to date.

    `status` is the last one heard; `trouble` says why the daemon cannot be reached now.
    """

    def __init__(self, client: Client) -> None:
        self.status: Status | None = None
        self.trouble: str | None = None
        self.story = Story()
        self._client = client
        self._worker = ThreadPoolExecutor(1)  # a client belongs to one thread
        self._reading = asyncio.Lock()
        self._read_at = 0.0

    async def follow(self) -> None:
        """Ask how the daemon is, and read what it has recorded, until cancelled."""
        while True:
            await self.refresh_status()
            due = time.monotonic() + STATUS_PERIOD
            while await self._read_page() and time.monotonic() < due:
                pass
            await asyncio.sleep(due - time.monotonic())

    async def ask(self, request: Callable[[Client], Reply]) -> Reply:
        """Make a request, or fail at once if the daemon is known to be away."""

        def attempt() -> Reply:
            if self.trouble:
                raise DaemonAway(self.trouble)
            self._client.run = None  # it serves many pages, each of which may show another run
            try:
                return request(self._client)
            except DaemonAway as away:
                self.trouble = str(away)
                raise

        return await asyncio.get_running_loop().run_in_executor(self._worker, attempt)

    async def history(self, after: int) -> History:
        """A page of the record, at a pace that leaves the daemon most of its time."""
        started = time.monotonic()
        page = await self.ask(lambda client: client.history(after))
        if page.more:
            await asyncio.sleep(min(REST * (time.monotonic() - started), READ_PERIOD))
        return page

    async def refresh_status(self) -> None:
        loop, read = asyncio.get_running_loop(), self.story.after
        try:
            self.status = await loop.run_in_executor(self._worker, self._client.status)
        except (DaemonAway, RequestError) as trouble:
            self.trouble = str(trouble)
            return
        self.trouble = None
        if self.status.run == self.story.run and self.status.sequence < read:
            self.story = Story()  # a power cut has cost the record its newest frames

    async def read_news(self, reach: int = 0) -> None:
        """Read from the record, unless that was just done and got to the sequence `reach`."""
        if time.monotonic() - self._read_at >= READ_PERIOD or self.story.after < reach:
            for _ in range(PAGES_AT_ONCE):
                if not await self._read_page():
                    break

    def close(self) -> None:
        self._worker.submit(self._client.close)
        self._worker.shutdown()

    async def _read_page(self) -> bool:
        """Add the next page to the story, and say whether there is more to read."""
        self._read_at = time.monotonic()
        async with self._reading:
            story = self.story
            try:
                page = await self.history(story.after)
            except (DaemonAway, RequestError):
                return False
            if page.run != story.run:
                self.story = Story(page.run)
                return True
            story.add(page)
            return page.more
