"""The log under Troubleshooting."""

from typing import Any

import slicer

from AtlasReplaySlicer import bug_log


class LogSection:
    def __init__(self, ui: Any) -> None:
        self._ui = ui
        ui.troubleshootingSection.connect("contentsCollapsed(bool)", self._show)
        ui.copyLogButton.connect("clicked()", lambda: slicer.app.clipboard().setText(bug_log.report()))
        bug_log.listeners.append(self._show)

    def stop(self) -> None:
        bug_log.listeners.remove(self._show)

    def _show(self) -> None:
        if not self._ui.troubleshootingSection.collapsed:
            self._ui.logTextEdit.plainText = bug_log.report()
