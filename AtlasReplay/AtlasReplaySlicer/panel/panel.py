"""Ties the sections to each other, to the scene and to the child process."""

from collections.abc import Callable
from typing import Any

import qt
import slicer

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplaySlicer.child import CANCELLED, Job
from AtlasReplaySlicer.model_store import preferModel
from AtlasReplaySlicer.panel.activity import Activity
from AtlasReplaySlicer.panel.batch import BatchSection
from AtlasReplaySlicer.panel.choices import ChoicesSection
from AtlasReplaySlicer.panel.correcting import CorrectingSection
from AtlasReplaySlicer.panel.exporting import ExportSection
from AtlasReplaySlicer.panel.findings import FindingsSection
from AtlasReplaySlicer.panel.finetuning import FinetuningSection
from AtlasReplaySlicer.panel.installing import InstallingSection
from AtlasReplaySlicer.panel.keys import addKeys
from AtlasReplaySlicer.panel.loading import LoadingSection
from AtlasReplaySlicer.panel.log import LogSection
from AtlasReplaySlicer.panel.measurements import MeasurementsSection
from AtlasReplaySlicer.panel.prior import PriorSection
from AtlasReplaySlicer.panel.rescuing import RescuingSection
from AtlasReplaySlicer.panel.result import ResultSection
from AtlasReplaySlicer.panel.running import Runner
from AtlasReplaySlicer.panel.volume_choice import VolumeChoice
from AtlasReplaySlicer.panel.worklist import WorklistSection
from AtlasReplaySlicer.resources import ICONS
from AtlasReplaySlicer.scene import deformation, views
from AtlasReplaySlicer.scene.results import SceneResult, currentResult
from AtlasReplaySlicer.scene.settings import readSettings, writeSettings
from AtlasReplaySlicer.scene.volumes import Node
from AtlasReplaySlicer.segmenter import Segmenter
from AtlasReplaySlicer.timers import onceTimer

RELEASE_AFTER_MS = 5 * 60 * 1000
_TYPING_PAUSE_MS = 500
_BUTTON_ICONS = ("segment", "loadFile", "loadDicom", "sample", "edit", "copy", "export")


class Panel(slicer.util.VTKObservationMixin):
    def __init__(self, ui: Any, logic: Segmenter, parameterNode: Callable[[], Node]) -> None:
        super().__init__()
        self._ui, self._child, self._parameterNode = ui, logic.child, parameterNode
        self._entered, self._sceneIsChanging = False, True
        self._saved = readSettings(parameterNode())[0]
        self._warmUpTimer = onceTimer(self._warmUp)
        self._releaseTimer = onceTimer(self._releaseMemory)
        # Later, since the selector has yet to list the new nodes.
        self._restoreTimer = onceTimer(self._restore)
        self._addSections()
        self._keys = addKeys(ui)
        for name in _BUTTON_ICONS:
            getattr(ui, f"{name}Button").icon = qt.QIcon(str(ICONS / f"{name}.svg"))
        self.volumeChoice = VolumeChoice(ui.volumeSelector, self._onVolumeChosen)
        self._restore()
        ui.segmentButton.connect("clicked()", lambda: self._onSegment())
        ui.copyButton.connect("clicked()", self._copyText)
        self._observeScene()

    def enter(self) -> None:
        self._entered = True
        self._releaseTimer.stop()
        self._followViews()
        self._warmUp()
        self.refresh()

    def exit(self) -> None:
        self._entered = False
        self.correcting.stopPlacing()
        self.rescuing.stop()
        self._followViews()
        self._releaseTimer.start(RELEASE_AFTER_MS)

    def cleanup(self) -> None:
        self._entered, self._sceneIsChanging = False, True
        self.removeObservers()
        self.volumeChoice.stop()
        self.log.stop()
        for timer in (self._warmUpTimer, self._releaseTimer, self._restoreTimer):
            timer.stop()
        self.measurements.follow(None)
        self.correcting.follow(None)
        self.findings.follow(None)
        self.rescuing.stop()
        self.worklist.forgetCase()
        self._stopChildren(wait=True)

    def volume(self) -> Node:
        return self._ui.volumeSelector.currentNode()

    def result(self) -> SceneResult | None:
        return None if self._sceneIsChanging else currentResult(self.volume())

    def refresh(self) -> None:
        result = self.result()
        self.resultSection.show(result, self.choices.thumbnails)
        self.measurements.follow(result)
        self.correcting.follow(result)
        self.findings.follow(result)
        self.prior.follow(result)

    def _addSections(self) -> None:
        ui = self._ui
        loaders = [ui.loadFileButton, ui.loadDicomButton, ui.sampleButton]
        controls = [ui.segmentButton, ui.rescueButton, *loaders, ui.scoresList, ui.exportButton, ui.priorComboBox]
        self.activity = Activity(self._child, ui.progressBar, ui.cancelButton, ui.statusLabel, controls, self.refresh)
        self.log = LogSection(ui)
        self.installing = InstallingSection(ui, lambda: self._stopChildren(wait=True), self._warmUp)
        self.choices = ChoicesSection(ui, self.onSettingsChanged)
        self.runner = Runner(self.activity, self.choices.settings, self.volume)
        self.resultSection = ResultSection(ui, self._onPrototypeChosen, self._onResultChosen)
        self.measurements = MeasurementsSection(ui, self._child)
        self.loading = LoadingSection(ui, self.activity, self.installing.ensureReady)
        self.export = ExportSection(ui, self.activity, self.result, self.runner.model)
        self.correcting = CorrectingSection(ui, self.activity, self.runner)
        self.findings = FindingsSection(ui, self.activity, self.runner.model)
        self.prior = PriorSection(ui, self.activity, self.runner.model, self.findings.invalidate)
        self.rescuing = RescuingSection(ui, self.activity, self.volume, self._onSegment)
        self.finetuning = FinetuningSection(ui, self.installing.ensureReady, self.result, self.runner.model)
        self.worklist = WorklistSection(ui, self.installing.ensureReady, self.finetuning.startOn)
        self.batch = BatchSection(ui, self.installing.ensureReady, self.choices.settings, self.worklist.open)

    def _stopChildren(self, wait: bool) -> None:
        for child in (self.batch.child, self.finetuning.child, self.worklist.child, self._child):
            child.stop(wait)

    def _releaseMemory(self) -> None:
        """End the child process while the user works elsewhere. Measuring an edit starts a small one, so ask again."""
        if not self._child.busy:
            self._child.stop()
        self._releaseTimer.start(RELEASE_AFTER_MS)

    def _followViews(self) -> None:
        self.volumeChoice.setActive(self._entered and not self._sceneIsChanging)

    def _observeScene(self) -> None:
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(scene, scene.StartImportEvent, self._onSceneChanging)
        # Closing and importing are batches too, and may lie inside a longer one.
        self.addObserver(scene, scene.EndBatchProcessEvent, self._onBatchEnded)
        self.addObserver(scene, scene.NodeRemovedEvent, self._onNodeRemoved)

    def _warmUp(self) -> None:
        """Have the model loaded by the time that it is wanted."""
        if not (self._entered and self.installing.ready()):
            return
        model = self.runner.model()
        self._child.submit(Job({"job": "describe", "path": model.path}, self._onDescribed, self._onWarmUpFailed))
        self.measurements.retry()
        self._child.submit(Job({"job": "load", "model": model}, onFailed=self._onWarmUpFailed))

    def _onDescribed(self, description: dict[str, Any]) -> None:
        self.choices.offerPrototypes(description["prototypes"])
        self.finetuning.models.showLineage(description["lineage"])
        self.resultSection.show(self.result(), self.choices.thumbnails)

    def _onWarmUpFailed(self, error: AtlasReplayError) -> None:
        if error is not CANCELLED and not self.activity.busy:
            self.activity.explain(error)

    def _copyText(self) -> None:
        lines = self.findings.lines()
        slicer.app.clipboard().setText("\n".join([self.measurements.sentence, *lines]))

    def _onSegment(self, inside: list[float] | None = None) -> None:
        self.volumeChoice.followViews()
        if self.installing.ensureReady():
            self.runner.segment(inside)

    def _onPrototypeChosen(self, name: str) -> None:
        if (result := self.result()) and self.installing.ensureReady():
            self.runner.tryPrototype(result, name)

    def _onResultChosen(self, result: SceneResult) -> None:
        result.makeCurrent()
        self._showCurrentResult()

    def _onVolumeChosen(self) -> None:
        if self._sceneIsChanging:
            return
        self._save()
        self.rescuing.stop()
        if self.volume():
            self._warmUpTimer.start(0)
        if not self.activity.busy:
            self.activity.say("")
        self._showCurrentResult()

    def _showCurrentResult(self) -> None:
        if self._entered and (result := self.result()):
            views.showOverlay(result)
            deformation.showWarpedPrototype(result)
        self.refresh()

    def onSettingsChanged(self) -> None:
        before, after = self._saved, self.choices.settings()
        self._save()
        if before.modelPath != after.modelPath:
            preferModel(after.modelPath)
        if (before.modelPath, before.device) != (after.modelPath, after.device):
            if not self.activity.busy:
                self.activity.say("")
            self._warmUpTimer.start(_TYPING_PAUSE_MS)
        if before.showDeformation != after.showDeformation and (result := self.result()):
            self.runner.updateDeformation(result)

    def _save(self) -> None:
        self._saved = self.choices.settings()
        writeSettings(self._parameterNode(), self._saved, self.volume())

    def _restore(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self._saved, volume = readSettings(self._parameterNode())
        self.choices.show(self._saved)
        self.volumeChoice.choose(volume)
        self._sceneIsChanging = False
        self._followViews()
        views.hideForeignOverlays()
        self._save()
        self.refresh()
        if self.volume():
            self._warmUp()

    def _onSceneClosing(self, *event: Any) -> None:
        self.worklist.forgetCase()
        self.rescuing.stop()
        self._onSceneChanging()
        self._warmUpTimer.stop()
        self._stopChildren(wait=False)
        self.activity.say("")

    def _onSceneChanging(self, *event: Any) -> None:
        self._sceneIsChanging = True
        self._followViews()
        self.refresh()

    def _onBatchEnded(self, *event: Any) -> None:
        if self._sceneIsChanging:
            self._restoreTimer.start(0)

    def _onNodeRemoved(self, *event: Any) -> None:
        self.refresh()
