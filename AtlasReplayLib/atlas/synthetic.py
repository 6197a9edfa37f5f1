"""Synthetic scans made from prototypes. They show no patient, and need no torch."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from AtlasReplayLib.atlas.prototype import Prototype, centred_image

_SPACING_MM = (0.625, 0.625, 3.0)
_BEND_POINTS = 16


def synthetic_scan(prototype: Prototype, *, seed: int) -> tuple[sitk.Image, sitk.Image]:
    """Return the prototype bent and given grain like a scan, and the mask of its gland."""
    random = np.random.default_rng(seed)
    shape = tuple(int(count) for count in np.divide(prototype.extent_mm, _SPACING_MM)[::-1])
    extent_mm = tuple(np.multiply(shape[::-1], _SPACING_MM))
    grid = centred_image(np.zeros(shape, np.uint8), extent_mm)
    bend = _random_bend(grid, random)
    image, gland = (
        sitk.GetArrayFromImage(sitk.Resample(source, grid, bend, useNearestNeighborExtrapolator=True))
        for source in (prototype.image, prototype.mask)
    )
    # Averaging took the fine contrast away; a sharper image with grain is nearer to a real one.
    image += 0.8 * (image - ndimage.gaussian_filter(image, (0, 4, 4)))
    grain = ndimage.gaussian_filter(random.normal(size=shape), (0, 0.8, 0.8))
    voxels = 400 * image * (1 + 0.06 * grain / grain.std())
    return (
        centred_image(voxels.clip(0).astype(np.int16), extent_mm),
        centred_image((gland >= 0.5).astype(np.uint8), extent_mm),
    )


def _random_bend(grid: sitk.Image, random: np.random.Generator) -> sitk.Transform:
    spline = sitk.BSplineTransformInitializer(grid, [2, 2, 1])
    spline.SetParameters(random.normal(0, 6.0, spline.GetNumberOfParameters()).tolist())
    # Evaluating the spline at every voxel would be most of the demo's time.
    spacing_mm = (np.subtract(grid.GetSize(), 1) * grid.GetSpacing() / (_BEND_POINTS - 1)).tolist()
    field = sitk.TransformToDisplacementField(
        spline, sitk.sitkVectorFloat64, [_BEND_POINTS] * 3, grid.GetOrigin(), spacing_mm
    )
    return sitk.DisplacementFieldTransform(field)
