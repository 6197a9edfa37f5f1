"""What fine-tuning learns: the mean of three runs that each leave a fold out, and so cross-validate it for free."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.cohort_prototypes import protocol_of
from AtlasReplayLib.learning.loop import Schedule
from AtlasReplayLib.learning.objective import AtlasObjective, Objective
from AtlasReplayLib.learning.replay import REPLAY_SHARE, replayed_case
from AtlasReplayLib.learning.teaching import StudentObjective, TeacherObjective
from AtlasReplayLib.learning.training_run import Run
from AtlasReplayLib.registration.networks import Networks, Weights, changed
from AtlasReplayLib.segmentation.matching import views_of
from AtlasReplayLib.segmentation.model_file import ModelContents

_MOST_GROUPS = 10
FOLDS = 3
_STUDENTS_SHARE = 1 / 3  # of the steps
# A learning rate, and the run's length in steps beyond which it is lowered in proportion. Faster ones are mostly noise.
_TEACHERS_PACE, _STUDENTS_PACE = (0.06, 30), (0.01, 50)

type Material = int | str
"""A case by its index, or a replayed prototype by its name."""
type Trainer = Callable[[str, Networks, Sequence[Objective], Schedule], list[Weights]]


def weight_schedule(steps: int, seed: int) -> Schedule:
    return Schedule(steps, seed, 0.003, frozen_norms_from=0)


def norm_schedule(steps: int, seed: int, runs: int = 1, pace: tuple[float, int] = _TEACHERS_PACE) -> Schedule:
    fastest, usual_steps = pace
    rate = fastest * min(1, usual_steps / math.ceil(steps / runs))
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
        learn = self._every_weight if self.is_public else self._norms
        return replace(self, lessons=learn(partial(_changes, run, job), start, schedule, order))

    def _every_weight(self, train: Trainer, start: Networks, schedule: Schedule, order: list[int]) -> list[Lesson]:
        everything: list[Material] = [*order, *self.parent.prototypes]
        materials = [set(fold) for fold in _without_each_fold(everything)]
        changes = train("Training", start, list(map(self._replaying, materials)), schedule)
        return list(map(Lesson, materials, changes))

    def _norms(self, train: Trainer, start: Networks, schedule: Schedule, order: list[int]) -> list[Lesson]:
        start, count = start.norms_only(), min(len(order), _MOST_GROUPS)
        groups = [[self.cases[index] for index in order[group::count]] for group in range(count)]
        imitating = math.ceil(_STUDENTS_SHARE * schedule.steps)
        teaching = norm_schedule(max(1, schedule.steps - imitating), schedule.seed, count)
        # A run that sees few cases fits them alone, and a mean of such runs keeps mostly what they share.
        taught = train("Training teachers", start, list(map(TeacherObjective, groups)), teaching)
        before, folds = start.learnable_weights(), _without_each_fold(range(count))
        students = [
            StudentObjective(
                [groups[group] for group in fold],
                [changed(before, _mean([taught[other] for other in fold if other != group])) for group in fold],
            )
            for fold in folds
        ]
        changes = train("Training", start, students, norm_schedule(imitating, schedule.seed, FOLDS, _STUDENTS_PACE))
        materials: list[set[Material]] = [{index for group in fold for index in order[group::count]} for fold in folds]
        return list(map(Lesson, materials, changes))

    def lessons_without(self, unseen: Material | None) -> tuple[int, ...]:
        return tuple(index for index, lesson in enumerate(self.lessons) if unseen not in lesson.material)

    def child(self, chosen: Sequence[int]) -> ModelContents:
        """Return the model that some of the lessons make, with its parent's thresholds."""
        lessons, own = [self.lessons[index] for index in chosen], self.prototypes[self.name]
        change = _mean([lesson.change for lesson in lessons])
        cases = [case for index, case in enumerate(self.cases) if any(index in each.material for each in lessons)]
        protocol, known = protocol_of(cases), self.parent.prototypes.get(self.name)
        own = replace(own, protocol=protocol.joined(known.protocol) if known and known.protocol else protocol)
        weights = changed(self.parent.weights, change) if self.is_public else self.parent.weights
        if not self.is_public:
            kept = known.scan_count / own.scan_count if known and known.norms else 0
            norms = {name: (1 - kept) * array + kept * own.norms.get(name, 0) for name, array in change.items()}
            own = replace(own, norms=norms)
        return ModelContents(self.parent.spec, weights, self.prototypes | {self.name: own}, self.parent.thresholds)

    def _replaying(self, material: set[Material]) -> AtlasObjective:
        spec, cases = self.parent.spec, [case for index, case in enumerate(self.cases) if index in material]
        replayed = [replayed_case(one, spec) for name, one in self.parent.prototypes.items() if name in material]
        groups = [(cases, 1 - REPLAY_SHARE), (replayed, REPLAY_SHARE)]
        return AtlasObjective.of(groups, views_of(self.prototypes.values(), spec))


def _changes(
    run: Run, job: Sequence[object], stage: str, start: Networks, objectives: Sequence[Objective], schedule: Schedule
) -> list[Weights]:
    """Return what each objective changes, in runs that all begin at `start` and share the schedule's steps."""
    before, changes = start.learnable_weights(), []
    for index, objective in enumerate(objectives):
        after = run.trained(start, objective, schedule, job, (index, len(objectives)), stage).learnable_weights()
        changes.append({name: after[name] - before[name] for name in before})
    return changes


def _without_each_fold[Item](items: Sequence[Item]) -> list[list[Item]]:
    return [[item for index, item in enumerate(items) if index % FOLDS != fold] for fold in range(FOLDS)]


def _mean(changes: Sequence[Weights]) -> Weights:
    return {name: np.mean([change[name] for change in changes], axis=0) for name in changes[0]}
