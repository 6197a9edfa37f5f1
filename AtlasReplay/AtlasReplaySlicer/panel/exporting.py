"""The Export button and its menu of formats."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.export.endings import OUTPUT_ENDINGS
from AtlasReplayLib.imaging.formats import ending_of
from AtlasReplayLib.worker.messages import ModelChoice
from AtlasReplaySlicer.panel.activity import Activity
from AtlasReplaySlicer.requests import exportRequest
from AtlasReplaySlicer.scene.results import SceneResult
from AtlasReplaySlicer.scene.volumes import folderOf


def _formats() -> dict[str, str]:
    return {
        ".pdf": _("Report"),
        ".sr.dcm": _("DICOM measurement report"),
        ".nii.gz": _("NIfTI mask"),
        ".nrrd": _("NRRD mask"),
        ".mha": _("MetaImage mask"),
        ".seg.nrrd": _("Slicer segmentation"),
        ".dcm": _("DICOM Segmentation"),
        ".rtstruct.dcm": _("DICOM RT Structure Set"),
        ".stl": _("STL surface"),
        ".obj": _("OBJ surface"),
        ".png": _("Picture of the contours"),
        ".slices.png": _("Picture of every slice"),
        ".h5": _("Transform to the prototype"),
    }


class ExportSection:
    def __init__(
        self, ui: Any, activity: Activity, result: Callable[[], SceneResult | None], model: Callable[[], ModelChoice]
    ) -> None:
        self._button, self._activity, self._result, self._model = ui.exportButton, activity, result, model
        self.menu = qt.QMenu(self._button)
        for ending, name in _formats().items():
            self._addFormat(ending, name)
        self._addFormat(".seg.nrrd", _("Sectors and lesions"), sectors=True)
        self._button.setMenu(self.menu)

    def _addFormat(self, ending: str, name: str, sectors: bool = False) -> None:
        self.menu.addAction(f"{name} ({ending})").connect("triggered()", lambda: self._export(ending, name, sectors))

    def _export(self, ending: str, name: str, sectors: bool) -> None:
        if (result := self._result()) is None:
            return
        suggestion = str(folderOf(result.volume) / (re.sub(r"[^\w.-]+", "_", result.node.GetName()) + ending))
        if chosen := qt.QFileDialog.getSaveFileName(self._button, _("Export"), suggestion, f"{name} (*{ending})"):
            with self._activity.explaining():
                path = _withEnding(Path(chosen), ending)
                self._activity.run(
                    _("Exporting"),
                    lambda: exportRequest(result, path, self._model(), sectors),
                    lambda paths: self._activity.say("\n".join(_("Wrote {path}").format(path=each) for each in paths)),
                )


def _withEnding(path: Path, ending: str) -> Path:
    if ending_of(path, OUTPUT_ENDINGS):
        return path
    completed = path.with_name(path.name + ending)
    if completed.exists():
        # The dialog asked about another name, so nobody agreed to replace this one.
        raise AtlasReplayError(_("{path} exists. Choose that file to replace it.").format(path=completed))
    return completed
