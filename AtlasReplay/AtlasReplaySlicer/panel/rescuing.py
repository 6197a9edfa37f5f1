"""One click inside the gland, for a scan on which none or the wrong thing was found."""

from collections.abc import Callable
from typing import Any

import slicer
from slicer.i18n import tr as _

from AtlasReplaySlicer.panel.activity import Activity
from AtlasReplaySlicer.scene import points
from AtlasReplaySlicer.scene.volumes import Node, geometryOf, removeNode
from AtlasReplaySlicer.timers import onceTimer


class RescuingSection(slicer.util.VTKObservationMixin):
    def __init__(
        self, ui: Any, activity: Activity, volume: Callable[[], Node], segment: Callable[[list[float]], None]
    ) -> None:
        super().__init__()
        self._activity, self._volume, self._segment = activity, volume, segment
        self._node: Node = None
        self._timer = onceTimer(self._finish)  # the view is still handling the click
        ui.rescueButton.connect("clicked()", self._start)

    def stop(self) -> None:
        self.removeObservers()
        points.stopPlacing(self._node)
        removeNode(self._node)
        self._node = None

    def _start(self) -> None:
        self.stop()
        with self._activity.explaining():
            geometryOf(self._volume())
            self._node = points.addPointsNode(self._volume(), _("Inside the gland"))
            self._node.SetSaveWithScene(False)
            self.addObserver(self._node, self._node.PointPositionDefinedEvent, self._onPlaced)
            points.startPlacing(self._node, persistent=False)
            self._activity.say(_("Click once inside the gland, in any view."))

    def _onPlaced(self, *event: Any) -> None:
        self._timer.start(0)

    def _finish(self) -> None:
        placed = points.readMarks(self._node)["points"] if self._node else []
        self.stop()
        if placed:
            self._segment(placed[0])
