"""Many scans, in a child process of their own, so that single scans need not wait for them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.child import ChildProcess
from AtlasReplaySlicer.panel.activity import Activity
from AtlasReplaySlicer.panel.banners import Tone
from AtlasReplaySlicer.panel.browsing import browseWith, openWith
from AtlasReplaySlicer.requests import batchRequest, modelChoice
from AtlasReplaySlicer.scene.settings import Settings


class BatchSection:
    def __init__(
        self, ui: Any, ensureReady: Callable[[], bool], settings: Callable[[], Settings], review: Callable[[str], None]
    ) -> None:
        self._ui, self._ensureReady, self._settings = ui, ensureReady, settings
        self._page = ""
        self.child = ChildProcess()
        widgets = (ui.batchProgressBar, ui.batchCancelButton, ui.batchStatusLabel)
        self.activity = Activity(self.child, *widgets, controls=[ui.batchButton], onIdle=self.child.stop)
        dialog = qt.QFileDialog
        browseWith(ui.batchFolderButton, ui.batchInputLineEdit, dialog.getExistingDirectory, _("Folder of scans"))
        browseWith(ui.batchListButton, ui.batchInputLineEdit, dialog.getOpenFileName, _("CSV list of scans"))
        browseWith(ui.batchOutputButton, ui.batchOutputLineEdit, dialog.getExistingDirectory, _("Results folder"))
        ui.batchButton.connect("clicked()", self._start)
        openWith(ui.batchReviewButton, lambda: self._page)
        ui.batchWorklistButton.connect("clicked()", lambda: review(str(Path(self._page).parent)))

    def _start(self) -> None:
        if self._ensureReady():
            self._ui.batchReviewButton.enabled = self._ui.batchWorklistButton.enabled = False
            self.activity.run(_("Getting ready"), self._request, self._report)

    def _request(self) -> Message:
        settings = self._settings()
        source, folder = self._ui.batchInputLineEdit.text.strip(), self._ui.batchOutputLineEdit.text.strip()
        return batchRequest(source, folder, modelChoice(settings.modelPath, settings.device), **settings.options())

    def _report(self, outcome: Message) -> None:
        self._page = outcome["page"]
        self._ui.batchReviewButton.enabled = self._ui.batchWorklistButton.enabled = True
        text = _("{ok} ok, {review} to review, {failed} failed ({reused} were already done). The table is {table}")
        tone: Tone = "failure" if outcome["failed"] else "doubt" if outcome["review"] else "good"
        self.activity.say("\n".join([text.format(**outcome), *outcome["remarks"]]), tone)
