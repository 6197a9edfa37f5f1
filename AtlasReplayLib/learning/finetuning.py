"""Fine-tuning a model on a local cohort, without its earlier scans and without keeping the new ones."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from AtlasReplayLib.atlas.privacy import FEWEST_MEMBERS
from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.cohort.checking import checked
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.learning.cohort_prototypes import likeness, plain_prototype
from AtlasReplayLib.learning.comparison import before_and_after, dice_change, plot_path, privacy_figures, write_plot
from AtlasReplayLib.learning.growth import grown_atlas, require_fit_name
from AtlasReplayLib.learning.history import FinetuningReport
from AtlasReplayLib.learning.loop import Schedule
from AtlasReplayLib.learning.objective import AtlasObjective
from AtlasReplayLib.learning.replay import replayed_case
from AtlasReplayLib.learning.training_run import Run
from AtlasReplayLib.names import FINETUNING_STEPS
from AtlasReplayLib.progress import Progress, silent
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.segmentation.matching import views_of
from AtlasReplayLib.segmentation.model import Model
from AtlasReplayLib.segmentation.model_file import ModelContents, ModelPath, read_model

_HELD_BACK_SHARE = 0.2
_MOST_HELD_BACK = 20
_MOST_MEMBERS = 30
_LEARNING_RATE = 0.003
_REPLAY_SHARE = 0.3
_NEW_WEIGHT_SHARE = 0.5


def finetune(
    cohort: str | Path,
    output: str | Path,
    *,
    model: ModelPath = None,
    name: str | None = None,
    coil: str | None = None,
    labels: str | None = None,
    public_data: bool = False,
    steps: int = FINETUNING_STEPS,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> FinetuningReport:
    """Write a fine-tuned copy of a model and a plot beside it. After an interruption, the same call resumes.

    Args:
        cohort: A folder or CSV list of at least six labelled scans.
        model: The parent's file. By default the shipped model.
        name: Give the cohort a prototype of this name.
        output: The new model file, which must not exist yet.
        coil: The scans' coil type, "surface" or "endorectal". By default what the cohort says of itself.
        labels: What the masks' numbers or names mean, as in "1=peripheral,2=transition".
        public_data: Store a plain average, in which the scans can be recognised. Never for your own patients.
        steps: How long to train.
        seed: Of every random choice.
        device: "auto", "cpu" or "cuda".
        progress: Called with a stage's name, the units done and the units in all. It stops the run by raising.
    """
    run = Run(Path(output), finetuning_schedule(steps, seed), device, progress)
    parent = read_model(model)
    require_fit_name(name)
    site = checked(open_cohort(cohort, coil=coil, labels=labels), parent.spec, FEWEST_MEMBERS + 1, progress)
    order = np.random.default_rng(seed).permutation(len(site.cases)).tolist()
    held_count = min(_MOST_HELD_BACK, max(1, round(_HELD_BACK_SHARE * len(order))))
    held_back, learned = [site.cases[i] for i in order[:held_count]], [site.cases[i] for i in order[held_count:]]
    members = learned[:_MOST_MEMBERS]

    plain = plain_prototype("local", "", members, parent.spec.prototype_grid)
    likeliest = max(parent.prototypes.values(), key=lambda prototype: likeness(plain, prototype))
    plain = replace(plain, coil=site.cohort.coil or _tagged_coil(site.coils) or likeliest.coil)
    learned = [replace(case, coil=case.coil or plain.coil) for case in learned]
    prototypes, own_name = grown_atlas(parent.prototypes, plain, name=name, public_data=public_data)

    networks = _learned_without_forgetting(run, parent, learned, prototypes, [site.digest, own_name, public_data])
    contents = run.calibrated(networks, prototypes, learned)
    # Earlier sites stay as trusted as they were; a harder new site may only lower a threshold as far as its floor.
    thresholds = {key: min(value, parent.thresholds.get(key, value)) for key, value in contents.thresholds.items()}
    contents = replace(contents, thresholds=thresholds)

    before, after = (Model(one, device=run.runner.device.type) for one in (parent, contents))
    loaded = (site.cohort.load(site.cohort.entries[index]) for index in order[:held_count])
    held_back_scans = ((labelled.scan.image, labelled.gland) for labelled in loaded)
    comparison = before_and_after(before, after, held_back_scans, held_count, progress)
    privacy = privacy_figures(prototypes[own_name], members, held_back)
    plot = plot_path(run.output)
    write_plot(comparison, plot)
    report = FinetuningReport(
        better=comparison.better,
        steps=steps,
        seed=seed,
        parent=parent.fingerprint,
        scans={own_name: len(learned)},
        new_prototype=own_name not in parent.prototypes,
        public_data=public_data,
        held_back=dice_change(*comparison.held_back),
        replayed={name: dice_change(pair) for name, pair in comparison.replayed.items()},
        privacy_auc=privacy,
        coil=plain.coil,
        plot=str(plot),
        notes=list(run.runner.notes),
    )
    run.finish(contents, parent.history, report)
    return report


def finetuning_schedule(steps: int, seed: int) -> Schedule:
    return Schedule(steps, seed, _LEARNING_RATE, frozen_norms_from=0)


def _learned_without_forgetting(
    run: Run, parent: ModelContents, cases: list[Case], prototypes: dict[str, Prototype], job: list[object]
) -> Networks:
    """Train on the cases and on replayed prototypes, then go only part of the way from the parent's weights."""
    replayed = [replayed_case(prototype, parent.spec) for prototype in parent.prototypes.values()]
    objective = AtlasObjective.of(
        [(cases, 1 - _REPLAY_SHARE), (replayed, _REPLAY_SHARE)], views_of(prototypes.values(), parent.spec)
    )
    start = Networks.with_weights(parent.spec, parent.weights)
    networks = run.trained(start, objective, [parent.fingerprint, *job])
    for new, old in zip(networks.parameters(), start.parameters(), strict=True):
        new.data.lerp_(old.data, 1 - _NEW_WEIGHT_SHARE)
    return networks


def _tagged_coil(coils: list[str]) -> str | None:
    return Counter(coils).most_common(1)[0][0] if coils else None
