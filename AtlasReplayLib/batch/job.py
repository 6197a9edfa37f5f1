"""What a batch is asked to do for one scan, and what came of it."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from AtlasReplayLib.imaging.dicom.series import Series


@dataclass(frozen=True)
class Options:
    """How to read and segment. A list's own coil, series and channel cells take precedence."""

    coil: str | None = None
    prototype: str | None = None
    zones: bool = False
    series: str | None = None
    channel: int | None = None
    ending: str = ".nii.gz"


@dataclass(frozen=True)
class Job:
    label: str
    """The scan as the user knows it: its path within the input folder, or as the list spells it."""
    name: str
    """The relative path of its outputs, without an ending."""
    path: Path
    options: Options
    psa: float | None = None
    study: "tuple[Series, ...]" = ()
    """The series to choose from, where they were already found."""
    problem: str = ""
    """Why it cannot run, where that is known from the start."""
    root: Path | None = None
    """The folder under which it was found. None where the user named it."""


@dataclass(frozen=True)
class PassedOver:
    """An input that is no scan to segment."""

    input: str
    reason: str


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    passed_over: list[PassedOver]
    notes: list[str]


@dataclass(frozen=True)
class Row:
    """One line of results.csv."""

    scan: str
    verdict: Literal["ok", "review", "failed"]
    reasons: tuple[str, ...]
    notes: tuple[str, ...] = ()
    mask: str = ""
    """Relative to the output folder, as is `picture`. Both are empty for a failed scan."""
    picture: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    """Measurements, the model and what identifies the study, by their column names."""
    reused: bool = False
    """An earlier run made it."""
    automatic_mask: str = ""
    """Where `mask` is a person's corrected copy of it."""
    failure: str = ""
    """Why this run could not redo it, so that the earlier result stands."""

    @property
    def has_failed(self) -> bool:
        return self.verdict == "failed" or bool(self.failure)

    @property
    def recorded_mask(self) -> str:
        return self.automatic_mask or self.mask

    @property
    def slices_picture(self) -> str:
        return self.picture.removesuffix(".jpg") + ".slices.jpg"

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Row":
        return replace(cls(**stored), reasons=tuple(stored["reasons"]), notes=tuple(stored["notes"]))


class BatchReport(list[Row]):
    """A row for each scan of a batch's input. `passed_over` holds its other inputs, and `notes` remarks on a list."""

    def __init__(self, rows: list[Row], passed_over: list[PassedOver], notes: list[str]) -> None:
        super().__init__(rows)
        self.passed_over, self.notes = passed_over, notes

    def counts(self) -> dict[str, int]:
        verdicts = Counter("failed" if row.has_failed else row.verdict for row in self)
        return {verdict: verdicts[verdict] for verdict in ("ok", "review", "failed")}

    def remarks(self) -> list[str]:
        """Return the notes, and a sentence that counts what was passed over."""
        reasons = Counter(each.reason for each in self.passed_over)
        counted = "; ".join(f"{reason} ({count})" for reason, count in reasons.most_common())
        return [*self.notes, *([f"Passed over, and listed in passed-over.csv: {counted}."] if reasons else [])]
