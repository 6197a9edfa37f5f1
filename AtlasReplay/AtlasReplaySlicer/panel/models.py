"""Switching between models, importing and exporting them, and the active one's lineage."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from AtlasReplaySlicer.model_store import ENDING, storedModels, unusedPath
from AtlasReplaySlicer.panel.activity import Activity
from AtlasReplaySlicer.panel.banners import showBanner
from AtlasReplaySlicer.panel.browsing import onPathEdited
from AtlasReplaySlicer.requests import copyModelRequest


class ModelsSection:
    """The active model is whatever the model file under Advanced says."""

    def __init__(self, ui: Any, activity: Activity, ensureReady: Callable[[], bool]) -> None:
        self._ui, self._activity, self._ensureReady = ui, activity, ensureReady
        self._paths: list[str] = []
        ui.modelComboBox.connect("currentIndexChanged(int)", lambda row: self.activate(self._paths[row]))
        onPathEdited(ui.modelPathLineEdit, self._onActivated)
        ui.importModelButton.connect("clicked()", self._import)
        ui.exportModelButton.connect("clicked()", self._export)
        self._onActivated()

    def active(self) -> str:
        return self._ui.modelPathLineEdit.currentPath.strip()

    def activate(self, path: str) -> None:
        self._ui.modelPathLineEdit.currentPath = path

    def listModels(self) -> None:
        self._paths = list(dict.fromkeys(["", *map(str, storedModels()), self.active()]))
        box = self._ui.modelComboBox
        box.blockSignals(True)
        box.clear()
        box.addItems([Path(path).stem if path else _("Shipped model") for path in self._paths])
        box.currentIndex = self._paths.index(self.active())
        box.blockSignals(False)

    def showLineage(self, lines: list[str]) -> None:
        showBanner(self._ui.lineageLabel, "\n".join(lines), "plain")

    def _onActivated(self) -> None:
        self.showLineage([])
        self.listModels()

    def _import(self) -> None:
        dialog, button = qt.QFileDialog.getOpenFileName, self._ui.importModelButton
        if self._ensureReady() and (source := dialog(button, _("Import a model"), str(Path.home()), f"*{ENDING}")):
            target = str(unusedPath(Path(source).stem))
            self._activity.run(
                _("Importing"), lambda: copyModelRequest(source, target), lambda warnings: self.activate(target)
            )

    def _export(self) -> None:
        dialog, button = qt.QFileDialog.getSaveFileName, self._ui.exportModelButton
        suggestion = str(Path.home() / (Path(self.active()).name or f"prostate{ENDING}"))
        if self._ensureReady() and (chosen := dialog(button, _("Export the model"), suggestion, f"*{ENDING}")):
            path = chosen.removesuffix(ENDING) + ENDING

            def report(warnings: list[str]) -> None:
                lines = [_("Wrote {path}").format(path=path), *warnings]
                self._activity.say("\n".join(lines), "doubt" if warnings else "plain")

            self._activity.run(_("Exporting"), lambda: copyModelRequest(self.active(), path), report)
