"""A fine-tuned model against its parent, always on what it has not learned: gain, forgetting and membership."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import mean

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.atlas.prototype import Prototype, centred_image
from AtlasReplayLib.atlas.synthetic import synthetic_scan
from AtlasReplayLib.learning.adaptation import Adaptation, Material
from AtlasReplayLib.learning.cohort.checking import CheckedCohort
from AtlasReplayLib.learning.evaluation import Difference, gland_dice, mask_or_empty
from AtlasReplayLib.learning.history import DiceChange
from AtlasReplayLib.learning.metrics import auc
from AtlasReplayLib.learning.trial import Trial, tried
from AtlasReplayLib.progress import Progress
from AtlasReplayLib.segmentation.model import Model

FEWEST_FOR_MEMBERSHIP = 8
_SYNTHETIC_SCANS = 2


@dataclass(frozen=True)
class CaseTrials:
    before: Trial
    """The parent's."""
    unseen: Trial
    """Of a child that has not learned from the case."""
    member: Trial | None
    """Of the model that is written. None where the cases are too few to measure membership."""


@dataclass(frozen=True)
class Comparison:
    cases: list[CaseTrials]
    earlier: dict[str, DiceChange]

    @property
    def held_back(self) -> DiceChange:
        return _dice_change([(case.before.dice, case.unseen.dice) for case in self.cases])

    @property
    def gain(self) -> Difference:
        return Difference.of([case.unseen.dice - case.before.dice for case in self.cases])

    @property
    def membership(self) -> dict[str, float] | None:
        """Each case is both a member and an outsider, so that hard and easy scans cannot sway the figure."""
        if not all(case.member for case in self.cases):
            return None
        figures: dict[str, float] = {}
        for name, sign in (("dice", 1), ("loss", -1)):
            rows = [[getattr(trial, name) for trial in (one.before, one.unseen, one.member)] for one in self.cases]
            before, unseen, member = sign * np.transpose(rows)
            figures |= {name: auc(member, unseen), f"{name}_change": auc(member - before, unseen - before)}
        return {name: round(figure, 2) for name, figure in figures.items()}


def compared(
    adaptation: Adaptation, site: CheckedCohort, parent: Model, before: Sequence[Trial], device: str, progress: Progress
) -> Comparison:
    @cache
    def model_of(lessons: tuple[int, ...]) -> Model:
        return Model(adaptation.child(lessons), device=device)

    def child_without(unseen: Material | None) -> Model:
        return model_of(adaptation.lessons_without(unseen))

    total, cases, earlier = len(before) + len(parent.prototypes), [], {}
    for index, (entry, case) in enumerate(zip(site.cohort.entries, site.cases, strict=True)):
        labelled = site.cohort.load(entry)
        member = tried(child_without(None), labelled, case) if len(before) >= FEWEST_FOR_MEMBERSHIP else None
        cases.append(CaseTrials(before[index], tried(child_without(index), labelled, case), member))
        progress("Cross-validating", len(cases), total)
    for done, (name, prototype) in enumerate(parent.prototypes.items(), len(cases) + 1):
        if name != adaptation.name:
            earlier[name] = _on_synthetic_scans(prototype, parent, child_without(name))
        progress("Cross-validating", done, total)
    return Comparison(cases, earlier)


def _on_synthetic_scans(prototype: Prototype, *models: Model) -> DiceChange:
    pairs = []
    for seed in range(_SYNTHETIC_SCANS):
        scan, gland = map(_acquiring(prototype, seed), synthetic_scan(prototype, seed=seed))
        pairs.append([gland_dice(mask_or_empty(model, scan), gland) for model in models])
    return _dice_change(pairs)


def _acquiring(prototype: Prototype, seed: int) -> Callable[[sitk.Image], sitk.Image]:
    """A scan on its site's own grid is taken for the new site's just when a real one would be."""
    if not prototype.protocol:
        return lambda image: image
    spacing_mm, extent_mm = prototype.protocol.drawn(np.random.default_rng(seed))
    size = np.rint(extent_mm / spacing_mm).astype(int)
    grid = centred_image(np.zeros(size[::-1], np.uint8), tuple(size * spacing_mm))
    return lambda image: sitk.Resample(image, grid, interpolator=sitk.sitkNearestNeighbor)


def _dice_change(pairs: Sequence[Sequence[float]]) -> DiceChange:
    before, after = (round(mean(side), 3) for side in zip(*pairs, strict=True))
    return DiceChange(before, after, len(pairs))
