"""Atlas Replay as published: images alone are registered, under the loss of equation 1, and nothing is replayed."""

import torch
from torch import Tensor, nn

from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.learning.samples import batched, tissue_sample
from AtlasReplayLib.registration import losses
from AtlasReplayLib.registration.fields import integrated, regridded, warped
from AtlasReplayLib.registration.intensity import box_features
from AtlasReplayLib.registration.networks import backbone
from AtlasReplayLib.registration.sampling import Box, Volume, pooled
from AtlasReplayLib.segmentation.locating import locate
from AtlasReplayLib.segmentation.matching import prototype_volume
from AtlasReplayLib.spec import DEFAULT_SPEC as SPEC
from AtlasReplayLib.study.learners import Sequential, Task


class PaperAtlas(Sequential):
    """Each scan is registered to its own site's plain average. The locator places the box, as for every method."""

    shares_first_stage = False
    turns = ((), ("locator",), ("quality_classifier",))

    def __init__(self, entropy_weight: float = 2.0) -> None:
        super().__init__()
        self._entropy_weight = entropy_weight
        self.voxelmorph = backbone(SPEC.tissue_widths, outputs=3)
        for parameter in self.voxelmorph[-1].get_submodule("head").parameters():
            nn.init.normal_(parameter, std=1e-3)

    def begin(self, task: Task) -> None:
        super().begin(task)
        sites = zip(task.sites, map(_in_box, task.prototypes), strict=True)
        self._prototype_of = {id(case): prototype for cases, prototype in sites for case in cases}

    def loss(self, step: int, device: torch.device) -> Tensor:
        cases = self.objective.draw(2)
        features, truth, weights = (each.to(device) for each in batched(tissue_sample(case, SPEC) for case in cases))
        field, moved = self._register(features, torch.cat([self._prototype_of[id(case)] for case in cases]).to(device))
        inside = weights[:, :1]
        return (
            -losses.local_ncc(pooled(features[:, :1], SPEC.label_grid), moved[:, :1], inside)
            + self._entropy_weight * losses.cross_entropy(moved[:, 1:], truth[:, :1], inside)
            + losses.roughness(field)
            + super().loss(step, device)
        )

    def gland(self, scan: Volume, prototype: Prototype) -> Volume | None:
        if (box := locate(self.networks, scan.coarse(SPEC.overview_spacing_mm))) is None:
            return None
        image, inside = scan.in_box(box, SPEC.image_grid)
        _, moved = self._register(box_features(image[None], inside[None]), _in_box(prototype))
        return box.volume(moved[0, 1:], SPEC.label_grid)

    def _register(self, features: Tensor, prototypes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the field, and the prototypes' contrast and gland under it, on the label grid."""
        velocity = self.voxelmorph(torch.cat([features[:, :1], prototypes[:, :1]], dim=1))
        field = regridded(integrated(pooled(velocity, SPEC.field_grid)), SPEC.label_grid)
        return field, warped(pooled(prototypes, SPEC.label_grid), field)


def _in_box(prototype: Prototype) -> Tensor:
    """Return its contrast and gland on the image grid."""
    channels, inside = prototype_volume(prototype).in_box(Box(torch.zeros(3), prototype.diameter_mm), SPEC.image_grid)
    return torch.cat([box_features(channels[None, :1], inside[None])[:, :1], channels[None, 1:2]], dim=1)
