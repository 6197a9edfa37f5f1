"""Collecting a cohort and fine-tuning on it. That has a child process of its own, so segmenting goes on meanwhile."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from AtlasReplayLib.learning.history import report_lines
from AtlasReplayLib.names import COILS, FINETUNING_STEPS
from AtlasReplayLib.worker.messages import Message, ModelChoice
from AtlasReplaySlicer.child import ChildProcess
from AtlasReplaySlicer.model_store import unusedPath
from AtlasReplaySlicer.panel.activity import Activity
from AtlasReplaySlicer.panel.browsing import browseWith, openWith
from AtlasReplaySlicer.panel.choices import coilName
from AtlasReplaySlicer.panel.models import ModelsSection
from AtlasReplaySlicer.requests import addToCohortRequest, finetuneRequest
from AtlasReplaySlicer.scene.results import SceneResult


class FinetuningSection:
    def __init__(
        self,
        ui: Any,
        ensureReady: Callable[[], bool],
        result: Callable[[], SceneResult | None],
        model: Callable[[], ModelChoice],
    ) -> None:
        self._ui, self._ensureReady, self._result, self._model = ui, ensureReady, result, model
        self._page = ""
        self.child = ChildProcess()
        widgets = (ui.finetuneProgressBar, ui.finetuneCancelButton, ui.finetuneStatusLabel)
        controls = [ui.finetuneButton, ui.addToCohortButton, ui.importModelButton, ui.exportModelButton]
        self.activity = Activity(self.child, *widgets, controls=controls, onIdle=self.child.stop)
        self.models = ModelsSection(ui, self.activity, ensureReady)
        ui.cohortCoilComboBox.addItems([_("Automatic"), *map(coilName, COILS)])
        ui.stepsSpinBox.value = FINETUNING_STEPS
        browseWith(ui.cohortFolderButton, ui.cohortLineEdit, qt.QFileDialog.getExistingDirectory, _("Cohort folder"))
        browseWith(ui.cohortListButton, ui.cohortLineEdit, qt.QFileDialog.getOpenFileName, _("CSV list of cases"))
        openWith(ui.finetuneReportButton, lambda: self._page)
        ui.addToCohortButton.connect("clicked()", self._onAdd)
        ui.finetuneButton.connect("clicked()", self._start)

    def startOn(self, cohort: str) -> None:
        self._ui.finetuneSection.collapsed = False
        if not self.activity.busy:
            self._ui.cohortLineEdit.text = cohort
            self._start()

    def _cohort(self) -> str:
        return self._ui.cohortLineEdit.text.strip()

    def _onAdd(self) -> None:
        if (result := self._result()) is None:
            self.activity.say(_("Segment a scan and correct the result first."), "failure")
        elif self._ensureReady():
            if not self._cohort():
                self._ui.cohortFolderButton.click()
            self._add(result, replace=False)

    def _add(self, result: SceneResult, replace: bool) -> None:
        def report(path: str | None) -> None:
            if path:
                self.activity.say(_("Added as {path}").format(path=path), "good")
            else:
                # Later, since no reply could be read while a dialog is open inside this one.
                qt.QTimer.singleShot(0, lambda: self._offerToReplace(result))

        self.activity.run(_("Adding the scan"), lambda: addToCohortRequest(result, self._cohort(), replace), report)

    def _offerToReplace(self, result: SceneResult) -> None:
        question = _("This scan is already in the cohort. Replace its mask with the present segmentation?")
        if slicer.util.confirmOkCancelDisplay(question, _("AtlasReplay")):
            self._add(result, replace=True)

    def _start(self) -> None:
        if not self._ensureReady():
            return
        ui, parent = self._ui, self.models.active()
        options = {
            "name": ui.prototypeNameLineEdit.text.strip() or None,
            "coil": (None, *COILS)[ui.cohortCoilComboBox.currentIndex],
            "labels": ui.labelsLineEdit.text,
            "steps": ui.stepsSpinBox.value,
        }
        output = unusedPath(options["name"] or "fine-tuned")
        ui.finetuneReportButton.enabled = False
        self.activity.run(
            _("Getting ready"),
            lambda: finetuneRequest(self._cohort(), output, self._model(), **options),
            lambda report: self._finish(report, parent, output),
        )

    def _finish(self, report: Message, parent: str, output: Path) -> None:
        self._page = report["page"]
        self._ui.finetuneReportButton.enabled = True
        self.models.listModels()
        # It was compared with its parent only, so it takes no other model's place.
        if report["better"] and self.models.active() == parent:
            self.models.activate(str(output))
            outcome = _("{name} is now the active model.")
        else:
            outcome = _("The new model is in the list as {name}, and is not active.")
        lines = [*report_lines(report), outcome.format(name=output.stem)]
        self.activity.say("\n".join(lines), "good" if report["better"] else "doubt")
