"""Volume, diameters and PSA density, measured again after every edit."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.child import ChildProcess, Job
from AtlasReplaySlicer.requests import measureRequest
from AtlasReplaySlicer.scene.results import EDIT_EVENTS, SceneResult
from AtlasReplaySlicer.scene.stored import readStored, writeStored
from AtlasReplaySlicer.scene.table import writeTable
from AtlasReplaySlicer.timers import onceTimer

_PAUSE_MS = 100


class MeasurementsSection(slicer.util.VTKObservationMixin):
    def __init__(self, ui: Any, child: ChildProcess) -> None:
        super().__init__()
        self._ui, self._child = ui, child
        self._result: SceneResult | None = None
        self.sentence = ""
        self._revision = 0
        self._timer = onceTimer(self._measure)
        ui.psaSpinBox.connect("valueChanged(double)", self._onPsaChanged)

    def follow(self, result: SceneResult | None) -> None:
        if result == self._result:
            return
        self.removeObservers()
        self._result = result
        if result:
            for event in EDIT_EVENTS:
                self.addObserver(result.node, getattr(slicer.vtkSegmentation, event), self.invalidate)
            # The PSA belongs to one patient, so it is kept on the volume and never carried over to the next.
            self._ui.psaSpinBox.value = readStored(result.volume, "patient").get("psa", 0.0)
        self.invalidate()

    def invalidate(self, *event: Any) -> None:
        """Take the figures away, so that old ones cannot be read or copied, and measure once edits pause."""
        self._revision += 1
        self._showText("...")
        self._timer.start(_PAUSE_MS)

    def retry(self) -> None:
        """Measure again if that failed or was cancelled."""
        if not self.sentence:
            self.invalidate()

    def _onPsaChanged(self, psa: float) -> None:
        if self._result:
            writeStored(self._result.volume, "patient", {"psa": psa})
            self.invalidate()

    def _measure(self) -> None:
        if self._result is None:
            return
        revision = self._revision

        def failed(error: AtlasReplayError) -> None:
            self._show(revision, {"rows": [], "failure": error})

        try:
            request = measureRequest(self._result, self._ui.psaSpinBox.value or None)
        except AtlasReplayError as error:
            failed(error)
        else:
            self._child.submit(Job(request, lambda measured: self._show(revision, measured), failed))

    def _show(self, revision: int, measured: Message) -> None:
        if revision != self._revision or self._result is None:
            return
        rows = [(name, f"{value:g}", unit) for name, value, unit in measured["rows"]]
        writeTable(self._result, rows + [(_("Needs review"), reason, "") for reason in self._result.record["reasons"]])
        if "failure" in measured:
            self._showText(_("Not measured. {cause}").format(cause=measured["failure"]))
            return
        volume = _("{volume_ml:.1f} mL")
        if measured["peripheral_ml"] is not None:
            volume += _(" (peripheral {peripheral_ml:.1f}, transition {transition_ml:.1f})")
        diameters = _("{transverse_mm:.0f} x {anteroposterior_mm:.0f} x {longitudinal_mm:.0f} mm, ")
        diameters += _("ellipsoid {ellipsoid_ml:.1f} mL")
        density = "" if measured["psa_density"] is None else _("density {psa_density:.3f} ng/mL/mL")
        volume, diameters, density = (text.format(**measured["exact"]) for text in (volume, diameters, density))
        self._showText(volume, diameters, density, measured["sentence"])

    def _showText(self, volume: str, diameters: str = "", density: str = "", sentence: str = "") -> None:
        ui = self._ui
        ui.volumeLabel.text, ui.diametersLabel.text, ui.densityLabel.text = volume, diameters, density
        self.sentence = sentence
        ui.copyButton.enabled = bool(sentence)
