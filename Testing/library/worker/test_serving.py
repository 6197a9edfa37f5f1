"""The worker as Slicer starts it: a child process, spoken to over real pipes."""

import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from library.hospital_files import ODD_NAME, assert_same_image, small_scan, voxels_of
from library.masks import segmented
from library.processes import TIMEOUT_S

from AtlasReplayLib.files import PARTIAL_PREFIX
from AtlasReplayLib.imaging.reading import read_image
from AtlasReplayLib.imaging.writing import write_image
from AtlasReplayLib.progress import silent
from AtlasReplayLib.worker import serving
from AtlasReplayLib.worker.jobs import JOBS
from AtlasReplayLib.worker.messages import Decoder, ModelChoice, encode
from AtlasReplayLib.worker.volumes import to_scan

SHIPPED = ModelChoice(device="cpu")
WITH_TEST_JOBS = """
import os, sys, time
from pathlib import Path
from AtlasReplayLib.files import write_file
from AtlasReplayLib.worker import jobs, serving

def echo(progress, value):
    os.write(1, b"noise from a C library")
    return value

def write_for_ever(progress, path):
    def slow_disk(descriptor):
        progress("Writing", 0, 1)
        while True:
            time.sleep(0.01)

    os.fsync = slow_disk
    write_file(Path(path), b"half")

jobs.JOBS.update(echo=echo, write_for_ever=write_for_ever)
serving.GRACE_S = 60
serving.serve()
"""
# What a process inherits when a shell has started its parent in the background.
IGNORING_INTERRUPTS = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


class Worker:
    def __init__(self, process):
        self.process = process
        decoder = Decoder()
        self.replies = (reply for chunk in iter(process.stdout.read1, b"") for reply in decoder.feed(chunk))

    def send(self, job, **fields):
        self.process.stdin.write(encode({"job": job, **fields}))
        self.process.stdin.flush()

    def call(self, job, **fields):
        self.send(job, **fields)
        reply = next(reply for reply in self.replies if reply.keys() & {"done", "failed"})
        assert "failed" not in reply
        return reply["done"]

    def close(self):
        self.process.stdin.close()
        return self.process.wait(TIMEOUT_S)


@pytest.fixture
def start():
    with ExitStack() as cleanup:

        def started(*arguments):
            command = [sys.executable, "-X", "utf8", *(arguments or [Path(serving.__file__).with_name("__main__.py")])]
            process = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            watchdog = threading.Timer(TIMEOUT_S, process.kill)
            watchdog.start()
            cleanup.callback(watchdog.cancel)
            cleanup.callback(process.kill)
            return Worker(process)

        yield started


def test_bytes_that_text_mode_would_change_survive_both_ways(start):
    sent = np.frombuffer((b"\r\n\x1a\n\r\x00\x1eAtlasReplay " + bytes(range(256))) * 10_000, np.uint8)
    worker = start("-c", WITH_TEST_JOBS)
    for _ in range(2):
        received = worker.call("echo", value={"array": sent, "text": f"{ODD_NAME}\r\n"})
        np.testing.assert_array_equal(received["array"], sent)
        assert received["text"] == f"{ODD_NAME}\r\n"
    assert worker.close() == 0


def test_a_scan_in_an_oddly_named_folder_is_read_segmented_and_exported(start, tmp_path, a_demo, a_model):
    folder = tmp_path / ODD_NAME
    folder.mkdir()
    write_image(a_demo[0], folder / f"{ODD_NAME}.nrrd")
    worker = start()
    scan = worker.call("read", source={"path": str(folder / f"{ODD_NAME}.nrrd")})
    assert scan["name"] == ODD_NAME
    assert_same_image(to_scan(scan["volume"]).image, a_demo[0])

    result = worker.call("segment", volume=scan["volume"], model=SHIPPED, options={})
    expected = a_model.segment(a_demo[0]).mask
    assert result["record"]["verdict"] == "ok"
    assert result["segmentation"].gland.inside.sum() == voxels_of(expected).sum()

    target = folder / f"{ODD_NAME}.seg.nrrd"
    worker.call("export", **result, volume=scan["volume"], model=SHIPPED, path=str(target))
    assert_same_image(read_image(target), expected)
    assert worker.close() == 0


def test_a_refusal_keeps_its_letters_and_the_worker_goes_on(start, tmp_path):
    write_image(small_scan(), tmp_path / "scan.nii")
    worker = start()
    worker.send("read", source={"path": str(tmp_path / f"{ODD_NAME}.nii")})
    assert ODD_NAME in next(str(reply["failed"]) for reply in worker.replies if "failed" in reply)
    scan = worker.call("read", source={"path": str(tmp_path / "scan.nii")})
    np.testing.assert_array_equal(scan["volume"].voxels, sitk.GetArrayFromImage(small_scan()))


@pytest.mark.parametrize("preamble", ["", IGNORING_INTERRUPTS], ids=["foreground", "background"])
def test_closing_the_input_ends_a_job_and_leaves_no_partial_file(start, tmp_path, preamble):
    (tmp_path / "mask.nii").write_text("old")
    worker = start("-c", preamble + WITH_TEST_JOBS)
    worker.send("write_for_ever", path=str(tmp_path / "mask.nii"))
    assert next(worker.replies)["stage"] == "Writing"
    assert list(tmp_path.glob(f"{PARTIAL_PREFIX}*"))
    assert worker.close() == 0
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mask.nii": "old"}


def test_a_worker_whose_reader_is_gone_ends_quietly(start, capfd):
    worker = start()
    worker.process.stdout.close()
    worker.send("demo")
    assert worker.process.wait(TIMEOUT_S) == 0
    assert "Traceback" not in capfd.readouterr().err


def test_the_panel_is_given_figures_that_round_as_the_sentence_does():
    cube = sitk.Image([10, 10, 10], sitk.sitkUInt8) + 1
    cube.SetSpacing((4.45549, 5, 2))  # 44.55 mL to two decimals, which would round down
    measured = JOBS["measure"](silent, segmentation=segmented(cube), psa=None)
    assert f"volume {measured['exact']['volume_ml']:.1f} mL" in measured["sentence"]
    assert "44.6 mL" in measured["sentence"]
