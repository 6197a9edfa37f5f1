"""The widgets that hold the settings: prototype, zones, and those under Advanced."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from AtlasReplayLib.names import COILS, DEVICES
from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.panel.browsing import onPathEdited
from AtlasReplaySlicer.scene.settings import Settings


def coilName(coil: str) -> str:
    return {"surface": _("surface coil"), "endorectal": _("endorectal coil")}.get(coil, coil)


class ChoicesSection:
    def __init__(self, ui: Any, onChanged: Callable[[], None]) -> None:
        self._ui = ui
        self._onChanged = onChanged
        self._showing = False
        self._selections: list[tuple[str, str]] = []  # the coil and prototype of each row
        self._coilOf: dict[str, str] = {}
        self.thumbnails: dict[str, Any] = {}
        self.show(Settings())
        ui.selectionComboBox.connect("currentIndexChanged(int)", self._changed)
        ui.zonesCheckBox.connect("toggled(bool)", self._changed)
        ui.deviceComboBox.connect("currentIndexChanged(int)", self._changed)
        onPathEdited(ui.modelPathLineEdit, self._changed)
        ui.deformationCheckBox.connect("toggled(bool)", self._changed)

    def settings(self) -> Settings:
        ui = self._ui
        coil, prototype = self._selections[ui.selectionComboBox.currentIndex]
        return Settings(
            coil=coil,
            prototype=prototype,
            zones=ui.zonesCheckBox.checked,
            device=DEVICES[ui.deviceComboBox.currentIndex],
            modelPath=ui.modelPathLineEdit.currentPath.strip(),
            showDeformation=ui.deformationCheckBox.checked,
        )

    def show(self, settings: Settings) -> None:
        ui = self._ui
        self._showing = True
        self._listSelections(settings)
        ui.zonesCheckBox.checked = settings.zones
        ui.deviceComboBox.currentIndex = DEVICES.index(settings.device) if settings.device in DEVICES else 0
        if ui.modelPathLineEdit.currentPath.strip() != settings.modelPath:
            ui.modelPathLineEdit.currentPath = settings.modelPath
        ui.deformationCheckBox.checked = settings.showDeformation
        self._showing = False

    def offerPrototypes(self, prototypes: list[Message]) -> None:
        self._coilOf = {prototype["name"]: prototype["coil"] for prototype in prototypes}
        self.thumbnails = {prototype["name"]: _icon(prototype["png"].tobytes()) for prototype in prototypes}
        self.show(self.settings())

    def _listSelections(self, settings: Settings) -> None:
        rows = {("", ""): _("Automatic (best NCC)")}
        rows |= {(coil, ""): _("Best for the {coil}").format(coil=coilName(coil)) for coil in COILS}
        rows |= {("", name): f"{name} ({coilName(coil)})" for name, coil in self._coilOf.items()}
        # A saved choice stays on offer though the model is still loading, or lacks it.
        chosen = (settings.coil, settings.prototype)
        rows.setdefault(chosen, settings.prototype or settings.coil)
        self._selections = list(rows)
        box = self._ui.selectionComboBox
        box.clear()
        for (_coil, prototype), text in rows.items():
            box.addItem(self.thumbnails.get(prototype, qt.QIcon()), text)
        box.currentIndex = self._selections.index(chosen)

    def _changed(self) -> None:
        if not self._showing:
            self._onChanged()


def _icon(png: bytes) -> Any:
    pixmap = qt.QPixmap()
    pixmap.loadFromData(qt.QByteArray(png))
    return qt.QIcon(pixmap)
