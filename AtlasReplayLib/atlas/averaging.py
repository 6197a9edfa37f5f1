"""Aligning scans rigidly and averaging them, as in the paper."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from AtlasReplayLib.atlas.prototype import centred_image
from AtlasReplayLib.spec import Grid

# A member is float32 (4, z, y, x) on the prototype grid: image, gland, peripheral zone, and 1 inside the scan.
# That grid scales with the gland, so members already share centre and size.
_NOMINAL_DIAMETER_MM = 45.0


def average(members: Sequence[np.ndarray], grid: Grid) -> np.ndarray:
    """Return the image, gland and peripheral channels of the members' mean, after aligning them."""
    # Aligning to the first member, as the paper does, would give the prototype that patient's tilt.
    rough_mean = np.sum(members, axis=0) / len(members)
    total = np.zeros_like(members[0])
    for member in members:
        moved = aligned(member, rough_mean, grid)
        total += moved * moved[3]
    channels = _mean(total)
    # Slices that few scans reach would show those few patients, so they repeat the nearest well-covered voxel.
    sparse = total[3] < min(3, len(members)) - 0.5
    nearest = ndimage.distance_transform_edt(sparse, return_distances=False, return_indices=True)
    channels[0] = channels[0][tuple(nearest)]
    channels[1:] = total[1:3] / len(members)
    return channels


def aligned(member: np.ndarray, target: np.ndarray, grid: Grid) -> np.ndarray:
    """Return the member after the rigid motion that best fits its gland to the target's."""
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMeanSquares()
    method.SetInterpolator(sitk.sitkLinear)
    # Few, short steps: a gland is nearly round, and a free search would spin it away from the pelvis.
    method.SetOptimizerAsRegularStepGradientDescent(
        0.5, minStep=0.01, numberOfIterations=10, gradientMagnitudeTolerance=1e-8
    )
    method.SetOptimizerScales([1, 1, 1, 0.002, 0.002, 0.002])
    method.SetInitialTransform(sitk.Euler3DTransform())
    method.SetNumberOfWorkUnits(1)  # sums in a fixed order, so that a resumed run rebuilds the same prototype
    extent_mm = tuple(_NOMINAL_DIAMETER_MM * span for span in grid.span)
    motion = method.Execute(_soft_gland(target, extent_mm), _soft_gland(member, extent_mm))
    moved = [sitk.Resample(centred_image(channel, extent_mm), motion) for channel in member]
    return np.stack([sitk.GetArrayFromImage(channel) for channel in moved])


def with_zones_of(channels: np.ndarray, donor: np.ndarray) -> np.ndarray:
    """Return channels whose gland is divided into zones as the donor's is."""
    nearest = ndimage.distance_transform_edt(donor[1] < 0.3, return_distances=False, return_indices=True)
    peripheral_share = (donor[2] / donor[1].clip(min=0.3))[tuple(nearest)]
    return np.stack([channels[0], channels[1], channels[1] * peripheral_share])


def _mean(total: np.ndarray) -> np.ndarray:
    return total[:3] / total[3].clip(min=1e-3)


def _soft_gland(channels: np.ndarray, extent_mm: tuple[float, ...]) -> sitk.Image:
    return centred_image(ndimage.gaussian_filter(channels[1], (0.7, 2, 2))[::2, ::4, ::4], extent_mm)
