"""Tightening the network's field around the gland's edge, and making sure that it does not fold."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from AtlasReplayLib.registration.fields import composed, pinned_at_border, smallest_jacobians
from AtlasReplayLib.registration.sampling import blurred, displaced

_CROP_MARGINS = (3, 4, 4)


def sharpened(probabilities: Tensor) -> Tensor:
    """Give an averaged mask the crisp edge of a single one, in the same place."""
    return torch.sigmoid(8 * (probabilities - 0.5))


def refined(
    field: Tensor, moving: Tensor, fixed: Tensor, weights: Tensor, wanted: Tensor, sigmas: Sequence[float]
) -> Tensor:
    """Return the field after demons steps that pull the `moving` labels onto the `fixed` ones.

    Only the box around the (z, y, x) booleans `wanted` is computed, and it must hold all that moves.
    """
    if not len(indices := wanted.nonzero()):
        return field
    margins, whole = indices.new_tensor(_CROP_MARGINS), field.clone()
    crop: tuple[Any, ...] = (
        ...,
        *map(slice, (indices.amin(0) - margins).clamp(min=0).tolist(), (indices.amax(0) + margins + 1).tolist()),
    )
    field, moving, fixed, weights = (each[crop].contiguous() for each in (field, moving, fixed, weights))
    for sigma in sigmas:
        moved = sharpened(displaced(moving, field))
        error = (fixed - moved) * weights
        slopes = torch.stack(torch.gradient((moved + fixed) / 2, dim=(2, 3, 4)), dim=1)
        pull = (slopes * error[:, None]).sum(2)
        stiffness = (slopes.square().sum(1) * weights + 0.25 * error.square()).sum(1, keepdim=True)
        smooth = blurred(torch.cat([pull, stiffness], dim=1), (0.6 * sigma, sigma, sigma))
        field = composed(field, smooth[:, :3] / (smooth[:, 3:] + 0.01))
    whole[crop] += pinned_at_border(field - whole[crop])
    return whole


def fold_free(field: Tensor, least_jacobian: float = 0.02) -> Tensor:
    """Return the field, relaxed only around the cells that come near to folding."""
    for attempt in count():
        jacobians = smallest_jacobians(field)
        if not jacobians.min() < least_jacobian:  # so that a NaN cannot keep it going
            break
        tight = functional.pad((jacobians < 2 * least_jacobian).float(), (1,) * 6)[None]
        reach = 0.6 + 0.15 * attempt
        around = (blurred(functional.max_pool3d(tight, 2, 1), (reach,) * 3) * (2 + attempt)).clamp(max=1)
        # This ends, because a stubborn field is also shrunk towards the identity.
        relaxed = blurred(field, (0.8 * reach, reach, reach)) * (0.9 if attempt > 10 else 1)
        field = torch.lerp(field, pinned_at_border(relaxed), around)
    return field
