"""Reviewing a batch case by case. Its own child process reads and saves, so a refit never waits for that."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.child import CANCELLED, ChildProcess, Job
from AtlasReplaySlicer.panel.banners import Tone, showBanner
from AtlasReplaySlicer.requests import decideRequest
from AtlasReplaySlicer.scene.review_case import ReviewCase
from AtlasReplaySlicer.timers import onceTimer

_SAVE_AFTER_MS = 700


class WorklistSection:
    """Only one case is in the scene, and only the next is held in memory. An edit saves the case as corrected."""

    def __init__(self, ui: Any, ensureReady: Callable[[], bool], finetune: Callable[[str], None]) -> None:
        self._ui, self._ensureReady = ui, ensureReady
        self.child = ChildProcess()
        self._folder = ""
        self._rows: list[Message] = []
        self._index = -1
        self._case: ReviewCase | None = None
        self._ahead: dict[int, Message | None] = {}
        self._saveTimer = onceTimer(self.saveEdits)
        ui.openWorklistButton.connect("clicked()", self._choose)
        ui.worklistList.connect("currentRowChanged(int)", self._goTo)
        ui.previousButton.connect("clicked()", lambda: self._goTo(self._index - 1))
        ui.nextButton.connect("clicked()", lambda: self._goTo(self._index + 1))
        ui.acceptButton.connect("clicked()", lambda: self._decide("accepted"))
        ui.rejectButton.connect("clicked()", lambda: self._decide("rejected"))
        ui.learnButton.connect("clicked()", lambda: self._afterSaving(lambda: finetune(self._folder)))
        self._showRows()

    def open(self, folder: str) -> None:
        def listed(rows: list[Message]) -> None:
            self._folder, self._rows, self._index, self._ahead = folder, rows, -1, {}
            self._showRows()
            self._goTo(next((index for index, row in enumerate(rows) if not row["values"].get("decision")), 0))

        if self._ensureReady():
            self._ui.reviewSection.collapsed = False
            self._leave(lambda: self._submit({"job": "worklist", "folder": folder}, listed))

    def saveEdits(self) -> None:
        if self._case and self._case.hasUnsavedEdits():
            self._save("corrected", lambda: None)

    def forgetCase(self) -> None:
        """Save what was edited before the scene goes."""
        self._ahead = {}
        self.saveEdits()
        self.child.finish()
        if self._case:
            self._case.removeObservers()
        self._case, self._index, self._ahead = None, -1, {}
        self._showRows()

    def _choose(self) -> None:
        start = self._ui.batchOutputLineEdit.text.strip() or str(Path.home())
        if folder := qt.QFileDialog.getExistingDirectory(self._ui.reviewSection, _("A batch's results"), start):
            self.open(folder)

    def _goTo(self, index: int) -> None:
        def arrive() -> None:
            self._index = index
            self._ahead = {index: self._ahead[index]} if index in self._ahead else {}
            self._showRows()
            self._fetch(index)
            if reply := self._ahead.get(index):
                self._show(reply)

        if 0 <= index < len(self._rows):
            self._leave(arrive)

    def _leave(self, then: Callable[[], None]) -> None:
        def leave() -> None:
            if self._case:
                self._case.remove()
            self._case = None
            then()

        self._afterSaving(leave)

    def _afterSaving(self, then: Callable[[], None]) -> None:
        """A case whose edits cannot be saved stays in the scene."""
        if self._case and self._case.hasUnsavedEdits():
            self._save("corrected", then)
        else:
            then()

    def _fetch(self, index: int) -> None:
        def fetched(reply: Message) -> None:
            if index in self._ahead and folder == self._folder:
                self._ahead[index] = reply
                if index == self._index and self._case is None:
                    self._show(reply)

        def failed(error: AtlasReplayError) -> None:
            self._ahead.pop(index, None)
            if index == self._index:
                self._explain(error)

        folder = self._folder
        if index < len(self._rows) and index not in self._ahead:
            self._ahead[index] = None
            self.child.submit(Job({"job": "open_case", "folder": folder, "row": self._rows[index]}, fetched, failed))

    def _show(self, reply: Message) -> None:
        del self._ahead[self._index]
        self._case = ReviewCase(self._rows[self._index], reply, lambda: self._saveTimer.start(_SAVE_AFTER_MS))
        self._ui.volumeSelector.setCurrentNode(self._case.result.volume)
        self._showRows()
        self._fetch(self._index + 1)

    def _decide(self, word: str) -> None:
        index = self._index
        if self._case:
            self._save(word, lambda: self._goTo(index + 1) if index == self._index else None)

    def _save(self, word: str, then: Callable[[], None]) -> None:
        case, index, rows = self._case, self._index, self._rows
        assert case is not None
        revision = case.revision

        def saved(row: Message) -> None:
            rows[index], case.savedRevision = row, revision
            self._showRows()
            then()

        try:
            mask = rows[index]["automatic_mask"] or rows[index]["mask"]
            self._submit(
                decideRequest(self._folder, mask, word, case.shown() if case.hasUnsavedEdits() else None), saved
            )
        except AtlasReplayError as error:
            self._explain(error)

    def _submit(self, request: Message, onDone: Callable[[Any], None]) -> None:
        self.child.submit(Job(request, onDone, self._explain))

    def _explain(self, error: AtlasReplayError) -> None:
        self._showRows()
        if error is not CANCELLED:
            self._say(str(error), "failure")

    def _say(self, text: str, tone: Tone = "plain") -> None:
        showBanner(self._ui.worklistLabel, text, tone)

    def _showRows(self) -> None:
        ui, decisions = self._ui, [row["values"].get("decision", "") for row in self._rows]
        ui.worklistList.blockSignals(True)
        ui.worklistList.clear()
        ui.worklistList.addItems(
            [f"{row['scan']}: {word or row['verdict']}" for row, word in zip(self._rows, decisions, strict=True)]
        )
        ui.worklistList.currentRow = self._index
        ui.worklistList.blockSignals(False)
        ui.worklistWidget.visible = bool(self._rows)
        ui.acceptButton.enabled = ui.rejectButton.enabled = self._case is not None
        ui.learnButton.enabled = "accepted" in decisions or "corrected" in decisions
        counts = {word: decisions.count(word) for word in ("accepted", "corrected", "rejected")}
        text = _("{accepted} accepted, {corrected} corrected, {rejected} rejected, {left} left.")
        self._say(text.format(**counts, left=decisions.count("")) if self._rows else "")
