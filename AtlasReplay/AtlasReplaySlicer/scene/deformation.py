"""The prototype as a volume node, under the deformation as a transform node."""

import numpy as np
import slicer
from slicer.i18n import tr as _

from AtlasReplayLib.worker.messages import Message, SceneVolume
from AtlasReplaySlicer.scene.labelmaps import orientedImage
from AtlasReplaySlicer.scene.results import SceneResult, allResults
from AtlasReplaySlicer.scene.volumes import Node, addVolume, removeNode

_PROTOTYPE_ROLE = "AtlasReplay.warpedPrototype"
_TRANSFORM_ROLE = "AtlasReplay.deformation"


def showDeformation(result: SceneResult, reply: Message) -> None:
    removeDeformation(result)
    name = result.node.GetName()
    transform = slicer.mrmlScene.AddNewNodeByClass(
        "vtkMRMLGridTransformNode", _("{name} deformation").format(name=name)
    )
    transform.SetAndObserveTransformFromParent(_gridTransform(reply["displacement"]))
    transform.SetAndObserveTransformNodeID(result.volume.GetTransformNodeID())
    prototype = addVolume(reply["prototype"], _("{name} prototype").format(name=name))
    prototype.SetAndObserveTransformNodeID(transform.GetID())
    result.node.SetNodeReferenceID(_TRANSFORM_ROLE, transform.GetID())
    result.node.SetNodeReferenceID(_PROTOTYPE_ROLE, prototype.GetID())
    showWarpedPrototype(result)


def showWarpedPrototype(result: SceneResult) -> None:
    """Blend this result's prototype over the scan, if it has one, and take another result's away."""
    for other in allResults():
        hideWarpedPrototype(other)
    if prototype := result.node.GetNodeReference(_PROTOTYPE_ROLE):
        slicer.util.setSliceViewerLayers(foreground=prototype, foregroundOpacity=0.5)


def hideWarpedPrototype(result: SceneResult) -> None:
    for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        if layers.GetForegroundVolumeID() == result.node.GetNodeReferenceID(_PROTOTYPE_ROLE):
            layers.SetForegroundVolumeID(None)


def removeDeformation(result: SceneResult) -> None:
    for role in (_PROTOTYPE_ROLE, _TRANSFORM_ROLE):
        node = result.node.GetNodeReference(role)
        result.node.SetNodeReferenceID(role, None)
        if node and not _transformsAnything(node):
            removeNode(node)


def _transformsAnything(node: Node) -> bool:
    """A transform that the user has put other data under has become theirs."""
    return any(
        each.GetParentTransformNode() is node for each in slicer.util.getNodesByClass("vtkMRMLTransformableNode")
    )


def _gridTransform(displacement: SceneVolume) -> Node:
    """`displacement` is in RAS millimetres, from scan points to prototype points."""
    grid = orientedImage(displacement.voxels, displacement.geometry.ijk_to_ras, [0, 0, 0])
    directions = slicer.util.vtkMatrixFromArray(np.eye(4))
    grid.GetDirectionMatrix(directions)
    transform = slicer.vtkOrientedGridTransform()
    transform.SetDisplacementGridData(grid)
    transform.SetGridDirectionMatrix(directions)
    return transform
