"""Smooth closed surfaces of the segments, in patient space (LPS, mm)."""

import io
import re
from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from skimage.measure import block_reduce, marching_cubes

from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.segments import Segment, Segmentation

_STEP_MM = 1.0
_BLUR_PER_SLICE = 0.6  # the least that leaves no terraces
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("label", "<u2")])


def encode_stl(segmentation: Segmentation, scan: Scan) -> bytes:
    """One shell for each segment. STL has no names, so each triangle's attribute word holds its segment's number."""
    shells = []
    for number, _, points_mm, faces in _surfaces(segmentation):
        shell = np.zeros(len(faces), _STL_TRIANGLE)
        corners = shell["corners"] = points_mm[faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        shell["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-30)
        shell["label"] = number
        shells.append(shell)
    triangles = np.concatenate(shells)
    return _title(segmentation).encode().ljust(80) + len(triangles).to_bytes(4, "little") + triangles.tobytes()


def encode_obj(segmentation: Segmentation, scan: Scan) -> bytes:
    """One named object for each segment."""
    text, first_vertex = io.StringIO(), 1
    print("#", _title(segmentation), file=text)
    for _, segment, points_mm, faces in _surfaces(segmentation):
        print("o", re.sub(r"\W", "_", segment.structure.name), file=text)
        np.savetxt(text, points_mm, "v %.4f %.4f %.4f")
        np.savetxt(text, faces + first_vertex, "f %d %d %d")
        first_vertex += len(points_mm)
    return text.getvalue().encode()


def _title(segmentation: Segmentation) -> str:
    # Slicer reads the coordinate system from the last word.
    return f"AtlasReplay surface, model {segmentation.model[:12]}{', review' * segmentation.needs_review}. SPACE=LPS"


def _surfaces(segmentation: Segmentation) -> Iterator[tuple[int, Segment, np.ndarray, np.ndarray]]:
    for number, segment in enumerate([*segmentation.anatomy, *segmentation.others], 1):
        if segment.inside.any():
            yield number, segment, *_surface(segment, segmentation.geometry)


def _surface(segment: Segment, geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """Blur the slices' steps away on a fine grid, and cut at the level that encloses the segment's volume."""
    spacing_mm = np.array(geometry.spacing_mm)
    sigma_mm = _BLUR_PER_SLICE * spacing_mm.max()
    rim = np.ceil(2 * sigma_mm / spacing_mm).astype(int)
    padded = np.pad(segment.inside.T, np.column_stack([rim, rim])).astype(np.float32)
    step_mm = min(_STEP_MM, spacing_mm.max() / 2)
    binning, splitting = np.maximum(step_mm // spacing_mm, 1).astype(int), np.ceil(spacing_mm / step_mm)
    binned, zoom = block_reduce(padded, tuple(binning), np.mean), splitting / binning
    fine = ndimage.zoom(binned, splitting, order=0, mode="nearest", grid_mode=True)
    smooth = np.pad(ndimage.gaussian_filter(fine, sigma_mm * zoom / spacing_mm, mode="constant"), 1)
    level = np.quantile(smooth, 1 - fine.sum(dtype=float) / smooth.size)
    # A voxel at the very level would give triangles without area, which leave the surface open for some readers.
    margin = 0.002 * level
    smooth = np.where(np.abs(smooth - level) < margin, level + np.copysign(margin, smooth - level), smooth)
    outward = "ascent" if np.linalg.det(geometry.axes) > 0 else "descent"
    indices, faces, _, _ = marching_cubes(smooth, level, gradient_direction=outward)
    return geometry.to_patient((indices - 0.5) / zoom - 0.5 - rim + segment.start), faces
