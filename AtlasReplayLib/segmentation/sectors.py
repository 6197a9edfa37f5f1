"""Sectors on a scan: laid out in the prototype, and carried by the transform."""

import colorsys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.masks.sector_layout import sector_labels, sector_names
from AtlasReplayLib.masks.segments import Segment, Segmentation
from AtlasReplayLib.masks.terminology import GLAND, LABEL_OF, PERIPHERAL, Structure
from AtlasReplayLib.segmentation.warping import Warp

_LEVEL_BOUNDS = (2 / 3, 1 / 3)  # shares of the gland's volume, from the apex


@dataclass(frozen=True, eq=False)
class Sectors:
    """They tile the gland. Without zones there are 12: side, level, and front or back."""

    names: dict[int, str]
    """By label, such as "left mid PZpl"."""
    geometry: Geometry
    labels: np.ndarray
    """(k, j, i), on a box of the scan's grid whose first voxel is the (i, j, k) `start`."""
    start: np.ndarray

    @cached_property
    def mask(self) -> sitk.Image:
        """The labels on the scan's grid, 0 outside the gland."""
        return self.geometry.image(self.voxels())

    def voxels(self) -> np.ndarray:
        voxels = np.zeros(self.geometry.size[::-1], np.uint8)
        voxels[tuple((np.argwhere(self.labels) + self.start[::-1]).T)] = self.labels[self.labels > 0]
        return voxels

    def segments(self) -> list[Segment]:
        """Return those that are not empty."""
        segments = []
        for label in np.unique(self.labels[self.labels > 0]).tolist():
            rgb = tuple(round(255 * channel) for channel in colorsys.hsv_to_rgb(0.382 * label % 1, 0.55, 0.95))
            structure = Structure(self.names[label], rgb, GLAND.terminology)
            segments.append(Segment.cropped(structure, self.labels == label, self.start.tolist(), "automatic"))
        return segments


def sectors_of(segmentation: Segmentation, warp: Warp, prototype: Prototype) -> Sectors:
    """Levels are cut straight across the gland's own axis, since the field drags the zones up and down."""
    zones, start = segmentation.labels_in_box(segmentation.anatomy)
    grid, indices = segmentation.geometry, np.argwhere(zones)
    # A segment from Slicer may reach beyond the scan.
    indices = indices[((indices[:, ::-1] + start >= 0) & (indices[:, ::-1] + start < grid.size)).all(axis=1)]
    place = (zones.shape[::-1], grid.to_patient(start).tolist(), grid.spacing_mm, grid.direction)
    shifts_mm = sitk.GetArrayFromImage(
        sitk.TransformToDisplacementField(warp.transform(), sitk.sitkVectorFloat64, *place)
    )
    points_mm = grid.to_patient(indices[:, ::-1] + start)
    heights_mm = warp.axes.to_own(points_mm) @ warp.pose[:, 2]
    level = np.digitize(heights_mm, np.quantile(heights_mm, _LEVEL_BOUNDS) + np.array([1e-6, -1e-6]))
    peripheral = zones[tuple(indices.T)] == LABEL_OF[PERIPHERAL] if segmentation.has_zones else None
    labels = np.zeros_like(zones)
    labels[tuple(indices.T)] = sector_labels(
        *_places_in(prototype, points_mm + shifts_mm[tuple(indices.T)]), level, peripheral
    )
    return Sectors(sector_names(segmentation.has_zones), grid, labels, start)


def _places_in(prototype: Prototype, points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how far leftward and backward the points lie, as `sector_labels` takes that."""
    gland, mask = prototype.channels[1] >= 0.5, Geometry.of(prototype.mask)
    _, y, z = mask.to_indices(points_mm).T
    slices = np.flatnonzero(gland.any(axis=(1, 2)))

    def limits(axis: int) -> tuple[np.ndarray, ...]:
        covered = gland[slices].any(axis=axis)
        ends = covered.argmax(axis=1) - 0.5, covered.shape[1] - covered[:, ::-1].argmax(axis=1) - 0.5
        return tuple(np.interp(z, slices, end) for end in ends)

    (right, left), (front, back) = limits(1), limits(2)
    return 2 * points_mm[:, 0] / mask.spacing_mm[0] / (left - right), (y - front) / (back - front)
