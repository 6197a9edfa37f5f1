"""Filling closed planar contours into voxels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.validation import require_within_size_limit
from AtlasReplayLib.masks.segments import Author, Segment, resampled
from AtlasReplayLib.masks.terminology import Structure

SAME_PLANE_MM = 0.1
_PARALLEL_COSINE = np.cos(np.radians(0.1))
_PIXEL_MM = 0.5
_MOST_WARP_MM = 1.0
_THICKEST_SLICE_MM = 10.0
_HOLE_SHARE_INSIDE = 0.95


@dataclass(frozen=True, eq=False)
class Outline:
    """One structure's contours, in parallel planes."""

    structure: Structure
    author: Author
    contours_mm: Sequence[np.ndarray]
    """Each has rows of patient coordinates."""
    is_xor: bool = False
    """Any overlap of two contours is outside. Otherwise only a contour within another is a hole."""

    @cached_property
    def normal(self) -> np.ndarray:
        centred = np.concatenate([contour - contour.mean(axis=0) for contour in self.contours_mm])
        normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
        if np.abs(centred @ normal).max() > _MOST_WARP_MM:
            raise AtlasReplayError(
                f"The contours of {self.structure.name} do not lie in parallel planes. Export it as a label map."
            )
        return normal * np.sign(normal[np.abs(normal).argmax()])

    @cached_property
    def gaps_mm(self) -> list[float]:
        """From each plane to the next, in order of size. A wider gap than any slice lies between separate pieces."""
        gaps_mm = np.diff(sorted(contour.mean(axis=0) @ self.normal for contour in self.contours_mm))
        return sorted(gap for gap in gaps_mm.tolist() if SAME_PLANE_MM < gap <= _THICKEST_SLICE_MM)


def axis_along(grid: Geometry, direction: np.ndarray) -> int | None:
    cosines = np.abs(direction @ grid.axes)
    return int(cosines.argmax()) if cosines.max() > _PARALLEL_COSINE else None


def filled(outlines: Sequence[Outline], scan: Geometry | None) -> tuple[Geometry, list[Segment]]:
    """Return a grid that holds all outlines, and each as a segment. Contours on a scan's slices keep its voxels."""
    leading = max(outlines, key=lambda outline: len(outline.gaps_mm))
    scan_axis = axis_along(scan, leading.normal) if scan else None
    if scan and scan_axis is not None:
        order = np.roll(np.arange(3), 2 - scan_axis)
        spacing_mm, direction = np.array(scan.spacing_mm)[order], scan.axes[:, order].ravel()
        lattice = Geometry(scan.size, scan.origin_mm, tuple(spacing_mm.tolist()), tuple(direction.tolist()))
    elif scan or leading.gaps_mm:
        lattice = _lattice_of(leading, min(scan.spacing_mm) if scan else 0)
    else:
        raise AtlasReplayError("The contours lie in single planes, whose thickness only the scan tells. Give the scan.")
    grid, segments = _around(outlines, lattice), []
    for outline in outlines:
        is_parallel = axis_along(grid, outline.normal) == 2
        own = grid if is_parallel else _around([outline], _lattice_of(outline, grid.spacing_mm[2]))
        segment = _segment(outline, own)
        segments.append(segment if is_parallel else resampled(segment, own, grid))
    return grid, segments


def _thickness_mm(outline: Outline, otherwise_mm: float) -> float:
    """A contour stands for the slab up to halfway to the next, also where only every second slice was drawn."""
    gaps_mm = outline.gaps_mm
    return gaps_mm[(len(gaps_mm) - 1) // 2] if len(gaps_mm) > 1 else min([*gaps_mm, otherwise_mm or np.inf])


def _lattice_of(outline: Outline, otherwise_mm: float) -> Geometry:
    """Return voxels in the outline's own planes, with axes as near to the patient's as those allow."""
    normal = outline.normal
    across = np.eye(3)[int(np.abs(normal).argmax() == 0)]
    across = across - (across @ normal) * normal
    across /= np.linalg.norm(across)
    axes = np.column_stack([across, np.cross(normal, across), normal])
    spacing_mm = (_PIXEL_MM, _PIXEL_MM, _thickness_mm(outline, otherwise_mm))
    origin_mm = outline.contours_mm[0].mean(axis=0)
    return Geometry((1, 1, 1), tuple(origin_mm.tolist()), spacing_mm, tuple(axes.ravel().tolist()))


def _indices(points_mm: np.ndarray, grid: Geometry) -> np.ndarray:
    """Rounded, so that the last digits in a file do not decide on which side of a contour a voxel's centre lies."""
    return np.round((points_mm - grid.origin_mm) @ grid.axes / grid.spacing_mm, 2)


def _around(outlines: Sequence[Outline], lattice: Geometry) -> Geometry:
    indices = _indices(np.concatenate([contour for each in outlines for contour in each.contours_mm]), lattice)
    rim = _THICKEST_SLICE_MM / 2 / np.array(lattice.spacing_mm)
    start, stop = np.floor(indices.min(axis=0) - rim), np.ceil(indices.max(axis=0) + rim) + 1
    size = tuple(map(int, stop - start))
    require_within_size_limit(size, "The space that the contours span")
    return replace(lattice, size=size, origin_mm=tuple(lattice.to_patient(start).tolist()))


def _segment(outline: Outline, grid: Geometry) -> Segment:
    """Give each slice the contours of the nearest plane, if it lies within that plane's slab."""
    contours = sorted((_indices(each, grid) for each in outline.contours_mm), key=lambda each: each[:, 2].mean())
    heights = np.array([contour[:, 2].mean() for contour in contours])
    points = np.concatenate(contours)[:, :2]
    start = np.floor(points.min(axis=0)).astype(int)
    columns, rows = np.ceil(points.max(axis=0)).astype(int) + 1 - start
    step_mm, inside = grid.spacing_mm[2], np.zeros((grid.size[2], rows, columns), bool)
    reach = _thickness_mm(outline, step_mm) / step_mm / 2
    for index, plane in enumerate(inside):
        distances = np.abs(heights - (index + 0.02))  # so that a slice between two slabs goes to exactly one
        if distances.min() < reach:
            in_plane = np.flatnonzero(np.abs(heights - heights[distances.argmin()]) * step_mm <= SAME_PLANE_MM)
            _paint(plane, [contours[each][:, :2] - start for each in in_plane], is_xor=outline.is_xor)
    return Segment.cropped(outline.structure, inside, (*start.tolist(), 0), outline.author)


def _paint(plane: np.ndarray, polygons: list[np.ndarray], *, is_xor: bool) -> None:
    areas = [_enclosed(polygon, plane.shape) for polygon in polygons]
    if not is_xor:  # a contour that was stored twice is no hole in itself
        areas = list({area.tobytes(): area for area in areas}.values())
    for area in sorted(areas, key=np.count_nonzero, reverse=True):
        is_hole = plane[area].sum() >= _HOLE_SHARE_INSIDE * area.sum()
        plane[area] = ~plane[area] if is_xor else not is_hole


def _enclosed(polygon: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the pixels with an odd number of edges to their left.

    Unlike scikit-image's and Pillow's, this rule neither fills a keyhole's cut nor widens a shape by its border.
    """
    (x, y), (next_x, next_y) = polygon.T, np.roll(polygon, -1, axis=0).T
    all_rows = np.arange(shape[0])[:, None]
    rows, edges = np.nonzero((y <= all_rows) != (next_y <= all_rows))
    crossings = x[edges] + (rows - y[edges]) / (next_y - y)[edges] * (next_x - x)[edges]
    flips = np.zeros(shape, bool)
    np.logical_xor.at(flips, (rows, np.ceil(crossings.round(6)).astype(int)), True)
    return np.logical_xor.accumulate(flips, axis=1)
