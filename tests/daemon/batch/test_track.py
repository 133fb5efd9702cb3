"""`cytoloop track`, on one movie and on many."""

import csv
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import tifffile
from threadpoolctl import threadpool_info

from cytoloop.batch.workers import run_on_cores
from cytoloop.threads import limit_threads
from support.blobs import draw
from support.commands import cytoloop
from support.waiting import wait_until

ALL = ("--diameter", "20", "--jobs", "1")
track = partial(cytoloop, "track")


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_cell_marked_on_a_later_frame_is_followed(movies, scenes):
    truth = [row for row in scenes[0].truth if row.cell == 1 and row.frame >= 2]
    start = truth[0]
    Path("marks.csv").write_text(
        f"label,frame,x,y,width,height\nmine,2,{start.x},{start.y},{start.width},{start.height}"
    )
    said = track(
        "a.tif", "--cells", "marks.csv", "--out", "t.csv", "--interval", 60, "--video", "t.avi"
    )
    assert "a.tif: TIFF, 8 frames of 96x96" in said
    found = rows("t.csv")
    assert [(r["label"], float(r["time"])) for r in found] == [
        ("mine", 60 * t.frame) for t in truth
    ]
    errors = [
        np.hypot(float(r["x"]) - t.x, float(r["y"]) - t.y)
        for r, t in zip(found, truth, strict=True)
    ]
    assert max(errors) < 8
    assert cv2.VideoCapture("t.avi").get(cv2.CAP_PROP_FRAME_COUNT) == 8


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("a.tif --out old.csv", "--diameter PX (or auto)"),
        ("a.tif --out old.csv --diameter 2o", "a number of pixels or auto"),
        ("nowhere --out old.csv --diameter 20", "nowhere does not exist"),
        ("a.tif --out t.xlsx --diameter 20", "neither a .csv nor a folder"),
        ("a.tif --out old.csv --cells old.csv", "old.csv is an input"),
        ("a.tif b.tif --out t.csv --cells old.csv", "several positions (a, b)"),
        ("a.tif --out old.csv --diameter 20 --channel GFP", "no channel 'GFP'"),
        ("a.tif --out old.csv --diameter 20 --video t.gif", "end its name with .mp4"),
        pytest.param(
            "a.tif --out old.csv --diameter 20 --method DEFAULT",
            "use default, he2017",
            marks=pytest.mark.torch,
        ),
        ("a.tif --out old.csv --diameter 20 --masks m.png", "end its name with .tif"),
        ("a.tif --out t.csv --diameter 20 --masks a.tif", "a.tif is an input"),
        ("a.tif --out t.csv --segmentation b.tif --masks b.tif", "b.tif is an input"),
        ("a.tif c.tif --out t.csv --segmentation b.tif", "labels for each position (a, c)"),
    ],
)
def test_a_mistake_is_named_and_costs_no_file(movies, arguments, message):
    Path("old.csv").write_text("x,y\n40,40\n")
    assert message in track(*arguments.split(), fails=True)
    assert Path("old.csv").read_text() == "x,y\n40,40\n"
    assert sorted(os.listdir()) == [*movies, "old.csv"]  # noqa: PTH208


def test_a_label_given_again_corrects_its_track_from_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("a.tif", [draw([60 + 60j, 180 + 120j], seed) for seed in range(6)])
    Path("marks.csv").write_text("label,frame,x,y,width\nmine,0,60,60,20\nmine,3,180,120,20")
    track("a.tif", "--cells", "marks.csv", "--out", "t.csv")
    mine = [row for row in rows("t.csv") if row["label"] == "mine"]
    assert [float(row["x"]) for row in mine] == pytest.approx([60] * 3 + [180] * 3, abs=3)
    assert len({row["cell"] for row in mine}) == 1


def test_positions_share_a_table_and_no_cell_number(movies, scenes):
    tifffile.imwrite("plate.tif", np.stack([scene.images for scene in scenes[:2]]))
    track("plate.tif", "--axes", "PTYX", "--out", "plate.csv", *ALL)
    track("b.tif", "--out", "b.csv", *ALL)
    first, second = ([r for r in rows("plate.csv") if r["stream"] == s] for s in ("Pos0", "Pos1"))
    assert first
    assert not {r["cell"] for r in first} & {r["cell"] for r in second}
    assert sorted((r["frame"], r["x"]) for r in second) == sorted(
        (r["frame"], r["x"]) for r in rows("b.csv")
    )


@pytest.mark.parametrize(
    "arguments, files",
    [
        ("a.tif --out t.csv", {"m.tif": ("t.csv", "default")}),
        ("a.tif b.tif --out t.csv", {"m-a.tif": ("t.csv", "a"), "m-b.tif": ("t.csv", "b")}),
        ("a.tif b.tif --out t", {"m-b.tif": ("t/b.csv", "default")}),
    ],
)
def test_masks_hold_the_ids_of_the_table(movies, arguments, files):
    track(*arguments.split(), *ALL, "--masks", "m.tif")
    for name, (table, stream) in files.items():
        masks = tifffile.imread(name)
        assert masks.shape == (8, 96, 96)
        seen = [r for r in rows(table) if r["stream"] == stream and r["state"] != "lost"]
        drawn = {(frame, cell) for frame in range(8) for cell in np.unique(masks[frame])[1:]}
        assert drawn == {(int(r["frame"]), int(r["cell"])) for r in seen} != set()


def test_masks_are_added_to_a_finished_batch_without_tracking(movies):
    track("a.tif", "b.tif", "--out", "t.csv", *ALL)
    assert "0 to track" in track("a.tif", "b.tif", "--out", "t.csv", *ALL, "--masks", "m.tif")
    assert tifffile.imread("m-b.tif").any()


def test_marks_name_their_movies(movies):
    Path("marks.csv").write_text("stream,label,x,y,width\na,one,40,40,20\nc,one,50,50,20\n")
    track(*movies, "--cells", "marks.csv", "--out", "tables", "--jobs", 1)
    assert sorted(path.name for path in Path("tables").glob("*.csv")) == ["a.csv", "c.csv"]
    assert rows("tables/c.csv")[0]["label"] == "one"


def test_a_bad_movie_stops_no_other_and_a_second_run_does_only_what_is_left(movies):
    whole = Path("b.tif").read_bytes()
    Path("b.tif").write_bytes(whole[:99])
    said = track(*movies, "--out", "tables", *ALL, fails=True)
    assert "b.tif is not a complete TIFF" in said
    written = Path("tables/a.csv").stat().st_mtime_ns
    Path("b.tif").write_bytes(whole)
    assert "Skipping 2 finished earlier; 1 to track" in track(*movies, "--out", "tables", *ALL)
    assert Path("tables/a.csv").stat().st_mtime_ns == written
    track("b.tif", "--out", "alone.csv", *ALL)
    assert rows("tables/b.csv") == rows("alone.csv")
    assert "Skipping" not in track(*movies, "--out", "tables", *ALL, "--diameter", 21)


def test_local_cores_give_the_serial_result(movies):
    track(*movies, "--out", "serial.csv", *ALL)
    track(*movies, "--out", "cores.csv", *ALL, "--jobs", 2)
    assert {row["stream"] for row in rows("cores.csv")} == {"a", "b", "c"}
    assert Path("cores.csv").read_bytes() == Path("serial.csv").read_bytes()
    assert not multiprocessing.active_children()


def test_tracking_keeps_libraries_to_the_threads_asked_for(movies):
    limit_threads(2)
    track("a.tif", "--out", "t.csv", *ALL)
    assert {cv2.getNumThreads(), *(pool["num_threads"] for pool in threadpool_info())} == {1}


def test_a_process_that_crashes_costs_only_its_own_job():
    jobs = [SimpleNamespace(run=run) for run in (partial(os._exit, 1), partial(bytes, 2))]
    outcomes = {outcome for _, outcome in run_on_cores(jobs, 1)}
    assert outcomes == {"its process was killed or crashed", b"\0\0"}


def test_a_cluster_that_loses_a_worker_gives_the_serial_result(movies):
    from distributed import LocalCluster

    track(*movies, "--out", "serial.csv", *ALL)
    with ThreadPoolExecutor(1) as command, ExitStack() as stack:
        cluster = stack.enter_context(
            LocalCluster(
                n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50
            )
        )
        workers = {}
        for name in "12":
            start = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
            options = f"--name w{name} --nthreads 1 --no-nanny --no-dashboard --host 127.0.0.1"
            worker = stack.enter_context(
                subprocess.Popen(start + options.split(), stderr=subprocess.DEVNULL)
            )
            stack.callback(worker.kill)
            workers[f"w{name}"] = worker
        cluster.wait_for_workers(2, timeout=120)
        tracking = command.submit(
            track, *movies, "--out", "dask.csv", *ALL, "--scheduler", cluster.scheduler_address
        )
        busy = wait_until(
            lambda: [w.name for w in list(cluster.scheduler.workers.values()) if w.processing]
        )
        workers[busy[0]].kill()
        tracking.result(timeout=120)
        assert len(cluster.scheduler.workers) == 1
    assert Path("dask.csv").read_bytes() == Path("serial.csv").read_bytes()


@pytest.mark.parametrize("arguments", ["a.tif --out t.csv", "a.tif b.tif --out both --jobs 1"])
def test_a_measured_diameter_is_told(movies, arguments):
    said = track(*arguments.split(), "--diameter", "auto")
    assert float(said.partition("Cells measure ")[2].split()[0]) == pytest.approx(20, rel=0.3)


def test_another_program_s_labels_are_tracked_without_a_diameter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    centres = [np.array([60 + 60j, 180 + 120j]) + 2 * frame for frame in range(6)]
    tifffile.imwrite("a.tif", np.stack([draw(its, seed) for seed, its in enumerate(centres)]))
    labels = np.zeros((6, 192, 256), np.int32)
    for frame, its in enumerate(centres):
        for at, number in zip(its, (70_000 + frame, 9 - frame), strict=True):
            cv2.circle(labels[frame], (int(at.real), int(at.imag)), 7, number, -1)
    tifffile.imwrite("labels.tif", labels)
    track("a.tif", "--segmentation", "labels.tif", "--out", "t.csv", "--masks", "m.tif")
    masks = tifffile.imread("m.tif")
    assert len(rows("t.csv")) == 12
    assert len(np.unique(masks)) == 3
    assert np.count_nonzero((masks > 0) != (labels > 0)) < 0.1 * np.count_nonzero(labels)
