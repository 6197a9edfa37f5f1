"""Results as segmentation nodes. Each keeps its record, and a checksum that tells whether it was edited."""

import zlib
from dataclasses import dataclass

import numpy as np
import slicer
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.export.terminology import Segment, segments_of
from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.scene import labelmaps
from AtlasReplaySlicer.scene.stored import readStored, writeStored
from AtlasReplaySlicer.scene.volumes import Node, ijkToRas

_SCAN_ROLE = "AtlasReplay.scan"
_RESULT_ROLE = "AtlasReplay.result"
_FILL_OPACITY = 0.2


@dataclass(frozen=True)
class SceneResult:
    node: Node
    volume: Node

    @property
    def record(self) -> Message:
        """The plain fields of the library's Result, with the model's fingerprint and the checksum as it was made."""
        return readStored(self.node, "result")

    def mask(self) -> Message:
        """Return the gland as it is now, on a box of the volume's grid. Segments that the user added are left out."""
        labels = {_segmentId(segment): segment.label for segment in segments_of(self.record["zones"])}
        voxels, start = labelmaps.readLabels(self.node, self.volume, labels)
        boxToRas = ijkToRas(self.volume)
        boxToRas[:, 3] = boxToRas @ [*start, 1]
        return {"voxels": voxels, "ijk_to_ras": boxToRas, "start": start}

    def zoneIds(self) -> list[str]:
        present = self.node.GetSegmentation().GetSegmentIDs()
        return [segmentId for segmentId in map(_segmentId, segments_of(zones=True)) if segmentId in present]

    def edited(self) -> bool:
        return self.checksum() != self.record["checksum"]

    def checksum(self) -> int:
        mask, segmentation = self.mask(), self.node.GetSegmentation()
        names = [segmentation.GetNthSegment(index).GetName() for index in range(segmentation.GetNumberOfSegments())]
        described = repr((names, mask["start"], mask["voxels"].shape)).encode()
        return zlib.crc32(np.ascontiguousarray(mask["voxels"]).data, zlib.crc32(described))

    def makeCurrent(self) -> None:
        self.volume.SetNodeReferenceID(_RESULT_ROLE, self.node.GetID())


def allResults() -> list[SceneResult]:
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    found = [SceneResult(node, node.GetNodeReference(_SCAN_ROLE)) for node in nodes]
    return [result for result in found if result.volume and result.record]


def resultsOf(volume: Node) -> list[SceneResult]:
    return [result for result in allResults() if result.volume is volume]


def currentResult(volume: Node) -> SceneResult | None:
    """Return the result that was last made or chosen for the volume, or else the newest that remains."""
    found = resultsOf(volume)
    chosen = [result for result in found if result.node is volume.GetNodeReference(_RESULT_ROLE)]
    return (chosen or found)[-1] if found else None


def storeResult(volume: Node, reply: Message) -> SceneResult:
    """Put a segment job's reply in the scene: over the volume's current result, or beside it if that was edited."""
    if not slicer.mrmlScene.IsNodePresent(volume):
        raise AtlasReplayError(_("The volume was removed while it was being segmented."))
    result = currentResult(volume)
    if result is None or result.edited():
        result = _addResult(volume)
    result.node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    result.node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    result.node.GetSegmentation().RemoveAllSegments()
    # Slicer would otherwise rebuild the surface for each segment before anything is drawn.
    result.node.RemoveClosedSurfaceRepresentation()
    for segment in segments_of(reply["record"]["zones"]):
        _addSegment(result, segment, reply["voxels"] == segment.label, reply["start"])
    writeStored(result.node, "result", reply["record"])
    writeStored(result.node, "result", {**reply["record"], "checksum": result.checksum()})
    result.makeCurrent()
    return result


def _segmentId(segment: Segment) -> str:
    return f"AtlasReplay_{segment.code}"


def _addResult(volume: Node) -> SceneResult:
    name = slicer.mrmlScene.GenerateUniqueName(_("{volume} prostate").format(volume=volume.GetName()))
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetOpacity2DFill(_FILL_OPACITY)
    node.SetNodeReferenceID(_SCAN_ROLE, volume.GetID())
    # Slicer's own DICOM export looks for the segmentation under the volume's study.
    hierarchy = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)
    if volumeItem := hierarchy.GetItemByDataNode(volume):
        hierarchy.CreateItem(hierarchy.GetItemParent(volumeItem), node)
    return SceneResult(node, volume)


def _addSegment(result: SceneResult, segment: Segment, inside: np.ndarray, start: list[int]) -> None:
    segmentation, segmentId = result.node.GetSegmentation(), _segmentId(segment)
    added = slicer.vtkSegment()
    added.SetName(segment.name)
    added.SetColor(*(channel / 255 for channel in segment.rgb))
    added.SetTag(added.GetTerminologyEntryTagName(), segment.slicer_terminology)
    added.SetTag("DICOM.SegmentAlgorithmType", "AUTOMATIC")
    added.SetTag("DICOM.SegmentAlgorithmName", "AtlasReplay")
    labelmap = labelmaps.orientedImage(inside.astype(np.uint8), ijkToRas(result.volume), start)
    added.AddRepresentation(segmentation.GetSourceRepresentationName(), labelmap)
    segmentation.AddSegment(added, segmentId)
