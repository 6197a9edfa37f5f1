"""Registering prototypes to scans with the VoxelMorph network.

Both sides are "views": (n, 4, z, y, x) on one grid, with the channels below.
"""

import torch
from torch import Tensor

from AtlasReplayLib.registration.fields import integrated, pinned_at_border
from AtlasReplayLib.registration.intensity import box_features
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.sampling import Box, Volume, blurred, pooled
from AtlasReplayLib.spec import ModelSpec

CONTRAST, BRIGHTNESS, GLAND, PERIPHERAL = (slice(channel, channel + 1) for channel in range(4))
LABELS = slice(2, 4)


def scan_view(features: Tensor, tissue_logits: Tensor, spec: ModelSpec) -> Tensor:
    """Return the view on the label grid of a scan, whose labels are the tissue network's estimate."""
    gland, peripheral_share = tissue_logits.sigmoid().split(1, dim=1)
    return torch.cat([pooled(features, spec.label_grid), gland, gland * peripheral_share], dim=1)


def prototype_view(prototype: Volume, box: Box, spec: ModelSpec) -> Tensor:
    """Return the view on the label grid of a volume with image, gland and peripheral channels."""
    channels, inside = prototype.in_box(box, spec.image_grid)
    features = box_features(channels[None, :1], inside[None])
    return pooled(torch.cat([features, channels[None, 1:]], dim=1), spec.label_grid)


def known_labels(prototypes: Tensor) -> Tensor:
    """Return 1 for each label channel that a prototype has, and 0 for zones that it lacks."""
    return (prototypes[:, LABELS].amax((2, 3, 4), keepdim=True) > 0).float()


def register(networks: Networks, scans: Tensor, prototypes: Tensor) -> Tensor:
    """Return the field that warps each prototype onto its scan. Views and field are on the field grid."""
    fixed, moving = scans[:, LABELS] * known_labels(prototypes), prototypes[:, LABELS]
    images = [scans[:, CONTRAST] / 2, prototypes[:, CONTRAST] / 2]
    velocity = networks.registrar(torch.cat([*images, fixed, moving, 2 * (fixed - moving)], dim=1))
    return integrated(pinned_at_border(blurred(velocity, (0.7, 0.7, 0.7))))
