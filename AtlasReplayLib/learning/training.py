"""Training a model from scratch on one or more cohorts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from AtlasReplayLib.atlas.privacy import FEWEST_MEMBERS
from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.errors import AtlasReplayError, Option
from AtlasReplayLib.files import free_name
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.cohort.checking import CheckedCohort, checked
from AtlasReplayLib.learning.cohort.layouts import open_cohorts
from AtlasReplayLib.learning.cohort_prototypes import (
    nearest,
    plain_prototype,
    private_prototype,
    protocol_of,
    sharing_zones,
)
from AtlasReplayLib.learning.history import TrainingReport
from AtlasReplayLib.learning.loop import Schedule
from AtlasReplayLib.learning.objective import AtlasObjective, site_groups
from AtlasReplayLib.learning.replay import replayed_case
from AtlasReplayLib.learning.training_run import Run
from AtlasReplayLib.names import PROTOTYPE_SCANS, TRAINING_STEPS
from AtlasReplayLib.progress import Progress, silent
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.segmentation.matching import views_of
from AtlasReplayLib.segmentation.model_file import ModelContents, read_model
from AtlasReplayLib.spec import DEFAULT_SPEC, Grid, ModelSpec

# Fine-tuning will replay the prototypes, so the networks meet them as scans from the start.
_PROTOTYPE_SHARE = 0.03
# At a site that it has not seen, the network is less sure of the gland, and so draws it too small.
_GLAND_LOGIT_OFFSET = 0.4


def train(
    cohorts: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    steps: int = TRAINING_STEPS,
    seed: int = 0,
    public_data: bool = False,
    prototype_scans: int = PROTOTYPE_SCANS,
    coil: str | None = None,
    labels: str | None = None,
    spec: ModelSpec = DEFAULT_SPEC,
    device: str = "auto",
    progress: Progress = silent,
) -> TrainingReport:
    """Write a new model with one prototype for each cohort. After an interruption, the same call resumes.

    Args:
        cohorts: One or more folders or CSV lists, each of at least five labelled scans.
        prototype_scans: How many scans each prototype averages.
        spec: The networks' widths and grids.
        output: The new model file, which must not exist yet.
        coil: The scans' coil type, "surface" or "endorectal". By default what the cohort says of itself.
        labels: What the masks' numbers or names mean, as in "1=peripheral,2=transition".
        public_data: Store a plain average, in which the scans can be recognised. Never for your own patients.
        steps: How long to train.
        seed: Of every random choice.
        device: "auto", "cpu" or "cuda".
        progress: Called with a stage's name, the units done and the units in all. It stops the run by raising.
    """
    schedule, run = Schedule(steps, seed), Run(Path(output), device, progress)
    opened = open_cohorts(cohorts, coil=coil, labels=labels)
    for cohort in opened:
        if cohort.coil is None:
            raise AtlasReplayError(
                f"The coil type of {cohort.path} is not known. Give ", Option("coil"), ', or "coil" in dataset.json.'
            )
    sites = [checked(cohort, spec, FEWEST_MEMBERS, progress) for cohort in opened]
    prototypes = training_prototypes(sites, spec.prototype_grid, prototype_scans, seed, public_data)
    objective = training_objective([site.cases for site in sites], list(prototypes.values()), spec)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        untrained = Networks(spec)
    job = [[site.digest for site in sites], list(prototypes), prototype_scans, public_data]
    networks = run.trained(untrained, objective, schedule, job)
    networks.widen_gland(_GLAND_LOGIT_OFFSET)
    contents = ModelContents(spec, networks.weights(), prototypes, thresholds={})
    contents = run.calibrated(contents, [case for site in sites for case in site.cases])
    scans = {name: len(site.cases) for name, site in zip(prototypes, sites, strict=True)}
    marks, notes = [site.mark for site in sites], list(run.runner.notes)
    report = TrainingReport(scans=scans, marks=marks, public_data=public_data, steps=steps, seed=seed, notes=notes)
    run.finish(contents, [], report)
    return report


def training_objective(
    sites: Sequence[Sequence[Case]], prototypes: Sequence[Prototype], spec: ModelSpec
) -> AtlasObjective:
    groups = site_groups(sites)
    replayed = [replayed_case(prototype, spec) for prototype in prototypes]
    weight = _PROTOTYPE_SHARE * sum(weight for _, weight in groups)
    return AtlasObjective.of([*groups, (replayed, weight)], views_of(prototypes, spec))


def training_prototypes(
    sites: list[CheckedCohort], grid: Grid, scan_count: int, seed: int, public_data: bool
) -> dict[str, Prototype]:
    prototypes: dict[str, Prototype] = {}
    donors = [] if public_data else [each for each in read_model().prototypes.values() if each.grid == grid]
    if not (public_data or donors):
        raise AtlasReplayError("Private prototypes borrow a shipped one's texture, so keep its grid in the spec.")
    for site in sites:
        coil = str(site.cohort.coil)
        name = free_name(f"{site.cohort.title or 'site'}-{coil}", prototypes)
        drawn = np.random.default_rng(seed).permutation(len(site.cases))[: max(0, scan_count)]
        plain = plain_prototype(name, coil, [site.cases[index] for index in drawn], grid)
        plain = replace(plain, protocol=protocol_of(site.cases))
        prototypes[name] = plain if public_data else private_prototype(plain, nearest(plain, donors))
    return sharing_zones(prototypes.values())
