"""Where jobs run: in this process, on the local cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from uuid import uuid4

from cytoloop.batch.jobs import Job
from cytoloop.extras import needs_extra

CONNECT_SECONDS = 10

Outcome = tuple[Job, bytes | str]  # its part, or why it failed


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_here(jobs: Sequence[Job]) -> Iterator[Outcome]:
    return ((job, _attempt(job)) for job in jobs)


def run_on_cores(jobs: Sequence[Job], count: int) -> Iterator[Outcome]:
    """Each worker is a pool of its own, so one that crashes takes only its own job with it."""
    waiting = list(reversed(jobs))
    idle = [_worker() for _ in range(min(count, len(jobs)))]
    running: dict[Future[bytes | str], tuple[Job, ProcessPoolExecutor]] = {}
    others = set(multiprocessing.active_children())
    try:
        while waiting or running:
            while waiting and idle:
                job, worker = waiting.pop(), idle.pop()
                running[worker.submit(_attempt, job)] = job, worker
            # On Windows, Ctrl-C is noticed only between waits.
            for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                job, worker = running.pop(future)
                crashed = isinstance(future.exception(), BrokenProcessPool)
                idle.append(_worker() if crashed else worker)
                yield job, "its process was killed or crashed" if crashed else future.result()
    finally:
        for worker in idle:
            worker.shutdown()
        for child in set(multiprocessing.active_children()) - others:
            child.terminate()


def run_on_cluster(jobs: Sequence[Job], scheduler: str) -> Iterator[Outcome]:
    """The scheduler hands a job to another worker if its own is lost."""
    with needs_extra("cluster", "--scheduler"):
        from distributed import Client, as_completed
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ValueError(f"no Dask scheduler answers at {scheduler}") from error
    with client:
        # As a partial, a job is sent whole; as an argument, Dask would search all through it.
        futures = {
            client.submit(partial(_attempt, job), key=f"track-{uuid4()}"): job for job in jobs
        }
        for future in as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # its workers kept dying, or the scheduler has gone
                outcome = f"the cluster could not run it ({error!r})"
            future.release()
            yield futures.pop(future), outcome


def _attempt(job: Job) -> bytes | str:
    try:
        return job.run()
    except (ValueError, OSError, MemoryError) as error:
        return str(error) or repr(error)


def _worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent)


def _follow_parent() -> None:
    """Leave Ctrl-C to the command, and end when it does, even if it is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
