"""Training a model from scratch on one or more cohorts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from AtlasReplayLib.atlas.privacy import FEWEST_MEMBERS
from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.cohort.checking import CheckedCohort, checked
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.learning.loop import Schedule
from AtlasReplayLib.learning.objective import AtlasObjective, site_groups
from AtlasReplayLib.learning.prototypes import free_name, nearest, plain_prototype, private_prototype, sharing_zones
from AtlasReplayLib.learning.replay import replayed_case
from AtlasReplayLib.learning.run import Run
from AtlasReplayLib.names import PROTOTYPE_SCANS, TRAINING_STEPS
from AtlasReplayLib.progress import Progress, silent
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.segmentation.matching import views_of
from AtlasReplayLib.segmentation.model_file import read_prototypes

# Fine-tuning will replay the prototypes, so the networks meet them as scans from the start.
_PROTOTYPE_SHARE = 0.03


def train(
    cohorts: Sequence[str | Path],
    output: str | Path,
    *,
    steps: int = TRAINING_STEPS,
    seed: int = 0,
    public_data: bool = False,
    prototype_scans: int = PROTOTYPE_SCANS,
    coil: str | None = None,
    labels: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write a new model with one prototype for each cohort, and return its history entry and `notes`.

    After an interruption, the same call goes on from the checkpoint beside `output`.
    """
    run = Run(Path(output), Schedule(steps, seed), device, progress)
    opened = [open_cohort(path, coil=coil, labels=labels) for path in cohorts]
    for cohort in opened:
        if cohort.coil is None:
            raise AtlasReplayError(
                f'The coil type of {cohort.path} is not known. Give --coil, or "coil" in dataset.json.'
            )
    sites = [checked(cohort, FEWEST_MEMBERS, progress) for cohort in opened]
    prototypes = training_prototypes(sites, prototype_scans, seed, public_data)
    objective = training_objective([site.cases for site in sites], list(prototypes.values()))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        untrained = Networks()
    job = [[site.digest for site in sites], list(prototypes), prototype_scans, public_data]
    networks = run.trained(untrained, objective, job)
    contents = run.calibrated(networks, prototypes, [case for site in sites for case in site.cases])
    scans = {name: len(site.cases) for name, site in zip(prototypes, sites, strict=True)}
    record = run.finish(contents, [], kind="train", scans=scans, public_data=public_data)
    return record | {"notes": list(run.runner.notes)}


def training_objective(sites: Sequence[Sequence[Case]], prototypes: Sequence[Prototype]) -> AtlasObjective:
    groups = site_groups(sites)
    replayed = (list(map(replayed_case, prototypes)), _PROTOTYPE_SHARE * sum(weight for _, weight in groups))
    return AtlasObjective.of([*groups, replayed], views_of(prototypes))


def training_prototypes(
    sites: list[CheckedCohort], scan_count: int, seed: int, public_data: bool
) -> dict[str, Prototype]:
    prototypes: dict[str, Prototype] = {}
    for site in sites:
        coil = str(site.cohort.coil)
        name = free_name(f"{site.cohort.title or 'site'}-{coil}", prototypes)
        drawn = np.random.default_rng(seed).permutation(len(site.cases))[: max(0, scan_count)]
        plain = plain_prototype(name, coil, [site.cases[index] for index in drawn])
        prototypes[name] = (
            plain if public_data else private_prototype(plain, nearest(plain, read_prototypes().values()))
        )
    return sharing_zones(prototypes.values())
