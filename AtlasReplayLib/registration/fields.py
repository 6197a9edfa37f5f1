"""Displacement fields: (n, 3, z, y, x), in voxels of their own grid, with components in (z, y, x) order.

A field takes a point of the scan's box to a point of the prototype's box.
"""

from itertools import product

import torch
from torch import Tensor

from AtlasReplayLib.registration.engine import layers
from AtlasReplayLib.registration.sampling import displaced, resized
from AtlasReplayLib.spec import Grid


def warped(channels: Tensor, field: Tensor) -> Tensor:
    # A transformer reuses its last grid on any device, so none is shared.
    return layers.SpatialTransformer()(channels, field)


def integrated(velocity: Tensor, steps: int = 5) -> Tensor:
    """Return the diffeomorphism that a stationary velocity field generates, by scaling and squaring."""
    return layers.IntegrateVelocityField(steps=steps)(velocity)


def composed(outer: Tensor, inner: Tensor) -> Tensor:
    """Return the field that moves a point by `inner` and then by `outer`."""
    return inner + displaced(outer, inner)


def regridded(field: Tensor, grid: Grid) -> Tensor:
    """Return the same displacements on another grid over the same box."""
    ratios = field.new_tensor(grid.shape) / field.new_tensor(field.shape[2:])
    return resized(field, grid.shape) * ratios.view(3, 1, 1, 1)


def pinned_at_border(field: Tensor) -> Tensor:
    """Fade a field to zero at the faces of its box, so that it joins the identity outside without a tear."""
    for axis in (2, 3, 4):
        count = field.shape[axis]
        index = torch.arange(count, device=field.device)
        ramp = (torch.minimum(index, count - 1 - index) / (0.1 * count)).clamp(max=1)
        field = field * ramp.view(-1, *[1] * (4 - axis))
    return field


def corner_jacobians(field: Tensor, corner: tuple[int, ...] = (0, 0, 0)) -> Tensor:
    """Return the Jacobian determinant of the interpolated field at one corner of every cell."""
    sides = [slice(1, None) if high else slice(None, -1) for high in corner]
    edges = []
    for axis in range(3):
        crop = [slice(None) if other == axis else sides[other] for other in range(3)]
        edge = list(field.diff(dim=axis + 2)[(..., *crop)].unbind(1))
        edge[axis] = edge[axis] + 1
        edges.append(edge)
    (a, b, c), (d, e, f), (g, h, i) = edges
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def smallest_jacobians(field: Tensor) -> Tensor:
    """Return each cell's smallest determinant at any of its corners. At 0 or below, the field folds there."""
    return torch.stack([corner_jacobians(field, corner) for corner in product((0, 1), repeat=3)]).amin(0)
