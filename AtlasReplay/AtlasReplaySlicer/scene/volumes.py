"""Volume nodes to messages and back."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.worker.messages import SceneVolume
from AtlasReplaySlicer.scene.stored import readStored, writeStored

Node = Any  # Slicer's classes have no type information.


def ijkToRas(volume: Node) -> np.ndarray:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def geometryOf(volume: Node) -> Geometry:
    """In the scanner's own space. Results go under the volume's parent transform, whatever it is."""
    if volume is None or not volume.IsA("vtkMRMLScalarVolumeNode") or volume.IsA("vtkMRMLLabelMapVolumeNode"):
        raise AtlasReplayError(_("Choose or load a T2 volume first."))
    if not (volume.GetImageData() and volume.GetImageData().GetPointData().GetScalars()):
        raise AtlasReplayError(_("{name} holds no image. Choose or load a T2 volume.").format(name=volume.GetName()))
    return Geometry.from_ras(volume.GetImageData().GetDimensions(), ijkToRas(volume), "The volume")


def readVolume(volume: Node) -> SceneVolume:
    geometry, stored, storage = geometryOf(volume), readStored(volume, "scan"), volume.GetStorageNode()
    files = (fileInDicomDatabase(volume), storage.GetFileName() if storage else None)
    voxels = slicer.util.arrayFromVolume(volume)
    return SceneVolume(voxels, geometry, stored.get("metadata", {}), stored.get("source"), *files)


def folderOf(volume: Node) -> Path:
    """Return where dialogs start: beside the scan, or at home, since Slicer's own folder is seldom writable."""
    source, storage = readStored(volume, "scan").get("source"), volume.GetStorageNode()
    file = source["path"] if source else storage and not fileInDicomDatabase(volume) and storage.GetFileName()
    folders = (Path(file), Path(file).parent) if file else ()
    return next((folder for folder in folders if folder.is_dir()), Path.home())


def addVolume(volume: SceneVolume, name: str) -> Node:
    """Add a node, with what the library learned from the volume's files."""
    uniqueName = slicer.mrmlScene.GenerateUniqueName(name)
    node = slicer.util.addVolumeFromArray(volume.voxels, volume.geometry.ijk_to_ras, uniqueName)
    if volume.source:
        writeStored(node, "scan", {"metadata": volume.metadata, "source": volume.source})
    return node


def removeNode(node: Node) -> None:
    """Remove a node, if there is one, with its display and storage nodes."""
    if node is not None and slicer.mrmlScene.IsNodePresent(node):
        for each in (node, node.GetNodeReference("display"), node.GetNodeReference("storage")):
            if each is not None and slicer.mrmlScene.IsNodePresent(each):
                slicer.mrmlScene.RemoveNode(each)


def fileInDicomDatabase(volume: Node) -> str | None:
    uids = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    database = getattr(slicer, "dicomDatabase", None)
    return database.fileForInstance(uids[0]) if uids and database else None
