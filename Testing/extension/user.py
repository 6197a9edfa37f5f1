"""What a user does at the panel, and what they can see of the scene."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import slicer
from host import dialogs
from host.application import PATIENCE_S
from host.pythonqt import unwrap
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

CHECKOUT = Path(__file__).parents[2]


class User:
    def __init__(self, host):
        self.host = host

    @property
    def ui(self):
        return self.host.widget.ui

    @property
    def logic(self):
        return self.host.widget.logic

    def add(self, image, name="T2"):
        """Put an image in the scene, as Slicer's own loaders would, and choose it."""
        from AtlasReplayLib.worker.images import to_volume  # loads SimpleITK

        volume = to_volume(image)
        node = slicer.util.addVolumeFromArray(volume["voxels"], volume["ijk_to_ras"], name)
        self.ui.volumeSelector.setCurrentNode(node)
        return node

    def click(self, name, *answers):
        """Click a button, and answer the dialogs that follow."""
        button = unwrap(getattr(self.ui, name))
        assert button.isVisible() and button.isEnabled(), f"{name} cannot be clicked"
        self.host.wait_until(lambda: not button.rect().isEmpty())  # a section that has just opened is not yet laid out
        dialogs.answers.extend(answers)
        QTest.mouseClick(button, Qt.LeftButton)

    def expand(self, section):
        getattr(self.ui, section).collapsed = False

    def click_prototype(self, row):
        scores = unwrap(self.ui.scoresList)
        QTest.mouseClick(scores.viewport(), Qt.LeftButton, pos=scores.visualItemRect(scores.item(row)).center())

    def choose(self, text):
        box = self.ui.selectionComboBox
        self.host.wait_until(lambda: box.findText(text, Qt.MatchContains) >= 0)
        box.currentIndex = box.findText(text, Qt.MatchContains)

    def segment(self):
        self.click("segmentButton")
        return self.finish()

    def export(self, format_name, path):
        dialogs.answers.append(path)
        (action,) = (each for each in unwrap(self.ui.exportButton).menu().actions() if format_name in each.text())
        action.trigger()
        self.finish()

    def finish(self):
        """Wait until the panel is at rest, and return the segmentation node that it shows."""
        self.host.application.processEvents()
        self.host.wait_until(lambda: not (self.ui.cancelButton.visible or self._measuring() or dialogs.answers))
        result = self.logic.resultOf(self.ui.volumeSelector.currentNode())
        return result and result.node

    def shown_volume_ml(self):
        self.finish()
        return float(self.ui.volumeLabel.text.split()[0])

    def _measuring(self):
        return self.ui.resultSection.visible and self.ui.volumeLabel.text == "..."


def labels_of(segmentation, volume):
    """Read the segments with Slicer's own export, which honours every transform. The first segment is label 1."""
    ids = segmentation.GetSegmentation().GetSegmentIDs()
    masks = [slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, each, volume) > 0 for each in ids]
    return sum(label * mask for label, mask in enumerate(masks, 1)).astype(np.uint8)


def erase_top_half(segmentation, volume):
    """Edit as Segment Editor's tools do, and return the labels that remain."""
    labels = labels_of(segmentation, volume)
    labels[int(np.median(np.nonzero(labels)[0])) :] = 0
    first = segmentation.GetSegmentation().GetNthSegmentID(0)
    slicer.util.updateSegmentBinaryLabelmapFromArray((labels == 1).astype(np.uint8), segmentation, first, volume)
    return labels


def nodes(class_name):
    return slicer.util.getNodesByClass(f"vtkMRML{class_name}Node")


def workers():
    """Return the running workers that this process has started, without their launchers."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            command = process.cmdline()
            if command and command[-1].endswith("worker/__main__.py") and "PythonSlicer" not in command[1]:
                found.append(process)
    return found


def have_ended(pids):
    def runs(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    return not any(map(runs, pids))


def run_without_window(script, *arguments, **options):
    command = [sys.executable, "-m", "host", *map(str, (script, *arguments))]
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "Testing")}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE_S, **options)
