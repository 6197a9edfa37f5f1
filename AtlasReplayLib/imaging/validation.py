"""What an image must be before it is worth reading or segmenting, and signs that it has lost its geometry."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError, ChoiceError

MAX_VOXELS = 1024 * 1024 * 512
_LARGEST_EXTENTS_MM = (700, 700, 2200)  # a whole body. The search for the gland grows with the volume covered.
_SHORTEST_STACK_MM = 50  # shorter than any real prostate protocol, longer than 3 mm slices relabelled as 1 mm
_BEST_COMPRESSION = 1040  # deflate cannot do better
_SAMPLES_PER_AXIS = 48
_FEW_LABELS, _MANY_LABELS = 4, 128
_COMPLEX_TYPES = (sitk.sitkComplexFloat32, sitk.sitkComplexFloat64)


def require_within_size_limit(size: Sequence[int], name: str = "The scan") -> None:
    """Refuse from the size alone, so that readers can ask before they allocate anything."""
    if math.prod(size) > MAX_VOXELS:
        raise AtlasReplayError(
            f"{name} has {_shown(size)} voxels, over the limit of {MAX_VOXELS:,} (1024 x 1024 x 512). "
            "Crop it to the pelvis or save one volume of it."
        )


def require_room(path: Path, voxel_bytes: int) -> None:
    """Take a file for truncated, before memory is set aside for it, if it cannot hold what its header declares."""
    if path.stat().st_size * _BEST_COMPRESSION < voxel_bytes:
        raise EOFError


def chosen_channel(volume_count: int, channel: int | None, name: str) -> int:
    """Return the index, from 0, of the volume to read. Several volumes need a choice."""
    if channel not in range(volume_count) and (channel is not None or volume_count > 1):
        problem = (
            f"holds {volume_count} volumes, of which one is the T2" if channel is None else f"has no channel {channel}"
        )
        raise ChoiceError(f"{name} {problem}.", "channel", ((index, "") for index in range(volume_count)[:1000]))
    return channel or 0


def require_usable_scan(image: sitk.Image, name: str = "The scan") -> None:
    """Refuse all but one 3D volume of real numbers that vary. Up to half of them may be NaN or infinite."""
    size = image.GetSize()
    if len(size) < 3 or min(size[:3]) < 2:
        raise AtlasReplayError(f"{name} is 2D ({_shown(size)} voxels). Give the whole 3D T2 volume.")
    if len(size) > 3 or image.GetNumberOfComponentsPerPixel() > 1:
        raise AtlasReplayError(f"{name} holds several volumes or colours. Give one 3D T2 volume.")
    if image.GetPixelID() in _COMPLEX_TYPES:
        raise AtlasReplayError(f"{name} holds complex numbers. Give the magnitude image.")
    require_within_size_limit(size, name)
    if not np.isfinite([*image.GetSpacing(), *image.GetOrigin(), *image.GetDirection()]).all():
        raise AtlasReplayError(f"{name} has no valid spacing or position in its header. Export it again.")
    extents_mm = np.multiply(size, image.GetSpacing())
    if (np.sort(extents_mm) > _LARGEST_EXTENTS_MM).any():
        shown = _shown([round(extent) for extent in extents_mm])
        raise AtlasReplayError(f"{name} spans {shown} mm, more than a person. Correct the voxel spacing in its header.")
    _require_contrast(sitk.GetArrayViewFromImage(image), name)


def geometry_doubts(image: sitk.Image) -> list[str]:
    """Return reasons for review. A scan that was truly resampled to 1 mm gives none."""
    doubts = []
    is_one_mm = np.isclose(image.GetSpacing(), 1.0, rtol=0, atol=1e-3)
    is_short = np.less(image.GetSize(), _SHORTEST_STACK_MM)
    if (is_one_mm & is_short).any() or (is_one_mm.all() and not any(image.GetOrigin())):
        doubts.append("The voxel spacing looks reset to 1 mm, so the mask and its volume may be wrong.")
    return doubts


def is_label_map(image: sitk.Image) -> bool:
    """Tell a mask from a scan: it has very few values, or an atlas' worth in patches of one value each."""
    voxels = sitk.GetArrayViewFromImage(image)
    rows = voxels[tuple(slice(None, None, max(1, length // _SAMPLES_PER_AXIS)) for length in voxels.shape[:2])]
    if (value_count := len(np.unique(rows))) > _MANY_LABELS:
        return False
    return value_count <= _FEW_LABELS or bool((rows[..., 1:] == rows[..., :-1])[rows[..., 1:] != 0].mean() > 0.8)


def _require_contrast(voxels: np.ndarray, name: str) -> None:
    sample = voxels[tuple(slice(None, None, max(1, length // _SAMPLES_PER_AXIS)) for length in voxels.shape)]
    finite = sample[np.isfinite(sample)]
    if finite.size < sample.size / 2:
        raise AtlasReplayError(f"{name} is filled with NaN or infinite values. Export it again from the original.")
    # Only a scan whose sample is flat pays for a look at every voxel.
    if finite.min() == finite.max() and not any((np.isfinite(plane) & (plane != finite[0])).any() for plane in voxels):
        raise AtlasReplayError(f"{name} is blank: its voxels are constant or NaN. Export it again from the original.")


def _shown(size: Sequence[int]) -> str:
    return " x ".join(map(str, size))
