"""From a field on the working grid to transforms in patient space."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.imaging.upright import ScanAxes

_NEWTON_STEPS = 30
_FINER = np.array([3, 2, 2])  # (z, y, x)


@dataclass(frozen=True, eq=False)
class Warp:
    """Points are displaced within a box of the scan, and the box is then turned and laid on the prototype's."""

    field_voxels: np.ndarray
    """(3, z, y, x), as registration.fields describes."""
    axes: ScanAxes
    centre_mm: np.ndarray
    extent_mm: np.ndarray
    scale: float
    """The prototype's diameter over the gland's."""
    pose: np.ndarray
    """The matrix, as registration.pose describes."""

    def transform(self) -> sitk.CompositeTransform:
        """From scan points to prototype points (LPS, mm)."""
        return sitk.CompositeTransform([self._placing(), self._displacing(self.field_voxels)])

    def inverse(self) -> sitk.CompositeTransform:
        """From prototype points to scan points, by damped Newton steps on a finer grid."""
        from scipy import ndimage

        def at(channels: np.ndarray, points: np.ndarray) -> np.ndarray:
            return np.stack([ndimage.map_coordinates(each, points.T, order=1, mode="nearest") for each in channels], 1)

        fine_shape = tuple(_FINER * self.field_voxels.shape[1:])
        targets = (np.indices(fine_shape).reshape(3, -1).T + 0.5) / _FINER - 0.5
        slopes = np.stack([slope for component in self.field_voxels for slope in np.gradient(component)])
        points, open_rows = targets.copy(), np.arange(len(targets))
        for _ in range(_NEWTON_STEPS):
            misses = points[open_rows] + at(self.field_voxels, points[open_rows]) - targets[open_rows]
            is_open = np.abs(misses).max(axis=1) > 0.01
            open_rows, misses = open_rows[is_open], misses[is_open]
            jacobians = np.eye(3) * 1.02 + at(slopes, points[open_rows]).reshape(-1, 3, 3)
            steps = np.linalg.solve(jacobians, misses[..., None])[..., 0]
            points[open_rows] -= 0.8 * steps / np.abs(steps).max(axis=1, keepdims=True, initial=1)
        field = (_FINER * (points - targets)).T.reshape(3, *fine_shape)
        return sitk.CompositeTransform([self._displacing(field), self._placing().GetInverse()])

    def image(self, voxels: np.ndarray) -> sitk.Image:
        """Return (z, y, x) values, or vectors, over the box as an image in patient space."""
        return self.axes.box_image(voxels, self.centre_mm, self.extent_mm)

    def _placing(self) -> sitk.AffineTransform:
        matrix = self.scale * self.pose.T @ np.linalg.inv(self.axes.axes_lps)
        return sitk.AffineTransform(matrix.ravel().tolist(), (-matrix @ self.axes.to_patient(self.centre_mm)).tolist())

    def _displacing(self, field_voxels: np.ndarray) -> sitk.DisplacementFieldTransform:
        return displacing(field_voxels, self.axes, self.centre_mm, self.extent_mm)


def displacing(
    field_voxels: np.ndarray, axes: ScanAxes, centre_mm: np.ndarray, extent_mm: np.ndarray
) -> sitk.DisplacementFieldTransform:
    """Return a field over a box of a scan as a transform in patient space."""
    displacements_mm = (
        np.moveaxis(field_voxels[::-1], 0, -1) * extent_mm / field_voxels.shape[:0:-1]
    ) @ axes.axes_lps.T
    return sitk.DisplacementFieldTransform(axes.box_image(displacements_mm.astype(np.float64), centre_mm, extent_mm))
