"""Points that the user places in the views, as a markups node under the volume's parent transform."""

import numpy as np
import slicer
from slicer.i18n import tr as _

from AtlasReplayLib.imaging.geometry import LPS_TO_RAS
from AtlasReplaySlicer.scene.results import POINTS_ROLE, SceneResult
from AtlasReplaySlicer.scene.volumes import Node

Marks = dict[str, list[list[float]]]
"""The "points" and "ends" of the library's `Result.refine`."""

_END = "AtlasReplay.end"
_CLASS = "vtkMRMLMarkupsFiducialNode"


def addPointsNode(volume: Node, name: str) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass(_CLASS, name)
    node.CreateDefaultDisplayNodes()
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    node.GetDisplayNode().SetPointLabelsVisibility(False)
    node.GetDisplayNode().SetSelectedColor(1, 0.85, 0)
    node.GetDisplayNode().SetGlyphScale(2)
    return node


def pointsNodeOf(result: SceneResult) -> Node:
    if result.node.GetNodeReference(POINTS_ROLE) is None:
        node = addPointsNode(result.volume, _("{name} border points").format(name=result.node.GetName()))
        writeMarks(node, fittedMarks(result))
        result.node.SetNodeReferenceID(POINTS_ROLE, node.GetID())
    return result.node.GetNodeReference(POINTS_ROLE)


def fittedMarks(result: SceneResult) -> Marks:
    return {kind: result.record.get(kind, []) for kind in ("points", "ends")}


def readMarks(node: Node) -> Marks:
    """The point that follows the mouse while placing does not count."""
    marks: Marks = {"points": [], "ends": []}
    for index in range(node.GetNumberOfControlPoints()):
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined:
            kind = "ends" if node.GetNthControlPointDescription(index) == _END else "points"
            marks[kind].append((LPS_TO_RAS * node.GetNthControlPointPosition(index)).round(3).tolist())
    return marks


def writeMarks(node: Node, marks: Marks) -> None:
    with slicer.util.NodeModify(node):
        node.RemoveAllControlPoints()
        for kind, pointsMm in marks.items():
            for pointMm in pointsMm:
                index = node.AddControlPoint(*(LPS_TO_RAS * pointMm))
                node.SetNthControlPointDescription(index, _END if kind == "ends" else "")


def fromWorld(volume: Node, worldRas: np.ndarray) -> np.ndarray:
    local = [0.0] * 3
    volume.TransformPointFromWorld(list(worldRas), local)
    return LPS_TO_RAS * local


def toWorld(volume: Node, pointMm: np.ndarray) -> list[float]:
    world = [0.0] * 3
    volume.TransformPointToWorld(list(LPS_TO_RAS * pointMm), world)
    return world


def startPlacing(node: Node, persistent: bool) -> None:
    selection = slicer.mrmlScene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
    selection.SetReferenceActivePlaceNodeClassName(_CLASS)
    selection.SetActivePlaceNodeID(node.GetID())
    interactionNode().SetPlaceModePersistence(persistent)
    interactionNode().SetCurrentInteractionMode(interactionNode().Place)


def isPlacing(node: Node) -> bool:
    selection = slicer.mrmlScene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
    isActive = node is not None and selection.GetActivePlaceNodeID() == node.GetID()
    return isActive and interactionNode().GetCurrentInteractionMode() == interactionNode().Place


def stopPlacing(node: Node) -> None:
    if isPlacing(node):
        interactionNode().SwitchToViewTransformMode()


def interactionNode() -> Node:
    return slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
