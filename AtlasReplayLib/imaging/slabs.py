"""Filling an image a few slices at a time. SimpleITK copies what it is given, so one array would be held twice."""

from collections.abc import Iterable

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.imaging.validation import MAX_VOXELS

_SLAB_VOXELS = 1 << 24


def slices_per_slab(width: int, height: int) -> int:
    return max(1, _SLAB_VOXELS // max(1, width * height))


def stacked(slabs: Iterable[np.ndarray], depth: int) -> sitk.Image:
    """Return (k, j, i) slabs as one image of `depth` slices, in a type that holds them all."""
    image, start = sitk.Image(), 0
    for slab in slabs:
        if slab.dtype == np.float64 and slab[0].size * depth > MAX_VOXELS / 2:
            slab = slab.astype(np.float32)  # or it alone would outgrow a laptop
        if start and (known := sitk.GetArrayViewFromImage(image).dtype) != slab.dtype:
            slab = slab.astype(np.result_type(known, slab))
        part = sitk.GetImageFromArray(slab)
        if len(slab) == depth:
            return part
        if not start:
            image = sitk.Image([*part.GetSize()[:2], depth], part.GetPixelID())
        elif image.GetPixelID() != part.GetPixelID():
            image = sitk.Cast(image, part.GetPixelID())
        image[:, :, start : start + len(slab)] = part
        start += len(slab)
    return image
