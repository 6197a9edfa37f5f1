"""What fine-tuning learns. It is the mean of several short runs, so leaving some out cross-validates it for free."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.cohort_prototypes import protocol_of
from AtlasReplayLib.learning.loop import Schedule
from AtlasReplayLib.learning.objective import AtlasObjective
from AtlasReplayLib.learning.replay import REPLAY_SHARE, replayed_case
from AtlasReplayLib.learning.training_run import Run
from AtlasReplayLib.registration.networks import Networks, Weights, changed
from AtlasReplayLib.segmentation.matching import views_of
from AtlasReplayLib.segmentation.model_file import ModelContents

_MOST_GROUPS = 10
_FOLDS = 3
_NORM_TRAVEL = 1.8  # a run's learning rate times its steps
_FASTEST_NORM_RATE = 0.1

Material = int | str
"""A case by its index, or a replayed prototype by its name."""


def weight_schedule(steps: int, seed: int) -> Schedule:
    return Schedule(steps, seed, 0.003, frozen_norms_from=0)


def norm_schedule(steps: int, seed: int, runs: int) -> Schedule:
    rate = min(_FASTEST_NORM_RATE, _NORM_TRAVEL / max(1, math.ceil(steps / runs)))
    return Schedule(steps, seed, rate, frozen_norms_from=0, warm_up_steps=1)


@dataclass(frozen=True)
class Lesson:
    """One run's change to the weights, and what it learned that from."""

    material: set[Material]
    change: Weights


@dataclass(frozen=True)
class Adaptation:
    parent: ModelContents
    prototypes: dict[str, Prototype]
    """The grown atlas."""
    name: str
    """Of the cohort's prototype in it."""
    cases: Sequence[Case]
    is_public: bool
    lessons: Sequence[Lesson] = ()

    def learned(self, run: Run, schedule: Schedule, job: Sequence[object]) -> "Adaptation":
        order = np.random.default_rng(schedule.seed).permutation(len(self.cases)).tolist()
        start = Networks.with_weights(self.parent.spec, self.parent.weights)
        if self.is_public:
            everything: list[Material] = [*order, *self.parent.prototypes]
            materials = [set(everything) - set(everything[fold::_FOLDS]) for fold in range(_FOLDS)]
        else:
            # A run that sees few cases fits them alone, and the mean then keeps mostly what they share.
            start, count = start.norms_only(), min(len(order), _MOST_GROUPS)
            materials = [set(order[group::count]) for group in range(count)]
            schedule = norm_schedule(schedule.steps, schedule.seed, count)
        before, lessons = start.weights(), []
        learnable = [name for name, parameter in start.named_parameters() if parameter.requires_grad]
        for index, material in enumerate(materials):
            after = run.trained(start, self._objective(material), schedule, job, (index, len(materials))).weights()
            lessons.append(Lesson(material, {name: after[name] - before[name] for name in learnable}))
        return replace(self, lessons=lessons)

    def lessons_without(self, unseen: Material | None) -> tuple[int, ...]:
        return tuple(index for index, lesson in enumerate(self.lessons) if unseen not in lesson.material)

    def child(self, chosen: Sequence[int]) -> ModelContents:
        """Return the model that some of the lessons make, with its parent's thresholds."""
        lessons, own = [self.lessons[index] for index in chosen], self.prototypes[self.name]
        change = {name: np.mean([lesson.change[name] for lesson in lessons], axis=0) for name in lessons[0].change}
        cases = [case for index, case in enumerate(self.cases) if any(index in each.material for each in lessons)]
        protocol, known = protocol_of(cases), self.parent.prototypes.get(self.name)
        own = replace(own, protocol=protocol.joined(known.protocol) if known and known.protocol else protocol)
        weights = changed(self.parent.weights, change) if self.is_public else self.parent.weights
        if not self.is_public:
            kept = known.scan_count / own.scan_count if known and known.norms else 0
            norms = {name: (1 - kept) * array + kept * own.norms.get(name, 0) for name, array in change.items()}
            own = replace(own, norms=norms)
        return ModelContents(self.parent.spec, weights, self.prototypes | {self.name: own}, self.parent.thresholds)

    def _objective(self, material: set[Material]) -> AtlasObjective:
        spec, cases = self.parent.spec, [case for index, case in enumerate(self.cases) if index in material]
        replayed = [replayed_case(one, spec) for name, one in self.parent.prototypes.items() if name in material]
        groups, views = [(cases, 1 - REPLAY_SHARE), (replayed, REPLAY_SHARE)], views_of(self.prototypes.values(), spec)
        objective = AtlasObjective.of(groups, views)
        return objective if self.is_public else replace(objective, turns=(("tissue",),))
