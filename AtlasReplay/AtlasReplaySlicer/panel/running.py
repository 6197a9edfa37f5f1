"""Segmenting from the panel: send the scan, and show the reply."""

from collections.abc import Callable

from slicer.i18n import tr as _

from AtlasReplayLib.worker.messages import Message, ModelChoice
from AtlasReplaySlicer import bug_log
from AtlasReplaySlicer.panel.activity import Activity
from AtlasReplaySlicer.requests import deformationRequest, modelChoice, segmentRequest
from AtlasReplaySlicer.scene import deformation, views
from AtlasReplaySlicer.scene.results import SceneResult, currentResult, storeResult
from AtlasReplaySlicer.scene.settings import Settings
from AtlasReplaySlicer.scene.volumes import Node


class Runner:
    def __init__(self, activity: Activity, settings: Callable[[], Settings], volume: Callable[[], Node]) -> None:
        self._activity, self._settings, self._chosenVolume = activity, settings, volume

    def segment(self, inside: list[float] | None = None) -> None:
        self._run(self._chosenVolume(), {**self._settings().options(), "inside": inside}, centreViews=True)

    def tryPrototype(self, result: SceneResult, name: str) -> None:
        """The views stay where they are, so that results can be compared."""
        options = {"prototype": name, "zones": result.record["zones"], "inside": result.record.get("inside")}
        self._run(result.volume, options, centreViews=False)

    def updateDeformation(self, result: SceneResult, remark: str = "") -> None:
        """Show or remove it, as the settings say. `remark` is left in the status line afterwards."""

        def show(reply: Message) -> None:
            self._activity.say(remark)
            if self._settings().showDeformation and result == currentResult(self._chosenVolume()):
                deformation.showDeformation(result, reply)

        deformation.removeDeformation(result)
        if self._settings().showDeformation and not self._activity.busy:
            self._activity.run(_("Warping the prototype"), lambda: deformationRequest(result, self.model()), show)

    def model(self) -> ModelChoice:
        return modelChoice(self._settings().modelPath, self._settings().device)

    def _run(self, volume: Node, options: Message, centreViews: bool) -> None:
        self._activity.run(
            _("Getting ready"),
            lambda: segmentRequest(volume, self.model(), **options),
            lambda reply: self._show(volume, reply, centreViews),
        )

    def _show(self, volume: Node, reply: Message, centreViews: bool) -> None:
        bug_log.note(_logLine(volume, reply["record"]))
        previous = currentResult(volume)
        result = storeResult(volume, reply)
        views.showSurfaceSoon(result)
        if volume is not self._chosenVolume():
            deformation.removeDeformation(result)
            result.node.SetDisplayVisibility(False)
            self._activity.say(_("{name} is segmented. Choose it to see the result.").format(name=volume.GetName()))
            return
        views.showOverlay(result)
        if centreViews:
            views.centreViews(result)
        deformation.showWarpedPrototype(result)
        kept = _("Your edits are kept in {name}. The list at the top of Result brings them back.")
        remark = kept.format(name=previous.node.GetName()) if previous and previous != result else ""
        self._activity.say(remark)
        self.updateDeformation(result, remark)


def _logLine(volume: Node, record: Message) -> str:
    size = " x ".join(map(str, volume.GetImageData().GetDimensions()))
    spacing = " x ".join(f"{mm:.2f}" for mm in volume.GetSpacing())
    return f"{size} voxels of {spacing} mm, model {record['model'][:12]} on {record['device']}: {record['verdict']}"
