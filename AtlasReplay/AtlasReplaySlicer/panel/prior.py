"""Comparing with a prior exam that has a result in the scene."""

from collections.abc import Callable
from typing import Any

from slicer.i18n import tr as _

from AtlasReplayLib.worker.messages import Message, ModelChoice
from AtlasReplaySlicer.panel.activity import Activity
from AtlasReplaySlicer.requests import examOf
from AtlasReplaySlicer.scene import companions
from AtlasReplaySlicer.scene.results import SceneResult, addSegment, allResults
from AtlasReplaySlicer.scene.volumes import Node, removeNode


class PriorSection:
    def __init__(
        self, ui: Any, activity: Activity, model: Callable[[], ModelChoice], onChanged: Callable[[], None]
    ) -> None:
        self._ui, self._activity, self._model, self._onChanged = ui, activity, model, onChanged
        self._result: SceneResult | None = None
        self._volumes: list[Node] = []
        ui.priorComboBox.connect("currentIndexChanged(int)", self._choose)

    def follow(self, result: SceneResult | None) -> None:
        self._result, box = result, self._ui.priorComboBox
        others = dict.fromkeys(each.volume for each in allResults() if result and each.volume is not result.volume)
        self._volumes, chosen = [None, *others], result and result.volume.GetNodeReference(companions.PRIOR_ROLE)
        box.blockSignals(True)
        box.clear()
        box.addItems([_("None") if others else _("Load and segment it first"), *(each.GetName() for each in others)])
        box.currentIndex = self._volumes.index(chosen) if chosen in self._volumes else 0
        box.blockSignals(False)

    def _choose(self, row: int) -> None:
        if (result := self._result) is None:
            return
        prior = self._volumes[row]
        result.volume.SetNodeReferenceID(companions.PRIOR_ROLE, prior.GetID() if prior else None)
        removeNode(result.volume.GetNodeReference(companions.REGISTERED_ROLE))
        self._onChanged()
        if prior:
            self._activity.run(
                _("Registering the prior exam"),
                lambda: {"job": "compare", "exam": examOf(result), "model": self._model()},
                lambda reply: self._show(result, prior.GetName(), reply),
            )

    def _show(self, result: SceneResult, priorName: str, reply: Message) -> None:
        if result != self._result:
            return
        present = [each.structure.name for each in result.addedSegments().values()]
        for segment in reply["carried"].segments:
            if segment.inside.any() and segment.structure.name not in present:
                addSegment(result, segment)
        name = _("{name} registered").format(name=priorName)
        companions.showBeside(
            result, companions.addCompanion(result.volume, companions.REGISTERED_ROLE, reply["registered"], name)
        )
