"""The panel's waits in the test host, in multiples of the library's time to segment the same scan.

PYTHONPATH=Testing python -m benchmarks.panel SCAN...
"""

import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
import slicer
from benchmarks.timing import command, print_table, seconds
from extension.user import User, labels_of, load_outside
from host.application import Host
from library.masks import like, outline_mm
from PySide6.QtCore import Qt, QTimer

from AtlasReplayLib import Model, read_scan, run_batch
from AtlasReplayLib.imaging.writing import write_image

REPEATS = 5


def time_click(user):
    """Return the seconds until the overlay is in the scene, and the longest gap between timer ticks until all rests."""
    volume, ticks = user.ui.volumeSelector.currentNode(), [time.perf_counter()]
    timer = QTimer(interval=2, timerType=Qt.PreciseTimer, timeout=lambda: ticks.append(time.perf_counter()))
    timer.start()
    user.click("segmentButton")
    user.host.wait_until(lambda: not user.ui.cancelButton.visible)
    overlay_s = time.perf_counter() - ticks[0]
    node = user.finish()
    user.host.wait_until(lambda: node.GetSegmentation().ContainsRepresentation("Closed surface"))
    timer.stop()
    assert user.logic.resultOf(volume).node is node
    slicer.mrmlScene.RemoveNode(node)
    return overlay_s, max(later - earlier for earlier, later in pairwise([*ticks, time.perf_counter()]))


def time_features(user, image, folder):
    """Return the seconds from each action until the panel is at rest."""
    ui, times = user.ui, {}
    ui.zonesCheckBox.checked = True
    times["Segment with zones"] = seconds(user.segment)
    border_mm = outline_mm(like(image, labels_of(user.finish(), ui.volumeSelector.currentNode())))
    user.press("C")
    clicks = iter(border_mm[border_mm.argmax(axis=0)] + 3 * np.eye(3))
    times["A border point"] = seconds(lambda: user.click_in_view(next(clicks)))
    user.press("C")
    times["Sectors"] = seconds(lambda: (user.expand("findingsSection"), user.finish()), 1)
    for name, ending in (("NIfTI", ".nii.gz"), ("Report", ".pdf")):
        paths = (Path(tempfile.mkdtemp(dir=folder), f"a{ending}") for _ in range(3))
        times[f"Export `{ending}`"] = seconds(lambda name=name, paths=paths: user.export(name, next(paths)))
    ui.zonesCheckBox.checked, ui.findingsSection.collapsed = False, True
    return times


def time_review(user, image, model, folder):
    """Return the seconds from accepting a case to the next one."""
    for index in range(4):
        write_image(image, folder / "in" / f"{index}.nii.gz")
    run_batch(folder / "in", folder / "out", model=model)
    user.expand("reviewSection")
    user.click("openWorklistButton", folder / "out")
    user.finish()
    return seconds(lambda: (user.press("A"), user.finish()))


def main():
    model, scans, columns = Model.load(), list(map(read_scan, sys.argv[1:])), {}
    with tempfile.TemporaryDirectory() as temporary:
        host, folder = Host(Path(temporary)), Path(temporary)
        host.load_module()
        load_outside(scans[0], "T2")
        command_s = seconds(lambda: command("segment", sys.argv[1], "-o", folder / "mask.nii.gz"))
        entry_s = seconds(host.open_panel, 1) + time_click(user := User(host))[0]
        for scan in scans:
            user.add(scan)
            runs = [(model.segment(scan).seconds, *time_click(user)) for _ in range(REPEATS)]
            library_s, click_s, _ = map(median, zip(*runs, strict=True))
            times = {"Click to overlay": click_s, **time_features(user, scan, folder)}
            times["Accept, to the next case"] = time_review(user, scan, model, Path(tempfile.mkdtemp(dir=folder)))
            cells = {name: f"{time / library_s:.2f}" for name, time in times.items()}
            cells["Longest block while segmenting"] = f"{1000 * max(run[2] for run in runs):.0f} ms"
            columns[" x ".join(map(str, scan.GetSize()))] = cells
        host.close_panel()
    print_table("In the panel", columns)
    print(f"From entering the module to the first overlay: {entry_s / command_s:.2f} times a whole command")


if __name__ == "__main__":
    main()
