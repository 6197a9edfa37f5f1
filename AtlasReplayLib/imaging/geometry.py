"""Where an image's voxels lie in patient space (LPS, mm). Slicer's own process uses it, so SimpleITK loads late."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from AtlasReplayLib.errors import AtlasReplayError

if TYPE_CHECKING:
    import SimpleITK as sitk

LPS_TO_RAS = np.array([-1.0, -1.0, 1.0])
# Squaring up such axes moves a point 100 mm from the origin by about 0.5 mm at most.
MAX_SHEAR_DEGREES = 0.5
_FINEST_WARP_MM = 0.65  # a bending transform is slow to evaluate, and has no finer detail


@dataclass(frozen=True)
class Geometry:
    """An image without its voxels. All is in (i, j, k) order, and `direction` is as in SimpleITK."""

    size: tuple[int, ...]
    origin_mm: tuple[float, ...]
    spacing_mm: tuple[float, ...]
    direction: tuple[float, ...]
    twin: "Geometry | None" = field(default=None, compare=False, repr=False, kw_only=True)
    """The same voxels where other programs put them, if their file contradicts itself. Masks drawn there match."""

    @classmethod
    def of(cls, image: "sitk.Image") -> "Geometry":
        return cls(image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection())

    @classmethod
    def from_ras(cls, size: Sequence[int], ijk_to_ras: np.ndarray, name: str) -> "Geometry":
        """Take the affine matrix of a Slicer volume or a NIfTI file."""
        steps_mm, origin_mm = np.hsplit(LPS_TO_RAS[:, None] * ijk_to_ras[:3], [3])
        parts = (origin_mm, np.linalg.norm(steps_mm, axis=0), squared_up(steps_mm, name))
        return cls(tuple(map(int, size)), *(tuple(part.ravel().tolist()) for part in parts))

    @property
    def axes(self) -> np.ndarray:
        """The unit vectors of i, j and k, as columns."""
        return np.reshape(self.direction, (3, 3))

    @property
    def ijk_to_ras(self) -> np.ndarray:
        ijk_to_lps = np.column_stack([self.axes * self.spacing_mm, self.origin_mm])
        return np.vstack([LPS_TO_RAS[:, None] * ijk_to_lps, [0, 0, 0, 1]])

    @property
    def slice_axis(self) -> int:
        """Which of i, j and k runs nearest to foot and head."""
        return int(np.abs(self.axes[2]).argmax())

    @property
    def voxel_ml(self) -> float:
        return float(np.prod(self.spacing_mm)) / 1000

    @property
    def corners_mm(self) -> np.ndarray:
        return self.to_patient(corners(np.zeros(3), np.subtract(self.size, 1)))

    def to_patient(self, indices: np.ndarray) -> np.ndarray:
        """Turn rows of (i, j, k), whole or not, into rows of patient coordinates."""
        return (indices * self.spacing_mm) @ self.axes.T + self.origin_mm

    def to_indices(self, points_mm: np.ndarray | list[float]) -> np.ndarray:
        return np.subtract(points_mm, self.origin_mm) @ self.axes / self.spacing_mm

    def matches(self, other: "Geometry") -> bool:
        if (self.twin and self.twin.matches(other)) or (other.twin and self.matches(other.twin)):
            return True
        return self.size == other.size and np.allclose(self.corners_mm, other.corners_mm, atol=min(self.spacing_mm) / 4)

    def box_around(self, points_mm: np.ndarray) -> tuple[tuple[int, ...], "Geometry"]:
        """Return the first index and the geometry of the smallest part of this grid that holds the points."""
        indices = self.to_indices(points_mm)
        start = np.floor(indices.min(axis=0)).clip(0, np.subtract(self.size, 1)).astype(int)
        stop = (np.ceil(indices.max(axis=0)) + 1).clip(start + 1, self.size).astype(int)
        box = Geometry(tuple((stop - start).tolist()), tuple(self.to_patient(start)), self.spacing_mm, self.direction)
        return tuple(start.tolist()), box

    def image(self, voxels: np.ndarray, start: Sequence[int] = (0, 0, 0)) -> "sitk.Image":
        """Return (k, j, i) `voxels`, or vectors, as an image whose first voxel lies at this grid's index `start`."""
        import SimpleITK as sitk

        image = sitk.GetImageFromArray(voxels.view(np.uint8) if voxels.dtype == bool else voxels, voxels.ndim > 3)
        self.place(image, start)
        return image

    def place(self, image: "sitk.Image", start: Sequence[int] = (0, 0, 0)) -> None:
        image.SetOrigin(self.to_patient(np.array(start)).tolist())
        image.SetSpacing(self.spacing_mm)
        image.SetDirection(self.direction)

    def sample(self, image: "sitk.Image", transform: "sitk.Transform | None" = None) -> np.ndarray:
        """Return an image's values on this grid as (k, j, i), interpolated linearly and 0 outside it."""
        import SimpleITK as sitk

        def on_every(steps: np.ndarray, source: sitk.Image, through: sitk.Transform) -> sitk.Image:
            size = (np.ceil(np.subtract(self.size, 1) / steps) + 1).astype(int).tolist()
            place = (self.origin_mm, (steps * self.spacing_mm).tolist(), self.direction)
            return sitk.Resample(source, size, through, sitk.sitkLinear, *place)

        steps = np.maximum(_FINEST_WARP_MM // np.array(self.spacing_mm), 1)
        if transform and steps.max() > 1:
            image, transform = on_every(steps, image, transform), None
        return sitk.GetArrayFromImage(on_every(np.ones(3), image, transform or sitk.Transform()))


def corners(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.array(list(product(*zip(low, high, strict=True))))


def squared_up(axes: np.ndarray, name: str) -> np.ndarray:
    """Return the perpendicular unit columns nearest to `axes`, or refuse a shear too large to be rounding."""
    lengths = np.linalg.norm(axes, axis=0)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise AtlasReplayError(f"{name} has no valid orientation in its header. Export it again from the original.")
    unit = axes / lengths
    shear_degrees = np.degrees(np.arcsin(min(1.0, np.abs(unit.T @ unit - np.eye(3)).max())))
    if shear_degrees > MAX_SHEAR_DEGREES:
        raise AtlasReplayError(
            f"{name} is sheared: its axes are {shear_degrees:.1f} degrees from perpendicular "
            f"(the limit is {MAX_SHEAR_DEGREES}). Resample it onto a rectangular grid."
        )
    left, _, right = np.linalg.svd(unit)
    return left @ right
