"""What a training run reports and leaves in its model's history, also in plain words. The panel uses it too."""

from dataclasses import dataclass
from typing import Any

from AtlasReplayLib import __version__
from AtlasReplayLib.reports import Report

_NOT_STORED = ("notes", "coil", "plot")  # a path or a device's error must not reach a model


@dataclass(frozen=True, kw_only=True)
class TrainingReport(Report):
    kind: str = "train"
    scans: dict[str, int]
    """How many were learned from, by prototype."""
    public_data: bool
    steps: int
    seed: int
    release: str = __version__
    notes: list[str]
    """Such as why CUDA was not used."""

    def history_entry(self) -> dict[str, Any]:
        return {name: value for name, value in self.items() if name not in _NOT_STORED}


@dataclass(frozen=True)
class DiceChange(Report):
    before: float
    after: float
    count: int = 1


@dataclass(frozen=True, kw_only=True)
class FinetuningReport(TrainingReport):
    kind: str = "finetune"
    better: bool
    """Whether to use the new model."""
    parent: str
    """Its fingerprint."""
    held_back: DiceChange
    replayed: dict[str, DiceChange]
    """On a synthetic scan of each earlier prototype."""
    new_prototype: bool
    privacy_auc: dict[str, float]
    coil: str
    plot: str
    """The file of the plot."""


def history_line(entry: dict[str, Any]) -> str:
    scans = ", ".join(f"{name} ({count} scans)" for name, count in entry["scans"].items())
    if entry["kind"] == "train":
        return f"Trained for {entry['steps']} steps on {scans}."
    change = _change(entry["held_back"])
    return f"Fine-tuned from model {entry['parent'][:12]} for {entry['steps']} steps on {scans}; Dice {change}."


def report_lines(report: dict[str, Any]) -> list[str]:
    (name,) = report["scans"]
    privacy = ", ".join(f"{trait.replace('_', ' ')} {auc:.2f}" for trait, auc in report["privacy_auc"].items())
    return [
        "The new model is better." if report["better"] else "The new model is not better. Keep using its parent.",
        f"Dice on {report['held_back']['count']} held-back case(s): {_change(report['held_back'])}.",
        *(f"Dice on a synthetic replay of {other}: {_change(pair)}." for other, pair in report["replayed"].items()),
        f"{'Added' if report['new_prototype'] else 'Refined'} the prototype {name} ({report['coil']} coil).",
        f"Telling its members from held-back cases (AUC; 0.5 is chance, and few cases make it noisy): {privacy}.",
        *report["notes"],
    ]


def _change(pair: dict[str, float]) -> str:
    return f"{pair['before']:.3f} before, {pair['after']:.3f} after"
