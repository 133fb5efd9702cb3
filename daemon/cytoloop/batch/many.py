"""Running a plan's jobs, and writing each one's rows while later ones still run."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from cytoloop.batch.jobs import Job, measured, read_parts
from cytoloop.batch.tables import Table
from cytoloop.batch.workers import Outcomes, available_cores, run_here, run_on_cluster, run_on_cores


def fill_tables(
    tables: Sequence[Table], workers: int | None, scheduler: str | None, say: Callable[[str], None]
) -> list[str]:
    """Run the jobs that are not done yet, and return why any of them failed."""
    todo = {job: table for table in tables for job in table.jobs if not table.has(job)}
    if done := sum(len(table.jobs) for table in tables) - len(todo):
        say(f"Skipping {done} finished earlier; {len(todo)} to track.")
    total, failures = len(todo), []

    def settle(job: Job, outcome: bytes | str) -> None:
        table = todo.pop(job)
        if isinstance(outcome, bytes):
            table.store(job, outcome)
        else:
            failures.append(f"{job.name}: {outcome}")
        verdict = "done" if isinstance(outcome, bytes) else "FAILED"
        say(f"[{total - len(todo)}/{total}] {job.name} {verdict}")
        if isinstance(outcome, bytes) and job.settings.diameter == "auto":
            sizes = (positions.diameter for positions in read_parts([io.BytesIO(outcome)]))
            say(measured(next(filter(None, sizes), None)))

    def finished(table: Table) -> Iterator[Job]:
        for job in table.jobs:
            while job in todo:
                settle(*next(outcomes))
            if table.has(job):
                yield job

    with closing(_run(list(todo), workers, scheduler)) as outcomes:
        for table in tables:
            if any(job in todo for job in table.jobs) or not table.is_written():
                table.write(finished(table))
    return failures


def _run(jobs: list[Job], workers: int | None, scheduler: str | None) -> Outcomes:
    jobs.sort(key=lambda job: len(job.movie), reverse=True)  # so that none is left running alone
    if scheduler:
        return run_on_cluster(jobs, scheduler)
    if jobs and not workers:
        workers = available_cores() // jobs[0].settings.threads
    count = min(workers or 1, len(jobs))
    return run_on_cores(jobs, count) if count > 1 else run_here(jobs)
