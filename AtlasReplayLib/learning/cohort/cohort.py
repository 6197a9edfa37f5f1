"""A cohort: labelled scans of one site, read one at a time."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError, ChoiceError
from AtlasReplayLib.imaging.reading import open_scan
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.mask_files import read_mask
from AtlasReplayLib.masks.segments import Segmentation

MOST_CASES = 1000


@dataclass(frozen=True)
class Entry:
    """The files that seem to make up one case: one scan and one mask, if all is well."""

    name: str
    scans: tuple[Path, ...]
    masks: tuple[Path, ...]
    series: str | None = None
    channel: int | None = None
    passed_over: tuple[Path, ...] = ()
    """Its files whose names speak of another sequence or structure."""
    why_no_scan: str = ""
    meanings: dict[str, str] = field(default_factory=dict, compare=False)
    """Of its own mask's labels. The cohort's take precedence."""

    @property
    def problems(self) -> list[str]:
        """What is wrong with it before any file is read."""
        problems = []
        for kind, paths in (("scan", self.scans), ("mask", self.masks)):
            if len(paths) > 1:
                listed = ", ".join(map(str, paths))
                problems.append(f"{self.name} has {len(paths)} {kind}s: {listed}. Keep one, or name it in a CSV list.")
            elif not paths:
                problems.append(f"{self.name} has no {kind}. {self._remedy(kind)}")
        return problems

    def _remedy(self, missing: str) -> str:
        if missing == "scan" and self.why_no_scan:
            return self.why_no_scan
        if self.passed_over:
            names = ", ".join(path.name for path in self.passed_over)
            return f"Passed over as other sequences or structures: {names}. Add it, or name it in a CSV list."
        if missing == "mask" and len(self.scans) > 1:
            return 'Put "mask" in its file\'s name, or name it in a CSV list.'
        return "Add it, or leave the case out."


@dataclass(frozen=True)
class LabelledScan:
    name: str
    scan: Scan
    truth: Segmentation

    @property
    def gland(self) -> sitk.Image:
        return self.truth.geometry.image(self.truth.voxels([self.truth.gland]))


@dataclass(frozen=True)
class Cohort:
    path: Path
    entries: tuple[Entry, ...]
    title: str | None = None
    """The name in the data set's own description. Unlike a folder's name, it may go into a model."""
    coil: str | None = None
    meanings: dict[str, str] = field(default_factory=dict)
    channel: int | None = None
    split: str = "all"

    @property
    def name(self) -> str:
        return self.title or self.path.resolve().stem

    def load(self, entry: Entry) -> LabelledScan:
        if entry.problems:
            raise AtlasReplayError(" ".join(entry.problems))
        channel = self.channel if entry.channel is None else entry.channel
        try:
            scan = open_scan(entry.scans[0], series=entry.series, channel=channel)
        except ChoiceError as error:
            choices = "; ".join(f"{value} ({about})" if about else str(value) for value, about in error.choices.items())
            raise AtlasReplayError(
                f"{entry.name}: {error.problem} Choose in the {error.option} column of a CSV list, from {choices}."
            ) from error
        try:
            return LabelledScan(entry.name, scan, read_mask(entry.masks[0], scan, entry.meanings | self.meanings))
        except AtlasReplayError as error:
            raise AtlasReplayError(f"{entry.name}: ", error) from error


def cohort_mark(checksums: Iterable[str]) -> str:
    """Return 16 bits by which a whole cohort is known again, from its scans' checksums. They tell of no one scan."""
    return hashlib.sha256(" ".join(sorted(checksums)).encode()).hexdigest()[:4]


def require_within_case_limit(path: Path, case_count: int) -> None:
    if case_count > MOST_CASES:
        raise AtlasReplayError(f"{path} has {case_count} cases, over the limit of {MOST_CASES}. Split it.")
