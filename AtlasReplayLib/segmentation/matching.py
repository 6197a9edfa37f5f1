"""Registering every prototype to a gland, and fitting the chosen one closely."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.registration import losses
from AtlasReplayLib.registration.fields import pinned_at_border, regridded, warped
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.pose import turned
from AtlasReplayLib.registration.refinement import fold_free, refined, sharpened
from AtlasReplayLib.registration.registrar import BRIGHTNESS, CONTRAST, GLAND, LABELS, prototype_view, register
from AtlasReplayLib.registration.sampling import Box, Volume, blurred, offsets_of, pooled
from AtlasReplayLib.segmentation.locating import TissueEstimate
from AtlasReplayLib.spec import Grid, ModelSpec

_ZONE_WEIGHT = 2.0  # the peripheral zone is thin, and would lose to the gland's edge
_BALLOON_VARIANCE = 0.5  # of the balloon's channel in the NCC; the image's is 1


@dataclass(frozen=True)
class Fit:
    """A prototype in the gland's pose, and the fold-free field on `grid` that bends it onto the gland."""

    prototype: Prototype
    pose: Tensor
    grid: Grid
    field: Tensor
    gland: Tensor
    """The prototype's, under both."""

    def cpu(self) -> "Fit":
        return Fit(self.prototype, self.pose.cpu(), self.grid, self.field.cpu(), self.gland.cpu())


def prototype_volume(prototype: Prototype) -> Volume:
    return Volume.centred(torch.from_numpy(prototype.channels), prototype.extent_mm)


def views_of(prototypes: Iterable[Prototype], spec: ModelSpec) -> Tensor:
    """Return the prototypes as the registrar sees them, on the field grid."""
    views = [prototype_view(prototype_volume(p), Box(torch.zeros(3), p.diameter_mm), spec) for p in prototypes]
    return pooled(torch.cat(views), spec.field_grid)


def register_all(networks: Networks, estimate: TissueEstimate, views: Tensor, pose: Tensor) -> tuple[Tensor, Tensor]:
    """Return the field of each prototype and the NCC of its image, from one batch."""
    grid = networks.spec.field_grid
    scan, inside, prototypes = pooled(estimate.view, grid), pooled(estimate.inside, grid), turned(views, grid, pose)
    fields = register(networks, scan.expand_as(prototypes), prototypes)
    # Where no network sees the balloon, only the glare tells the coil types apart.
    image = CONTRAST if networks.spec.survey_grid else BRIGHTNESS
    return fields, losses.ncc(scan[:, image], warped(prototypes[:, image], fields), inside)[:, 0]


def with_balloon(image_nccs: Tensor, coils: Sequence[str], balloon: float) -> Tensor:
    """Return the NCC over two channels: the image, and one that is 1 with a balloon and -1 without."""
    seen, expected = 2 * balloon - 1, image_nccs.new_tensor([1 if coil == "endorectal" else -1 for coil in coils])
    variances = (1 + _BALLOON_VARIANCE * seen**2) * (1 + _BALLOON_VARIANCE)
    return (image_nccs + _BALLOON_VARIANCE * seen * expected) / variances**0.5


def fit_closely(estimate: TissueEstimate, prototype: Prototype, pose: Tensor, field: Tensor, spec: ModelSpec) -> Fit:
    """Refine one prototype's field. Zones are fitted whether or not they are wanted, so the gland is the same."""
    gland, labels = estimate.view[:, GLAND], posed_labels(prototype, pose, estimate.grid)
    # Zones are told apart by the peripheral share, so that is what is fitted. It means something only in the gland.
    fixed = sharpened(torch.cat([gland, _peripheral_share(estimate.view[:, LABELS])], dim=1))
    moving = torch.cat([labels[:, :1], _peripheral_share(labels + 0.1 * blurred(labels, (1.5, 2.0, 2.0)))], dim=1)
    weights = estimate.inside * torch.cat([torch.ones_like(gland), _ZONE_WEIGHT * gland], dim=1)
    known = slice(0, 1 + prototype.has_zones)
    glands = torch.maximum(gland, moving[:, :1])[0, 0] > 0.4
    fitted = moving[:, known], fixed[:, known], weights[:, known]
    field = refined(regridded(field, estimate.grid), *fitted, glands, spec.demons_sigmas)
    field = fold_free(pinned_at_border(field))
    return Fit(prototype, pose, estimate.grid, field, warped(moving[:, :1], field))


def posed_labels(prototype: Prototype, pose: Tensor, grid: Grid) -> Tensor:
    """Return the prototype's gland and peripheral zone as they lie in a scan of this pose."""
    labels = Volume.centred(torch.from_numpy(prototype.channels[1:]).to(pose.device), prototype.grid.span)
    return labels.sample(offsets_of(grid, pose.device) @ pose)[0][None]


def _peripheral_share(labels: Tensor) -> Tensor:
    return labels[:, 1:] / (labels[:, :1] + 1e-4)
