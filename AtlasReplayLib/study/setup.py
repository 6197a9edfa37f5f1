"""What all methods of a study share: the sites, the budget, and a folder of finished work."""

import json
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from AtlasReplayLib.atlas.privacy import FEWEST_MEMBERS
from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import require_writable, write_file
from AtlasReplayLib.learning.adaptation import weight_schedule
from AtlasReplayLib.learning.cohort.checking import CheckedCohort, checked, duplicates, listing
from AtlasReplayLib.learning.cohort.cohort import Cohort, LabelledScan
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.learning.loop import Schedule
from AtlasReplayLib.learning.training import train, training_prototypes
from AtlasReplayLib.names import PROTOTYPE_SCANS
from AtlasReplayLib.progress import Progress, silent
from AtlasReplayLib.spec import DEFAULT_SPEC

_LATER_STAGE_SHARE = 0.3  # of the first stage's steps

Stage = tuple[int, ...]
"""The sites that are learned together, by their place in the study."""


@dataclass
class Study:
    cohorts: Sequence[Path]
    folder: Path
    steps: int
    seed: int = 0
    labels: str | None = None
    device: str = "auto"
    progress: Progress = silent

    def __post_init__(self) -> None:
        self._work = self.folder / "work"
        _ = self.first_schedule  # refuses bad steps or a bad seed
        self._tests = [open_cohort(path, for_testing=True, labels=self.labels) for path in self.cohorts]
        training = [open_cohort(path, labels=self.labels) for path in self.cohorts]
        self.names = [cohort.name for cohort in training]
        if len(set(self.names)) < max(2, len(training)):
            raise AtlasReplayError("A study needs two or more cohorts with different names. Add or rename one.")
        for cohort, tests in zip(training, self._tests, strict=True):
            _require_fit(cohort, tests)
        self.sites = [checked(cohort, DEFAULT_SPEC, FEWEST_MEMBERS + 1, self.progress) for cohort in training]
        self.all_sites: Stage = tuple(range(len(self.sites)))
        self._prototypes: dict[Stage, list[Prototype]] = {}
        tested = [checked(cohort, DEFAULT_SPEC, 1, self.progress) for cohort in self._tests]
        _require_distinct(self.sites, tested)
        settings = {"cohorts": [site.digest for site in self.sites], "steps": self.steps, "seed": self.seed}
        self._require_as_before("settings", settings)
        self._require_as_before("tests", [site.digest for site in tested])

    @property
    def first_schedule(self) -> Schedule:
        return Schedule(self.steps, self.seed)

    @property
    def later_schedule(self) -> Schedule:
        return weight_schedule(max(1, round(_LATER_STAGE_SHARE * self.steps)), self.seed)

    def repeats(self, count: int) -> list["Study"]:
        """Return this study, and as many more with the next seeds as make `count`."""
        studies = [self]
        for seed in range(self.seed + 1, self.seed + count):
            studies.append(other := copy(self))
            other.seed, other._work, other._prototypes = seed, self._work / f"seed-{seed}", {}
        return studies

    def _require_as_before(self, name: str, value: object) -> None:
        if self.remembered(name, lambda: value) != value:
            raise AtlasReplayError(
                f"{self.folder} holds a study of other cohorts, steps or seed. Choose another folder."
            )

    @property
    def prototypes(self) -> list[Prototype]:
        """The plain average of each site."""
        return self.prototypes_of(self.all_sites)

    def prototypes_of(self, stage: Stage) -> list[Prototype]:
        """Return what `train` makes of these sites, which owes nothing to any other."""
        if stage not in self._prototypes:
            sites = [self.sites[site] for site in stage]
            averages = training_prototypes(
                sites, DEFAULT_SPEC.prototype_grid, PROTOTYPE_SCANS, self.seed, public_data=True
            )
            self._prototypes[stage] = list(averages.values())
        return self._prototypes[stage]

    def test_scans(self, site: int) -> list[LabelledScan]:
        return [self._tests[site].load(entry) for entry in self._tests[site].entries]

    def training_scans(self, site: int) -> Iterator[LabelledScan]:
        return map(self.sites[site].cohort.load, self.sites[site].cohort.entries)

    def model_path(self, method: str, stages: Sequence[Stage]) -> Path:
        sites = "_".join("+".join(str(site + 1) for site in stage) for stage in stages)
        return self._work / f"{method}_{sites}.safetensors"

    def first_model(self, stage: Stage) -> Path:
        """Return the product's own model of one stage. Its U-Nets are also the baselines' first stage."""
        path = self.model_path("first", [stage])
        if not path.exists():
            cohorts = [self.cohorts[site] for site in stage]
            train(cohorts, path, steps=self.steps, public_data=True, **self.learning_options(path))
        return path

    def learning_options(self, model: Path) -> dict[str, Any]:
        return {"seed": self.seed, "labels": self.labels, "device": self.device, "progress": self.progress_of(model)}

    def progress_of(self, model: Path) -> Progress:
        """A study trains dozens of models, so each stage says whose it is."""
        return lambda stage, done, total: self.progress(f"{model.stem}: {stage}", done, total)

    def remembered(self, name: str, compute: Callable[[], Any]) -> Any:
        """Return a JSON value, computing it only if no earlier run did."""
        path = self._work / f"{name}.json"
        if not path.exists():
            require_writable(path)
            write_file(path, json.dumps(compute()).encode())
        return json.loads(path.read_bytes())


def _require_distinct(training: Sequence[CheckedCohort], tested: Sequence[CheckedCohort]) -> None:
    """Public sets overlap, and a test scan that is also learned would flatter every figure."""
    cases = {
        f"{site.cohort.name}'s {use} case {entry.name}": case
        for use, sites in (("training", training), ("test", tested))
        for site in sites
        for entry, case in zip(site.cohort.entries, site.cases, strict=True)
    }
    if problems := duplicates(cases):
        raise listing("These cohorts cannot be compared yet:", problems)


def _require_fit(cohort: Cohort, tests: Cohort) -> None:
    if tests.entries == cohort.entries:
        raise AtlasReplayError(f"{cohort.path} has no test scans. Give an nnU-Net folder with imagesTs and labelsTs.")
    if cohort.coil is None:
        raise AtlasReplayError(f'The coil type of {cohort.path} is not known. Add "coil" to its dataset.json.')
