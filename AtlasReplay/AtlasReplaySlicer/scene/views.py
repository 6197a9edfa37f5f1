"""Showing a result in the slice and 3D views."""

from collections.abc import Callable
from typing import Any

import numpy as np
import qt
import slicer

from AtlasReplaySlicer.scene.deformation import hideWarpedPrototype
from AtlasReplaySlicer.scene.results import LESION_POINTS_ROLE, POINTS_ROLE, SceneResult, allResults
from AtlasReplaySlicer.scene.studies import sameStudy
from AtlasReplaySlicer.scene.volumes import Node

_CAMERA_DISTANCE_PER_DIAGONAL = 2.2


class ViewWatcher(slicer.util.VTKObservationMixin):
    """Calls a function whenever the views come to show another volume."""

    def __init__(self, onChanged: Callable[[], None]) -> None:
        super().__init__()
        self._onChanged, self._shown = onChanged, volumeInViews()
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAddedEvent, self._attach)
        self._attach()

    def _attach(self, *event: Any) -> None:
        layers = _firstLayers()  # none until there is a main window
        if layers and not self.hasObserver(layers, "ModifiedEvent", self._look):
            self.addObserver(layers, "ModifiedEvent", self._look)

    def _look(self, *event: Any) -> None:
        if (shown := volumeInViews()) is not self._shown:
            self._shown = shown
            self._onChanged()


def showResult(result: SceneResult) -> None:
    showOverlay(result)
    centreViews(result)
    showSurface(result)


def showOverlay(result: SceneResult) -> None:
    """Show the result on its own scan, and no other result with it."""
    showVolume(result.volume)
    for other in allResults():
        setVisible(other, other == result)


def setVisible(result: SceneResult, visible: bool) -> None:
    for node in filter(None, (result.node, *map(result.node.GetNodeReference, (POINTS_ROLE, LESION_POINTS_ROLE)))):
        node.SetDisplayVisibility(visible)


def hideForeignOverlays() -> None:
    """Take every other patient's outline off the volume in the views."""
    shown = volumeInViews()
    for result in allResults():
        if shown and not sameStudy(result.volume, shown):
            setVisible(result, False)
            hideWarpedPrototype(result)


def showVolume(volume: Node) -> None:
    if volumeInViews() is not volume:
        slicer.util.setSliceViewerLayers(background=volume, fit=True)


def volumeInViews() -> Node:
    layers = _firstLayers()
    return slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "") if layers else None


def _firstLayers() -> Node:
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode")


def showSurfaceSoon(result: SceneResult) -> None:
    """Let the views draw the overlay before the surface is built."""
    qt.QTimer.singleShot(30, lambda: showSurface(result) if slicer.mrmlScene.IsNodePresent(result.node) else None)


def showSurface(result: SceneResult) -> None:
    result.node.CreateClosedSurfaceRepresentation()


def centreViews(result: SceneResult) -> None:
    bounds = [0.0] * 6
    result.node.GetRASBounds(bounds)
    low, high = np.array(bounds[::2]), np.array(bounds[1::2])
    centre = (low + high) / 2
    for sliceNode in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        sliceNode.RotateToVolumePlane(result.volume)
        sliceNode.JumpSliceByCentering(*centre)
    for cameraNode in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        direction = np.array(cameraNode.GetCamera().GetDirectionOfProjection())
        cameraNode.SetFocalPoint(*centre)
        cameraNode.SetPosition(*(centre - direction * _CAMERA_DISTANCE_PER_DIAGONAL * np.linalg.norm(high - low)))
        cameraNode.ResetClippingRange()
