"""Loading a scan with the library's reader, which picks the axial T2 of a study and notes its coil."""

import html
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError, ChoiceError
from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.panel.activity import Activity
from AtlasReplaySlicer.requests import readRequest
from AtlasReplaySlicer.scene import volumes
from AtlasReplaySlicer.segmenter import DEMO_NAME


class LoadingSection:
    def __init__(self, ui: Any, activity: Activity, ensureReady: Callable[[], bool]) -> None:
        self._ui, self._activity, self._ensureReady = ui, activity, ensureReady
        ui.loadFileButton.connect("clicked()", lambda: self._choose(qt.QFileDialog.getOpenFileName))
        ui.loadDicomButton.connect("clicked()", lambda: self._choose(qt.QFileDialog.getExistingDirectory))
        ui.sampleButton.connect("clicked()", self._loadSample)

    def _loadSample(self) -> None:
        if self._ensureReady():
            self._activity.run(_("Making a synthetic scan"), lambda: {"job": "demo"}, self._add)

    def _choose(self, dialog: Callable[..., str]) -> None:
        last = self._ui.volumeSelector.currentNode()
        start = str(volumes.folderOf(last) if last else Path.home())
        if self._ensureReady() and (path := dialog(self._ui.AtlasReplay, _("Load a T2 scan"), start)):
            self._load(path, {})

    def _load(self, path: str, choice: Message) -> None:
        def onFailed(error: AtlasReplayError) -> None:
            if isinstance(error, ChoiceError):
                self._activity.say(error.problem)
                # Later, since no reply could be read while a dialog is open inside this one.
                qt.QTimer.singleShot(0, lambda: self._askAndRetry(path, choice, error))

        self._activity.run(_("Getting ready"), lambda: readRequest(path, **choice), self._add, onFailed=onFailed)

    def _askAndRetry(self, path: str, choice: Message, error: ChoiceError) -> None:
        valueOf = {f"{value}  {about}".strip(): value for value, about in error.choices.items()}
        dialog = qt.QInputDialog(self._ui.AtlasReplay)
        dialog.setWindowTitle(_("Choose the T2"))
        dialog.setLabelText(f"<p>{html.escape(error.problem)}</p>")
        dialog.setComboBoxItems(list(valueOf))
        if dialog.exec_():
            self._load(path, {**choice, error.option: valueOf[dialog.textValue()]})
        dialog.deleteLater()

    def _add(self, reply: Message) -> None:
        self._ui.volumeSelector.setCurrentNode(volumes.addVolume(reply["volume"], reply.get("name", DEMO_NAME)))
