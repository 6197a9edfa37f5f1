"""Results as segmentation nodes. Each keeps its record, and a checksum that tells whether it was edited."""

import zlib
from dataclasses import dataclass

import numpy as np
import slicer
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import free_name
from AtlasReplayLib.masks.segments import ALGORITHM_TYPE, Author, Segment, Segmentation
from AtlasReplayLib.masks.terminology import GLAND, LABEL_OF, ZONES, Structure
from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.scene import labelmaps
from AtlasReplaySlicer.scene.stored import readStored, writeStored
from AtlasReplaySlicer.scene.volumes import Node, geometryOf, ijkToRas, removeNode

EDIT_EVENTS = ("SourceRepresentationModified", "SegmentAdded", "SegmentRemoved")
POINTS_ROLE = "AtlasReplay.points"
LESION_POINTS_ROLE = "AtlasReplay.lesionPoints"
_SCAN_ROLE = "AtlasReplay.scan"
_RESULT_ROLE = "AtlasReplay.result"
_ALGORITHM_TAG = "DICOM.SegmentAlgorithmType"
_ID_OF = {structure: f"AtlasReplay_{structure.kind[1]}" for structure in LABEL_OF}
_FILL_OPACITY = 0.2


@dataclass(frozen=True)
class SceneResult:
    node: Node
    volume: Node

    @property
    def record(self) -> Message:
        """The plain fields of the library's Result, with the model's fingerprint and the checksum as it was made."""
        return readStored(self.node, "result")

    def segmentation(self) -> Segmentation:
        """Return every segment as it is now, on the volume's grid."""
        author = self._author()
        anatomy = (self._read(_ID_OF[structure], structure, author) for structure in self._anatomy())
        present = (*(segment for segment in anatomy if segment.inside.any()), *self.addedSegments().values())
        record = self.record
        doubts = bool(record["reasons"]), tuple(record.get("doubtful_slices", ()))
        return Segmentation(geometryOf(self.volume), present, record["model"], *doubts)

    def addedSegments(self) -> dict[str, Segment]:
        """Return those that are neither the gland nor empty, by their IDs."""
        added: dict[str, Segment] = {}
        for segmentId in self.node.GetSegmentation().GetSegmentIDs():
            if segmentId not in map(_ID_OF.get, self._anatomy()):
                taken = [structure.name for structure in (*LABEL_OF, *(each.structure for each in added.values()))]
                added[segmentId] = self._read(segmentId, self._structureOf(segmentId, taken), "manual")
        return {segmentId: segment for segmentId, segment in added.items() if segment.inside.any()}

    def zoneIds(self) -> list[str]:
        return [_ID_OF[zone] for zone in ZONES if self.node.GetSegmentation().GetSegment(_ID_OF[zone])]

    def edited(self) -> bool:
        """Tell whether a person has changed anything that a new result would replace."""
        return self.checksum() != self.record["checksum"]

    def checksum(self, names: list[str] | None = None) -> int:
        """Of the gland or its zones, and of all segments' names. Saved scenes hold it, so it must never change."""
        ids = self.node.GetSegmentation().GetSegmentIDs()
        names = names or [self.node.GetSegmentation().GetSegment(each).GetName() for each in ids]
        labels = {_ID_OF[structure]: LABEL_OF[structure] for structure in self._anatomy()}
        voxels, start = labelmaps.readLabels(self.node, self.volume, labels)
        return zlib.crc32(np.ascontiguousarray(voxels).data, zlib.crc32(repr((names, start, voxels.shape)).encode()))

    def tagAuthor(self) -> None:
        """Tell Slicer's own DICOM export whether the outline is still automatic."""
        algorithmType = ALGORITHM_TYPE[self._author()]
        for structure in self._anatomy():
            if segment := self.node.GetSegmentation().GetSegment(_ID_OF[structure]):
                segment.SetTag(_ALGORITHM_TAG, algorithmType)

    def _anatomy(self) -> tuple[Structure, ...]:
        return ZONES if self.record["zones"] else (GLAND,)

    def _author(self) -> Author:
        asMade = self.checksum([structure.name for structure in self._anatomy()]) == self.record["checksum"]
        return "automatic" if asMade else "corrected"

    def _read(self, segmentId: str, structure: Structure, author: Author) -> Segment:
        return Segment.cropped(structure, *labelmaps.readLabels(self.node, self.volume, {segmentId: 1}), author)

    def _structureOf(self, segmentId: str, takenNames: list[str]) -> Structure:
        segment = self.node.GetSegmentation().GetSegment(segmentId)
        name, rgb = free_name(segment.GetName() or segmentId, takenNames), segment.GetColor()
        return Structure(name, tuple(round(255 * channel) for channel in rgb), segment.GetTerminology())

    def note(self, **facts: object) -> None:
        writeStored(self.node, "result", self.record | facts)

    def replaceAnatomy(self, refitted: Segmentation) -> None:
        """Leave the segments' names and colours, and all other segments, as they are."""
        segmentation = self.node.GetSegmentation()
        self.node.RemoveClosedSurfaceRepresentation()
        for segment in refitted.segments:
            if segmentation.GetSegment(segmentId := _ID_OF[segment.structure]):
                segmentation.SeparateSegmentLabelmap(segmentId)  # or it would cut into a segment of the same layer
                labelmaps.writeSegment(self.node, self.volume, segmentId, segment.inside, list(segment.start))
        self.tagAuthor()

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
    if result is None or result.edited() or result.node.GetNodeReference(LESION_POINTS_ROLE):
        result = _addResult(volume)
    removeNode(result.node.GetNodeReference(POINTS_ROLE))
    result.node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    result.node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    result.node.GetSegmentation().RemoveAllSegments()
    # Slicer would otherwise rebuild the surface for each segment before anything is drawn.
    result.node.RemoveClosedSurfaceRepresentation()
    for segment in reply["segmentation"].segments:
        addSegment(result, segment)
    writeStored(result.node, "result", reply["record"])
    result.note(checksum=result.checksum())
    result.makeCurrent()
    return result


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


def addSegment(result: SceneResult, segment: Segment) -> None:
    segmentation, structure = result.node.GetSegmentation(), segment.structure
    added = slicer.vtkSegment()
    added.SetName(structure.name)
    added.SetColor(*(channel / 255 for channel in structure.rgb))
    added.SetTerminology(structure.terminology)
    added.SetTag(_ALGORITHM_TAG, ALGORITHM_TYPE[segment.author])
    if segment.author != "manual":
        added.SetTag("DICOM.SegmentAlgorithmName", "AtlasReplay")
    labelmap = labelmaps.orientedImage(segment.inside.astype(np.uint8), ijkToRas(result.volume), segment.start)
    added.AddRepresentation(segmentation.GetSourceRepresentationName(), labelmap)
    segmentation.AddSegment(added, _ID_OF.get(structure, ""))
