"""Trying a model on one of a cohort's cases, and finding the masks that cannot be right."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.cohort.checking import CheckedCohort, listing
from AtlasReplayLib.learning.cohort.cohort import LabelledScan
from AtlasReplayLib.learning.evaluation import gland_dice
from AtlasReplayLib.masks.segments import Segmentation
from AtlasReplayLib.progress import Progress
from AtlasReplayLib.registration.losses import logit_loss
from AtlasReplayLib.segmentation.model import Model

_GROSS_DICE = 0.7
_MISPLACED_MM = 10.0
_WORST_LOSS = 10.0


@dataclass(frozen=True)
class Trial:
    """A refused scan has Dice 0 and no segmentation."""

    dice: float
    loss: float
    """The tissue network's."""
    segmentation: Segmentation | None


def tried(model: Model, labelled: LabelledScan, case: Case) -> Trial:
    try:
        result = model.segment(labelled.scan)
    except AtlasReplayError:
        return Trial(0.0, _WORST_LOSS, None)
    estimate = result.estimate
    truth = case.labels.in_box(estimate.box, estimate.grid)[0][None, :1]
    loss = logit_loss(estimate.gland[None, None].logit(1e-6), truth, estimate.inside)
    return Trial(gland_dice(result.mask, labelled.gland), float(loss), result.segmentation)


def screened(parent: Model, site: CheckedCohort, progress: Progress) -> tuple[list[Trial], list[str]]:
    """Return the parent's trials and a note on each gross disagreement. Raise an error if masks are misplaced."""
    trials, notes, problems = [], [], []
    for labelled, case in zip(map(site.cohort.load, site.cohort.entries), site.cases, strict=True):
        trials.append(trial := tried(parent, labelled, case))
        if trial.dice < _GROSS_DICE:
            if (offset_mm := _offset_mm(parent, labelled, trial)) > _MISPLACED_MM:
                problems.append(
                    f"{labelled.name}: The mask is misplaced: it lies {offset_mm:.0f} mm from the gland. Check that it "
                    "belongs to this scan and shares its origin, or leave the case out."
                )
            notes.append(f"Check the mask of {labelled.name}: its Dice with the parent's outline is {trial.dice:.2f}.")
        progress("Comparing with the parent", len(trials), len(site.cases))
    if problems:
        raise listing(f"The cohort {site.cohort.path} cannot be used yet:", problems)
    return trials, notes


def _offset_mm(parent: Model, labelled: LabelledScan, trial: Trial) -> float:
    """Return how far the mask lies from the gland, or 0 where it may be the parent that has missed the gland."""
    if not (found := trial.segmentation):
        return 0.0
    drawn_mm = _centre_mm(labelled.truth)
    try:
        hinted = parent.segment(labelled.scan, inside=drawn_mm.tolist()).mask
    except AtlasReplayError:
        hinted = sitk.Image(labelled.gland) * 0
    if gland_dice(hinted, labelled.gland) >= _GROSS_DICE:
        return 0.0
    is_sure = (
        not found.needs_review or gland_dice(hinted, found.geometry.image(found.voxels([found.gland]))) > _GROSS_DICE
    )
    return float(np.linalg.norm(_centre_mm(found) - drawn_mm)) * is_sure


def _centre_mm(segmentation: Segmentation) -> np.ndarray:
    gland = segmentation.gland
    return segmentation.geometry.to_patient(np.argwhere(gland.inside).mean(axis=0)[::-1] + gland.start)
