"""Sorting files into DICOM series."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import pydicom

from AtlasReplayLib.imaging.dicom.objects import start_of_header, why_no_scan
from AtlasReplayLib.imaging.dicom.pixels import have_same_pixels
from AtlasReplayLib.imaging.dicom.tags import SIGNS_OF_DAMAGE, frame_count, quiet_pydicom, text
from AtlasReplayLib.imaging.formats import DICOM_FILE_ENDINGS, ending_of, looks_like_dicom

NO_SCAN = "not a scan"
EMPTY = "an empty file"
DAMAGED = "a damaged DICOM file"
_FEWEST_SLICES = 3


@dataclass(frozen=True)
class Examination:
    """What matches a scan to its study in a hospital's records. It is patient data."""

    patient_id: str
    accession_number: str
    study_date: str
    study_uid: str


@dataclass(frozen=True)
class Series:
    study: str
    """Equal for the series of one examination of one patient."""
    uid: str
    number: str
    description: str
    examination: Examination = field(repr=False)
    files: tuple[Path, ...] = ()
    lost_slices: tuple[str, ...] = ()
    """The names of files beside it that are named like its slices, and cannot be read."""

    @property
    def folder(self) -> Path:
        return Path(os.path.commonpath({file.parent for file in self.files}))

    def moved(self, old_root: Path, new_root: Path) -> "Series":
        return replace(self, files=tuple(new_root / file.relative_to(old_root) for file in self.files))

    def __str__(self) -> str:
        return f"Series {self.number} in {self.folder}" if self.number else f"The series in {self.folder}"


@dataclass(frozen=True)
class SortedFiles:
    series: list[Series]
    others: dict[Path, str]
    """What each file is that belongs to no series."""


@dataclass(frozen=True, slots=True)
class _Image:
    path: Path
    series: Series
    is_one_slice: bool
    marks: tuple[int, int]
    """Hashes of its UID and of its place. Two images of one series that share either claim to be one."""


@quiet_pydicom()
def sort_into_series(paths: Iterable[Path]) -> SortedFiles:
    images, others = [], {}
    known: dict[Series, Series] = {}  # one object for all slices, since an archive has millions
    for path in paths:
        try:
            if not looks_like_dicom(path):
                is_empty = path.stat().st_size == 0
                others[path] = DAMAGED if ending_of(path, DICOM_FILE_ENDINGS) else EMPTY if is_empty else NO_SCAN
            elif reason := why_no_scan(header := start_of_header(path), path):
                others[path] = reason
            else:
                series = _series_named_in(header, path)
                images.append(_Image(path, known.setdefault(series, series), frame_count(header) == 1, _marks(header)))
        except (OSError, *SIGNS_OF_DAMAGE):
            others[path] = DAMAGED
    unreadable = _grouped((path for path in others if others[path] in (NO_SCAN, EMPTY, DAMAGED)), lambda p: p.parent)
    groups = (part for group in _rejoined(_grouped(images, _series_key).values()) for part in _told_apart(group))
    return SortedFiles([_series_of(group, unreadable) for group in groups], others)


def _series_named_in(header: pydicom.Dataset, path: Path) -> Series:
    keywords = ("PatientID", "AccessionNumber", "StudyDate", "StudyInstanceUID")
    examination = Examination(*(text(header, keyword) for keyword in keywords))
    caption = [text(header, keyword) for keyword in ("SeriesInstanceUID", "SeriesNumber", "SeriesDescription")]
    study = f"{examination.patient_id} {examination.study_uid or path.parent}"
    return Series(study, caption[0], caption[1], caption[2], examination)


def _marks(header: pydicom.Dataset) -> tuple[int, int]:
    # The stored bytes serve as well as the values, and take no time to parse.
    keywords = ("InstanceNumber", "SOPInstanceUID", "ImagePositionPatient", "EchoTime")
    number, uid, *place = (str(getattr(header.get_item(keyword), "value", "")) for keyword in keywords)
    return hash((number, uid)), hash((number, *place))


def _series_key(image: _Image) -> Hashable:
    """Where an anonymiser emptied the UIDs, the folder and the caption keep series apart."""
    return image.series.study, image.series.uid or _caption_key(image)


def _caption_key(image: _Image) -> Hashable:
    series = image.series
    return image.path.parent, series.examination.patient_id, series.number, series.description


def _rejoined(groups: Iterable[list[_Image]]) -> Iterator[list[_Image]]:
    """Put a series together again to whose every slice an anonymiser gave UIDs of its own."""
    lone = []
    for group in groups:
        if len(group) == 1 and group[0].is_one_slice:
            lone += group
        else:
            yield group
    for alike in _grouped(lone, _caption_key).values():
        first = alike[0].series
        if len(alike) < _FEWEST_SLICES:
            yield from ([image] for image in alike)
        elif all(image.series.study == first.study for image in alike):
            yield alike
        else:
            study = f"{first.examination.patient_id} {first.examination.study_date}"
            yield [replace(image, series=replace(first, study=study)) for image in alike]


def _told_apart(group: list[_Image]) -> Iterable[list[_Image]]:
    """Take folders for series of their own where they hold other pixels under the same headers."""
    folders = _grouped(group, lambda image: image.path.parent).values()
    if len(folders) > 1 and all(len(images) > 1 or not images[0].is_one_slice for images in folders):
        first_with: dict[int, Path] = {}
        for image in group:
            twins = {first_with.setdefault(mark, image.path) for mark in image.marks}
            if any(twin.parent != image.path.parent and not have_same_pixels(twin, image.path) for twin in twins):
                return folders
    return [group]


def _series_of(group: list[_Image], unreadable: dict[Hashable, list[Path]]) -> Series:
    files = tuple(image.path for image in group)
    beside = [path for folder in {file.parent for file in files} for path in unreadable.get(folder, ())]
    styles = set(map(_naming_style, files)) if beside else set()
    lost_slices = sorted(path.name for path in beside if _naming_style(path) in styles)
    return replace(group[0].series, files=files, lost_slices=tuple(lost_slices))


def _naming_style(path: Path) -> str:
    """IM0001 and IM0002 share one, as do 3F2A and 3F2B, and all files that end in .dcm."""
    return ending_of(path, DICOM_FILE_ENDINGS) or re.sub(r"[\da-f]*\d[\da-f]*", "#", path.name.lower())


def _grouped[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Hashable, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
