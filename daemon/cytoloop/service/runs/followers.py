"""What the stage followers last said of themselves."""

import time

from msgspec.structs import asdict

from cytoloop_client.messages import FollowerReport
from cytoloop_client.replies import FollowerStatus
from cytoloop_client.requests import MAX_NAME

SILENT_SECONDS = 30.0
MAX_REASON = 5 * MAX_NAME


class Followers:
    """One for each stream, of up to `limit` streams."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._reports: dict[str, tuple[FollowerReport, float]] = {}

    def hear(self, report: FollowerReport, age: float = 0.0) -> bool:
        """Keep a report, and say whether its state, cell or reason is new."""
        if max(len(report.stream), len(report.label or "")) > MAX_NAME:
            raise ValueError(f"a stream or label is over the limit of {MAX_NAME} characters")
        if len(report.reason) > MAX_REASON:
            raise ValueError(f"a reason is over the limit of {MAX_REASON} characters")
        last = self._reports.get(report.stream)
        if last is None and len(self._reports) >= self._limit:
            raise ValueError(f"a run holds at most {self._limit} followers")
        self._reports[report.stream] = report, time.monotonic() - age
        return last is None or _gist(last[0]) != _gist(report)

    def clear(self) -> None:
        self._reports = {}

    def status(self) -> tuple[FollowerStatus, ...]:
        """For any thread to ask."""
        ages = [(report, time.monotonic() - heard) for report, heard in [*self._reports.values()]]
        return tuple(
            FollowerStatus(
                **asdict(report), age=age, silent=age > SILENT_SECONDS and report.state != "stopped"
            )
            for report, age in ages
        )


def _gist(report: FollowerReport) -> tuple[object, ...]:
    return report.state, report.cell, report.label, report.reason
