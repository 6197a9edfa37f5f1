"""The notice of missing packages, and the buttons that install, repair and restart."""

from collections.abc import Callable
from typing import Any

import slicer
from packaging.requirements import Requirement
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplaySlicer import bug_log
from AtlasReplaySlicer.installer import importedVersions, installPackages
from AtlasReplaySlicer.packages import OLD_NUMPY, damagedPackages, missingPackages, namesOf, versionOf
from AtlasReplaySlicer.panel.banners import Tone, showBanner


class InstallingSection:
    def __init__(self, ui: Any, stopWork: Callable[[], None], onInstalled: Callable[[], None]) -> None:
        self._ui, self._stopWork, self._onInstalled = ui, stopWork, onInstalled
        self._needsRestart = False
        ui.installButton.connect("clicked()", self.ensureReady)
        ui.repairButton.connect("clicked()", self._repair)
        ui.restartButton.connect("clicked()", self._offerRestart)

    def ready(self) -> bool:
        """Tell whether work can go on, and show or hide the notice to match. Other extensions install things too."""
        missing = missingPackages()
        if self._needsRestart:
            self._notify(_("A package that Slicer uses has changed. Save your work and restart Slicer."), "doubt")
        elif missing:
            text = _("AtlasReplay needs these Python packages: {names}. Press Install to download them once.")
            self._notify(text.format(names=namesOf(missing)) + _aboutNumpy(missing), "doubt")
        else:
            self._notify("", "plain")
        return not (missing or self._needsRestart)

    def ensureReady(self) -> bool:
        """Offer to install what is missing, and tell whether work can go on."""
        if self.ready():
            return True
        if self._needsRestart:
            self._offerRestart()
            return False
        question = _(
            "Download and install {names} into Slicer's Python?\n\n"
            "This can take several minutes and, with PyTorch, several GB. No scan is sent anywhere."
        )
        return self._install(question.format(names=namesOf(missingPackages())), damaged=[])

    def _repair(self) -> None:
        with slicer.util.WaitCursor():
            damaged = damagedPackages()
        found = _("Damaged, and to be installed again: {names}.") if damaged else _("No package is damaged.")
        question = _("Let pip install whatever is missing or does not fit? A running batch or fine-tuning is stopped.")
        if self._install(f"{found.format(names=namesOf(damaged))}\n\n{question}", damaged):
            self._notify(_("The Python packages are in order."), "good")

    def _install(self, question: str, damaged: list[Requirement]) -> bool:
        if not slicer.util.confirmOkCancelDisplay(question + _aboutNumpy(missingPackages()), _("AtlasReplay")):
            return False
        self._stopWork()  # Windows cannot replace a library that a process has loaded
        self._notify(_("Installing. The Python console shows the progress."), "plain")
        # The installers keep events flowing, so a second click could start a second pip.
        self._ui.AtlasReplay.enabled = False
        before, failure = importedVersions(), ""
        try:
            installPackages(damaged)
        except AtlasReplayError as error:
            failure = str(error)
        finally:
            self._ui.AtlasReplay.enabled = True
        bug_log.note(f"Installing packages {'failed' if failure else 'succeeded'}")
        self._needsRestart |= any(versionOf(name) != version for name, version in before.items() if version)
        if failure:
            self._notify(failure, "failure")
            return False
        if self.ready():
            self._onInstalled()
            return True
        self._offerRestart()
        return False

    def _offerRestart(self) -> None:
        question = _("Slicer must restart before AtlasReplay can run. Unsaved work is lost.\n\nRestart now?")
        # In testing mode every question is answered with yes.
        if not slicer.app.testingEnabled() and slicer.util.confirmYesNoDisplay(question, _("AtlasReplay")):
            slicer.util.restart()

    def _notify(self, text: str, tone: Tone) -> None:
        showBanner(self._ui.packagesLabel, text, tone)
        self._ui.restartButton.visible = self._needsRestart
        self._ui.installButton.visible = tone in ("doubt", "failure") and not self._needsRestart


def _aboutNumpy(missing: list[Requirement]) -> str:
    note = _("PyTorch {version} cannot work with NumPy 2, so NumPy is replaced and Slicer must restart.")
    return " " + note.format(version=versionOf("torch")) if OLD_NUMPY in missing else ""
