"""Finding the gland anywhere in a scan, and looking at it closely."""

import math
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor
from torch.nn import functional

from AtlasReplayLib.registration.intensity import box_features, locator_features
from AtlasReplayLib.registration.networks import TYPICAL_DIAMETER_MM, Networks
from AtlasReplayLib.registration.registrar import GLAND, LABELS, scan_view
from AtlasReplayLib.registration.sampling import Box, Volume, pooled
from AtlasReplayLib.spec import Grid

_DIAMETER_RANGE_MM = (15.0, 110.0)  # 2 to 700 mL
_BLACK_SHARE = 0.03  # of the intensity in the middle of the box
_MIDDLE = ((-0.317, 0.317), (-0.317, 0.317), (-0.257, 0.257))  # in diameters
_PADDING_SHARES = (0.25, 0.005, 0.005)  # of that too, for (z, y, x). In plane, a coil's falloff is nearly as dark.
_FIRST_LOOK_SCALE = 1.12
_HINTED_DIAMETERS_MM = (38.0, 52.0, 72.0)
_MOST_CANDIDATES = 6
_LOCATOR_STRIDE = (4, 16, 16)
_SLAB_SLICES, _SLAB_MARGIN_SLICES = 64, 12


@dataclass(frozen=True)
class TissueEstimate:
    """What the tissue network sees in a box. Tensors are (1, c, z, y, x) on `grid`."""

    box: Box
    grid: Grid
    view: Tensor
    inside: Tensor
    black: Tensor
    """The share of each voxel that has next to no signal."""

    @property
    def gland(self) -> Tensor:
        """Its (z, y, x) probabilities."""
        return self.view[0, GLAND][0]

    def gland_box(self) -> Box | None:
        gland = self.box.volume((self.view[:, GLAND] * self.inside)[0], self.grid)
        return next(iter(_likeliest_parts(gland, most=1)), None)

    def averaged_with(self, other: "TissueEstimate") -> "TissueEstimate":
        """Return this estimate with the mean of the labels of both. Two scales err in different places."""
        labels, covered = other.box.volume(other.view[0, LABELS], self.grid).in_box(self.box, self.grid)
        view = self.view.clone()
        view[0, LABELS] = torch.lerp(view[0, LABELS], labels, covered / 2)
        return replace(self, view=view)

    def cpu(self) -> "TissueEstimate":
        box = Box(self.box.centre_mm.cpu(), self.box.diameter_mm)
        return TissueEstimate(box, self.grid, self.view.cpu(), self.inside.cpu(), self.black.cpu())


@dataclass(frozen=True)
class Survey:
    """What the survey network makes of the pelvis around a gland."""

    balloon: float
    spoilt: float
    """The probability of motion, or of a contrast other than T2."""
    log_stretch: tuple[float, float]
    """How much larger the header says the pelvis is than it looks, in plane and across."""


def find_gland(networks: Networks, scan: Volume, rough_box: Box | None) -> TissueEstimate | None:
    """Return a close look from a box that fits the gland, or None where there is no gland to see."""
    if rough_box is None:
        return None
    first = estimate_tissue(networks, scan, Box(rough_box.centre_mm, _FIRST_LOOK_SCALE * rough_box.diameter_mm))
    box = first.gland_box()
    return estimate_tissue(networks, scan, box).averaged_with(first) if box else None


def box_around_hint(networks: Networks, scan: Volume, point_mm: Tensor) -> Box | None:
    """Look at several sizes around a point, and return the gland that the tissue network is surest to hold it."""
    point_mm = point_mm.to(scan.voxels.device)
    looks = [estimate_tissue(networks, scan, Box(point_mm, diameter_mm)) for diameter_mm in _HINTED_DIAMETERS_MM]

    def merit(look: TissueEstimate) -> float:
        at_point = look.box.volume(look.gland[None], look.grid).sample(point_mm.view(1, 1, 1, 3))[0]
        return float(at_point + look.gland.square().sum() / look.gland.sum().clamp(min=1))

    return max(looks, key=merit).gland_box()


def estimate_tissue(networks: Networks, scan: Volume, box: Box) -> TissueEstimate:
    spec = networks.spec
    image, inside = _sampled(scan, spec.image_grid, box)
    features = box_features(image[None], inside[None])
    logits = _with_mirror(networks.tissue, features)
    black = (image < _BLACK_SHARE * image[spec.image_grid.within(*_MIDDLE)].mean()) * inside
    shares = pooled(torch.stack([inside, black]), spec.label_grid).split(1)
    return TissueEstimate(box, spec.label_grid, scan_view(features, logits, spec), *shares)


def classify_quality(networks: Networks, overview: Volume, box: Box) -> Tensor:
    """Return the probability of each of the spec's findings for a box."""
    image, inside = _sampled(overview, networks.spec.context_grid, box)
    features = box_features(image[None], inside[None])
    return networks.quality_classifier(torch.cat([features, features.flip(-1)])).softmax(dim=1).mean(dim=0)


def survey(networks: Networks, scan: Volume, box: Box) -> Survey | None:
    if not networks.spec.survey_grid:
        return None
    image, inside = _sampled(scan, networks.spec.survey_grid, box)
    features = box_features(image[None], inside[None])
    outputs = networks.survey(torch.cat([features, features.flip(-1)])).mean(dim=0)
    balloon, spoilt = outputs[:2].sigmoid().tolist()
    in_plane, across = (math.log(box.diameter_mm / TYPICAL_DIAMETER_MM) - outputs[2:]).tolist()
    return Survey(balloon, spoilt, (in_plane, across))


def _sampled(scan: Volume, grid: Grid, box: Box) -> tuple[Tensor, Tensor]:
    """Do as Volume.in_box does, but take black planes for the padding that they are: the scan ends before them."""
    image, inside = scan.in_box(box, grid)
    level = image[0][tuple(slice(count // 3, -(count // 3)) for count in grid.shape)].mean()
    for others, share in zip(((2, 3), (1, 3), (1, 2)), _PADDING_SHARES, strict=True):
        inside = inside * (image.mean(others, keepdim=True) >= share * level)
    return image, inside


def locate(networks: Networks, overview: Volume) -> Box | None:
    shape = overview.voxels.shape[1:]
    # Air around the scan, up to whole strides, shows the locator the scan's edges as it saw them in training.
    margins = [stride + -count % stride for count, stride in zip(shape, _LOCATOR_STRIDE, strict=True)]
    padding = [side for margin in margins[::-1] for side in (margin // 2, margin - margin // 2)]
    padded = functional.pad(overview.voxels, padding)
    gland = torch.cat([_located(networks, padded, first) for first in range(0, padded.shape[1], _SLAB_SLICES)], dim=1)
    before_mm, after_mm = overview.spacing_mm * overview.spacing_mm.new_tensor(padding).view(3, 2).T
    extent_mm, centre_mm = overview.extent_mm + before_mm + after_mm, overview.centre_mm + (after_mm - before_mm) / 2
    found = Volume(gland, extent_mm, centre_mm)
    candidates = _likeliest_parts(found, _MOST_CANDIDATES)
    if len(candidates) < 2:
        return next(iter(candidates), None)
    candidates += _likeliest_parts(found, 2, least=0.8)  # a faint bridge may join the gland to something else
    # A wide scan holds other round organs. The quality classifier picks, and rank settles what it cannot.
    merits = [float(classify_quality(networks, overview, box)[0]) - 0.05 * rank for rank, box in enumerate(candidates)]
    return candidates[int(np.argmax(merits))]


def _located(networks: Networks, overview: Tensor, first: int) -> Tensor:
    """Return the gland's probability in one slab. A whole body at once would take gigabytes."""
    before = min(first, _SLAB_MARGIN_SLICES)
    window = overview[None, :, first - before : first + _SLAB_SLICES + _SLAB_MARGIN_SLICES]
    return _with_mirror(networks.locator, locator_features(window))[0, :, before : before + _SLAB_SLICES].sigmoid()


def _with_mirror(network: torch.nn.Module, features: Tensor) -> Tensor:
    straight, mirrored = network(torch.cat([features, features.flip(-1)])).split(1)
    return (straight + mirrored.flip(-1)) / 2


def _likeliest_parts(gland: Volume, most: int, least: float = 0.2) -> list[Box]:
    """Return boxes around the connected parts of a probability map that have a gland's size, surest first."""
    probabilities = gland.voxels[0].cpu().numpy()
    likely = sitk.GetImageFromArray((probabilities > least).astype(np.uint8))
    parts = sitk.GetArrayFromImage(sitk.ConnectedComponent(likely)).astype(np.intp)
    masses = np.bincount(parts.ravel(), (probabilities**2 * probabilities**2).ravel())
    boxes = []
    for part in 1 + np.argsort(-masses[1:])[:most]:
        voxels = gland.voxels * torch.from_numpy(parts == part).to(gland.voxels.device)
        boxes.append(Box.around(Volume(voxels, gland.extent_mm, gland.centre_mm)))
    return [box for box in boxes if _DIAMETER_RANGE_MM[0] <= box.diameter_mm <= _DIAMETER_RANGE_MM[1]]
