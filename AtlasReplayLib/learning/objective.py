"""The loss of one training step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from AtlasReplayLib.learning import samples
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.samples import Sample, batched
from AtlasReplayLib.registration import losses
from AtlasReplayLib.registration.fields import warped
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.pose import turned
from AtlasReplayLib.registration.refinement import sharpened
from AtlasReplayLib.registration.registrar import CONTRAST, GLAND, LABELS, known_labels, register
from AtlasReplayLib.registration.sampling import offsets_of

Groups = Sequence[tuple[Sequence[Case], float]]


def site_groups(sites: Iterable[Sequence[Case]]) -> Groups:
    """Weigh each site by the square root of its size, so that a small one gets more than its share."""
    return [(cases, len(cases) ** 0.5) for cases in sites]


@dataclass(frozen=True)
class AtlasObjective:
    """Trains the tissue network at every step, and each small network at every third."""

    cases: Sequence[Case]
    odds: Tensor
    """How often to draw each case."""
    prototype_views: Tensor

    @classmethod
    def of(cls, groups: Groups, prototype_views: Tensor) -> "AtlasObjective":
        """Draw from each group of cases as often as its weight says, however many it holds."""
        odds = [weight / len(cases) for cases, weight in groups for _ in cases]
        return cls([case for cases, _ in groups for case in cases], torch.tensor(odds), prototype_views)

    def __call__(self, networks: Networks, step: int, device: torch.device) -> Tensor:
        batch = batched([samples.tissue_sample(case, networks.spec) for case in self.draw(2)], device)
        loss = _tissue_loss(networks.tissue(batch.features), batch) + self.helper_loss(networks, step, device)
        return loss + self.atlas_loss(networks, step, device)

    def helper_loss(self, networks: Networks, step: int, device: torch.device) -> Tensor:
        """Return the loss of the locator or of the quality classifier, in the steps that are theirs."""
        if step % 3 == 0:
            return torch.zeros((), device=device)
        return self._locator_loss(networks, device) if step % 3 == 1 else self._quality_loss(networks, device)

    def atlas_loss(self, networks: Networks, step: int, device: torch.device) -> Tensor:
        """Return the loss of one of the networks that a plain U-Net does without."""
        return (self._registration_loss, self._pose_loss, self._survey_loss)[step % 3](networks, device)

    def draw(self, count: int) -> list[Case]:
        return [self.cases[index] for index in torch.multinomial(self.odds, count, replacement=True).tolist()]

    def _registration_loss(self, networks: Networks, device: torch.device) -> Tensor:
        """The paper's NCC + 2 x cross-entropy + smoothness, plus Dice, folding, and how far two views disagree."""
        grid, pair = networks.spec.field_grid, samples.registration_pair(self.draw(1)[0], networks.spec)
        scans, weights, poses = pair.views.to(device), pair.weights.to(device), torch.stack(pair.poses).to(device)
        # Any prototype may be asked to fit any scan, since selection tries them all.
        prototype = self.prototype_views[torch.randint(len(self.prototype_views), (1,))].to(device)
        prototypes = torch.cat([turned(prototype, grid, pose) for pose in poses])
        prototypes[:, LABELS] *= weights.amax((2, 3, 4), keepdim=True)
        field = register(networks, scans, prototypes)
        moved, inside = warped(prototypes, field), weights[:, :1]
        weights = weights * known_labels(prototypes)
        dice = losses.soft_dice(sharpened(moved[:, LABELS]), sharpened(scans[:, LABELS]), weights)

        span = field.new_tensor(grid.span)
        displacements = field.flip(1).movedim(1, -1) * span / field.new_tensor(grid.shape[::-1])
        first, second = ((offsets_of(grid, device) + displacements) @ poses[:, None, None]).movedim(-1, 1).split(1)
        expected = functional.grid_sample(first, pair.in_first.to(device)[None] * 2 / span, "bilinear", "border", False)
        misses = ((second - expected).square().sum(1, keepdim=True) + 1e-5).sqrt()
        return (
            -0.4 * losses.local_ncc(scans[:, CONTRAST], moved[:, CONTRAST], inside)
            + 2 * losses.cross_entropy(moved[:, LABELS], scans[:, LABELS], weights)
            + losses.roughness(field)
            + ((1 - dice) * field.new_tensor([2.0, 0.7])).mean()
            + 10 * losses.folding(field)
            + 8 * losses.weighted_mean(misses, scans[1:, GLAND] * inside[1:]).mean()
        )

    def _pose_loss(self, networks: Networks, device: torch.device) -> Tensor:
        """Two poses of one gland must differ as they were turned. A weak pull keeps the mean on the scanner's axes."""
        if not (grid := networks.spec.pose_grid):
            return torch.zeros((), device=device)
        batch = batched([sample for case in self.draw(5) for sample in samples.pose_pair(case, grid)], device)
        errors = networks.pose(batch.features) - batch.truth
        return (errors[::2] - errors[1::2]).abs().mean() + 0.3 * errors.abs().mean()

    def _survey_loss(self, networks: Networks, device: torch.device) -> Tensor:
        if not (grid := networks.spec.survey_grid):
            return torch.zeros((), device=device)
        features, truth, known = batched([samples.survey_sample(case, grid) for case in self.draw(7)], device)
        outputs = networks.survey(features)
        entropy = functional.binary_cross_entropy_with_logits(outputs[:, :2], 0.01 + 0.98 * truth[:, :2], known[:, :2])
        return 0.5 * entropy + 2 * (outputs[:, 2:] - truth[:, 2:]).abs().mean()

    def _locator_loss(self, networks: Networks, device: torch.device) -> Tensor:
        batch = batched([samples.locator_sample(case, networks.spec) for case in self.draw(4)], device)
        # Scored as one volume, because Dice says little about a crop without a gland.
        logits, truth, weights = (part.flatten(0, 2) for part in (networks.locator(batch.features), *batch[1:]))
        return losses.logit_loss(logits, truth, weights)

    def _quality_loss(self, networks: Networks, device: torch.device) -> Tensor:
        findings = ["usable"] * 4 + ["no gland", "other contrast", *networks.spec.findings]
        pairs = zip(self.draw(len(findings)), findings, strict=True)
        batch = batched([samples.quality_sample(case, networks.spec, finding) for case, finding in pairs], device)
        logits = networks.quality_classifier(batch.features)
        return 0.3 * functional.cross_entropy(logits, batch.truth, label_smoothing=0.02)


def _tissue_loss(logits: Tensor, batch: Sample) -> Tensor:
    gland, peripheral = batch.truth.split(1, dim=1)
    gland_loss = losses.logit_loss(logits[:, :1], gland, batch.weights[:, :1])
    share = (peripheral / gland.clamp(min=1e-3)).clamp(max=1)
    share_loss = losses.logit_loss(logits[:, 1:], share, batch.weights[:, 1:] * gland)
    # A thin rim is lost as often through the gland's edge as through its share.
    zone_dice = losses.soft_dice(logits.sigmoid().prod(1, keepdim=True), peripheral, batch.weights[:, 1:])
    return gland_loss + 0.2 * share_loss + 0.2 * (1 - zone_dice).mean()
