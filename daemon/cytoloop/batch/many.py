"""Running a plan's jobs, and writing each table as soon as its own are over."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from cytoloop.batch.jobs import Job, measured, read_parts
from cytoloop.batch.tables import Table
from cytoloop.batch.workers import Outcome, available_cores, run_here, run_on_cluster, run_on_cores


def fill_tables(
    tables: Sequence[Table], workers: int | None, scheduler: str | None, say: Callable[[str], None]
) -> list[str]:
    """Run the jobs that are not done yet, and return why any of them failed."""
    todo = {job: table for table in tables for job in table.jobs if not table.has(job)}
    if done := sum(len(table.jobs) for table in tables) - len(todo):
        say(f"Skipping {done} finished earlier; {len(todo)} to track.")
    left = Counter(table.path for table in todo.values())
    failures = []
    for count, (job, outcome) in enumerate(_run(list(todo), workers, scheduler), 1):
        table = todo[job]
        if isinstance(outcome, bytes):
            table.store(job, outcome)
        else:
            failures.append(f"{job.name}: {outcome}")
        verdict = "done" if isinstance(outcome, bytes) else "FAILED"
        say(f"[{count}/{len(todo)}] {job.name} {verdict}")
        if isinstance(outcome, bytes) and job.settings.diameter == "auto":
            sizes = (positions.diameter for positions in read_parts([io.BytesIO(outcome)]))
            say(measured(next(filter(None, sizes), None)))
        left[table.path] -= 1
        if not left[table.path]:
            table.write()
    for table in tables:
        table.write()
    return failures


def _run(jobs: list[Job], workers: int | None, scheduler: str | None) -> Iterator[Outcome]:
    if not jobs:
        return iter(())
    jobs.sort(key=lambda job: len(job.movie), reverse=True)  # so that none is left running alone
    if scheduler:
        return run_on_cluster(jobs, scheduler)
    workers = workers or available_cores() // jobs[0].settings.threads
    return run_on_cores(jobs, workers) if min(workers, len(jobs)) > 1 else run_here(jobs)
