"""A study's pictures."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
import SimpleITK as sitk
from matplotlib.figure import Figure

from AtlasReplayLib.files import write_file
from AtlasReplayLib.learning.cohort.cohort import LabelledScan
from AtlasReplayLib.learning.figures import as_png
from AtlasReplayLib.study.transfer import Scores

_HALF_VIEW_MM = 45


@contextmanager
def figure_for(path: Path, inches: tuple[float, float]) -> Iterator[Figure]:
    with matplotlib.rc_context({"text.parse_math": False}):  # a site's name stays text
        figure = Figure(figsize=inches, layout="constrained")
        yield figure
        write_file(path, as_png(figure))


def radar(dice: Mapping[str, np.ndarray], sites: Sequence[str], path: Path) -> None:
    """One panel for each method, with its final Dice on each site."""
    columns = min(5, len(dice))
    rows = -(-len(dice) // columns)
    angles = np.linspace(0, 2 * np.pi, len(sites) + 1) + np.pi / 4
    centre = max(0.0, np.floor(10 * min(map(np.min, dice.values())) - 0.5) / 10)
    with figure_for(path, (max(5, 2.6 * columns), 2.9 * rows + 0.4)) as figure:
        figure.suptitle(f"Final Dice, from {centre:g} at the centre to 1 at the rim", fontsize=10)
        for place, (name, values) in enumerate(dice.items(), 1):
            axes = figure.add_subplot(rows, columns, place, polar=True)
            axes.fill(angles, [*values, values[0]], facecolor="#0072b244", edgecolor="#0072b2")
            labels = [f"{site}\n{value:.3f}" for site, value in zip(sites, values, strict=True)]
            axes.set_xticks(angles[:-1] % (2 * np.pi), labels, fontsize=8)
            axes.tick_params(axis="x", pad=7)
            axes.set(ylim=(centre, 1), yticks=np.linspace(centre, 1, 4)[1:], yticklabels=[])
            axes.set_title(f"{name}: {values.mean():.3f}", fontsize=10)


def dots_by_site(panels: Mapping[str, Mapping[str, Scores]], sites: Sequence[str], legend: str, path: Path) -> None:
    """A dot for each test scan and a bar for each mean. Every panel has the same series."""
    with figure_for(path, (4 + 2.8 * len(panels), 3.8)) as figure:
        (row,) = figure.subplots(1, len(panels), sharey=True, squeeze=False)
        for axes, (title, series) in zip(row, panels.items(), strict=True):
            for index, (name, scores) in enumerate(series.items()):
                places = np.arange(len(sites)) + 0.7 * ((index + 0.5) / len(series) - 0.5)
                spread = np.repeat(places, list(map(len, scores)))
                axes.scatter(spread, np.concatenate(scores), 10, color=f"C{index}", label=name)
                axes.scatter(places, list(map(np.mean, scores)), 120, color=f"C{index}", marker="_")
            axes.set(title=title, xlabel="tested on", axisbelow=True)
            axes.set_xticks(range(len(sites)), sites)
            axes.grid(axis="y", color="0.9")
        row[0].set_ylabel("Dice")
        figure.legend(*row[0].get_legend_handles_labels(), title=legend, loc="outside right center", frameon=False)


def masks_over_time(
    labelled: LabelledScan, masks: Mapping[str, Sequence[sitk.Image]], stages: Sequence[str], path: Path
) -> None:
    """One scan's widest slice, with each method's mask after each stage."""
    scan, truth = _axial(labelled.scan.image), _axial(labelled.gland) > 0
    level = int(truth.sum(axis=(1, 2)).argmax())
    reach = _HALF_VIEW_MM / np.array(sitk.DICOMOrient(labelled.scan.image, "LPS").GetSpacing()[1::-1])
    (top, left), (bottom, right) = (np.argwhere(truth[level]).mean(axis=0) + side * reach for side in (-1, 1))
    with figure_for(path, (max(5, 1.6 * len(masks)), 1.6 * len(stages) + 0.7)) as figure:
        figure.suptitle("Reference in green, method in orange", fontsize=10)
        panels = figure.subplots(len(stages), len(masks), squeeze=False)
        for column, (name, over_time) in zip(panels.T, masks.items(), strict=True):
            column[0].set_title(name, fontsize=9)
            for axes, mask in zip(column, over_time, strict=True):
                axes.imshow(scan[level], cmap="gray", vmax=np.percentile(scan[level], 99))
                for outlined, colour in ((truth, "#00c080"), (_axial(mask) > 0, "#ff9900")):
                    if outlined[level].any():
                        axes.contour(outlined[level], [0.5], colors=colour, linewidths=1)
                axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[])
        for axes, stage in zip(panels[:, 0], stages, strict=True):
            axes.set_ylabel(f"After {stage}", fontsize=9)


def _axial(image: sitk.Image) -> np.ndarray:
    return sitk.GetArrayFromImage(sitk.DICOMOrient(image, "LPS"))
