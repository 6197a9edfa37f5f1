"""One augmented training sample for each network, drawn from a case. Tensors are (1, c, z, y, x)."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from AtlasReplayLib.learning import corruptions
from AtlasReplayLib.learning.augmentation import (
    chance,
    random_bend,
    random_field_of_view,
    random_pose,
    random_stretch,
    random_turn,
    randomise_intensity,
    uniform,
    with_lesion,
    with_motion,
    without_glare,
)
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.registration.device import CPU
from AtlasReplayLib.registration.intensity import box_features, locator_features
from AtlasReplayLib.registration.networks import TYPICAL_DIAMETER_MM
from AtlasReplayLib.registration.pose import RADIANS_PER_OUTPUT, pose_features, rotation
from AtlasReplayLib.registration.sampling import blurred, offsets_of, pooled, unit_points
from AtlasReplayLib.spec import Grid, ModelSpec

_LOCATOR_SHAPE = (20, 56, 56)
_LOCATOR_OUTPUT = Grid((20, 28, 28), (1, 1, 1))


class Sample(NamedTuple):
    features: Tensor
    truth: Tensor
    weights: Tensor


def batched(samples: Iterable[Sample]) -> Sample:
    return Sample(*map(torch.cat, zip(*samples, strict=True)))


def tissue_sample(case: Case, spec: ModelSpec, keeps_look: bool = False) -> Sample:
    """The box, a little misplaced. Truth and weights have a gland and a peripheral channel on the label grid."""
    offsets = offsets_of(spec.image_grid) @ random_pose(size_error=0.09) + torch.randn(3) * 0.045
    if chance(0.7):
        offsets = offsets + random_bend(spec.image_grid.shape, uniform(0.02, 0.09))
    points_mm = case.box.centre_mm + offsets * case.box.diameter_mm
    image, inside = case.image.sample(points_mm)
    label_points_mm = (points_mm[:, ::2, ::2] + points_mm[:, 1::2, 1::2]) / 2
    image, labels = image[None], case.labels.sample(label_points_mm)[0][None]
    if chance(0.45 if case.has_zones else 0.15):
        image, labels = with_lesion(image, labels, label_points_mm, case.has_zones)
    if chance(0.08):
        image = with_motion(image, uniform(0.3, 2.5))
    if case.coil == "endorectal" and not keeps_look and chance(0.25):
        image = without_glare(image)
    if chance(0.15):
        inside = inside * random_field_of_view(spec.image_grid.shape, smallest=0.4)
    known = inside[..., ::2, ::2]
    if chance(0.05):
        image, inside = _padded(image, inside)
    features = box_features(image if keeps_look else randomise_intensity(image, offsets), inside[None])
    return Sample(features, labels, torch.stack([known, known * case.has_zones], dim=1))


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
    offsets = offsets_of(spec.context_grid) @ random_pose(size_error=0.12) + torch.randn(3) * 0.07
    removed = finding == "no gland" and chance(0.25)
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
        image = corruptions.other_contrast(image, gland, offsets)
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


def pose_pair(case: Case, grid: Grid) -> list[Sample]:
    """One gland in two poses, which are the truth. Its own pose in the scanner is not known."""
    stretch, samples = random_stretch(size_error=0.05), []
    for _ in range(2):
        pose = random_turn(1.1)
        offsets = (offsets_of(grid) @ rotation(pose)) * stretch * uniform(0.96, 1.04) + torch.randn(3) * 0.025
        image, inside = case.image.sample(case.box.centre_mm + offsets * case.box.diameter_mm)
        # The scan's own faces would give the turn away, so others cut the ball at any slant.
        for side in (-1, 1):
            height = (offsets_of(grid) @ rotation(random_turn()))[..., 2]
            inside = inside * (side * height < uniform(0.5, 1.1))
        features = pose_features(randomise_intensity(image[None], offsets), inside[None], grid)
        samples.append(Sample(features, pose[None] / RADIANS_PER_OUTPUT, torch.ones(1)))
    return samples


def survey_sample(case: Case, grid: Grid) -> Sample:
    """The gland in its pelvis, at times under a wrong spacing or spoilt. The truth is what Networks.survey gives."""
    flattening = uniform(-0.3, 0.3) if chance(0.35) else 0.0
    stretch = random_stretch(size_error=0.12) * torch.tensor([flattening, flattening, -2 * flattening]).exp()
    offsets = (offsets_of(grid) * stretch) @ rotation(random_turn(0.8)) + torch.randn(3) * 0.05
    points_mm = case.box.centre_mm + (offsets + random_bend(grid.shape, 0.03)) * case.box.diameter_mm
    image, inside = case.image.sample(points_mm)
    image = without_glare(image[None]) if chance(0.4) else image[None]
    if is_spoilt := chance(0.3):
        if chance(0.35):
            image = with_motion(image, uniform(0.9, 2.4))
        else:
            image = corruptions.other_contrast(image, case.labels.sample(points_mm)[0][None, :1], offsets)
    if chance(0.25):
        inside = inside * random_field_of_view(grid.shape, smallest=0.55)
    sizes = (stretch.abs() * case.box.diameter_mm / TYPICAL_DIAMETER_MM).log()
    truth = torch.tensor([[case.coil == "endorectal", is_spoilt, sizes[:2].mean(), sizes[2]]])
    known = torch.tensor([[case.coil is not None, 1.0, 1.0, 1.0]])
    return Sample(box_features(randomise_intensity(image, offsets), inside[None]), truth, known)


class RegistrationPair(NamedTuple):
    """Two views of one gland on the field grid, the second bent."""

    views: Tensor
    weights: Tensor
    poses: Tensor
    """The matrices, as the pose network might give them."""
    in_first: Tensor
    """Where each point of the second lies in the first, in diameters."""


def registration_pair(case: Case, spec: ModelSpec) -> RegistrationPair:
    grid, stretch = spec.label_grid, random_stretch(size_error=0.03)
    turns = [random_turn(1.0 if spec.pose_grid else 0.3) for _ in range(2)]
    first, second = (rotation(turn) * stretch for turn in turns)
    bent = offsets_of(grid) @ second + torch.randn(3) * 0.02 + random_bend(grid.shape, uniform(0.01, 0.07))
    views, weights = [], []
    for offsets in (offsets_of(grid) @ first, bent):
        points_mm = case.box.centre_mm + offsets * case.box.diameter_mm
        image, inside = case.image.sample(points_mm)
        # Blurred labels stand for the tissue network's estimate.
        labels = blurred(case.labels.sample(points_mm)[0][None], (0.4, 0.6, 0.6))
        views.append(torch.cat([box_features(randomise_intensity(image[None], offsets), inside[None]), labels], dim=1))
        weights.append(torch.stack([inside, inside * case.has_zones], dim=1))
    poses = [rotation(turn + random_turn(0.25)) if spec.pose_grid else torch.eye(3) for turn in turns]
    in_first = (bent @ first.inverse()).movedim(-1, 0)[None]
    coarse = [pooled(each, spec.field_grid) for each in (torch.cat(views), torch.cat(weights), in_first)]
    return RegistrationPair(coarse[0], coarse[1], torch.stack(poses), coarse[2][0].movedim(0, -1))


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


def _off_the_gland(offsets: Tensor) -> Tensor:
    if chance(0.2):
        # A sagittal or coronal scan whose header calls it axial.
        return offsets[..., [2, 0, 1] if chance(0.5) else [0, 2, 1]] * torch.tensor([1, 1, -1])
    direction = torch.randn(3) * torch.tensor([1.0, 1.0, 0.7])
    return offsets * uniform(0.5, 1.1) + direction / direction.norm() * uniform(0.6, 1.5)
