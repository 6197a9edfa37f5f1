"""Telling from a file's name which case it belongs to, and whether it is that case's T2 scan or its gland's mask."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from AtlasReplayLib.imaging.dicom.protocol import could_name_t2
from AtlasReplayLib.imaging.formats import IMAGE_ENDINGS, ending_of
from AtlasReplayLib.masks.meanings import LESION_WORDS

ENDINGS = (*IMAGE_ENDINGS, ".dcm")


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")


_MASK = _word(r"masks?|labels?|labelmaps?|segs?|segmentations?|gt|gland|zones|anatomy|annotations?|rtstructs?")
_PERHAPS_MASK = _word(r"prostate|whole|wg|rois?|contours?|truth")
_T2 = _word(r"t2w?(?!\d)")
_SCAN = _word(r"(?:images?|img|scans?|mri?|dicoms?|dcm|nifti|tse|fse|tra|ax|axial)(?!\d)")
_OTHER_SEQUENCE = _word(r"(?:adc|dwi(?:[ _-]b\d+)?|hbv|bval|dce|ktrans|t1w?|sag|sagittal|cor|coronal)(?!\d)")
_OTHER_STRUCTURE = _word(rf"{LESION_WORDS}|bladder|rectum|urethra|sv|seminal|vesicles?|nvb")
_ZONES = (_word(r"pz|peripheral"), _word(r"tz|cz|cg|transition|central"))
_READER = _word(r"(?:reader|rater|observer)[ _-]?\d*")
_ROLES = (_READER, _OTHER_SEQUENCE, _MASK, _PERHAPS_MASK, _T2, _SCAN, _OTHER_STRUCTURE, *_ZONES)

Key = tuple[str, ...]
"""What is left of a relative path without the words that give a file's role."""


@dataclass(frozen=True)
class CohortFile:
    path: Path
    folders: tuple[str, ...]
    """From the cohort's folder down."""
    is_dicom_mask: bool = False

    @cached_property
    def words(self) -> str:
        """Its own name, and those of folders such as masks or adc that give only a role."""
        roles = [name for name in self.folders if not key_of([name])]
        return _spaced("/".join([*roles, stem_of(self.path)]))

    @cached_property
    def is_mask(self) -> bool:
        return self.is_dicom_mask or any(_MASK.search(name) for name in (*map(_spaced, self.folders), self.words))

    @cached_property
    def key(self) -> Key:
        return key_of([*self.folders, stem_of(self.path)])

    @property
    def numbers(self) -> set[int]:
        """Those in its name that may tell one case from another. A DICOM object is often named after its UID."""
        own, above = (re.findall(r"(?<![v\d])\d+", " ".join(key)) for key in (self.key, key_of(self.folders)))
        return set() if self.is_dicom_mask else {*map(int, own)} - {*map(int, above)}


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(ending_of(path, ENDINGS) or "")]


def key_of(names: Iterable[str]) -> Key:
    """Return what tells the case.

    >>> key_of(["labels", "Site A", "Case01_WholeGland_reader2"])
    ('site_a', 'case01')
    """
    parts = []
    for name in names:
        bare = _spaced(name, "\0")  # taken out again below, so that CaseA stays equal to casea
        for role in _ROLES:
            bare = role.sub("", bare)
        parts.append(re.sub(r"[\W_]+", "_", bare.replace("\0", "")).strip("_"))
    return tuple(filter(None, parts))


def scans_and_masks(files: Sequence[CohortFile]) -> tuple[list[CohortFile], list[CohortFile]]:
    """Return the files that could be a T2 scan, and those that could be a gland's mask."""
    files = [file for file in files if not _OTHER_SEQUENCE.search(file.words)]
    # A word that a scan bears too, as in cancer_01, names the case.
    if len(files) < 2 or not all(map(_names_another_structure, files)) or all(file.is_mask for file in files):
        files = [file for file in files if not _names_another_structure(file)]
    masks = [file for file in files if file.is_mask]
    perhaps = [file for file in files if _PERHAPS_MASK.search(file.words) or _ZONES[0].search(file.words)]
    if not masks and len(perhaps) < len(files):
        masks = perhaps
    elif not masks:  # prostate.nii.gz, alone beside a DICOM series or beside prostate_t2.nii.gz
        masks = [file for file in perhaps if not file.key[len(key_of(file.folders)) :] and not _T2.search(file.words)]
    return [file for file in files if file not in masks], masks


def named_as_t2(scans: list[CohortFile]) -> list[CohortFile]:
    """Return all of them where no name tells."""
    scans = preferring(scans, lambda scan: _T2.search(scan.words))
    return preferring(scans, lambda scan: could_name_t2(stem_of(scan.path)))


def preferring(files: list[CohortFile], is_better: Callable[[CohortFile], object]) -> list[CohortFile]:
    return list(filter(is_better, files)) or files


def _names_another_structure(file: CohortFile) -> bool:
    return bool(_OTHER_STRUCTURE.search(file.words)) or sum(bool(zone.search(file.words)) for zone in _ZONES) == 1


def _spaced(name: str, space: str = "_") -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", space, name).lower()
