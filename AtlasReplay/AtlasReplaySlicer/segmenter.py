"""Volume node in, segmentation node out."""

from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.child import ChildProcess
from AtlasReplaySlicer.packages import requirePackages
from AtlasReplaySlicer.requests import exportRequest, measureRequest, modelChoice, readRequest, segmentRequest
from AtlasReplaySlicer.scene import results, views, volumes
from AtlasReplaySlicer.scene.results import SceneResult
from AtlasReplaySlicer.scene.volumes import Node

DEMO_NAME = "SyntheticProstateT2"


class Segmenter:
    """Blocking calls without dialogs, which raise AtlasReplayError. The model stays loaded until `close`."""

    resultOf = staticmethod(results.currentResult)

    def __init__(self) -> None:
        self.child = ChildProcess()

    def segment(
        self,
        volume: Node,
        *,
        coil: str | None = None,
        prototype: str | None = None,
        zones: bool = False,
        device: str = "auto",
        modelPath: str | Path | None = None,
    ) -> Node:
        """Return the segmentation node. It replaces the volume's last result unless that was edited."""
        model = modelChoice(modelPath, device)
        reply = self._call(segmentRequest(volume, model, coil=coil, prototype=prototype, zones=zones))
        result = results.storeResult(volume, reply)
        views.hideForeignOverlays()
        return result.node

    def measure(self, volume: Node, psa: float | None = None) -> Message:
        """Return the measurements of the volume's result as it is now, edits included. `psa` is in ng/mL."""
        return self._call(measureRequest(self._requireResult(volume), psa))

    def export(self, volume: Node, path: str | Path, *, modelPath: str | Path | None = None) -> None:
        """Write the volume's result as it is now, in the format that the path's ending names."""
        self._call(exportRequest(self._requireResult(volume), path, modelChoice(modelPath, "auto")))

    def loadScan(self, path: str | Path, *, series: str | None = None, channel: int | None = None) -> Node:
        """Load an image file or DICOM as the command line would, and return the volume node."""
        return volumes.addVolume(**self._call(readRequest(path, series=series, channel=channel)))

    def loadDemoScan(self) -> tuple[Node, np.ndarray]:
        """Return a synthetic scan's volume node, and its true gland as (k, j, i) booleans."""
        reply = self._call({"job": "demo"})
        return volumes.addVolume(reply["volume"], DEMO_NAME), reply["truth"]

    def close(self) -> None:
        self.child.stop(wait=True)

    def __enter__(self) -> "Segmenter":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(self, request: Message) -> Any:
        requirePackages()
        return self.child.call(request)

    def _requireResult(self, volume: Node) -> SceneResult:
        if result := results.currentResult(volume):
            return result
        raise AtlasReplayError(_("This volume has no result yet. Segment it first."))
