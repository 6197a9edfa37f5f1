"""Registering every prototype to a gland, and fitting the chosen one closely."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.registration import losses
from AtlasReplayLib.registration.fields import regridded, warped
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.refinement import fold_free, refined, sharpened
from AtlasReplayLib.registration.registrar import BRIGHTNESS, GLAND, LABELS, known_labels, prototype_view, register
from AtlasReplayLib.registration.sampling import Box, Volume, blurred, pooled
from AtlasReplayLib.segmentation.locating import TissueEstimate
from AtlasReplayLib.spec import ModelSpec

_ZONE_WEIGHT = 2.0  # the peripheral zone is thin, and would lose to the gland's edge


@dataclass(frozen=True)
class Fit:
    """A fold-free field, and the prototype's gland under it. Both are (1, c, z, y, x) on the label grid."""

    field: Tensor
    gland: Tensor


def prototype_volume(prototype: Prototype) -> Volume:
    return Volume.centred(torch.from_numpy(prototype.channels), prototype.extent_mm)


def views_of(prototypes: Iterable[Prototype], spec: ModelSpec) -> Tensor:
    return torch.cat(
        [prototype_view(prototype_volume(p), Box(torch.zeros(3), p.diameter_mm), spec) for p in prototypes]
    )


def register_all(networks: Networks, estimate: TissueEstimate, views: Tensor) -> tuple[Tensor, Tensor]:
    """Return the field and the NCC of each prototype, from one batch."""
    grid = networks.spec.field_grid
    scan, inside, prototypes = (pooled(channels, grid) for channels in (estimate.view, estimate.inside, views))
    fields = register(networks, scan.expand_as(prototypes), prototypes)
    # Brightness keeps the coil's glare, which is what tells the coil types apart.
    return fields, losses.ncc(scan[:, BRIGHTNESS], warped(prototypes[:, BRIGHTNESS], fields), inside)[:, 0]


def fit_closely(estimate: TissueEstimate, view: Tensor, field: Tensor) -> Fit:
    """Refine one prototype's field. Zones are fitted whether or not they are wanted, so the gland is the same."""
    gland = estimate.view[:, GLAND]
    # Zones are told apart by the peripheral share, so that is what is fitted. It means something only in the gland.
    weights = estimate.inside * known_labels(view) * torch.cat([torch.ones_like(gland), _ZONE_WEIGHT * gland], dim=1)
    fixed = sharpened(torch.cat([gland, _peripheral_share(estimate.view[:, LABELS])], dim=1))
    drawn_out = view[:, LABELS] + 0.1 * blurred(view[:, LABELS], (1.5, 2.0, 2.0))
    moving = torch.cat([view[:, GLAND], _peripheral_share(drawn_out)], dim=1)
    field = fold_free(refined(regridded(field, estimate.grid), moving, fixed, weights))
    return Fit(field, warped(view[:, GLAND], field))


def _peripheral_share(labels: Tensor) -> Tensor:
    return labels[:, 1:] / (labels[:, :1] + 1e-4)
