import os
import re
import tempfile
from importlib.metadata import version

import pytest
import slicer
from extension.user import CHECKOUT, have_ended, nodes, run_without_window, workers

from AtlasReplayLib import AtlasReplayError, __version__


def running_workers(host):
    host.wait_until(workers)
    return workers()


def test_the_worker_stays_warm_between_runs(a_user, a_segmentation):
    before = workers()

    a_user.segment()

    assert len(before) == 1
    assert workers() == before


def test_views_respond_while_the_worker_is_busy(a_user, a_segmentation):
    host, (worker,) = a_user.host, workers()
    before = host.views.render("Red")
    worker.suspend()
    try:
        a_user.click("segmentButton")
        host.application.processEvents()
        red = slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed")
        red.SetSliceOffset(red.GetSliceOffset() + 9)

        assert (host.views.render("Red") != before).any()
        assert a_user.ui.progressBar.visible and not a_user.ui.segmentButton.enabled
    finally:
        worker.resume()
    assert a_user.finish() is a_segmentation


@pytest.mark.parametrize("interruption", ["cancel", "close the scene", "quit"])
def test_nothing_is_left_after_an_interrupted_run(a_user, a_volume, interruption, tmp_path, monkeypatch):
    host = a_user.host
    a_user.logic.close()
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    a_user.click("segmentButton")
    host.wait_until(lambda: a_user.ui.statusLabel.text == "Loading the model")
    started = [worker.pid for worker in running_workers(host)]

    if interruption == "cancel":
        a_user.click("cancelButton")
    elif interruption == "close the scene":
        slicer.mrmlScene.Clear(0)
    else:
        host.close_panel()
    host.wait_until(lambda: have_ended(started))
    host.application.processEvents()

    assert (workers(), nodes("Segmentation"), list(tmp_path.iterdir())) == ([], [], [])
    monkeypatch.undo()
    if interruption == "quit":
        host.open_panel()
    assert a_user.ui.segmentButton.enabled


def test_a_death_is_explained_and_the_next_click_starts_a_new_worker(a_user, a_volume):
    a_user.click("segmentButton")
    for worker in running_workers(a_user.host):
        worker.kill()

    assert a_user.finish() is None
    assert re.search(r"ended unexpectedly \(status 1\b", a_user.ui.statusLabel.text)
    assert a_user.segment()
    assert not a_user.ui.statusLabel.visible


def test_a_failing_gpu_is_named_and_the_cpu_finishes(a_user, a_volume, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import torch\ntorch.cuda.is_available = lambda: True\nprint('noise')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    a_user.logic.close()

    assert a_user.segment()

    assert a_user.ui.computedLabel.text.startswith("on the CPU")
    assert "because CUDA failed" in a_user.ui.notesLabel.text
    a_user.logic.close()


def test_a_missing_interpreter_is_named(a_host, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(AtlasReplayError, match="Could not start PythonSlicer"):
        a_host.module.AtlasReplayLogic().loadDemoScan()


def test_a_logic_that_a_script_drops_ends_its_worker(a_host):
    a_host.select_module(None)  # or the panel would warm up a worker for the new volume
    before, logic = workers(), a_host.module.AtlasReplayLogic()
    logic.loadDemoScan()
    (own,) = (worker for worker in workers() if worker not in before)

    del logic

    a_host.wait_until(lambda: have_ended([own.pid]))
    assert own not in workers()


def test_slicers_process_stays_light_and_its_crash_ends_the_worker(a_host, tmp_path):
    script = tmp_path / "session.py"
    script.write_text(
        """
import os, sys
from extension.user import User, workers
from host.application import Host
host = Host.running
host.load_module()
user = User(host)
host.open_panel()
user.logic.loadDemoScan()
assert user.segment()
print(*[name for name in ("torch", "SimpleITK", "scipy", "pydicom", "PIL") if name in sys.modules])
print(workers()[0].pid, flush=True)
os._exit(0)
"""
    )

    finished = run_without_window(script)

    assert finished.returncode == 0, finished.stderr
    heavy_modules, pid = finished.stdout.splitlines()
    assert heavy_modules == ""
    a_host.wait_until(lambda: have_ended([int(pid)]))


def test_the_worker_gives_its_memory_back_outside_the_module(a_user, a_segmentation, monkeypatch):
    monkeypatch.setattr("AtlasReplaySlicer.panel.panel.RELEASE_AFTER_MS", 1)
    (worker,) = workers()
    a_user.click("segmentButton")

    a_user.host.select_module("Data")

    a_user.host.wait_until(lambda: have_ended([worker.pid]))
    assert a_user.ui.statusLabel.text == ""  # its job was not cancelled
    a_user.host.select_module("AtlasReplay")
    assert a_user.segment() is a_segmentation


def test_the_log_names_versions_device_and_failures_and_no_patient(a_user, a_demo, tmp_path):
    (damaged := tmp_path / "Zephyrine Quux.nii.gz").write_text("Quux")
    a_user.add(a_demo[0], "Zephyrine Quux")
    a_user.segment()
    a_user.click("loadFileButton", damaged)
    a_user.finish()
    assert "Quux" in a_user.ui.statusLabel.text
    a_user.expand("troubleshootingSection")

    a_user.click("copyLogButton")

    log = slicer.app.clipboard().text()
    assert log == a_user.ui.logTextEdit.plainText
    for expected in (f"AtlasReplay {__version__}", f"torch {version('torch')}", "on cpu", "read: failed", "nifti.py"):
        assert expected in log
    assert "Quux" not in log and tmp_path.name not in log and str(CHECKOUT) not in log
