"""The real pycromanager client, against a stand-in for Java that dies, stalls and returns."""

import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from cytoloop.virtual import VirtualMicroscope, VirtualStage
from cytoloop_client.commands import main
from cytoloop_client.commands.doctor import compare_interfaces
from cytoloop_client.micromanager import Microscope, RemoteMicroscope
from cytoloop_client.micromanager import bridge as bridging
from cytoloop_client.micromanager.tags import read_header
from cytoloop_models.simulator import Recipe, Specimen
from support.cores import demo_core, virtual_core
from support.java_bridge import JavaBridge
from support.waiting import wait_until

pytestmark = pytest.mark.timeout(600)  # each starts several processes in turn


@pytest.fixture
def bridge():
    with closing(JavaBridge(demo_core())) as bridge:
        yield bridge
    bridge.core.stopSequenceAcquisition()


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def restart_live(bridge, **properties):
    """A peek that was already on its way, which nothing could prevent, is let through first."""
    core = bridge.core
    core.stopSequenceAcquisition()
    calls = bridge.calls.total()
    wait_until(lambda: bridge.calls.total() >= calls + 2, timeout=60)
    for name, value in properties.items():
        core.setProperty("Camera", name, value)
    core.startContinuousSequenceAcquisition(0)


def test_the_daemon_reads_live_mode_whatever_micro_manager_does(bridge, start_daemon):
    core = bridge.core
    bridge.close()
    daemon = start_daemon("--source", "micro-manager", "--micro-manager-port", bridge.port)

    with daemon.client() as client:

        def says(words):
            return wait_until(lambda: words in client.status().source_detail, timeout=60)

        def next_frames(count):
            goal = client.status().frames + count
            wait_until(lambda: client.status().frames >= goal, timeout=60)
            return client.latest()

        says(f"does not answer on port {bridge.port}")
        bridge.start()
        says("Live mode is off")
        core.setXYPosition(30, -20)
        core.waitForSystem()
        restart_live(bridge)
        frame = next_frames(3)
        assert (frame.stage_x, frame.stage_y) == pytest.approx((30, -20), abs=0.1)
        assert frame.pixel_size == core.getPixelSizeUm()
        # Or a calibration would not hold for the hooks.
        assert frame.optics == read_header(Microscope(core).settings()).optics
        core.deletePixelSizeConfig(core.getCurrentPixelSizeConfig())
        core.setStateLabel("Objective", "Nikon 40X Plan Fluor ELWD")
        wait_until(lambda: "40X" in client.latest().optics)
        for binning in (4, 1, 2, 1):
            restart_live(bridge, Binning=binning)
            next_frames(1)
        assert not bridge.overreads

        held = len(bridge.objects)
        for pixel_type in ("8bit", "32bit", "32bitRGB", "64bitRGB", "16bit"):
            restart_live(bridge, PixelType=pixel_type)
            assert next_frames(4).shape == (64, 64)
        assert client.status().rejected == 0
        assert len(bridge.objects) <= held + 1

        bridge.acquiring = True
        says("running an acquisition")
        bridge.acquiring, bridge.stalled = False, True
        says("has not answered")
        bridge.close()
        bridge.stalled = False
        bridge.start()
        assert next_frames(3).frame > frame.frame
    assert not {"snapImage", "setXYPosition", "waitForDevice"} & bridge.calls.keys()


def test_a_stalled_move_fails_in_time_and_is_not_sent_again(bridge, monkeypatch):
    def clock():
        """It jumps past the deadline once the move has arrived, however long that takes."""
        return time.monotonic() + 41 * bool(bridge.stalled and bridge.unanswered)

    monkeypatch.setattr(bridging, "time", SimpleNamespace(monotonic=clock))
    bridge.has_window = False
    with RemoteMicroscope(bridge.port, deadline=40) as stage:
        stage.move_to(np.float32(3), np.int64(6))
        wait_until(lambda: stage.position() == pytest.approx((3, 6), abs=0.1))
        bridge.stalled = True
        with pytest.raises(ValueError, match="has not answered for 40 s"):
            stage.move_to(9, 9)
        bridge.stalled = False
        wait_until(lambda: stage.position() == pytest.approx((9, 9), abs=0.1))
    assert bridge.calls["setXYPosition"] == 2


def test_a_child_that_hangs_as_it_starts_is_given_up(bridge, monkeypatch, tmp_path):
    (tmp_path / "hanging.py").write_text("import time; time.sleep(600)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bridging, "CHILD", "hanging")
    monkeypatch.setattr(bridging, "START_DEADLINE", 0.3)
    with pytest.raises(ValueError, match=r"has not started for 0\.3 s"):
        RemoteMicroscope(bridge.port)


def test_a_stalled_child_ends_with_its_parent(bridge):
    command = [sys.executable, "-m", bridging.CHILD, str(bridge.port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            assert any(b"attached" in line for line in child.stdout)
            bridge.stalled = True
            child.stdin.write(b'["position"]\n')
            child.stdin.flush()
            child.stdout.close()  # as the parent's death does
            assert child.wait(60) == 0
        finally:
            child.kill()


def test_the_stage_is_not_moved_during_the_windows_acquisition(bridge):
    with RemoteMicroscope(bridge.port) as stage:
        stage.position()
        bridge.acquiring = True
        with pytest.raises(ValueError, match="running an acquisition"):
            stage.move_to(5, 5)
    assert not bridge.calls["setXYPosition"]


def test_an_absent_micro_manager_is_explained(bridge):
    bridge.close()
    result = run("calibrate", "--stage", f"micro-manager:{bridge.port}")
    assert result.exit_code == 1
    assert all(hint in result.output for hint in (str(bridge.port), "pycro-manager server", "WSL"))


def test_differing_device_interfaces_are_both_shown():
    verdict, sentence = compare_interfaces("Device API version 71, Module API 10", "12.5.1.75.0")
    assert verdict == "note"
    assert "interface 71 and pymmcore has 75" in sentence


def test_a_rigs_first_run(start_daemon, tmp_path):
    dish = Specimen(Recipe(cells=24, world=(300, 300), speed=0))
    stage = VirtualStage(delay=0.01, speed=5000, backlash=0.5)
    virtual = VirtualMicroscope(dish, stage, shape=(144, 160), angle=120, exposure=0.06)
    virtual.pace, core, log = 0, virtual_core(virtual), tmp_path / "moves.log"
    core.startContinuousSequenceAcquisition(0)
    with closing(JavaBridge(core)) as bridge:
        daemon = start_daemon("--source", "micro-manager", "--micro-manager-port", bridge.port)
        rig = "--stage", f"micro-manager:{bridge.port}", "--control", daemon.control
        with daemon.client() as client:
            wait_until(lambda: client.status().frames, timeout=60)
            assert "run `cytoloop calibrate`" in run("follow", "a", *rig).output
            assert "turned 1" in run("calibrate", *rig).output
            matrix = client.calibration().matrix
            assert np.allclose(matrix, virtual.true_calibration().matrix, atol=0.02)
            checkup = run("doctor", *rig)
            assert checkup.exit_code == 0, checkup.output

            cell = virtual.cells_by_distance()[2]
            client.mark(virtual.locate(cell, "a"))
            command = ["follow", "a", *rig, "--log", log, "--metrics", "127.0.0.1:0"]
            with subprocess.Popen([sys.executable, "-m", "cytoloop", *command]) as follower:
                try:
                    wait_until(lambda: abs(client.latest().cells[0].x - 79.5) < 3, timeout=60)
                    wait_until(lambda: virtual.cells_by_distance()[0] is cell)
                    core.setPixelSizeUm("virtual", 0.25)
                    assert follower.wait(60) == 1
                finally:
                    follower.kill()
    core.stopSequenceAcquisition()
    assert "move to" in log.read_text()
    assert "stopped: the objective, camera or binning has changed" in log.read_text()
