"""Scoring a model on labelled scans."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import mean, median
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.learning.cohort.cohort import Cohort, LabelledScan
from AtlasReplayLib.learning.metrics import dice, surface_distances_mm, volume_error_percent
from AtlasReplayLib.names import PERIPHERAL_LABEL, TRANSITION_LABEL
from AtlasReplayLib.progress import Progress, silent

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.model import Model

_AVERAGED = ("dice", "hd95_mm", "mean_surface_mm", "peripheral_dice", "transition_dice")


@dataclass(frozen=True)
class Score:
    """One case. A refused scan counts as an empty mask: Dice 0, and no distances."""

    case: str
    dice: float
    hd95_mm: float | None
    mean_surface_mm: float | None
    volume_error_percent: float
    peripheral_dice: float | None = None
    transition_dice: float | None = None
    prototype: str | None = None
    coil: str | None = None
    verdict: str = "refused"


def evaluate(model: "Model", cohorts: Sequence[Cohort], progress: Progress = silent) -> dict[str, Any]:
    """Return each case's scores, each site's summary and the mean over the sites, with automatic selection."""
    total = sum(len(cohort.entries) for cohort in cohorts)
    sites: list[dict[str, Any]] = []
    scores: list[Score] = []
    for cohort in cohorts:
        for entry in cohort.entries:
            scores.append(score(model, cohort.load(entry)))
            progress("Evaluating", len(scores), total)
        own = scores[-len(cohort.entries) :]
        sites.append({"site": cohort.name, **summary(own), "cases": [asdict(one) for one in own]})
    overall = summary(scores) | {key: _mean_of_known(site[key] for site in sites) for key in _AVERAGED}
    return {"sites": sites, "overall": overall}


def score(model: "Model", labelled: LabelledScan) -> Score:
    try:
        result = model.segment(labelled.scan)
    except AtlasReplayError:
        return compare(labelled.labels * 0, labelled)
    whole = replace(
        compare(result.mask, labelled), prototype=result.prototype, coil=result.coil, verdict=result.verdict
    )
    if not (labelled.has_zones and model.prototypes[result.prototype].has_zones):
        return whole
    zones = sitk.GetArrayFromImage(model.segment(labelled.scan, zones=True).mask)
    truth = sitk.GetArrayViewFromImage(labelled.labels)
    peripheral, transition = (dice(zones == label, truth == label) for label in (PERIPHERAL_LABEL, TRANSITION_LABEL))
    return replace(whole, peripheral_dice=peripheral, transition_dice=transition)


def mask_or_empty(model: "Model", scan: sitk.Image, prototype: str | None = None) -> sitk.Image:
    try:
        return model.segment(scan, prototype=prototype).mask
    except AtlasReplayError:
        return scan != scan


def gland_dice(mask: sitk.Image, labelled: LabelledScan) -> float:
    return dice(sitk.GetArrayViewFromImage(mask) > 0, sitk.GetArrayViewFromImage(labelled.labels) > 0)


def compare(mask: sitk.Image, labelled: LabelledScan) -> Score:
    """Score any tool's whole-gland mask that lies on the scan's grid."""
    predicted, truth = (sitk.GetArrayViewFromImage(image) > 0 for image in (mask, labelled.labels))
    hd95_mm, mean_mm = (
        None if np.isnan(distance) else distance
        for distance in surface_distances_mm(predicted, truth, mask.GetSpacing()[::-1])
    )
    return Score(labelled.name, dice(predicted, truth), hd95_mm, mean_mm, volume_error_percent(predicted, truth))


def summary(scores: Sequence[Score]) -> dict[str, Any]:
    return {
        **{key: _mean_of_known(getattr(one, key) for one in scores) for key in _AVERAGED},
        "lowest_dice": min(one.dice for one in scores),
        "median_absolute_volume_error_percent": median(abs(one.volume_error_percent) for one in scores),
        "ok": sum(one.verdict == "ok" for one in scores),
        "count": len(scores),
    }


def _mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return mean(known) if known else None
