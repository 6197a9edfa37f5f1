"""A result's lesions: its segments other than the gland, and the points of one markups node."""

from dataclasses import dataclass

from slicer.i18n import tr as _

from AtlasReplayLib.files import free_name
from AtlasReplayLib.imaging.geometry import LPS_TO_RAS
from AtlasReplayLib.masks.terminology import lesion_named
from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.scene.points import addPointsNode
from AtlasReplaySlicer.scene.results import LESION_POINTS_ROLE, SceneResult
from AtlasReplaySlicer.scene.volumes import Node

_RGB = [channel / 255 for channel in lesion_named("").rgb]


@dataclass(frozen=True)
class SceneLesion:
    key: str
    """The ID of its segment or control point, which a renaming keeps."""
    name: str
    pointMm: list[float] | None = None


def lesionsOf(result: SceneResult) -> list[SceneLesion]:
    lesions = [SceneLesion(key, segment.structure.name) for key, segment in result.addedSegments().items()]
    node = result.node.GetNodeReference(LESION_POINTS_ROLE)
    for index in range(node.GetNumberOfControlPoints() if node else 0):
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined:
            name = free_name(node.GetNthControlPointLabel(index) or _("Point"), [each.name for each in lesions])
            pointMm = (LPS_TO_RAS * node.GetNthControlPointPosition(index)).tolist()
            lesions.append(SceneLesion(f"point {node.GetNthControlPointID(index)}", name, pointMm))
    return lesions


def lesionMessages(result: SceneResult) -> list[Message]:
    categories = result.record.get("pirads", {})
    return [
        {"name": each.name, "point": each.pointMm, "pirads": categories.get(each.key)} for each in lesionsOf(result)
    ]


def setCategory(result: SceneResult, lesion: SceneLesion, category: int | None) -> None:
    result.note(pirads=result.record.get("pirads", {}) | {lesion.key: category})


def addLesionSegment(result: SceneResult) -> str:
    segmentation = result.node.GetSegmentation()
    number = 1 + sum(not each.startswith("AtlasReplay_") for each in segmentation.GetSegmentIDs())
    segmentId = segmentation.AddEmptySegment("", _("Lesion {number}").format(number=number), _RGB)
    segmentation.GetSegment(segmentId).SetTerminology(lesion_named("").terminology)
    return segmentId


def lesionPointsOf(result: SceneResult) -> Node:
    if result.node.GetNodeReference(LESION_POINTS_ROLE) is None:
        node = addPointsNode(result.volume, _("{name} lesions").format(name=result.node.GetName()))
        node.SetControlPointLabelFormat(_("Point %d"))
        node.GetDisplayNode().SetSelectedColor(*_RGB)
        node.GetDisplayNode().SetPointLabelsVisibility(True)
        result.node.SetNodeReferenceID(LESION_POINTS_ROLE, node.GetID())
    return result.node.GetNodeReference(LESION_POINTS_ROLE)
