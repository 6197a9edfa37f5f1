"""The scan's axial slices, and the view that shows them."""

import numpy as np
import slicer
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplaySlicer.scene.points import fromWorld, toWorld
from AtlasReplaySlicer.scene.results import SceneResult
from AtlasReplaySlicer.scene.volumes import Node, geometryOf


def shownSlice(result: SceneResult) -> int:
    """Return the index of the slice on which the axial view cuts the gland's axis."""
    grid, plane = geometryOf(result.volume), slicer.util.arrayFromVTKMatrix(_axialView(result).GetSliceToRAS())
    first, second = (np.array(toWorld(result.volume, pointOnSlice(result, index))) for index in (0, 1))
    index = round(float((plane[:3, 3] - first) @ plane[:3, 2] / ((second - first) @ plane[:3, 2])))
    return min(max(index, 0), grid.size[grid.slice_axis] - 1)


def showSlice(result: SceneResult, index: int) -> None:
    _axialView(result).JumpSliceByOffsetting(*toWorld(result.volume, pointOnSlice(result, index)))


def pointOnSlice(result: SceneResult, index: float) -> np.ndarray:
    """Return the slice's point above or below the gland's middle, in LPS."""
    grid = geometryOf(result.volume)
    indices = middleOf(result)
    indices[grid.slice_axis] = index
    return grid.to_patient(indices)


def middleOf(result: SceneResult) -> np.ndarray:
    """Return the gland's middle as (i, j, k)."""
    bounds = [0.0] * 6
    result.node.GetRASBounds(bounds)
    return geometryOf(result.volume).to_indices(fromWorld(result.volume, np.reshape(bounds, (3, 2)).mean(axis=1)))


def _axialView(result: SceneResult) -> Node:
    first, second = (np.array(toWorld(result.volume, pointOnSlice(result, index))) for index in (0, 1))
    normal = (second - first) / np.linalg.norm(second - first)
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        if abs(slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 2] @ normal) > 0.8:
            return view
    raise AtlasReplayError(_("No view shows axial slices. Set one to Axial."))
