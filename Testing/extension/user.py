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
from vtk.util.numpy_support import numpy_to_vtk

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
        """Load an image outside the panel, and choose it."""
        node = load_outside(image, name)
        self.ui.volumeSelector.setCurrentNode(node)
        return node

    def paint(self, segment_id, inside):
        """Paint (k, j, i) booleans with Segment Editor's own logic and settings."""
        editor, logic = self.host.editor.node, slicer.vtkSlicerSegmentEditorLogic()
        editor.SetSelectedSegmentID(segment_id)
        logic.SetMRMLScene(slicer.mrmlScene)
        logic.SetSegmentEditorNode(editor)
        brush = slicer.vtkSlicerSegmentationsModuleLogic.CreateOrientedImageDataFromVolumeNode(
            editor.GetSourceVolumeNode()
        )
        brush.UnRegister(None)
        brush.GetPointData().SetScalars(numpy_to_vtk(inside.astype(np.uint8).ravel(), deep=True))
        logic.ModifySegmentByLabelmap(editor.GetSegmentationNode(), segment_id, brush, logic.ModificationModeAdd, 0, 0)
        logic.SetMRMLScene(None)
        self.host.application.processEvents()

    def click(self, name, *answers):
        """Click a button, and answer the dialogs that follow."""
        button = getattr(self.ui, name)
        assert button.visible and button.enabled, f"{name} cannot be clicked"
        self.host.wait_until(lambda: not button.rect.isEmpty())  # a section that has just opened is not yet laid out
        dialogs.answers.extend(answers)
        self.host.mouse_click(button, button.rect.center())

    def expand(self, section):
        getattr(self.ui, section).collapsed = False

    def click_prototype(self, row):
        self.expand("scoresSection")
        self.host.application.processEvents()
        scores = self.ui.scoresList
        self.host.mouse_click(scores.viewport(), scores.visualItemRect(scores.item(row)).center())

    def choose(self, text):
        box = self.ui.selectionComboBox
        self.host.wait_until(lambda: [row for row in range(box.count) if text in box.itemText(row)])
        box.currentIndex = next(row for row in range(box.count) if text in box.itemText(row))

    def press(self, key):
        self.host.press_key(self.ui.segmentButton, key)

    def click_in_view(self, lps_mm):
        """Place a point, as the markups' displayable manager does for a click."""
        assert nodes("Interaction")[0].GetCurrentInteractionMode() == slicer.vtkMRMLInteractionNode.Place
        node = slicer.mrmlScene.GetNodeByID(nodes("Selection")[0].GetActivePlaceNodeID())
        node.AddControlPointWorld(*np.multiply(lps_mm, (-1, -1, 1)))
        self.finish()
        return node

    def segment(self):
        self.click("segmentButton")
        return self.finish()

    def export(self, format_name, path):
        dialogs.answers.append(path)
        (action,) = (each for each in self.ui.exportButton.menu().actions() if format_name in each.text)
        action.trigger()
        self.finish()

    def finish(self):
        """Wait until the panel is at rest, and return the segmentation node that it shows."""
        self.host.application.processEvents()
        for _ in range(2):  # a job may start from a timer that the last one set
            self.host.wait_until(lambda: not (self.ui.cancelButton.visible or self._working() or dialogs.answers))
            self.host.application.processEvents()
        result = self.logic.resultOf(self.ui.volumeSelector.currentNode())
        return result and result.node

    def shown_volume_ml(self):
        self.finish()
        return float(self.ui.volumeLabel.text.split()[0])

    def _working(self):
        panel, is_measuring = (
            self.host.widget.panel,
            self.ui.resultSection.visible and self.ui.volumeLabel.text == "...",
        )
        return is_measuring or panel.correcting.busy or panel.findings.isPending or panel.worklist.child.busy


def load_outside(image, name):
    """Put an image in the scene and in the views, as Slicer's own loaders do."""
    from AtlasReplayLib.worker.volumes import to_volume  # loads SimpleITK

    volume = to_volume(image)
    node = slicer.util.addVolumeFromArray(volume.voxels, volume.geometry.ijk_to_ras, name)
    slicer.util.setSliceViewerLayers(background=node, fit=True)
    return node


def volumes_in_views():
    return {slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID()) for layers in nodes("SliceComposite")}


def voxels_in(segmentation, segment_id, volume):
    return slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, segment_id, volume) > 0


def labels_of(segmentation, volume):
    """Read the segments with Slicer's own export, which honours every transform. The first segment is label 1."""
    ids = segmentation.GetSegmentation().GetSegmentIDs()
    masks = [voxels_in(segmentation, each, volume) for each in ids]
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
            if command and command[-1].endswith("worker/__main__.py") and process.name() != "PythonSlicer":
                found.append(process)
    return found


def have_ended(pids):
    def runs(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    return not any(map(runs, pids))


def run_without_window(script, *arguments, first_on_path=(), **options):
    command = [sys.executable, "-m", "host", *map(str, (script, *arguments))]
    folders = (Path(dialogs.__file__).parents[1], CHECKOUT / "Testing", *first_on_path)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE_S, **options)
