"""How much five open dashboard pages add to the time that the daemon takes to answer a frame.

Spells with the dashboard suspended alternate with spells in which five stand-ins ask it what a
page asks, as often. Drawing is left out: it is the work of whichever computer shows the page.
"""

import asyncio
import contextlib
import itertools
import multiprocessing
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import click
import msgspec
import numpy as np
import psutil

from cytoloop.service.launch import DaemonProcess
from cytoloop_client import Mark
from cytoloop_models.simulator import Recipe, simulate

PAGES = 5
SPELL = 2.0  # seconds
TILE = 512
# Tiles to a side, cells on a tile, and frames a second. A lone cell is marked; more are found.
SCENES = {"video": (1, 1, 100), "crowd": (2, 250, 5), "overnight": (4, 30, 2)}


class Seen(msgspec.Struct):
    key: str


async def page(session, views):
    key = ""
    for tick in itertools.count():
        pause = asyncio.create_task(asyncio.sleep(0.105))
        async with session.get("/api/view", params={"stream": "default", "seen": key}) as reply:
            if reply.status == 200:
                key = msgspec.json.decode(await reply.read(), type=Seen).key
                views.value += 1
        for path in ("/api/run", "/api/cell?stream=default&cell=1") if tick % 10 == 0 else ():
            async with session.get(path) as reply:
                await reply.read()
        await pause


def browse(url, views):
    async def pages():
        async with aiohttp.ClientSession(url) as session:
            await asyncio.gather(*(page(session, views) for _ in range(PAGES)))

    give_way(psutil.Process())
    asyncio.run(pages())


def spell(client, frames, rate):
    """Milliseconds from sending each frame to having its positions."""
    times, start = [], time.perf_counter()
    for number in range(round(SPELL * rate)):
        time.sleep(max(start + number / rate - time.perf_counter(), 0))
        frame, sent = next(frames), time.perf_counter()
        client.track(frame)
        times.append(1000 * (time.perf_counter() - sent))
    return times


def prepare(client, tiles, cells):
    """Start tracking, and return an endless movie that runs forwards and backwards."""
    movie = simulate(Recipe(cells=cells, diameter=16, world=(TILE, TILE)), frames=10)
    images = np.tile(movie.images, (1, tiles, tiles))
    if cells == 1:
        first = movie.truth[0]
        client.track(images[0], marks=[Mark(x=first.x, y=first.y, width=16, height=16)])
    else:
        client.find_all(16)
    return itertools.cycle([*images, *images[-2:0:-1]])


def give_way(process):
    """Run below the daemon, as in deploy/systemd."""
    process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if psutil.WINDOWS else process.nice() + 10)


@contextlib.contextmanager
def serve_dashboard(control):
    command = [sys.executable, "-m", "cytoloop", "dashboard", "--control", control]
    server = psutil.Popen([*command, "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True)
    give_way(server)
    try:
        yield server, server.stdout.readline().split()[-1]
    finally:
        server.kill()


@click.command(help=__doc__)
@click.argument("scene", type=click.Choice(list(SCENES)))
@click.option("--rounds", default=8, show_default=True)
def main(scene, rounds):
    tiles, cells, rate = SCENES[scene]
    spawning = multiprocessing.get_context("spawn")
    views = spawning.Value("i")
    alone, watched = [], []
    with tempfile.TemporaryDirectory() as data, DaemonProcess(Path(data)) as daemon:
        client = daemon.client()
        frames = prepare(client, tiles, cells)
        spell(client, frames, rate)
        with serve_dashboard(daemon.control) as (server, url):
            pages = spawning.Process(target=browse, args=(url, views), daemon=True)
            pages.start()
            while not views.value:
                spell(client, frames, rate)
            views.value, seconds = 0, 0.0
            for _ in range(rounds):
                began = time.perf_counter()
                watched += spell(client, frames, rate)
                seconds += time.perf_counter() - began
                server.suspend()
                alone += spell(client, frames, rate)
                server.resume()
            pages.kill()
        print(f"{len(client.latest().cells)} cells, {tiles * TILE} px, {rate} frames/s")
    print(f"each page got {views.value / PAGES / seconds:.1f} views/s")
    for name, measure in (
        ("median", np.median),
        ("mean", np.mean),
        ("p99", lambda t: np.percentile(t, 99)),
    ):
        before, after = measure(alone), measure(watched)
        print(
            f"{name:>6}: {before:.2f} ms alone, {after:.2f} ms watched, {after / before - 1:+.1%}"
        )


if __name__ == "__main__":
    main()
