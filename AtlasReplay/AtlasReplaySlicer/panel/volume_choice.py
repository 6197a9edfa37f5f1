"""The volume selector, kept on the patient that the views show."""

from collections.abc import Callable
from typing import Any

import slicer
import vtk

from AtlasReplaySlicer.scene import views
from AtlasReplaySlicer.scene.companions import ADC_ROLE, REGISTERED_ROLE
from AtlasReplaySlicer.scene.results import currentResult
from AtlasReplaySlicer.scene.studies import couldBeAxialT2, sameStudy
from AtlasReplaySlicer.scene.volumes import Node
from AtlasReplaySlicer.timers import onceTimer


class VolumeChoice(slicer.util.VTKObservationMixin):
    """While it is active, choosing a volume shows it, and showing another patient chooses their axial T2."""

    def __init__(self, selector: Any, onChosen: Callable[[], None]) -> None:
        super().__init__()
        self._selector, self._onChosen = selector, onChosen
        self._active = self._isGuess = False
        self._arrivals: list[Node] = []
        # Later, since a loader adds a node, fills it and shows it in separate steps.
        self._timer = onceTimer(self.followViews)
        self._views = views.ViewWatcher(lambda: self._timer.start(0))
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAddedEvent, self._onNodeAdded)
        selector.setMRMLScene(slicer.mrmlScene)
        selector.connect("currentNodeChanged(vtkMRMLNode*)", self._onSelected)

    def volume(self) -> Node:
        return self._selector.currentNode()

    def choose(self, volume: Node) -> None:
        self._selector.setCurrentNode(volume)

    def setActive(self, active: bool) -> None:
        self._active = active
        self.followViews()

    def stop(self) -> None:
        self._active = False
        self._views.removeObservers()
        self.removeObservers()

    def followViews(self) -> None:
        if not self._active:
            return
        scans = [node for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") if _isScan(node)]
        companions = {scan.GetNodeReference(role) for scan in scans for role in (ADC_ROLE, REGISTERED_ROLE)}
        arrivals, self._arrivals = [scan for scan in scans if scan in self._arrivals and scan not in companions], []
        chosen, shown = self.volume(), views.volumeInViews()
        if shown is not None and shown not in scans:
            self.choose(None)
            return
        anchor = shown or chosen or (scans[-1] if scans else None)
        if chosen and sameStudy(chosen, anchor) and not (self._isGuess and arrivals):
            views.showVolume(anchor)
            # A series is shown before its tags are attached, and counted as another patient until then.
            if anchor in arrivals and (result := currentResult(chosen)):
                views.setVisible(result, True)
        elif anchor:
            # Files that were loaded together are likely one study, though nothing vouches for it.
            mates = [scan for scan in scans if sameStudy(scan, anchor) or {scan, anchor} <= set(arrivals)]
            self._guess(mates, anchor)

    def _guess(self, mates: list[Node], anchor: Node) -> None:
        def merit(scan: Node) -> tuple[bool, ...]:
            segmented = currentResult(scan) is not None
            return segmented or couldBeAxialT2(scan), sameStudy(scan, anchor), segmented, scan is anchor

        best = max(mates, key=merit) if len(mates) > 1 else anchor
        self.choose(best)
        views.showVolume(best)
        self._isGuess = True

    def _onSelected(self) -> None:
        self._isGuess = False
        if self._active and self.volume():
            views.showVolume(self.volume())
        self._onChosen()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeAdded(self, scene: Node, event: str, node: Node) -> None:
        if node.IsA("vtkMRMLScalarVolumeNode"):
            self._arrivals.append(node)
            self._timer.start(0)


def _isScan(node: Node) -> bool:
    return node.GetClassName() == "vtkMRMLScalarVolumeNode" and not node.GetHideFromEditors()
