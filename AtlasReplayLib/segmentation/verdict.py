"""Whether a mask can be trusted. A warped prototype looks like a gland on any image, so its looks prove nothing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.sampling import Volume, offsets_of
from AtlasReplayLib.segmentation.locating import Survey, TissueEstimate, classify_quality
from AtlasReplayLib.segmentation.matching import Fit
from AtlasReplayLib.segmentation.slice_order import largest_break

NO_GLAND = "No prostate was found in this image. Use an axial T2 scan that covers the whole gland."
PLAUSIBLE_VOLUME_ML = (8.0, 400.0)
THICKEST_MM = (1.7, 1.7, 6.0)
PLAUSIBLE_PROPORTIONS = (0.55, 1.8)  # true masks run from 0.60 to 1.68, and a halved slice spacing halves it
LARGEST_BREAK = 0.1
LARGEST_LOG_STRETCH = (0.25, 0.35)  # across, halfway to a halved or doubled spacing
LARGEST_LOG_STRETCH_AT_1_MM = (0.12, 0.25)  # the spacing that a tool writes when it has lost the true one

_BESIDE_AND_BEFORE = ((-0.79, 0.79), (-0.71, 0.16), (-0.19, 0.19))  # in diameters; the rectum may hold air
_HINTED = "The gland was sought around a point that a person gave, and not found automatically."
_SUSPICIONS = {
    "no gland": "The outlined region does not look like a prostate in its usual surroundings.",
    "front and back swapped": "Front and back seem to be swapped. Check the orientation in the file's header.",
    "upside down": "Head and feet seem to be swapped. Check the slice order in the file's header.",
    "inverted contrast": "The contrast seems inverted, or is not that of a T2 scan.",
    "other contrast": "This does not look like a T2 scan. It may be an ADC map or another sequence.",
}


@dataclass(frozen=True)
class Signals:
    """Measurements of one result. Those that a model holds a threshold for are better when higher."""

    usable: float
    """The quality classifier's probability that this is a prostate in a T2 scan."""
    suspicion: str
    """Its likeliest other finding."""
    agreement: float
    """Soft Dice between the mask and the tissue network's estimate: low where that is unsure or oddly shaped."""
    similarity: float
    """The best NCC of any prototype."""
    surroundings: float
    """The share of tissue beside and before the gland that has any signal. Diffusion images lose it."""
    coverage: float
    """1 minus the gland's largest cross-section on a face of the scan, relative to its largest anywhere."""
    clarity: float
    """The survey network's probability that the image is a sharp T2."""
    log_stretch: tuple[float, float]
    """As in Survey."""
    proportions: float
    """The gland's spread from foot to head, over the geometric mean of its two spreads in plane."""
    slice_break: float
    """As `largest_break` gives it."""


def signals_of(
    networks: Networks,
    scan: Volume,
    overview: Volume,
    estimate: TissueEstimate,
    fit: Fit,
    survey: Survey | None,
    similarity: float,
) -> Signals:
    findings = classify_quality(networks, overview, estimate.box)
    mask, tissue = (fit.gland >= 0.5) * estimate.inside, estimate.gland * estimate.inside
    across, deep, tall = offsets_of(estimate.grid, mask.device)[fit.gland[0, 0] >= 0.5].std(dim=0).tolist()
    return Signals(
        usable=float(findings[0]),
        suspicion=networks.spec.findings[1 + int(findings[1:].argmax())],
        agreement=float(2 * (mask * tissue).sum() / (mask.sum() + tissue.sum()).clamp(min=1)),
        similarity=similarity,
        surroundings=1 - float(estimate.black[estimate.grid.within(*_BESIDE_AND_BEFORE)].mean()),
        coverage=1 - _largest_cut(mask[0, 0] > 0.5, estimate.inside[0, 0] > 0.5),
        clarity=1 - survey.spoilt if survey else 1.0,
        log_stretch=survey.log_stretch if survey else (0.0, 0.0),
        proportions=tall / math.sqrt(across * deep),
        slice_break=largest_break(scan, estimate.box),
    )


def reasons_for_review(signals: Signals, thresholds: Mapping[str, float], is_hinted: bool = False) -> list[str]:
    """Return what a person should check. Raise where there is no gland worth showing."""
    if signals.usable < thresholds["usable"] / 4 and signals.suspicion == "no gland" and not is_hinted:
        raise AtlasReplayError(NO_GLAND)
    sentences = {
        "usable": _SUSPICIONS.get(signals.suspicion, _SUSPICIONS["no gland"]),
        "agreement": "The gland's edge is unclear or its shape is unusual, so the outline may be off.",
        "similarity": "The scan is unlike every prototype of this model.",
        "surroundings": "Much of the tissue around the gland is black, as on an ADC map or a masked image.",
        "coverage": "The gland seems cut off by the edge of the scan, so its volume may be too small.",
        "clarity": "The image seems spoilt by motion, or is not a T2 scan.",
    }
    failed = [sentence for name, sentence in sentences.items() if getattr(signals, name) < thresholds.get(name, 0)]
    return [_HINTED] * is_hinted + failed


def geometric_doubts(signals: Signals, spacing_mm: list[float], volume_ml: float) -> list[str]:
    """Return the doubts whose limits are the same for every model. `spacing_mm` runs left, posterior, superior."""
    doubts = []
    if signals.slice_break > LARGEST_BREAK:
        doubts.append("The slices seem out of order, as when they are sorted by file name. Convert the scan again.")
    limits = np.where(np.isclose(spacing_mm[1:], 1, atol=1e-3), LARGEST_LOG_STRETCH_AT_1_MM, LARGEST_LOG_STRETCH)
    if (np.abs(signals.log_stretch) > limits).any():
        doubts.append("The pelvis does not look the size that the header gives it. Check the scan's voxel size.")
    elif not PLAUSIBLE_PROPORTIONS[0] <= signals.proportions <= PLAUSIBLE_PROPORTIONS[1]:
        shape = "flat" if signals.proportions < 1 else "tall"
        doubts.append(f"The gland is unusually {shape}. Check the outline and the scan's voxel size.")
    if max(spacing_mm[:2]) > THICKEST_MM[0]:
        doubts.append("The scan is coarse in the axial plane, as sagittal and coronal scans are. Use the axial T2.")
    elif spacing_mm[2] > THICKEST_MM[2]:
        doubts.append(f"The slices are {spacing_mm[2]:.1f} mm apart, too far for a reliable outline.")
    if not PLAUSIBLE_VOLUME_ML[0] <= volume_ml <= PLAUSIBLE_VOLUME_ML[1]:
        doubts.append(f"A gland of {volume_ml:.0f} mL is unusual. Check the outline and the scan's voxel size.")
    return doubts


def _largest_cut(mask: torch.Tensor, inside: torch.Tensor) -> float:
    cuts = [0.0]
    # Stacks often end at the apex, but no gland should touch the side of a scan.
    for axis, weight in enumerate((1, 3, 3)):
        areas, covered = mask.movedim(axis, 0).sum((1, 2)), inside.movedim(axis, 0).any(dim=2).any(dim=1)
        last_covered = covered[1:] != covered[:-1]
        cuts += (weight * torch.maximum(areas[1:], areas[:-1])[last_covered] / areas.max().clamp(min=1)).tolist()
    return min(1.0, max(cuts))
