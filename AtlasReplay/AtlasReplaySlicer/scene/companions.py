"""Volumes that are shown beside a result's scan: its ADC map, and its prior exam."""

import slicer

from AtlasReplayLib.worker.messages import SceneVolume
from AtlasReplaySlicer.scene.results import SceneResult
from AtlasReplaySlicer.scene.studies import adcOfStudy
from AtlasReplaySlicer.scene.volumes import Node, addVolume, removeNode

ADC_ROLE, PRIOR_ROLE, REGISTERED_ROLE = (f"AtlasReplay.{name}" for name in ("adc", "prior", "registeredPrior"))


def adcOf(volume: Node) -> Node:
    return volume.GetNodeReference(ADC_ROLE) or adcOfStudy(volume)


def addCompanion(volume: Node, role: str, companion: SceneVolume, name: str) -> Node:
    removeNode(volume.GetNodeReference(role))
    node = addVolume(companion, name)
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    volume.SetNodeReferenceID(role, node.GetID())
    return node


def showBeside(result: SceneResult, companion: Node) -> None:
    """Show the two in linked axial views, which scroll, pan and zoom together."""
    if layout := slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode"):
        layout.SetViewArrangement(layout.SlicerLayoutSideBySideView)
    red, yellow = (slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode") for name in ("Red", "Yellow"))
    yellow.GetSliceToRAS().DeepCopy(red.GetSliceToRAS())
    yellow.SetFieldOfView(*red.GetFieldOfView())
    yellow.UpdateMatrices()
    for name, volume in (("Red", result.volume), ("Yellow", companion)):
        layers = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode")
        layers.SetBackgroundVolumeID(volume.GetID())
        layers.SetLinkedControl(True)
        layers.SetHotLinkedControl(True)
