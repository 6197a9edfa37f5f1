"""What a fine-tuning run reports: Dice before and after, a plot of it, and the privacy check."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import mean

import SimpleITK as sitk
from matplotlib.figure import Figure

from AtlasReplayLib.atlas.privacy import membership_auc
from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.atlas.synthetic import synthetic_scan
from AtlasReplayLib.files import name_suffixes, write_file
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.learning.cohort_prototypes import member
from AtlasReplayLib.learning.evaluation import gland_dice, mask_or_empty
from AtlasReplayLib.learning.history import DiceChange
from AtlasReplayLib.progress import Progress
from AtlasReplayLib.segmentation.model import Model

_LARGEST_REPLAY_LOSS = 0.02

Pair = tuple[float, float]


@dataclass(frozen=True)
class Comparison:
    """Dice of the parent and of the new model. Cases are numbered, never named."""

    held_back: list[Pair]
    replayed: dict[str, Pair]

    @property
    def better(self) -> bool:
        kept = all(new >= old - _LARGEST_REPLAY_LOSS for old, new in self.replayed.values())
        return kept and sum(new - old for old, new in self.held_back) > 0


def before_and_after(
    parent: Model, child: Model, held_back: Iterable[tuple[sitk.Image, sitk.Image]], held_count: int, progress: Progress
) -> Comparison:
    """`held_back` holds scans and their glands."""
    done = count(1)

    def both(scan: sitk.Image, gland: sitk.Image) -> Pair:
        before, after = (gland_dice(mask_or_empty(model, scan), gland) for model in (parent, child))
        progress("Comparing", next(done), held_count + len(parent.prototypes))
        return before, after

    return Comparison(
        held_back=[both(*labelled) for labelled in held_back],
        replayed={name: both(*synthetic_scan(prototype, seed=1)) for name, prototype in parent.prototypes.items()},
    )


def privacy_figures(prototype: Prototype, members: Sequence[Case], others: Sequence[Case]) -> dict[str, float]:
    inner, outer = ([member(case, prototype.grid) for case in cases] for cases in (members, others))
    figures = membership_auc(prototype, inner, outer)
    return {trait: round(auc, 2) for trait, auc in figures.items()}


def plot_path(model_path: Path) -> Path:
    """Return a name beside the model that no file has yet."""
    names = (f"{model_path.stem}-report{suffix}.png" for suffix in name_suffixes())
    return next(path for name in names if not (path := model_path.with_name(name)).exists())


def write_plot(comparison: Comparison, path: Path) -> None:
    rows = {f"Held-back case {number}": pair for number, pair in enumerate(comparison.held_back, 1)}
    rows |= {f"{name} (synthetic replay)": pair for name, pair in comparison.replayed.items()}
    before, after = zip(*rows.values(), strict=True)
    places = range(len(rows))
    figure = Figure(figsize=(7, 1.4 + 0.32 * len(rows)), layout="constrained")
    axes = figure.add_subplot(xlabel="Dice", ylim=(len(rows) - 0.5, -0.5))
    axes.hlines(places, before, after, color="0.75", zorder=1)
    axes.scatter(before, places, facecolor="white", edgecolor="0.3", label="Before fine-tuning")
    axes.scatter(after, places, color="#0072b2", label="After")
    axes.set_yticks(places, list(rows), parse_math=False)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    write_figure(figure, path)


def write_figure(figure: Figure, path: Path) -> None:
    figure.savefig(encoded := io.BytesIO(), format="png", dpi=110)
    write_file(path, encoded.getvalue())


def dice_change(*pairs: Pair) -> DiceChange:
    before, after = (round(mean(side), 4) for side in zip(*pairs, strict=True))
    return DiceChange(before, after, len(pairs))
