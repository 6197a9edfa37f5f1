"""What must hold for results in every module, whether or not the panel was ever opened."""

from typing import Any

import numpy as np
import slicer

from AtlasReplaySlicer.scene import labelmaps, views
from AtlasReplaySlicer.scene.results import SceneResult, allResults, currentResult
from AtlasReplaySlicer.scene.volumes import Node
from AtlasReplaySlicer.timers import onceTimer


class SceneGuard(slicer.util.VTKObservationMixin):
    """Keeps an outline off other patients' scans, and Segment Editor from cutting a lesion out of the gland.

    The editor overwrites other segments by default, so it is set to allow overlap for as long as it has a result.
    The zones alone still exclude each other.
    """

    def __init__(self) -> None:
        super().__init__()
        self._editor: Node = None
        self._edited: SceneResult | None = None
        self._usersMode = 0
        self._paintTimer = onceTimer(self._afterPainting)
        self._views = views.ViewWatcher(self._onViewsChanged)
        for event in (slicer.mrmlScene.NodeAddedEvent, slicer.mrmlScene.EndBatchProcessEvent):
            self.addObserver(slicer.mrmlScene, event, self._followEditor)

    def stop(self) -> None:
        self._views.removeObservers()
        self.removeObservers()

    def _onViewsChanged(self) -> None:
        if not slicer.mrmlScene.IsImporting():
            views.hideForeignOverlays()
            if result := currentResult(views.volumeInViews()):
                views.setVisible(result, True)

    def _followEditor(self, *event: Any) -> None:
        if self._editor is None:
            self._editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
            if self._editor is None:
                return
            self.addObserver(self._editor, "ModifiedEvent", self._followEditor)
        node, before = self._editor.GetSegmentationNode(), self._edited
        if node is (before.node if before else None):
            return
        self._edited = next((result for result in allResults() if result.node is node), None)
        painted = slicer.vtkSegmentation.SourceRepresentationModified
        if before:
            self.removeObserver(before.node, painted, self._onPainted)
            self._editor.SetOverwriteMode(self._usersMode)
        if self._edited:
            self.addObserver(node, painted, self._onPainted)
            self._usersMode = self._editor.GetOverwriteMode()
            self._editor.SetOverwriteMode(self._editor.OverwriteNone)

    def _onPainted(self, *event: Any) -> None:
        self._paintTimer.start(0)  # a tool may change a segment in several steps

    def _afterPainting(self) -> None:
        result, selected = self._edited, self._editor.GetSelectedSegmentID()
        if result not in allResults() or result is None:
            return
        result.tagAuthor()
        for other in result.zoneIds():
            if selected in result.zoneIds() and other != selected:
                # The later segment wins where the two overlap.
                labels, start = labelmaps.readLabels(result.node, result.volume, {other: 1, selected: 2})
                before, _ = labelmaps.readLabels(result.node, result.volume, {other: 1})
                if np.count_nonzero(labels == 1) < np.count_nonzero(before):
                    labelmaps.writeSegment(result.node, result.volume, other, labels == 1, start)
