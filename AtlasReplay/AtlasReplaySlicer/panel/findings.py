"""Lesions, sectors and the prior exam. Nothing is computed while the section is folded and has nothing to report."""

from collections.abc import Callable
from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.worker.messages import Message, ModelChoice
from AtlasReplaySlicer.child import CANCELLED, Job
from AtlasReplaySlicer.panel.activity import Activity
from AtlasReplaySlicer.panel.banners import showBanner
from AtlasReplaySlicer.panel.result import openInSegmentEditor
from AtlasReplaySlicer.requests import examOf
from AtlasReplaySlicer.scene import companions, lesions, points
from AtlasReplaySlicer.scene.results import EDIT_EVENTS, LESION_POINTS_ROLE, SceneResult
from AtlasReplaySlicer.scene.stored import readStored
from AtlasReplaySlicer.scene.volumes import Node, geometryOf
from AtlasReplaySlicer.timers import onceTimer

_PAUSE_MS = 300
_DIAGRAM_WIDTH_PX = 390


class FindingsSection(slicer.util.VTKObservationMixin):
    def __init__(self, ui: Any, activity: Activity, model: Callable[[], ModelChoice]) -> None:
        super().__init__()
        self._ui, self._activity, self._model = ui, activity, model
        self._result: SceneResult | None = None
        self._lesions: list[lesions.SceneLesion] = []
        self._reply: Message = {}
        self._soughtAdc: Node = None
        self._revision = 0
        self.isPending = False
        self._timer = onceTimer(self._describe)
        ui.piradsComboBox.addItems([_("No PI-RADS category"), *(f"PI-RADS {number}" for number in range(1, 6))])
        ui.findingsSection.connect("contentsCollapsed(bool)", self.invalidate)
        ui.psaSpinBox.connect("valueChanged(double)", self.invalidate)
        ui.drawLesionButton.connect("clicked()", self._draw)
        ui.pointLesionButton.connect("clicked()", self._point)
        ui.adcButton.connect("clicked()", self._showAdc)
        ui.lesionList.connect("currentRowChanged(int)", self._showCategory)
        ui.piradsComboBox.connect("currentIndexChanged(int)", self._setCategory)

    def follow(self, result: SceneResult | None) -> None:
        self._ui.findingsSection.visible = result is not None
        if result != self._result:
            self._result = result
            self._observe()
            self.invalidate()

    def lines(self) -> list[str]:
        """Return what the report's text has beside the gland's sentence, once that is known."""
        while self.isPending:
            slicer.app.processEvents(qt.QEventLoop.WaitForMoreEvents | qt.QEventLoop.ExcludeUserInputEvents)
        return [*self._reply.get("lesions", []), *filter(None, [self._reply.get("change")])]

    def invalidate(self, *event: Any) -> None:
        """Take the figures away, so that old ones cannot be read or copied."""
        self._revision += 1
        self._reply, self.isPending = {}, self._result is not None
        self._ui.lesionList.enabled = False
        showBanner(self._ui.changeLabel, "", "plain")
        self._timer.start(_PAUSE_MS if self._lesions or not self._ui.findingsSection.collapsed else 0)

    def _observe(self) -> None:
        self.removeObservers()
        if result := self._result:
            for event in (*EDIT_EVENTS, "SegmentModified"):
                self.addObserver(result.node, getattr(slicer.vtkSegmentation, event), self.invalidate)
            if node := result.node.GetNodeReference(LESION_POINTS_ROLE):
                for event in (node.PointModifiedEvent, node.PointPositionDefinedEvent, node.PointRemovedEvent):
                    self.addObserver(node, event, self.invalidate)
            for crosshair in slicer.util.getNodesByClass("vtkMRMLCrosshairNode"):
                self.addObserver(crosshair, crosshair.CursorPositionModifiedEvent, self._onHover)

    def _draw(self) -> None:
        if self._result:
            openInSegmentEditor(self._result, lesions.addLesionSegment(self._result))

    def _point(self) -> None:
        if self._result:
            points.startPlacing(lesions.lesionPointsOf(self._result), persistent=False)
            self._observe()

    def _showAdc(self) -> None:
        if self._result and (adc := companions.adcOf(self._result.volume)):
            companions.showBeside(self._result, adc)

    def _describe(self) -> None:
        result, revision = self._result, self._revision
        self._lesions = lesions.lesionsOf(result) if result else []
        isWanted = self._lesions or not self._ui.findingsSection.collapsed
        if result is None or not (isWanted or result.volume.GetNodeReference(companions.PRIOR_ROLE)):
            self._show(revision, {})
        elif not self._seekAdc(result.volume):
            request = {"job": "findings", "exam": examOf(result), "model": self._model()}
            callbacks = (lambda reply: self._show(revision, reply)), (lambda error: self._fail(revision, error))
            self._activity.child.submit(Job(request, *callbacks))

    def _seekAdc(self, volume: Node) -> bool:
        """Start to load the study's ADC map, once for each scan."""

        def add(adc: Any) -> None:
            if adc and not isinstance(adc, AtlasReplayError) and slicer.mrmlScene.IsNodePresent(volume):
                companions.addCompanion(volume, companions.ADC_ROLE, adc, _("{name} ADC").format(name=volume.GetName()))
            self.invalidate()

        source = readStored(volume, "scan").get("source")
        if not source or volume is self._soughtAdc or companions.adcOf(volume):
            return False
        self._soughtAdc = volume
        self._activity.child.submit(Job({"job": "read_adc", "source": source}, add, add))
        return True

    def _fail(self, revision: int, error: AtlasReplayError) -> None:
        # The copied text must not look complete without them.
        self._show(
            revision,
            {
                "change": ""
                if error is CANCELLED and not self._lesions
                else _("Not described. {cause}").format(cause=error),
                "is_doubted": True,
            },
        )

    def _show(self, revision: int, reply: Message) -> None:
        if revision != self._revision:
            return
        ui, row, pixmap = self._ui, self._ui.lesionList.currentRow, qt.QPixmap()
        self._reply, self.isPending = reply, False
        if "diagram" in reply:
            pixmap.loadFromData(qt.QByteArray(reply["diagram"].tobytes()))
            pixmap = pixmap.scaledToWidth(_DIAGRAM_WIDTH_PX, qt.Qt.SmoothTransformation)
        ui.diagramLabel.setPixmap(pixmap)
        ui.diagramLabel.setFixedHeight(pixmap.height())
        ui.lesionList.clear()
        ui.lesionList.addItems([f"{number}. {text}" for number, text in enumerate(reply.get("lesions", []), 1)])
        ui.lesionList.currentRow = min(max(row, 0), ui.lesionList.count - 1)
        ui.lesionList.enabled = True
        ui.lesionList.visible = ui.piradsComboBox.visible = bool(reply.get("lesions"))
        ui.adcButton.enabled = bool("diagram" in reply and self._result and companions.adcOf(self._result.volume))
        showBanner(ui.changeLabel, reply.get("change", ""), "doubt" if reply.get("is_doubted") else "plain")

    def _showCategory(self, row: int) -> None:
        if self._result and 0 <= row < len(self._lesions):
            self._ui.piradsComboBox.blockSignals(True)
            self._ui.piradsComboBox.currentIndex = (
                self._result.record.get("pirads", {}).get(self._lesions[row].key) or 0
            )
            self._ui.piradsComboBox.blockSignals(False)

    def _setCategory(self, category: int) -> None:
        if self._result and 0 <= (row := self._ui.lesionList.currentRow) < len(self._lesions):
            lesions.setCategory(self._result, self._lesions[row], category or None)
            self.invalidate()

    def _onHover(self, crosshair: Node, event: str) -> None:
        sectors, worldRas, name = self._reply.get("sectors"), [0.0] * 3, ""
        if sectors and self._result and crosshair.GetCursorPositionRAS(worldRas):
            pointMm = points.fromWorld(self._result.volume, np.array(worldRas))
            index = (geometryOf(self._result.volume).to_indices(pointMm).round().astype(int) - sectors["start"])[::-1]
            if ((index >= 0) & (index < sectors["labels"].shape)).all():
                name = ["", *sectors["names"]][sectors["labels"][tuple(index)]]
        self._ui.hoverLabel.text = _("Under the cursor: {name}").format(name=name or "-")
