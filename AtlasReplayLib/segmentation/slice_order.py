"""Whether a stack's slices follow each other, which they do not when a tool sorted them by file name."""

import torch
from torch.nn import functional

from AtlasReplayLib.registration.intensity import local_contrast
from AtlasReplayLib.registration.sampling import Box, Volume

_PIXELS = 48
_SPAN_DIAMETERS = 3.0
_NEAR_SLICES = 2  # a patient who moves between interleaved passes makes every second slice the best match


def largest_break(scan: Volume, box: Box) -> float:
    """Return by how much two neighbouring slices both correlate better with distant ones than with each other."""
    middle = (box.centre_mm - scan.centre_mm + scan.extent_mm / 2) / scan.spacing_mm
    reach = _SPAN_DIAMETERS / 2 * box.diameter_mm / scan.spacing_mm
    (left, top, _), (right, bottom, _) = ((middle + side * reach).clamp(min=0).int().tolist() for side in (-1, 1))
    slices = functional.adaptive_avg_pool2d(scan.voxels[:, :, top : bottom + 1, left : right + 1].float(), _PIXELS)
    detail = local_contrast(slices[None], (0.0, 5.0, 5.0))[0, 0].flatten(1)
    detail = functional.normalize(detail - detail.mean(dim=1, keepdim=True), eps=0.5)
    alike, index = detail @ detail.T, torch.arange(len(detail), device=detail.device)
    best_distant = (alike * ((index[:, None] - index).abs() > _NEAR_SLICES)).amax(dim=1)
    breaks = torch.minimum(best_distant[1:], best_distant[:-1]) - alike.diagonal(1)
    return max(breaks.tolist(), default=0.0)
