"""Loading a scan with the library's reader, which picks the axial T2 of a study and notes its coil."""

import html
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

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
        def show(reply: Message) -> None:
            self._ui.volumeSelector.setCurrentNode(volumes.addVolume(reply["scan"], DEMO_NAME))

        if self._ensureReady():
            self._activity.run(_("Making a synthetic scan"), lambda: {"job": "demo"}, show)

    def _choose(self, dialog: Callable[..., str]) -> None:
        last = self._ui.volumeSelector.currentNode()
        start = str(volumes.folderOf(last) if last else Path.home())
        if self._ensureReady() and (path := dialog(self._ui.AtlasReplay, _("Load a T2 scan"), start)):
            self._load(path, {})

    def _load(self, path: str, choice: Message) -> None:
        def onFailed(message: str) -> None:
            # Later, since no reply could be read while a dialog is open inside this one.
            qt.QTimer.singleShot(0, lambda: self._askAndRetry(path, choice, message))

        self._activity.run(_("Getting ready"), lambda: readRequest(path, **choice), self._add, onFailed=onFailed)

    def _askAndRetry(self, path: str, choice: Message, refusal: str) -> None:
        """Where the reader asks for a command-line option, ask the user for its value."""
        for option in ("series", "channel"):
            if f"--{option}" in refusal:
                question = refusal.replace(f"with --{option}", "by its number").replace(f"--{option}", "a number")
                self._activity.say(question, "failure")
                answer = qt.QInputDialog.getText(
                    self._ui.AtlasReplay, _("AtlasReplay"), f"<p>{html.escape(question)}</p>"
                )
                if option == "series" and answer.strip():
                    self._load(path, {**choice, option: answer})
                elif answer.strip().isdecimal():
                    self._load(path, {**choice, option: int(answer)})
                return

    def _add(self, scan: Message) -> None:
        self._ui.volumeSelector.setCurrentNode(volumes.addScan(scan))
