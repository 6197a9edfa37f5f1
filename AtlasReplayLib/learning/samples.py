"""One augmented training sample for each network, drawn from a case. Tensors are (1, c, z, y, x)."""

from typing import NamedTuple

import torch
from torch import Tensor

from AtlasReplayLib.learning import corruptions
from AtlasReplayLib.learning.augmentation import (
    chance,
    random_bend,
    random_field_of_view,
    random_pose,
    randomise_intensity,
    uniform,
)
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.registration.device import CPU
from AtlasReplayLib.registration.intensity import box_features, locator_features
from AtlasReplayLib.registration.sampling import pooled, unit_points
from AtlasReplayLib.spec import Grid, ModelSpec

_LOCATOR_SHAPE = (20, 56, 56)
_LOCATOR_OUTPUT = Grid((20, 28, 28), (1, 1, 1))


class Sample(NamedTuple):
    features: Tensor
    truth: Tensor
    weights: Tensor


def batched(samples: list[Sample], device: torch.device) -> Sample:
    return Sample(*(torch.cat(parts).to(device) for parts in zip(*samples, strict=True)))


def tissue_sample(case: Case, spec: ModelSpec) -> Sample:
    """The box, a little misplaced. Truth and weights have a gland and a peripheral channel on the label grid."""
    offsets = _offsets(spec.image_grid) @ random_pose(size_error=0.09) + torch.randn(3) * 0.045
    if chance(0.7):
        offsets = offsets + random_bend(spec.image_grid.shape, uniform(0.02, 0.09))
    points_mm = case.box.centre_mm + offsets * case.box.diameter_mm
    image, inside = case.image.sample(points_mm)
    labels, _ = case.labels.sample((points_mm[:, ::2, ::2] + points_mm[:, 1::2, 1::2]) / 2)
    if chance(0.15):
        inside = inside * random_field_of_view(spec.image_grid.shape, smallest=0.4)
    known = inside[..., ::2, ::2]
    if chance(0.05):
        image, inside = _padded(image, inside)
    features = box_features(randomise_intensity(image[None], offsets), inside[None])
    return Sample(features, labels[None], torch.stack([known, known * case.has_zones], dim=1))


def locator_sample(case: Case, spec: ModelSpec) -> Sample:
    """A coarse crop that may hold the gland anywhere, or not at all."""
    extent_mm = torch.tensor(spec.overview_spacing_mm) * torch.tensor(_LOCATOR_SHAPE[::-1])
    shift_mm = torch.randn(3) * torch.tensor([25.0, 25.0, 12.0]) * (2.5 if chance(0.25) else 1)
    offsets_mm = (unit_points(_LOCATOR_SHAPE, CPU) * extent_mm) @ random_pose(size_error=0.15) + shift_mm
    channels, inside = case.overview.sample(case.box.centre_mm + offsets_mm + random_bend(_LOCATOR_SHAPE, 3.0))
    if chance(0.3):
        inside = inside * random_field_of_view(_LOCATOR_SHAPE, smallest=0.3)
    image = randomise_intensity(channels[None, :1], offsets_mm / case.box.diameter_mm)
    image = torch.lerp(_beyond_the_scan(image, case), image, inside)
    truth = pooled(channels[None, 1:] * inside, _LOCATOR_OUTPUT)
    return Sample(locator_features(image), truth, torch.ones_like(truth))


def quality_sample(case: Case, spec: ModelSpec, finding: str) -> Sample:
    """The gland's surroundings, spoilt in the way that `finding` names. The truth is its index."""
    offsets = _offsets(spec.context_grid) @ random_pose(size_error=0.12) + torch.randn(3) * 0.07
    removed = finding == "no gland" and chance(0.12)
    if finding == "front and back swapped":
        offsets = offsets.flip(1)
    elif finding == "upside down":
        offsets = offsets.flip(0)
    elif finding == "no gland" and not removed:
        offsets = _off_the_gland(offsets)
    offsets = offsets + random_bend(spec.context_grid.shape, 0.06)
    channels, inside = case.overview.sample(case.box.centre_mm + offsets * case.box.diameter_mm)
    image, gland = channels[None].split(1, dim=1)
    if finding == "inverted contrast":
        image = corruptions.inverted(image)
    elif finding == "other contrast":
        image = corruptions.other_contrast(image, gland)
    elif removed:
        image = corruptions.without_gland(image, gland)
    elif finding == "no gland" and chance(0.15):
        image = corruptions.without_anatomy(image)
    if chance(0.3):
        inside = inside * random_field_of_view(spec.context_grid.shape, smallest=0.5)
    if chance(0.15):
        image, inside = _padded(image, inside)
    features = box_features(randomise_intensity(image, offsets), inside[None])
    return Sample(features, torch.tensor([spec.findings.index(finding)]), torch.ones(1))


def _padded(image: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
    """Return the box as if the scan had been resampled onto a larger grid, with black where it ends."""
    return image * torch.lerp(torch.rand_like(image) * uniform(0, 0.2), inside, inside), torch.ones_like(inside)


def _beyond_the_scan(image: Tensor, case: Case) -> Tensor:
    """Return what a wider or longer scan might hold: air, padding, or tissue that is no gland."""
    if chance(0.5):
        return torch.zeros_like(image)
    if chance(0.35):
        return corruptions.without_anatomy(image) * uniform(0, 0.7) ** 2
    if chance(0.5):
        # The scan's own faces, drawn out.
        offsets_mm = unit_points(_LOCATOR_SHAPE, CPU) * 200 + torch.randn(3) * 40
        offsets_mm[..., 2] = 1000 if chance(0.5) else -1000
    else:
        # Its anatomy in an impossible pose.
        offsets_mm = (unit_points(_LOCATOR_SHAPE, CPU) * uniform(70, 200))[..., [1, 2, 0]] + torch.randn(3) * 30
    return case.overview.sample(case.overview.centre_mm + offsets_mm)[0][None, :1]


def _offsets(grid: Grid) -> Tensor:
    return unit_points(grid.shape, CPU) * torch.tensor(grid.span)


def _off_the_gland(offsets: Tensor) -> Tensor:
    if chance(0.2):
        # A sagittal or coronal scan whose header calls it axial.
        return offsets[..., [2, 0, 1] if chance(0.5) else [0, 2, 1]] * torch.tensor([1, 1, -1])
    direction = torch.randn(3) * torch.tensor([1.0, 1.0, 0.7])
    return offsets * uniform(0.5, 1.1) + direction / direction.norm() * uniform(0.6, 1.5)
