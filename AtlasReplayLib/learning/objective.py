"""The loss of one training step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.samples import Sample, batched, locator_sample, quality_sample, tissue_sample
from AtlasReplayLib.registration import losses
from AtlasReplayLib.registration.fields import warped
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.refinement import sharpened
from AtlasReplayLib.registration.registrar import CONTRAST, LABELS, known_labels, register, scan_view
from AtlasReplayLib.registration.sampling import pooled

Groups = Sequence[tuple[Sequence[Case], float]]


def site_groups(sites: Iterable[Sequence[Case]]) -> Groups:
    """Weigh each site by the square root of its size, so that a small one gets more than its share."""
    return [(cases, len(cases) ** 0.5) for cases in sites]


@dataclass(frozen=True)
class AtlasObjective:
    """Trains the tissue network at every step, and the three small networks in turn."""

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
        batch = batched([tissue_sample(case, networks.spec) for case in self.draw(2)], device)
        logits = networks.tissue(batch.features)
        if step % 3 == 0:
            small_loss = self.registration_loss(
                networks, scan_view(batch.features, logits.detach(), networks.spec), batch
            )
        else:
            small_loss = self.helper_loss(networks, step, device)
        return _tissue_loss(logits, batch) + small_loss

    def helper_loss(self, networks: Networks, step: int, device: torch.device) -> Tensor:
        """Return the loss of the locator or of the quality classifier, in the steps that are theirs."""
        if step % 3 == 0:
            return torch.zeros((), device=device)
        return self._locator_loss(networks, device) if step % 3 == 1 else self._quality_loss(networks, device)

    def draw(self, count: int) -> list[Case]:
        return [self.cases[index] for index in torch.multinomial(self.odds, count, replacement=True).tolist()]

    def registration_loss(self, networks: Networks, scans: Tensor, batch: Sample) -> Tensor:
        """The paper's NCC + 2 x cross-entropy + smoothness, plus Dice and a penalty on folding."""
        # Any prototype may be asked to fit any scan, since selection tries them all.
        prototypes = self.prototype_views[torch.randint(len(self.prototype_views), (len(scans),))].to(scans.device)
        scans, prototypes, truth, weights = (
            pooled(channels, networks.spec.field_grid) for channels in (scans, prototypes, batch.truth, batch.weights)
        )
        field = register(networks, scans, prototypes)
        moved = warped(prototypes, field)
        # Where a case has no zone labels, the tissue network's estimate stands in.
        inside = weights[:, :1]
        truth = torch.where(weights > 0, truth, scans[:, LABELS])
        weights = inside * known_labels(prototypes)
        dice = losses.soft_dice(sharpened(moved[:, LABELS]), truth, weights)
        return (
            -0.2 * losses.local_ncc(scans[:, CONTRAST], moved[:, CONTRAST], inside)
            + 2 * losses.cross_entropy(moved[:, LABELS], truth, weights)
            + losses.roughness(field)
            + ((1 - dice) * field.new_tensor([2.0, 0.5])).mean()
            + 10 * losses.folding(field)
        )

    def _locator_loss(self, networks: Networks, device: torch.device) -> Tensor:
        batch = batched([locator_sample(case, networks.spec) for case in self.draw(4)], device)
        # Scored as one volume, because Dice says little about a crop without a gland.
        logits, truth, weights = (part.flatten(0, 2) for part in (networks.locator(batch.features), *batch[1:]))
        return losses.logit_loss(logits, truth, weights)

    def _quality_loss(self, networks: Networks, device: torch.device) -> Tensor:
        findings = ["usable"] * 4 + ["no gland", "other contrast", *networks.spec.findings]
        pairs = zip(self.draw(len(findings)), findings, strict=True)
        batch = batched([quality_sample(case, networks.spec, finding) for case, finding in pairs], device)
        return 0.3 * functional.cross_entropy(
            networks.quality_classifier(batch.features), batch.truth, label_smoothing=0.02
        )


def _tissue_loss(logits: Tensor, batch: Sample) -> Tensor:
    gland, peripheral = batch.truth.split(1, dim=1)
    gland_loss = losses.logit_loss(logits[:, :1], gland, batch.weights[:, :1])
    share = (peripheral / gland.clamp(min=1e-3)).clamp(max=1)
    return gland_loss + 0.15 * losses.logit_loss(logits[:, 1:], share, batch.weights[:, 1:] * gland)
