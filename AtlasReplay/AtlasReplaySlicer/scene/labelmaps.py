"""Arrays to and from VTK images, without the temporary nodes of `slicer.util`, which make node selectors flicker."""

from collections.abc import Sequence

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from AtlasReplayLib.masks.segments import labelled_box
from AtlasReplaySlicer.scene.volumes import Node, ijkToRas


def orientedImage(voxels: np.ndarray, ijkToRas: np.ndarray, start: Sequence[int]) -> Node:
    """Return (k, j, i) `voxels`, or vectors, as an image whose first voxel has the index `start` (i, j, k)."""
    image = slicer.vtkOrientedImageData()
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijkToRas))
    last = np.add(start, voxels.shape[2::-1]) - 1
    image.SetExtent(np.column_stack([start, last]).ravel().tolist())
    rows = voxels.reshape(-1, *voxels.shape[3:])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(rows, deep=True))
    return image


def readLabels(segmentation: Node, volume: Node, labelOfSegment: dict[str, int]) -> tuple[np.ndarray, list[int]]:
    """Return the segments on the smallest box of the volume's grid, and that box's first (i, j, k)."""
    ids, values = vtk.vtkStringArray(), vtk.vtkIntArray()
    for segmentId, label in labelOfSegment.items():
        if segmentation.GetSegmentation().GetSegment(segmentId):
            ids.InsertNextValue(segmentId)
            values.InsertNextValue(label)
    merged = slicer.vtkOrientedImageData()
    if ids.GetNumberOfValues():
        slicer.vtkSlicerSegmentationsModuleLogic.GenerateMergedLabelmapInReferenceGeometry(
            segmentation, volume, ids, slicer.vtkSegmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS, merged, values
        )
    if merged.IsEmpty() or not merged.GetPointData().GetScalars():
        return np.zeros((1, 1, 1), np.uint8), [0, 0, 0]
    labels = numpy_support.vtk_to_numpy(merged.GetPointData().GetScalars()).reshape(merged.GetDimensions()[::-1])
    box, start = labelled_box(labels)
    return box.astype(np.uint8), np.add(start, merged.GetExtent()[::2]).tolist()


def writeSegment(segmentation: Node, volume: Node, segmentId: str, inside: np.ndarray, start: list[int]) -> None:
    """Replace one segment by a box of the volume's grid, and leave the others as they are."""
    labelmap = orientedImage(inside.astype(np.uint8), ijkToRas(volume), start)
    slicer.vtkSlicerSegmentationsModuleLogic.SetBinaryLabelmapToSegment(labelmap, segmentation, segmentId)
