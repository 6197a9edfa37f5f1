"""The plot of Dice before and after fine-tuning."""

import io
from collections.abc import Mapping

from matplotlib.figure import Figure

_MOST_LABELS = 60


def dice_plot(rows: Mapping[str, tuple[float, float]]) -> bytes:
    before, after = zip(*rows.values(), strict=True)
    places, step = range(len(rows)), 1 + len(rows) // _MOST_LABELS
    figure = Figure(figsize=(7, 1.4 + 0.26 * len(rows) / step), layout="constrained")
    axes = figure.add_subplot(xlabel="Dice", ylim=(len(rows) - 0.5, -0.5))
    axes.hlines(places, before, after, color="0.75", zorder=1)
    axes.scatter(before, places, s=70, facecolor="white", edgecolor="0.3", label="Before fine-tuning")
    axes.scatter(after, places, s=30, color="#0072b2", label="After")
    axes.set_yticks(places[::step], list(rows)[::step], parse_math=False)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return as_png(figure)


def as_png(figure: Figure) -> bytes:
    figure.savefig(encoded := io.BytesIO(), format="png", dpi=110)
    return encoded.getvalue()
