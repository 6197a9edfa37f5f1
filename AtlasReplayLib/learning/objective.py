"""The samples and the loss of one training step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from AtlasReplayLib.learning import samples
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.samples import batched
from AtlasReplayLib.registration import losses
from AtlasReplayLib.registration.fields import warped
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.pose import turned
from AtlasReplayLib.registration.refinement import sharpened
from AtlasReplayLib.registration.registrar import CONTRAST, GLAND, LABELS, known_labels, register
from AtlasReplayLib.registration.sampling import offsets_of
from AtlasReplayLib.spec import ModelSpec

Groups = Sequence[tuple[Sequence[Case], float]]
Batches = Mapping[str, Sequence[Tensor]]
"""What each network that learns in a step is given, by its name."""
Turns = tuple[tuple[str, ...], ...]
"""The networks that learn in each step of a cycle."""

EVERY_NETWORK: Turns = (
    ("tissue", "registrar"),
    ("tissue", "locator", "pose"),
    ("tissue", "quality_classifier", "survey"),
)


def site_groups(sites: Iterable[Sequence[Case]]) -> Groups:
    """Weigh each site by the square root of its size, so that a small one gets more than its share."""
    return [(cases, len(cases) ** 0.5) for cases in sites]


class Objective(ABC):
    @abstractmethod
    def batches(self, spec: ModelSpec, step: int) -> Batches:
        """Draw and augment on the CPU, with torch's generator."""

    def loss(self, networks: Networks, batches: Batches, device: torch.device) -> Tensor:
        parts = (_LOSSES[name](networks, *(each.to(device) for each in batch)) for name, batch in batches.items())
        return sum(parts, torch.zeros((), device=device))

    def __call__(self, networks: Networks, step: int, device: torch.device) -> Tensor:
        return self.loss(networks, self.batches(networks.spec, step), device)


@dataclass(frozen=True)
class AtlasObjective(Objective):
    cases: Sequence[Case]
    odds: Tensor
    """How often to draw each case."""
    prototype_views: Tensor
    turns: Turns

    @classmethod
    def of(cls, groups: Groups, prototype_views: Tensor, turns: Turns = EVERY_NETWORK) -> "AtlasObjective":
        """Draw from each group of cases as often as its weight says, however many it holds."""
        odds = [weight / len(cases) for cases, weight in groups for _ in cases]
        return cls([case for cases, _ in groups for case in cases], torch.tensor(odds), prototype_views, turns)

    def draw(self, count: int) -> list[Case]:
        return [self.cases[index] for index in torch.multinomial(self.odds, count, replacement=True).tolist()]

    def batches(self, spec: ModelSpec, step: int) -> Batches:
        findings = ["usable"] * 4 + ["no gland", "other contrast", *spec.findings]
        makers: dict[str, Callable[[], Sequence[Tensor]]] = {
            "tissue": lambda: batched(samples.tissue_sample(case, spec) for case in self.draw(2)),
            "locator": lambda: batched(samples.locator_sample(case, spec) for case in self.draw(4)),
            "quality_classifier": lambda: batched(samples.quality_sample(self.draw(1)[0], spec, f) for f in findings),
            "registrar": lambda: (*samples.registration_pair(self.draw(1)[0], spec), self._any_prototype()),
        }
        if pose := spec.pose_grid:
            makers["pose"] = lambda: batched(one for case in self.draw(5) for one in samples.pose_pair(case, pose))
        if survey := spec.survey_grid:
            makers["survey"] = lambda: batched(samples.survey_sample(case, survey) for case in self.draw(7))
        return {name: makers[name]() for name in self.turns[step % len(self.turns)] if name in makers}

    def _any_prototype(self) -> Tensor:
        """Any may be asked to fit any scan, since selection tries them all."""
        return self.prototype_views[torch.randint(len(self.prototype_views), (1,))]


def _tissue_loss(networks: Networks, features: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    return tissue_loss(networks.tissue(features), truth, weights)


def tissue_loss(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    gland, peripheral = truth.split(1, dim=1)
    gland_loss = losses.logit_loss(logits[:, :1], gland, weights[:, :1])
    share = (peripheral / gland.clamp(min=1e-3)).clamp(max=1)
    share_loss = losses.logit_loss(logits[:, 1:], share, weights[:, 1:] * gland)
    # A thin rim is lost as often through the gland's edge as through its share.
    zone_dice = losses.soft_dice(logits.sigmoid().prod(1, keepdim=True), peripheral, weights[:, 1:])
    return gland_loss + 0.2 * share_loss + 0.2 * (1 - zone_dice).mean()


def _registration_loss(
    networks: Networks, scans: Tensor, weights: Tensor, poses: Tensor, in_first: Tensor, prototype: Tensor
) -> Tensor:
    """The paper's NCC + 2 x cross-entropy + smoothness, plus Dice, folding, and how far two views disagree."""
    grid = networks.spec.field_grid
    prototypes = torch.cat([turned(prototype, grid, pose) for pose in poses])
    prototypes[:, LABELS] *= weights.amax((2, 3, 4), keepdim=True)
    field = register(networks, scans, prototypes)
    moved, inside = warped(prototypes, field), weights[:, :1]
    weights = weights * known_labels(prototypes)
    dice = losses.soft_dice(sharpened(moved[:, LABELS]), sharpened(scans[:, LABELS]), weights)

    span = field.new_tensor(grid.span)
    displacements = field.flip(1).movedim(1, -1) * span / field.new_tensor(grid.shape[::-1])
    first, second = ((offsets_of(grid, field.device) + displacements) @ poses[:, None, None]).movedim(-1, 1).split(1)
    expected = functional.grid_sample(first, in_first[None] * 2 / span, "bilinear", "border", False)
    misses = ((second - expected).square().sum(1, keepdim=True) + 1e-5).sqrt()
    return (
        -0.4 * losses.local_ncc(scans[:, CONTRAST], moved[:, CONTRAST], inside)
        + 2 * losses.cross_entropy(moved[:, LABELS], scans[:, LABELS], weights)
        + losses.roughness(field)
        + ((1 - dice) * field.new_tensor([2.0, 0.7])).mean()
        + 10 * losses.folding(field)
        + 8 * losses.weighted_mean(misses, scans[1:, GLAND] * inside[1:]).mean()
    )


def _pose_loss(networks: Networks, features: Tensor, truth: Tensor, _: Tensor) -> Tensor:
    """Two poses of one gland must differ as they were turned. A weak pull keeps the mean on the scanner's axes."""
    errors = networks.pose(features) - truth
    return (errors[::2] - errors[1::2]).abs().mean() + 0.3 * errors.abs().mean()


def _survey_loss(networks: Networks, features: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    outputs = networks.survey(features)
    entropy = functional.binary_cross_entropy_with_logits(outputs[:, :2], 0.01 + 0.98 * truth[:, :2], known[:, :2])
    return 0.5 * entropy + 2 * (outputs[:, 2:] - truth[:, 2:]).abs().mean()


def _locator_loss(networks: Networks, features: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    # Scored as one volume, because Dice says little about a crop without a gland.
    return losses.logit_loss(*(part.flatten(0, 2) for part in (networks.locator(features), truth, weights)))


def _quality_loss(networks: Networks, features: Tensor, truth: Tensor, _: Tensor) -> Tensor:
    return 0.3 * functional.cross_entropy(networks.quality_classifier(features), truth, label_smoothing=0.02)


_LOSSES: dict[str, Callable[..., Tensor]] = {
    "tissue": _tissue_loss,
    "registrar": _registration_loss,
    "pose": _pose_loss,
    "survey": _survey_loss,
    "locator": _locator_loss,
    "quality_classifier": _quality_loss,
}
