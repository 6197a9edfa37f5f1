"""Correcting an outline with points on its true border."""

from collections.abc import Callable
from typing import Any

import slicer
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.child import CANCELLED, Job
from AtlasReplaySlicer.panel.activity import Activity
from AtlasReplaySlicer.panel.running import Runner
from AtlasReplaySlicer.requests import deformationRequest, refitRequest
from AtlasReplaySlicer.scene import points, slices, views
from AtlasReplaySlicer.scene.results import POINTS_ROLE, SceneResult, allResults
from AtlasReplaySlicer.scene.volumes import Node, geometryOf
from AtlasReplaySlicer.timers import onceTimer

_POINT_EVENTS = ("PointPositionDefinedEvent", "PointModifiedEvent", "PointRemovedEvent")


class CorrectingSection(slicer.util.VTKObservationMixin):
    """Refits whenever the points differ from those in the result's record, one refit at a time."""

    def __init__(self, ui: Any, activity: Activity, runner: Runner) -> None:
        super().__init__()
        self._ui, self._activity, self._runner = ui, activity, runner
        self._result: SceneResult | None = None
        self._node: Node = None
        self._history: list[points.Marks] = []
        self._undoneTo: points.Marks | None = None
        self._lastGesture: object = None
        self._dragCount = 0
        self.busy = self._wantsSpreading = False
        self._timer = onceTimer(self._refit)
        actions = {"end": self._endHere, "spread": self._spread, "undo": self._undo, "doubtful": self._nextDoubtful}
        for name, action in actions.items():
            getattr(ui, f"{name}Button").connect("clicked()", self._explained(action))
        ui.correctButton.connect("clicked()", self._togglePlacing)

    def follow(self, result: SceneResult | None) -> None:
        node = result.node.GetNodeReference(POINTS_ROLE) if result else None
        if (result, node) != (self._result, self._node):
            points.stopPlacing(self._node)
            self.removeObservers()
            self._result, self._node, self._history = result, node, []
            self._observe()
        self._showState()

    def stopPlacing(self) -> None:
        points.stopPlacing(self._node)

    def _explained(self, action: Callable[[SceneResult], None]) -> Callable[[], None]:
        def act() -> None:
            with self._activity.explaining():
                if self._result:
                    action(self._result)

        return act

    def _observe(self) -> None:
        if self._node:
            for event in _POINT_EVENTS:
                self.addObserver(self._node, getattr(self._node, event), self._onPointsChanged)
            self.addObserver(self._node, self._node.PointStartInteractionEvent, self._onDragStarted)
            self.addObserver(points.interactionNode(), "ModifiedEvent", self._showState)

    def _pointsNode(self, result: SceneResult) -> Node:
        points.pointsNodeOf(result)
        self.follow(result)
        return self._node

    def _showState(self, *event: Any) -> None:
        ui, doubtful = self._ui, self._result.record.get("doubtful_slices") if self._result else None
        ui.correctButton.checked = ui.correctHintLabel.visible = points.isPlacing(self._node)
        ui.undoButton.enabled, ui.doubtfulButton.enabled = bool(self._history), bool(doubtful)

    def _togglePlacing(self) -> None:
        if points.isPlacing(self._node):
            self.stopPlacing()
        elif result := self._result:
            points.startPlacing(self._pointsNode(result), persistent=True)
            request = deformationRequest(result, self._runner.model()) | {"job": "prepare_refit"}
            self._activity.child.submit(Job(request, onFailed=self._activity.explain))
        self._showState()

    def _endHere(self, result: SceneResult) -> None:
        index, grid = slices.shownSlice(result), geometryOf(result.volume)
        middle, marks = slices.middleOf(result)[grid.slice_axis], points.readMarks(self._pointsNode(result))
        others = [end for end in marks["ends"] if (grid.to_indices(end)[grid.slice_axis] > middle) != (index > middle)]
        points.writeMarks(self._node, marks | {"ends": [*others, slices.pointOnSlice(result, index).tolist()]})
        self._timer.start(0)

    def _spread(self, result: SceneResult) -> None:
        self._pointsNode(result)
        self._wantsSpreading = True
        self._timer.start(0)

    def _undo(self, result: SceneResult) -> None:
        self._undoneTo = self._history.pop()
        points.writeMarks(self._node, self._undoneTo)
        self._timer.start(0)
        self._showState()

    def _nextDoubtful(self, result: SceneResult) -> None:
        doubtful, shown = result.record["doubtful_slices"], slices.shownSlice(result)
        index = next((each for each in doubtful if each > shown), doubtful[0])
        slices.showSlice(result, index)
        self._activity.say(_("Doubtful slice {} of {}.").format(doubtful.index(index) + 1, len(doubtful)))

    def _onDragStarted(self, *event: Any) -> None:
        self._dragCount += 1

    def _onPointsChanged(self, *event: Any) -> None:
        self._timer.start(0)

    def _refit(self) -> None:
        result = self._result
        if self.busy or result is None or self._node is None:
            return
        before, marks, spread = points.fittedMarks(result), points.readMarks(self._node), self._wantsSpreading
        if marks == before and not spread:
            return
        self._wantsSpreading, node, checksum = False, self._node, result.checksum()

        def done(reply: Message) -> None:
            self.busy = False
            # If someone painted meanwhile, the next refit takes that in.
            if result in allResults() and result.checksum() == checksum:
                fitted = marks | {"points": marks["points"] + reply["added"]}
                self._show(result, reply, fitted)
                if reply["added"]:
                    points.writeMarks(node, fitted)
                self._remember(before, fitted)
            self._timer.start(0)

        def failed(error: AtlasReplayError) -> None:
            self.busy = False
            points.writeMarks(node, before)
            if error is not CANCELLED:
                self._activity.explain(error)

        with self._activity.explaining():
            request = refitRequest(result, self._runner.model(), marks, spread)
            self.busy = True
            self._activity.child.submit(Job(request, done, failed))

    def _show(self, result: SceneResult, reply: Message, fitted: points.Marks) -> None:
        result.replaceAnatomy(reply["segmentation"])
        result.note(**fitted, edits=reply["edits"])
        views.showSurfaceSoon(result)
        if result == self._result and not self._activity.busy:
            self._activity.say("")
            self._runner.updateDeformation(result)

    def _remember(self, before: points.Marks, fitted: points.Marks) -> None:
        """All refits of one drag are one step to undo."""
        isMove = all(len(before[kind]) == len(fitted[kind]) for kind in fitted) and before["ends"] == fitted["ends"]
        gesture = self._dragCount if isMove and self._dragCount else object()
        if fitted != self._undoneTo and gesture != self._lastGesture:
            self._history.append(before)
        self._undoneTo, self._lastGesture = None, gesture
        self._showState()
