"""Measuring a gland from its mask."""

import math
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.masks.mask_files import segmentation_of
from AtlasReplayLib.masks.segments import Segmentation
from AtlasReplayLib.masks.terminology import LABEL_OF, ZONES

_ELLIPSOID_FACTOR = 0.52  # as PI-RADS v2.1 rounds pi / 6
_MIDLINE_HALF_WIDTH_MM = 2.0
_HIGHEST_PSA_NG_ML = 10_000  # a spreadsheet's date, read as a number, is about 45,000


@dataclass(frozen=True)
class Measurements:
    """Zone volumes are None without zones, and the PSA values without a PSA."""

    volume_ml: float
    peripheral_ml: float | None
    transition_ml: float | None
    transverse_mm: float
    anteroposterior_mm: float
    longitudinal_mm: float
    ellipsoid_ml: float
    psa_ng_ml: float | None
    psa_density: float | None
    """PSA over the mask's volume, in ng/mL per mL."""
    needs_review: bool = False

    def as_dict(self) -> dict[str, float | None]:
        """Return the figures, rounded well below what a scan can resolve."""
        digits = {"psa_ng_ml": 3, "psa_density": 4}
        return {name: (value := getattr(self, name)) and round(value, digits.get(name, 2)) for name in CAPTIONS}

    def rows(self) -> list[tuple[str, float, str]]:
        """Return (name, value, unit) for a table, without what was not measured."""
        values = self.as_dict()
        return [(name, value, unit) for key, (name, unit) in CAPTIONS.items() if (value := values[key]) is not None]

    def sentence(self) -> str:
        """Return a sentence for a radiology report."""
        parts = [f"Prostate volume {self.volume_ml:.1f} mL by segmentation"]
        if self.peripheral_ml is not None:
            parts[0] += f" (peripheral zone {self.peripheral_ml:.1f} mL, transition zone {self.transition_ml:.1f} mL)"
        parts.append(
            f"{self.transverse_mm:.0f} x {self.anteroposterior_mm:.0f} x {self.longitudinal_mm:.0f} mm "
            f"(transverse x AP x longitudinal), ellipsoid volume {self.ellipsoid_ml:.1f} mL"
        )
        if self.psa_ng_ml is not None:
            parts.append(f"PSA {self.psa_ng_ml:g} ng/mL, PSA density {self.psa_density:.3f} ng/mL/mL")
        return _CAVEAT * self.needs_review + "; ".join(parts) + "."


_CAVEAT = "Needs review: the automatic checks doubted this scan or its outline. "
CAPTIONS = {
    "volume_ml": ("Prostate volume", "mL"),
    "peripheral_ml": ("Peripheral zone volume", "mL"),
    "transition_ml": ("Transition zone volume", "mL"),
    "transverse_mm": ("Transverse diameter", "mm"),
    "anteroposterior_mm": ("Anteroposterior diameter", "mm"),
    "longitudinal_mm": ("Longitudinal diameter", "mm"),
    "ellipsoid_ml": ("Ellipsoid volume", "mL"),
    "psa_ng_ml": ("PSA", "ng/mL"),
    "psa_density": ("PSA density", "ng/mL/mL"),
}


def measure(mask: Segmentation | sitk.Image, *, psa: float | None = None) -> Measurements:
    """Measure the gland and its zones.

    As in PI-RADS v2.1, the transverse diameter is the widest in an axial plane, and the other two are the largest
    in the midsagittal plane. They follow the scan's axes, which a prostate protocol aligns with the gland.

    Args:
        mask: A Segmentation, a result's mask, or any other image, of which all that is not 0 is the gland.
        psa: In ng/mL, for the PSA density.
    """
    require_valid_psa(psa)
    segmentation = mask if isinstance(mask, Segmentation) else segmentation_of(mask)
    gland = segmentation.upright(segmentation.gland)
    inside = sitk.GetArrayViewFromImage(gland) != 0
    labels, _ = segmentation.labels_in_box(segmentation.anatomy)
    x_mm, y_mm, z_mm = gland.GetSpacing()
    voxel_ml = x_mm * y_mm * z_mm / 1000
    volume_ml = int(inside.sum()) * voxel_ml
    zones_ml = [int((labels == LABEL_OF[zone]).sum()) * voxel_ml if segmentation.has_zones else None for zone in ZONES]
    midsagittal = _midsagittal(inside, x_mm)
    across, deep, tall = _longest(inside, 2), _longest(midsagittal, 1), _extent(midsagittal)
    # Rounded as in as_dict, so that 36.5 mm is shown alike everywhere.
    diameters_mm = round(across * x_mm, 2), round(deep * y_mm, 2), round(tall * z_mm, 2)
    return Measurements(
        volume_ml,
        zones_ml[0],
        zones_ml[1],
        *diameters_mm,
        ellipsoid_ml=_ELLIPSOID_FACTOR * math.prod(diameters_mm) / 1000,
        psa_ng_ml=psa,
        psa_density=None if psa is None else psa / volume_ml,
        needs_review=segmentation.needs_review,
    )


def require_valid_psa(psa: float | None) -> None:
    if psa is not None and not 0 <= psa <= _HIGHEST_PSA_NG_ML:
        raise AtlasReplayError(f"A PSA of {psa:g} is not possible. Give it in ng/mL, such as 6.5.")


def _midsagittal(inside: np.ndarray, x_mm: float) -> np.ndarray:
    """Return the gland's outline, as (k, j), in a sagittal slice of ordinary thickness through its centre."""
    columns = np.arange(inside.shape[2])
    weights = inside.sum(axis=(0, 1))
    distance_mm = np.where(weights, np.abs(columns - np.average(columns, weights=weights)) * x_mm, np.inf)
    return inside[:, :, distance_mm <= max(_MIDLINE_HALF_WIDTH_MM, distance_mm.min()) + 1e-6].max(axis=2)


def _longest(inside: np.ndarray, axis: int) -> int:
    """Return the most voxels from edge to edge on any one line along `axis`."""
    spans = inside.shape[axis] - inside.argmax(axis) - np.flip(inside, axis).argmax(axis)
    return int(spans[inside.any(axis)].max())


def _extent(midsagittal: np.ndarray) -> int:
    """Return the slices from apex to base. No single vertical line joins the two in a tilted gland."""
    return _longest(midsagittal.max(axis=1, keepdims=True), 0)
