"""Fine-tuning a model on a local cohort, without its earlier scans and without keeping the new ones."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from AtlasReplayLib.atlas.privacy import FEWEST_MEMBERS
from AtlasReplayLib.errors import AtlasReplayError, Option
from AtlasReplayLib.files import name_suffixes, require_writable, write_file
from AtlasReplayLib.learning.adaptation import Adaptation, weight_schedule
from AtlasReplayLib.learning.cohort.checking import CheckedCohort, checked
from AtlasReplayLib.learning.cohort.layouts import open_cohort
from AtlasReplayLib.learning.cohort_prototypes import likeness, plain_prototype, protocol_of
from AtlasReplayLib.learning.comparison import Comparison, compared
from AtlasReplayLib.learning.figures import dice_plot
from AtlasReplayLib.learning.growth import grown_atlas, require_fit_name
from AtlasReplayLib.learning.history import FinetuningReport, fallen, has_learned
from AtlasReplayLib.learning.page import encode_page
from AtlasReplayLib.learning.training_run import Run
from AtlasReplayLib.learning.trial import screened
from AtlasReplayLib.names import FINETUNING_STEPS
from AtlasReplayLib.progress import Progress, silent
from AtlasReplayLib.segmentation.model import Model
from AtlasReplayLib.segmentation.model_file import ModelContents, ModelPath, read_model

_MOST_MEMBERS = 30
_KNOWN_COHORT = (
    "The parent has already learned from these very scans. They flatter it, and it may give them away whatever this "
    "run hides. Fine-tune on other scans, or from an earlier model."
)


def finetune(
    cohort: str | Path,
    output: str | Path,
    *,
    model: ModelPath = None,
    name: str | None = None,
    page: str | Path | None = None,
    coil: str | None = None,
    labels: str | None = None,
    public_data: bool = False,
    steps: int = FINETUNING_STEPS,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> FinetuningReport:
    """Write a fine-tuned copy of a model, a plot and a page. After an interruption, the same call resumes.

    Args:
        cohort: A folder or CSV list of at least six labelled scans.
        model: The parent's file. By default the shipped model.
        name: Give the cohort a prototype of this name.
        output: The new model file, which must not exist yet.
        page: A new file for the report's page, which shows scans. By default it is named after the model.
        coil: The scans' coil type, "surface" or "endorectal". By default what the cohort says of itself.
        labels: What the masks' numbers or names mean, as in "1=peripheral,2=transition".
        public_data: Learn every weight and store a plain average. Both give the scans away. Never for your patients.
        steps: How long to train.
        seed: Of every random choice.
        device: "auto", "cpu" or "cuda".
        progress: Called with a stage's name, the units done and the units in all. It stops the run by raising.
    """
    schedule, run = weight_schedule(steps, seed), Run(Path(output), device, progress)
    plot, page = _beside(run.output, ".png"), Path(page or _beside(run.output, "-with-scans.html"))
    _require_new_page(page, run.output)
    parent = read_model(model)
    require_fit_name(name)
    site = checked(open_cohort(cohort, coil=coil, labels=labels), parent.spec, FEWEST_MEMBERS + 1, progress)
    before = Model(parent, device=run.runner.device.type)
    trials, disagreements = screened(before, site, progress)

    adaptation = _planned(parent, site, name, public_data)
    adaptation = adaptation.learned(run, schedule, [parent.fingerprint, site.digest, adaptation.name, public_data])
    child = run.calibrated(adaptation.child(adaptation.lessons_without(None)), adaptation.cases)
    # Earlier sites stay as trusted as they were; a harder new site may only lower a threshold as far as its floor.
    thresholds = {key: min(value, parent.thresholds.get(key, value)) for key, value in child.thresholds.items()}

    comparison = compared(adaptation, site, before, trials, run.runner.device.type, progress)
    low, high = comparison.gain.interval or (0, 0)
    is_known = has_learned(parent.history, site.mark)
    gain = "not shown" if is_known else comparison.gain.verdict
    report = FinetuningReport(
        better=gain == "better" and not fallen(comparison.earlier),
        gain=gain,
        steps=steps,
        seed=seed,
        parent=parent.fingerprint,
        scans={adaptation.name: len(site.cases)},
        marks=[site.mark],
        new_prototype=adaptation.name not in parent.prototypes,
        public_data=public_data,
        held_back=comparison.held_back,
        interval=(round(low, 4), round(high, 4)),
        earlier=comparison.earlier,
        membership=comparison.membership,
        coil=child.prototypes[adaptation.name].coil,
        plot=str(plot),
        page=str(page),
        notes=[*[_KNOWN_COHORT] * is_known, *disagreements, *run.runner.notes],
    )
    write_file(plot, picture := _plot(comparison))
    write_file(page, encode_page(report, comparison, site.cohort, picture))
    run.finish(replace(child, thresholds=thresholds), parent.history, report)
    return report


def _planned(parent: ModelContents, site: CheckedCohort, name: str | None, public_data: bool) -> Adaptation:
    plain = plain_prototype("local", "", site.cases[:_MOST_MEMBERS], parent.spec.prototype_grid)
    likeliest = max(parent.prototypes.values(), key=lambda prototype: likeness(plain, prototype))
    coil = site.cohort.coil or (Counter(site.coils).most_common(1)[0][0] if site.coils else likeliest.coil)
    plain = replace(plain, coil=coil, protocol=protocol_of(site.cases))
    cases = [replace(case, coil=case.coil or coil) for case in site.cases]
    prototypes, own_name = grown_atlas(parent.prototypes, plain, name=name, public_data=public_data)
    return Adaptation(parent, prototypes, own_name, cases, public_data)


def _plot(comparison: Comparison) -> bytes:
    """Cases are numbered, never named, since the plot lies beside the model."""
    rows = {f"Case {number}": (one.before.dice, one.unseen.dice) for number, one in enumerate(comparison.cases, 1)}
    rows |= {f"{name} (synthetic)": (pair.before, pair.after) for name, pair in comparison.earlier.items()}
    return dice_plot(rows)


def _beside(model: Path, ending: str) -> Path:
    names = (f"{model.stem}-report{suffix}{ending}" for suffix in name_suffixes())
    return next(path for name in names if not (path := model.with_name(name)).exists())


def _require_new_page(page: Path, model: Path) -> None:
    require_writable(page)
    if page.exists() or page.resolve() == model.resolve():
        raise AtlasReplayError(f"{page} is taken. Give a new file with ", Option("page"), ".")
