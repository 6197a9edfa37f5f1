"""One case of a batch, for as long as it is in the scene."""

from collections.abc import Callable
from typing import Any

import slicer

from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.scene import views
from AtlasReplaySlicer.scene.companions import ADC_ROLE, REGISTERED_ROLE
from AtlasReplaySlicer.scene.results import EDIT_EVENTS, SceneResult, currentResult, resultsOf, storeResult
from AtlasReplaySlicer.scene.stored import writeStored
from AtlasReplaySlicer.scene.volumes import addVolume, removeNode

_OWN_ROLES = [
    f"AtlasReplay.{name}" for name in ("points", "lesionPoints", "measurements", "warpedPrototype", "deformation")
]


class ReviewCase(slicer.util.VTKObservationMixin):
    """Counts the changes to its outline, be they edits or a new result of the same scan."""

    def __init__(self, row: Message, opened: Message, onChanged: Callable[[], None]) -> None:
        super().__init__()
        self._onChanged = onChanged
        self.revision = self.savedRevision = 0
        volume = addVolume(opened["volume"], row["scan"])
        writeStored(volume, "patient", {"psa": row["values"]["psa_ng_ml"] or 0.0})
        self.result = storeResult(volume, opened)
        if row["values"].get("outline") == "corrected":
            self.result.note(checksum=0)  # so that neither a refit nor a new result replaces that work
        views.showOverlay(self.result)
        views.centreViews(self.result)
        views.showSurfaceSoon(self.result)
        self._watch()
        self.addObserver(volume, volume.ReferenceModifiedEvent, self._onReferenceChanged)
        self._shown = self.result

    def shown(self) -> SceneResult | None:
        return currentResult(self.result.volume)

    def hasUnsavedEdits(self) -> bool:
        return self.revision != self.savedRevision and self.shown() is not None

    def remove(self) -> None:
        self.removeObservers()
        for result in resultsOf(self.result.volume):
            for role in _OWN_ROLES:
                removeNode(result.node.GetNodeReference(role))
            removeNode(result.node)
        for role in (ADC_ROLE, REGISTERED_ROLE):
            removeNode(self.result.volume.GetNodeReference(role))
        removeNode(self.result.volume)

    def _watch(self) -> None:
        for result in resultsOf(self.result.volume):
            for event in (getattr(slicer.vtkSegmentation, name) for name in EDIT_EVENTS):
                if not self.hasObserver(result.node, event, self._onEdited):
                    self.addObserver(result.node, event, self._onEdited)

    def _onReferenceChanged(self, *event: Any) -> None:
        if (shown := self.shown()) and shown != self._shown:
            self._shown = shown
            self._watch()
            self._onEdited()

    def _onEdited(self, *event: Any) -> None:
        self.revision += 1
        self._onChanged()
