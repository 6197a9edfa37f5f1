"""Prototypes that carry none of their members' texture, and a check of how well that works.

A plain average gives its members away: their fine detail still correlates with it, even after blurring.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import ndimage

from AtlasReplayLib.atlas.averaging import aligned, with_zones_of
from AtlasReplayLib.atlas.prototype import Prototype

FEWEST_MEMBERS = 5
SHADING_BLUR_MM = 15.0
_ZONE_BLUR_MM = 3.0
_BAND_EDGES_MM = (0.0, 1.5, 4.0, 12.0)
_BANDS = ("fine", "medium", "coarse")
_LOG_OFFSET = 0.1


def anonymise(plain: Prototype, donor: np.ndarray) -> np.ndarray:
    """Return the donor's texture and gland shape, shaded as the cohort's average is.

    Of the cohort there remain its brightness blurred over 15 mm and, only where the donor has no zones,
    a blurred layout of its zones.
    """
    average = plain.channels
    log_ratio = np.log((average[0] + _LOG_OFFSET) / (donor[0] + _LOG_OFFSET))
    channels = donor.copy()
    channels[0] *= np.exp(_blurred(log_ratio, SHADING_BLUR_MM, plain))
    if average[2].any() and not donor[2].any():
        return with_zones_of(channels, np.stack([_blurred(part, _ZONE_BLUR_MM, plain) for part in average]))
    return channels


def membership_auc(
    prototype: Prototype, members: Sequence[np.ndarray], others: Sequence[np.ndarray]
) -> dict[str, float]:
    """Return how well correlation with a prototype tells its members from other scans: 0.5 is chance, 1 is always.

    The figures are for three frequency bands of the image, the whole image, and the gland's shape.
    """
    inner, outer = (likenesses(prototype, scans) for scans in (members, others))
    wins = (inner[:, None] > outer).mean(axis=(0, 1))
    return dict(zip((*_BANDS, "whole_image", "shape"), wins.tolist(), strict=True))


def likenesses(prototype: Prototype, scans: Sequence[np.ndarray]) -> np.ndarray:
    """Return each scan's correlation with a prototype in each trait, the finest band first."""
    own = _traits(prototype.channels, prototype)

    def likeness(scan: np.ndarray) -> list[float]:
        moved = aligned(scan, prototype.channels, prototype.grid)
        # Filters would show the scan's edge as detail, so the part well inside it is compared.
        inside = ndimage.minimum_filter(moved[3], (1, 9, 9)) > 0.99
        moved[0, moved[3] <= 0.99] = 1
        pairs = zip(own, _traits(moved, prototype), strict=True)
        return [np.corrcoef(ours[inside], theirs[inside])[0, 1] for ours, theirs in pairs]

    return np.array([likeness(scan) for scan in scans])


def _traits(channels: np.ndarray, like: Prototype) -> list[np.ndarray]:
    image = np.log(channels[0].clip(0) + _LOG_OFFSET)
    levels = [_blurred(image, edge_mm, like) for edge_mm in _BAND_EDGES_MM]
    return [*(sharp - smooth for sharp, smooth in pairwise(levels)), image, channels[1]]


def _blurred(voxels: np.ndarray, sigma_mm: float, like: Prototype) -> np.ndarray:
    spacing_mm = np.divide(like.extent_mm[::-1], like.grid.shape)
    return ndimage.gaussian_filter(voxels, sigma_mm / spacing_mm, mode="nearest", truncate=3)
