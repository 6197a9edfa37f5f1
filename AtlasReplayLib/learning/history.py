"""What a training run reports and leaves in its model's history, also in plain words. The panel uses it too."""

from dataclasses import dataclass
from typing import Any

from AtlasReplayLib import __version__
from AtlasReplayLib.reports import Report

_NOT_STORED = ("notes", "coil", "plot", "page")  # no path, case name or device's error may reach a model
NEAR_CHANCE_AUC = 0.65
LARGEST_FALL = 0.002
"""In Dice, that an earlier site may lose."""
MEMBERSHIP_TESTS = {
    "dice": "Dice, from the new model alone",
    "loss": "The network's loss, from the new model alone",
    "dice_change": "Dice, less the parent's",
    "loss_change": "The network's loss, less the parent's",
}
_EXPOSED = (
    "Every weight of this model learned from private scans, so someone who has one of them can tell that it was "
    "used. Do not pass the model on without your data protection officer's consent."
)


@dataclass(frozen=True, kw_only=True)
class TrainingReport(Report):
    kind: str = "train"
    scans: dict[str, int]
    """How many were learned from, by prototype."""
    marks: list[str]
    """Of the cohorts, by which `evaluate` knows them."""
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
    """Whether to use the new model: the gain is shown, and no earlier site has fallen."""
    gain: str
    """"better", "worse" or "not shown"."""
    parent: str
    """Its fingerprint."""
    held_back: DiceChange
    """Over all cases, each scored by a model that had not learned from it."""
    interval: tuple[float, float]
    """95%, of that change."""
    earlier: dict[str, DiceChange]
    """On synthetic scans of each earlier prototype, likewise."""
    membership: dict[str, float] | None
    """The AUC of each way to tell that a scan was in the cohort. None where the cases are too few."""
    new_prototype: bool
    coil: str
    plot: str
    """The file of the plot."""
    page: str
    """The file of the page, which shows scans."""


def history_line(entry: dict[str, Any]) -> str:
    scans = ", ".join(f"{name} ({count} scans)" for name, count in entry["scans"].items())
    steps = f"{entry['steps']} step{'s' * (entry['steps'] != 1)}"
    if entry["kind"] == "train":
        return f"Trained for {steps} on {scans}."
    change = _change(entry["held_back"])
    return f"Fine-tuned from model {entry['parent'][:12]} for {steps} on {scans}; Dice {change}."


def has_learned(history: list[dict[str, Any]], cohort_mark: str) -> bool:
    return any(cohort_mark in entry.get("marks", ()) for entry in history)


def exposure(history: list[dict[str, Any]]) -> list[str]:
    """Return a warning if a model gives its patients away, as after `train` or a fine-tuning by release 0.2.0."""
    return [_EXPOSED] * any(not entry["public_data"] and "membership" not in entry for entry in history)


def report_lines(report: dict[str, Any]) -> list[str]:
    (name,) = report["scans"]
    return [
        verdict_line(report),
        gain_line(report),
        forgetting_line(report),
        privacy_line(report),
        f"{'Added' if report['new_prototype'] else 'Refined'} the prototype {name} ({report['coil']} coil).",
        *report["notes"],
    ]


def verdict_line(report: dict[str, Any]) -> str:
    if report["better"]:
        return "The new model is better."
    return {
        "better": "The new model is better on your scans, but worse at an earlier site.",
        "worse": "The new model is worse. Keep using its parent.",
        "not shown": "A gain is not shown: these cases cannot tell the models apart. Add cases, or keep the parent.",
    }[report["gain"]]


def gain_line(report: dict[str, Any]) -> str:
    low, high = report["interval"]
    return (
        f"Dice on {report['held_back']['count']} cases, each scored without having been learned: "
        f"{_change(report['held_back'])}. The true change is likely between {low:+.3f} and {high:+.3f}."
    )


def fallen(earlier: dict[str, Any]) -> dict[str, Any]:
    return {name: pair for name, pair in earlier.items() if round(pair["before"] - pair["after"], 4) > LARGEST_FALL}


def forgetting_line(report: dict[str, Any]) -> str:
    if falls := fallen(report["earlier"]):
        listed = "; ".join(f"{name}, {_change(pair)}" for name, pair in falls.items())
        return f"Dice fell on synthetic scans of earlier sites: {listed}."
    return f"No earlier site lost more than {LARGEST_FALL} of Dice, on synthetic scans that were not learned."


def privacy_line(report: dict[str, Any]) -> str:
    if report["public_data"]:
        return "Privacy: none. The scans were given as public data, and the model gives them away."
    if not report["membership"]:
        return "Privacy: the cases are too few to measure how well the model hides them, and fewer hide worse."
    worst = max(report["membership"].values())
    meaning = "That is close to guessing" if worst <= NEAR_CHANCE_AUC else "Add cases before you pass the model on"
    return (
        "Privacy: given one scan from the cohort and one other, with their masks, the best of four tests on this model "
        f"and its parent picks the cohort's {round(100 * worst)} times in 100, where a guess gets 50. {meaning}."
    )


def _change(pair: dict[str, float]) -> str:
    return f"{pair['before']:.3f} before, {pair['after']:.3f} after"
