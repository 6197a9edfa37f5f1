"""The verdict, how the result was made, and the scores of all prototypes."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.panel.banners import showBanner
from AtlasReplaySlicer.panel.choices import coilName
from AtlasReplaySlicer.scene.results import SceneResult, resultsOf

_MOST_ROWS_SHOWN = 6


class ResultSection:
    def __init__(
        self, ui: Any, onPrototypeChosen: Callable[[str], None], onResultChosen: Callable[[SceneResult], None]
    ) -> None:
        self._ui = ui
        self._results: list[SceneResult] = []
        self._prototypes: list[str] = []
        ui.scoresList.connect("currentRowChanged(int)", lambda row: onPrototypeChosen(self._prototypes[row]))
        ui.resultComboBox.connect("currentIndexChanged(int)", lambda row: onResultChosen(self._results[row]))
        ui.editButton.connect("clicked()", self._openInSegmentEditor)

    def show(self, result: SceneResult | None, thumbnails: dict[str, Any]) -> None:
        ui = self._ui
        ui.resultSection.visible = result is not None
        self._results = resultsOf(result.volume) if result else []
        if result is None:
            return
        record = result.record
        if record["reasons"]:
            showBanner(
                ui.verdictLabel, "\n".join([_("Review this result before using it."), *record["reasons"]]), "doubt"
            )
        else:
            showBanner(ui.verdictLabel, _("OK: the automatic checks found nothing doubtful."), "good")
        ui.prototypeLabel.text = f"{record['prototype']}, {_howChosen(record)}"
        ui.computedLabel.text = _("on the {device} in {seconds:.2f} s").format(
            device="CPU" if record["device"] == "cpu" else f"GPU ({record['device']})", seconds=record["seconds"]
        )
        showBanner(ui.notesLabel, "\n".join(record["notes"]), "plain")
        self._listResults(result)
        self._listScores(record, thumbnails)

    def _listResults(self, current: SceneResult) -> None:
        box = self._ui.resultComboBox
        box.blockSignals(True)
        box.clear()
        box.addItems([result.node.GetName() for result in self._results])
        box.currentIndex = self._results.index(current)
        box.blockSignals(False)
        box.visible = len(self._results) > 1

    def _listScores(self, record: Message, thumbnails: dict[str, Any]) -> None:
        scores = self._ui.scoresList
        self._prototypes = list(record["scores"])
        scores.blockSignals(True)
        scores.clear()
        for row, (name, score) in enumerate(record["scores"].items()):
            scores.addItem(_("NCC {score:.3f}    {name}").format(name=name, score=score))
            scores.item(row).setIcon(thumbnails.get(name, qt.QIcon()))
        scores.currentRow = self._prototypes.index(record["prototype"])
        scores.blockSignals(False)
        rowCount = min(scores.count, _MOST_ROWS_SHOWN)
        scores.setFixedHeight(rowCount * scores.sizeHintForRow(0) + 2 * scores.frameWidth)

    def _openInSegmentEditor(self) -> None:
        openInSegmentEditor(self._results[self._ui.resultComboBox.currentIndex])


def openInSegmentEditor(result: SceneResult, segmentId: str = "") -> None:
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(result.node)
    editor.setSourceVolumeNode(result.volume)
    if segmentId:
        editor.setCurrentSegmentID(segmentId)


def _howChosen(record: Message) -> str:
    reasons = {
        "automatic": _("the best match of all"),
        "coil": _("the best for the {coil}"),
        "dicom": _("the best for the {coil} that the DICOM tags name"),
    }
    return reasons.get(record["selection"], _("as you chose")).format(coil=coilName(record["coil"]))
