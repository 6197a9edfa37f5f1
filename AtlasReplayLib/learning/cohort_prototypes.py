"""Making a cohort's prototype from its cases."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median

import numpy as np
import torch

from AtlasReplayLib.atlas.averaging import average, with_zones_of
from AtlasReplayLib.atlas.privacy import FEWEST_MEMBERS, anonymise, membership_auc
from AtlasReplayLib.atlas.protocol import Protocol
from AtlasReplayLib.atlas.prototype import Prototype, from_bytes, to_bytes
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.spec import Grid

_PRIVATE_DIAMETER_STEP_MM = 5


def member(case: Case, grid: Grid) -> np.ndarray:
    """Return a case on the prototype grid, as atlas.averaging takes it, with the gland's mean intensity at 1."""
    image, inside = case.image.in_box(case.box, grid)
    labels = case.labels.in_box(case.box, grid)[0] * inside
    level = (image * labels[0]).sum() / labels[0].sum()
    return torch.cat([image / level.clamp(min=1e-3), labels, inside]).numpy()


def plain_prototype(name: str, coil: str, cases: Sequence[Case], grid: Grid) -> Prototype:
    """Return the paper's average. Its members can be recognised, so it is for public data only."""
    if len(cases) < FEWEST_MEMBERS:
        raise AtlasReplayError(
            f"A prototype needs at least {FEWEST_MEMBERS} scans, so that it shows no one patient, "
            f"but {name} would have {len(cases)}. Add scans to the cohort."
        )
    channels = average([member(case, grid) for case in cases], grid)
    zoned_share = sum(case.has_zones for case in cases) / len(cases)
    channels[2] = (channels[2] / zoned_share).clip(max=channels[1]) if zoned_share >= 0.5 else 0
    diameter_mm = round(median(case.box.diameter_mm for case in cases), 1)
    return Prototype(name, coil, _as_stored(channels), diameter_mm, len(cases), public=True, grid=grid)


def protocol_of(cases: Iterable[Case]) -> Protocol:
    return Protocol.of([case.acquired for case in cases])


def privacy_figures(prototype: Prototype, members: Sequence[Case], others: Sequence[Case]) -> dict[str, float]:
    inner, outer = ([member(case, prototype.grid) for case in cases] for cases in (members, others))
    return membership_auc(prototype, inner, outer)


def private_prototype(plain: Prototype, donor: Prototype) -> Prototype:
    """Return a stand-in for `plain` that has the donor's texture and shape."""
    # An exact median would be one patient's gland size.
    diameter_mm = float(_PRIVATE_DIAMETER_STEP_MM * round(plain.diameter_mm / _PRIVATE_DIAMETER_STEP_MM))
    borrowed = donor.channels.copy()
    borrowed[2] *= donor.coil == plain.coil  # zones learned with one coil type prove nothing for the other
    plain = replace(plain, diameter_mm=diameter_mm)
    return replace(plain, channels=_as_stored(anonymise(plain, borrowed)), public=False)


def nearest(plain: Prototype, candidates: Iterable[Prototype]) -> Prototype:
    """Return the candidate that looks most alike, of the same coil type if there is one."""
    return max(candidates, key=lambda other: (other.coil == plain.coil, likeness(plain, other)))


def likeness(first: Prototype, second: Prototype) -> float:
    """Return the correlation of two prototypes' log intensities."""
    return float(np.corrcoef(*(np.log(one.channels[0].ravel() + 0.25) for one in (first, second)))[0, 1])


def sharing_zones(prototypes: Iterable[Prototype]) -> dict[str, Prototype]:
    """Give each prototype without zones those of another of its coil type, and return all by name."""
    by_name = {prototype.name: prototype for prototype in prototypes}
    donors = {prototype.coil: prototype for prototype in by_name.values() if prototype.has_zones}
    for name, prototype in by_name.items():
        if not prototype.has_zones and prototype.coil in donors:
            channels = with_zones_of(prototype.channels, donors[prototype.coil].channels)
            by_name[name] = replace(prototype, channels=_as_stored(channels))
    return by_name


def _as_stored(channels: np.ndarray) -> np.ndarray:
    return from_bytes(to_bytes(channels))
