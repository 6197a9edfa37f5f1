"""Volume nodes to messages and back."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.worker.messages import Message
from AtlasReplaySlicer.scene.stored import readStored, writeStored

Node = Any  # Slicer's classes have no type information.


def ijkToRas(volume: Node) -> np.ndarray:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def scanOf(volume: Node) -> Message:
    """Return the scan in the scanner's own space. Results go under the volume's parent transform, whatever it is."""
    if volume is None or not volume.IsA("vtkMRMLScalarVolumeNode") or volume.IsA("vtkMRMLLabelMapVolumeNode"):
        raise AtlasReplayError(_("Choose or load a T2 volume first."))
    if not (volume.GetImageData() and volume.GetImageData().GetPointData().GetScalars()):
        raise AtlasReplayError(_("{name} holds no image. Choose or load a T2 volume.").format(name=volume.GetName()))
    stored, storage = readStored(volume, "scan"), volume.GetStorageNode()
    return {
        "voxels": slicer.util.arrayFromVolume(volume),
        "ijk_to_ras": ijkToRas(volume),
        "metadata": stored.get("metadata", {}),
        "source": stored.get("source"),
        "database_file": fileInDicomDatabase(volume),
        "storage_file": storage.GetFileName() if storage else None,
    }


def folderOf(volume: Node) -> Path:
    """Return where dialogs start: beside the scan, or at home, since Slicer's own folder is seldom writable."""
    source, storage = readStored(volume, "scan").get("source"), volume.GetStorageNode()
    file = source["path"] if source else storage and not fileInDicomDatabase(volume) and storage.GetFileName()
    folders = (Path(file), Path(file).parent) if file else ()
    return next((folder for folder in folders if folder.is_dir()), Path.home())


def addVolume(volume: Message, name: str) -> Node:
    uniqueName = slicer.mrmlScene.GenerateUniqueName(name)
    return slicer.util.addVolumeFromArray(volume["voxels"], volume["ijk_to_ras"], uniqueName)


def addScan(scan: Message) -> Node:
    """Add a scan that the library has read, with what it learned from the files."""
    volume = addVolume(scan, scan["name"])
    writeStored(volume, "scan", {"metadata": scan["metadata"], "source": scan["source"]})
    return volume


def fileInDicomDatabase(volume: Node) -> str | None:
    uids = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    database = getattr(slicer, "dicomDatabase", None)
    return database.fileForInstance(uids[0]) if uids and database else None
