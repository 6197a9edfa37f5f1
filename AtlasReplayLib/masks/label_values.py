"""Telling a label map's whole numbers from the fractions of a probability map."""

import numpy as np

from AtlasReplayLib.errors import AtlasReplayError

_MOST_LABELS = 64
# A writer that spreads labels up to 25 over a byte moves none of them further.
_RESCALING_ERROR = 0.05


def whole_labels(voxels: np.ndarray, name: str) -> tuple[np.ndarray, list[int]]:
    """Return the voxels as whole numbers, and the labels among them. NaN is background.

    >>> whole_labels(np.array([[[-0.00002, 1.00002, 2.0, np.nan]]]), "mask.nii")[1]
    [1, 2]
    """
    if voxels.ndim != 3 or voxels.dtype.kind == "c":
        raise AtlasReplayError(f"{name} is not a 3D label map. Check that scan and mask are not swapped.")
    if voxels.dtype.kind == "f":
        voxels = _rounded(np.nan_to_num(voxels), name)
    labels = np.unique(voxels[voxels != 0])
    if len(labels) > _MOST_LABELS:
        raise AtlasReplayError(
            f"{name} is not a label map: it holds {len(labels)} different values, like a scan, a probability map or an "
            "interpolated mask. Check that scan and mask are not swapped, or threshold it."
        )
    return voxels, [int(label) for label in labels]


def _rounded(voxels: np.ndarray, name: str) -> np.ndarray:
    values = np.unique(voxels[voxels != 0])
    if len(values) == 1 and abs(values[0]) < 1:  # such as a mask of ones that was divided by 255
        return (voxels != 0).view(np.uint8)
    errors = np.abs(values - np.rint(values))
    if len(values) > 1 and errors.max() > _RESCALING_ERROR:
        raise AtlasReplayError(
            f"{name} is not a label map: it holds fractions such as {values[errors.argmax()]:.2f}, like a probability "
            "map or an interpolated mask. Threshold it, or resample the original with nearest neighbours. "
            "If it is the scan, scan and mask are swapped."
        )
    return np.rint(voxels)
