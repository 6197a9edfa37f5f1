"""Sorting files into DICOM series."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pydicom
from pydicom.filereader import read_partial

from AtlasReplayLib.imaging.dicom.tags import SIGNS_OF_DAMAGE, quiet_pydicom, text
from AtlasReplayLib.imaging.formats import looks_like_dicom

_COLUMNS_TAG = 0x00280011
_DERIVED_OBJECTS = ("SEG", "RTSTRUCT", "RTDOSE", "RTPLAN", "SR", "PR", "KO", "REG", "DOC", "RWV", "FID")
_DICOMDIR_CLASS = "1.2.840.10008.1.3.10"


@dataclass(frozen=True)
class Series:
    study: str
    """Equal for the series of one examination of one patient."""
    uid: str
    number: str
    description: str
    files: tuple[Path, ...]

    @property
    def folder(self) -> Path:
        return Path(os.path.commonpath([file.parent for file in self.files]))

    def __str__(self) -> str:
        return f"Series {self.number} in {self.folder}" if self.number else f"The series in {self.folder}"


@quiet_pydicom()
def sort_into_series(paths: Iterable[Path]) -> tuple[list[Series], list[Path]]:
    """Return the image series among `paths`, and the DICOM files too damaged to place. Other files are passed over."""
    files_of: dict[tuple[str, str, str], list[Path]] = defaultdict(list)
    captions: dict[tuple[str, str, str], tuple[str, str]] = {}
    damaged = []
    for path in paths:
        try:
            header = _start_of_image_header(path)
            if header is not None:
                caption = (text(header, "SeriesNumber"), text(header, "SeriesDescription"))
                key = _series_key(header, path, caption)
                files_of[key].append(path)
                captions.setdefault(key, caption)
        except (OSError, *SIGNS_OF_DAMAGE):
            damaged.append(path)
    return [Series(key[0], key[1], *captions[key], tuple(files)) for key, files in files_of.items()], damaged


def _start_of_image_header(path: Path) -> pydicom.Dataset | None:
    if not looks_like_dicom(path):
        if path.suffix.lower() == ".dcm":
            raise ValueError("not DICOM")
        return None
    with path.open("rb") as file:
        header = read_partial(file, stop_when=lambda tag, _vr, _length: tag > _COLUMNS_TAG, force=True)
    modality = text(header, "Modality")
    if modality in _DERIVED_OBJECTS or text(header.file_meta, "MediaStorageSOPClassUID") == _DICOMDIR_CLASS:
        return None
    if not (header.get("Rows") and header.get("Columns")):
        raise ValueError("no image")
    return header


def _series_key(header: pydicom.Dataset, path: Path, caption: tuple[str, str]) -> tuple[str, str, str]:
    """Where an anonymiser emptied the UIDs, the folder and the caption keep series apart."""
    study = f"{text(header, 'PatientID')} {text(header, 'StudyInstanceUID') or path.parent}"
    uid = text(header, "SeriesInstanceUID")
    return study, uid, "" if uid else f"{path.parent} {caption}"
