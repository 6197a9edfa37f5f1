"""Scoring a model on labelled scans."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, median
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.learning.cohort.cohort import Cohort, LabelledScan, cohort_mark
from AtlasReplayLib.learning.cohort.layouts import open_cohorts
from AtlasReplayLib.learning.history import has_learned
from AtlasReplayLib.learning.metrics import dice, judged, paired_interval, surface_distances_mm, volume_error_percent
from AtlasReplayLib.masks.terminology import LABEL_OF, ZONES
from AtlasReplayLib.progress import Progress, silent
from AtlasReplayLib.reports import Report

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.model import Model

_AVERAGED = ("dice", "hd95_mm", "mean_surface_mm", "peripheral_dice", "transition_dice")


@dataclass(frozen=True, kw_only=True)
class Figures(Report):
    dice: float
    hd95_mm: float | None
    mean_surface_mm: float | None
    peripheral_dice: float | None = None
    transition_dice: float | None = None


@dataclass(frozen=True, kw_only=True)
class Score(Figures):
    """One case. A refused scan counts as an empty mask: Dice 0, and no distances."""

    case: str
    volume_error_percent: float
    prototype: str | None = None
    coil: str | None = None
    verdict: str = "refused"
    dice_against: float | None = None


@dataclass(frozen=True)
class Difference(Report):
    """In Dice, case by case, of the model less the one that it is held against."""

    mean: float
    interval: tuple[float, float] | None
    """95%. One case has none."""
    verdict: str
    """"better", "worse" or "not shown"."""

    @classmethod
    def of(cls, differences: Sequence[float]) -> "Difference":
        interval = paired_interval(differences)
        return cls(mean(differences), interval, judged(interval))


@dataclass(frozen=True, kw_only=True)
class Summary(Figures):
    lowest_dice: float
    median_absolute_volume_error_percent: float
    ok: int
    count: int
    difference: Difference | None = None


@dataclass(frozen=True, kw_only=True)
class SiteScores(Summary):
    site: str
    split: str
    """Which of the cohort's scans were scored: "imagesTs", "imagesTr" or "all"."""
    cases: list[Score]
    warnings: list[str]
    """Why the figures may flatter a model."""


@dataclass(frozen=True)
class Evaluation(Report):
    sites: list[SiteScores]
    overall: Summary
    """Its means are over the sites, but its difference is over the cases."""


def evaluate(
    model: "Model | str | Path | None",
    cohorts: str | Path | Sequence[str | Path | Cohort],
    *,
    against: "Model | str | Path | None" = None,
    labels: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Evaluation:
    """Score a model, with automatic selection.

    Args:
        model: A loaded model, its file, or None for the shipped one.
        cohorts: One or more folders or CSV lists. Of a data set with labelled test scans, only those count.
        against: Another model or its file, to compare with case by case. "shipped" is the shipped one.
        labels: What the masks' numbers or names mean, as in "1=peripheral,2=transition".
        device: "auto", "cpu" or "cuda", for a model that is not loaded yet.
        progress: Called with a stage's name, the scans done and the scans in all.
    """
    opened = open_cohorts(cohorts, for_testing=True, labels=labels)
    from AtlasReplayLib.segmentation.model import Model  # after any refusal, since it waits for torch

    def loaded(one: "Model | str | Path | None") -> Model:
        return one if isinstance(one, Model) else Model.load(None if one == "shipped" else one, device=device)

    new, old = loaded(model), None if against is None else loaded(against)
    sites: list[SiteScores] = []
    scores: list[Score] = []
    for cohort in opened:
        checksums = []
        for labelled in map(cohort.load, cohort.entries):
            scores.append(replace(score(new, labelled), dice_against=score(old, labelled).dice if old else None))
            checksums.append(labelled.scan.checksum)
            progress("Evaluating", len(scores), sum(len(cohort.entries) for cohort in opened))
        own, warnings = scores[-len(cohort.entries) :], _warnings(cohort, cohort_mark(checksums), new, old)
        sites.append(SiteScores(site=cohort.name, split=cohort.split, cases=own, warnings=warnings, **summary(own)))
    return Evaluation(sites, Summary(**summary(scores) | _means(sites)))


def _warnings(cohort: Cohort, mark: str, new: "Model", old: "Model | None") -> list[str]:
    warnings = [
        f"The {title} learned from these very scans of {cohort.name}, so they flatter it. Score it on others."
        for title, model in (("model", new), ("other model", old))
        if model and has_learned(model.history, mark)
    ]
    if cohort.split == "imagesTr" and not warnings:
        return [f"{cohort.name} has no labelled test scans, and imagesTr flatters a model that learned from it."]
    return warnings


def score(model: "Model", labelled: LabelledScan) -> Score:
    try:
        result = model.segment(labelled.scan, zones=labelled.truth.has_zones)
    except AtlasReplayError:
        return score_mask(labelled.gland * 0, labelled)
    whole = score_mask(result.mask, labelled)
    whole = replace(whole, prototype=result.prototype, coil=result.coil, verdict=result.verdict)
    if not result.zones:
        return whole
    found, truth = (each.voxels(each.anatomy) for each in (result.segmentation, labelled.truth))
    peripheral, transition = (dice(found == LABEL_OF[zone], truth == LABEL_OF[zone]) for zone in ZONES)
    return replace(whole, peripheral_dice=peripheral, transition_dice=transition)


def mask_or_empty(model: "Model", scan: sitk.Image, prototype: str | None = None) -> sitk.Image:
    try:
        return model.segment(scan, prototype=prototype).mask
    except AtlasReplayError:
        return scan != scan


def gland_dice(mask: sitk.Image, gland: sitk.Image) -> float:
    return dice(sitk.GetArrayViewFromImage(mask) > 0, sitk.GetArrayViewFromImage(gland) > 0)


def score_mask(mask: sitk.Image, labelled: LabelledScan) -> Score:
    """Score any tool's whole-gland mask that lies on the scan's grid."""
    found, truth = sitk.GetArrayViewFromImage(mask) > 0, labelled.truth.voxels([labelled.truth.gland]) > 0
    distances_mm = surface_distances_mm(found, truth, mask.GetSpacing()[::-1])
    hd95_mm, mean_mm = (None if np.isnan(distance) else distance for distance in distances_mm)
    figures = Figures(dice=dice(found, truth), hd95_mm=hd95_mm, mean_surface_mm=mean_mm)
    return Score(case=labelled.name, volume_error_percent=volume_error_percent(found, truth), **figures)


def summary(scores: Sequence[Score]) -> Summary:
    differences = [one.dice - one.dice_against for one in scores if one.dice_against is not None]
    return Summary(
        **_means(scores),
        lowest_dice=min(one.dice for one in scores),
        median_absolute_volume_error_percent=median(abs(one.volume_error_percent) for one in scores),
        ok=sum(one.verdict == "ok" for one in scores),
        count=len(scores),
        difference=Difference.of(differences) if differences else None,
    )


def _means(figures: Iterable[Figures]) -> dict[str, Any]:
    known = {key: [each[key] for each in figures if each[key] is not None] for key in _AVERAGED}
    return {key: mean(values) if values else None for key, values in known.items()}
