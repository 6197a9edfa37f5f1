"""From a fitted prototype to segments on the scan's grid, and the slices on which to check them."""

import numpy as np

from AtlasReplayLib.atlas.prototype import centred_image
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.geometry import Geometry, corners
from AtlasReplayLib.imaging.upright import ScanAxes
from AtlasReplayLib.masks.segments import Author, Segment, Segmentation
from AtlasReplayLib.masks.terminology import GLAND, PERIPHERAL, TRANSITION
from AtlasReplayLib.registration.registrar import LABELS
from AtlasReplayLib.segmentation.locating import TissueEstimate
from AtlasReplayLib.segmentation.matching import Fit
from AtlasReplayLib.segmentation.verdict import NO_GLAND
from AtlasReplayLib.segmentation.warping import Warp

_MOST_DOUBTFUL_SHARE = 0.3
_TRUSTED_SOFT_DICE = 0.94


def warp_of(fit: Fit, estimate: TissueEstimate, axes: ScanAxes) -> Warp:
    box = estimate.box
    place = (box.centre_mm.double().numpy(), box.extent_mm(fit.grid).double().numpy())
    return Warp(
        fit.field[0].numpy(), axes, *place, fit.prototype.diameter_mm / box.diameter_mm, fit.pose.double().numpy()
    )


def outlined(
    fit: Fit, estimate: TissueEstimate, warp: Warp, scan: Geometry, *, zones: bool, author: Author = "automatic"
) -> Segmentation:
    """Only the cuboid around the gland is resampled, so a wide field of view costs nothing."""
    prototype, transform = fit.prototype, warp.transform()
    gland_mm = estimate.box.points_mm(fit.grid)[fit.gland[0, 0] > 0.2].numpy()
    margin_mm = 2 * warp.extent_mm / fit.grid.shape[::-1]
    bounds_mm = corners(gland_mm.min(axis=0) - margin_mm, gland_mm.max(axis=0) + margin_mm)
    start, box = scan.box_around(warp.axes.to_patient(bounds_mm))
    gland = box.sample(prototype.mask, transform) >= 0.5
    if not gland.any():
        raise AtlasReplayError(NO_GLAND)

    def estimated(channel: int) -> np.ndarray:
        extent_mm = estimate.box.extent_mm(estimate.grid).numpy()
        return box.sample(warp.axes.box_image(estimate.view[0, LABELS][channel].numpy(), warp.centre_mm, extent_mm))

    parts, likely = {GLAND: gland}, estimated(0)
    if zones:
        share = box.sample(centred_image(prototype.gland_and_share[1], prototype.extent_mm), transform)
        # No smooth warp can make the zone as thin as it may be, so the network has half a say where it saw gland.
        peripheral = _peripheral_zone(box, gland, share + (estimated(1) - share * likely) / 2)
        parts = {PERIPHERAL: peripheral, TRANSITION: gland & ~peripheral}
    segments = tuple(Segment.cropped(structure, inside, start, author) for structure, inside in parts.items())
    by_slice = (np.moveaxis(each, 2 - box.slice_axis, 0) for each in (gland, likely))
    return Segmentation(scan, segments, doubtful_slices=tuple((start[box.slice_axis] + _doubtful(*by_slice)).tolist()))


def _peripheral_zone(box: Geometry, gland: np.ndarray, share: np.ndarray) -> np.ndarray:
    from AtlasReplayLib.segmentation.zones import cleaned  # scipy takes as long to import as a scan to segment

    axis = 2 - box.slice_axis
    first_mm, second_mm = np.delete(box.spacing_mm[::-1], axis)
    by_slice = (np.moveaxis(each, axis, 0) for each in (share > 0.5, gland))
    return np.moveaxis(cleaned(next(by_slice), next(by_slice), (first_mm, second_mm)), 0, axis)


def _doubtful(gland: np.ndarray, likely: np.ndarray) -> np.ndarray:
    """Return the slices on which the mask agrees least with the tissue network's probabilities."""
    areas, expected = gland.sum(axis=(1, 2)), likely.sum(axis=(1, 2))
    soft_dice = 2 * (gland * likely).sum(axis=(1, 2)) / (areas + expected + 1e-6)
    # The gland may go on where the mask has ended.
    soft_dice[(areas == 0) & (expected < 0.03 * areas.max())] = 1
    lowest = np.argsort(soft_dice)[: int(_MOST_DOUBTFUL_SHARE * np.count_nonzero(areas))]
    return np.sort(lowest[soft_dice[lowest] < _TRUSTED_SOFT_DICE])
