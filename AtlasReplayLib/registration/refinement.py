"""Tightening the network's field around the gland's edge, and making sure that it does not fold."""

from itertools import count

import torch
from torch import Tensor
from torch.nn import functional

from AtlasReplayLib.registration.fields import composed, pinned_at_border, smallest_jacobians, warped
from AtlasReplayLib.registration.sampling import blurred

_UPDATE_SIGMAS = (2.5, 2.0, 2.0, 1.6, 1.6, 1.3, 1.3, 1.3, 1.3, 1.2, 1.2, 1.1)  # in-plane voxels, coarse to fine
_SMALLEST_JACOBIAN = 0.02


def sharpened(probabilities: Tensor) -> Tensor:
    """Give an averaged mask the crisp edge of a single one, in the same place."""
    return torch.sigmoid(8 * (probabilities - 0.5))


def refined(field: Tensor, moving: Tensor, fixed: Tensor, weights: Tensor) -> Tensor:
    """Return the field after a few demons steps that pull the `moving` labels onto the `fixed` ones."""
    for sigma in _UPDATE_SIGMAS:
        moved = sharpened(warped(moving, field))
        error = (fixed - moved) * weights
        slopes = torch.stack(torch.gradient((moved + fixed) / 2, dim=(2, 3, 4)), dim=1)
        pull = (slopes * error[:, None]).sum(2)
        stiffness = (slopes.square().sum(1) * weights + 0.25 * error.square()).sum(1, keepdim=True)
        smooth = blurred(torch.cat([pull, stiffness], dim=1), (0.6 * sigma, sigma, sigma))
        field = composed(field, smooth[:, :3] / (smooth[:, 3:] + 0.01))
    return pinned_at_border(field)


def fold_free(field: Tensor) -> Tensor:
    """Return the field, relaxed only around the cells that come near to folding."""
    for attempt in count():
        jacobians = smallest_jacobians(field)
        if jacobians.min() >= _SMALLEST_JACOBIAN:
            break
        tight = functional.pad((jacobians < 2 * _SMALLEST_JACOBIAN).float(), (1,) * 6)[None]
        reach = 0.6 + 0.15 * attempt
        around = (blurred(functional.max_pool3d(tight, 2, 1), (reach,) * 3) * (2 + attempt)).clamp(max=1)
        # This ends, because a stubborn field is also shrunk towards the identity.
        relaxed = blurred(field, (0.8 * reach, reach, reach)) * (0.9 if attempt > 10 else 1)
        field = torch.lerp(field, relaxed, around * pinned_at_border(torch.ones_like(around)))
    return field
