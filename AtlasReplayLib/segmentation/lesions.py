"""Where a lesion that a person marked lies, and how large it is. Nothing here finds or scores one."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.masks.segments import Segment, Segmentation
from AtlasReplayLib.masks.terminology import lesion_named
from AtlasReplayLib.segmentation.sectors import Sectors

MARKER_RADIUS_MM = 2.5
_FARTHEST_OUTSIDE_MM = 5.0
_LEAST_SECTOR_SHARE = 0.1
_CONTACT_MM = 1.0
_LEAST_GLAND_ADC = 400  # in 10^-6 mm²/s. A gland's median lies between this and ten times this.


@dataclass(frozen=True, eq=False)
class Lesion:
    """Sizes are None for one that was marked by a point."""

    name: str
    side: str
    level: str
    zone: str | None
    """"peripheral" or "transition"; None without zones."""
    sectors: tuple[str, ...]
    """Those that hold a tenth of it or more, the largest part first."""
    diameter_mm: float | None
    """The largest on an axial slice."""
    volume_ml: float | None
    capsule_contact_mm: float | None
    """The longest on an axial slice."""
    adc: float | None
    """The mean, in 10^-6 mm²/s."""
    pirads: int | None
    """The radiologist's category."""
    segment: Segment = field(repr=False)
    """For a point, a small ball around it."""

    def as_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}

    def sentence(self) -> str:
        parts = [f"{self.side} {self.level}" + f" {self.zone} zone" * bool(self.zone) + f" ({', '.join(self.sectors)})"]
        if self.diameter_mm is not None:
            contact = (
                f"capsular contact {self.capsule_contact_mm:.0f} mm"
                if self.capsule_contact_mm
                else "no capsular contact"
            )
            parts += [f"{self.diameter_mm:.0f} mm", f"{self.volume_ml:.2f} mL", contact]
        parts += [] if self.adc is None else [f"mean ADC {self.adc:.0f} x 10^-6 mm2/s"]
        parts += [] if self.pirads is None else [f"PI-RADS {self.pirads}"]
        return f"{self.name}: {', '.join(parts)}."


def marker_at(point_mm: np.ndarray, grid: Geometry, name: str) -> Segment:
    middle, reach = (
        grid.to_indices(point_mm).round().astype(int),
        (MARKER_RADIUS_MM / np.array(grid.spacing_mm)).astype(int),
    )
    offsets_mm = (np.moveaxis(np.indices(2 * reach[::-1] + 1), 0, -1)[..., ::-1] - reach) * grid.spacing_mm
    inside = np.linalg.norm(offsets_mm, axis=-1) <= MARKER_RADIUS_MM
    return Segment(lesion_named(name), inside, tuple((middle - reach).tolist()), "manual")


def described(
    segment: Segment,
    gland: Segmentation,
    sectors: Sectors,
    *,
    is_point: bool,
    pirads: int | None,
    adc: sitk.Image | None,
) -> Lesion:
    name, grid = segment.structure.name, gland.geometry
    if pirads not in (None, 1, 2, 3, 4, 5):
        raise AtlasReplayError(f"{pirads!r} is no PI-RADS category. Give 1 to 5.")
    if not len(indices := np.argwhere(segment.inside)[:, ::-1] + segment.start):
        raise AtlasReplayError(f"{name} is empty, or too small for the scan's voxels. Draw it, or give a point.")
    names = _sector_of_each(indices.mean(axis=0, keepdims=True) if is_point else indices, sectors, name)

    def commonest(values: list[Any]) -> Any:
        return max(sorted(set(values)), key=values.count)

    found, counts = np.unique(names, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    in_zone = commonest(["peripheral" if "PZ" in each else "transition" for each in names])
    return Lesion(
        name,
        side=commonest([each.split()[0] for each in names]),
        level=commonest([each.split()[1] for each in names]),
        zone=in_zone if gland.has_zones else None,
        sectors=tuple(found[order[: max(1, (counts >= _LEAST_SECTOR_SHARE * len(names)).sum())]].tolist()),
        diameter_mm=None if is_point else round(_diameter_mm(segment, grid), 1),
        volume_ml=None if is_point else round(gland.volume_ml(segment), 3),
        capsule_contact_mm=None if is_point else round(_contact_mm(segment, gland), 1),
        adc=None if adc is None else _mean_adc(segment, gland, adc),
        pirads=pirads,
        segment=segment,
    )


def _sector_of_each(indices: np.ndarray, sectors: Sectors, name: str) -> list[str]:
    """What reaches a little beyond the gland counts for the nearest sector."""
    own, spacing_mm = np.argwhere(sectors.labels), sectors.geometry.spacing_mm
    distances_mm, nearest = KDTree((own[:, ::-1] + sectors.start) * spacing_mm).query(indices * spacing_mm)
    if distances_mm.min() > _FARTHEST_OUTSIDE_MM:
        raise AtlasReplayError(
            f"{name} lies {distances_mm.min():.0f} mm outside the gland. Check that it belongs to this scan, "
            "or correct the outline."
        )
    labels = sectors.labels[tuple(own[nearest[distances_mm <= _FARTHEST_OUTSIDE_MM]].T)]
    return [sectors.names[label] for label in labels.tolist()]


def _diameter_mm(segment: Segment, grid: Geometry) -> float:
    pixel_mm = np.delete(grid.spacing_mm, grid.slice_axis)[::-1]
    slices = np.moveaxis(segment.inside, 2 - grid.slice_axis, 0)
    rims_mm = (np.argwhere(each & ~ndimage.binary_erosion(each)) * pixel_mm for each in slices)
    return float(max(pdist(rim_mm).max(initial=0) for rim_mm in rims_mm if len(rim_mm)) + pixel_mm.mean())


def _contact_mm(segment: Segment, gland: Segmentation) -> float:
    from skimage.measure import find_contours

    grid, whole = gland.geometry, gland.gland
    pixel_mm = np.delete(grid.spacing_mm, grid.slice_axis)[::-1]
    empty = [Segment(each.structure, np.zeros_like(each.inside), each.start) for each in (whole, segment)]
    boxes = (gland.labels_in_box(pair)[0] > 0 for pair in ([whole, empty[1]], [empty[0], segment]))
    lengths_mm = [0.0]
    for capsule, lesion in zip(*(np.moveaxis(box, 2 - grid.slice_axis, 0) for box in boxes), strict=True):
        if lesion.any():
            tree, length_mm = KDTree(np.argwhere(lesion) * pixel_mm), 0.0
            # Smoothed, since a staircase of pixels is longer than the capsule.
            for contour in find_contours(ndimage.gaussian_filter(capsule.astype(float), 1, mode="constant"), 0.5):
                touches = tree.query(contour[1:] * pixel_mm)[0] <= _CONTACT_MM + pixel_mm.mean() / 2
                length_mm += np.linalg.norm(np.diff(contour * pixel_mm, axis=0), axis=1)[touches].sum()
            lengths_mm.append(length_mm)
    return float(max(lengths_mm))


def _mean_adc(segment: Segment, gland: Segmentation, adc: sitk.Image) -> float | None:
    """Vendors store ADC in several powers of ten and seldom say which, so the whole gland's values tell."""

    def values_in(part: Segment) -> np.ndarray:
        box = gland.geometry.image(part.inside, part.start)
        values = sitk.Resample(adc, box, sitk.Transform(), sitk.sitkLinear, math.nan, sitk.sitkFloat64)
        return sitk.GetArrayFromImage(values)[part.inside]

    own, whole = values_in(segment), values_in(gland.gland)
    whole = whole[whole > 0]
    if np.isnan(own).mean() > 0.5 or not whole.size:
        return None
    scale = 10.0 ** math.ceil(math.log10(_LEAST_GLAND_ADC / np.median(whole)))
    return float(round(np.nanmean(own) * scale))
