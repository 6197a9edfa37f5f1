"""Telling DICOM images from the other objects that scanners and archives store beside them."""

from pathlib import Path

import pydicom
from pydicom.filereader import read_partial
from pydicom.uid import UID, MediaStorageDirectoryStorage, SecondaryCaptureImageStorage

from AtlasReplayLib.imaging.dicom.tags import text

_COLUMNS_TAG = 0x00280011
_OTHER_MODALITIES = ("SEG", "RTSTRUCT", "RTDOSE", "RTPLAN", "SR", "PR", "KO", "REG", "DOC", "RWV", "FID")
NO_IMAGE = "a DICOM object that is not an image"
INDEX = "a DICOMDIR index"
SCREENSHOT = "a DICOM screenshot or document without a position"


def start_of_header(path: Path) -> pydicom.Dataset:
    """Read as far as sorting files needs, which spares the long tail of an enhanced file."""
    with path.open("rb") as file:
        return read_partial(file, stop_when=lambda tag, _vr, _length: tag > _COLUMNS_TAG, force=True)


def why_no_scan(header: pydicom.Dataset, path: Path) -> str | None:
    """Return what a sound object is if it cannot be part of a scan. Raises ValueError for an image cut short."""
    kind = UID(text(header, "SOPClassUID") or text(header.file_meta, "MediaStorageSOPClassUID"))
    if kind == MediaStorageDirectoryStorage:
        return INDEX
    is_other_standard_object = "Storage" in kind.name and "Image Storage" not in kind.name
    if is_other_standard_object or text(header, "Modality") in _OTHER_MODALITIES:
        return NO_IMAGE
    # Vendors have classes of their own, for images as for exam cards.
    is_private = kind and kind.is_private and "SeriesInstanceUID" in header
    if is_private and "PixelData" not in pydicom.dcmread(path, defer_size=256, force=True):
        return NO_IMAGE
    if not (header.get("Rows") and header.get("Columns")):
        raise ValueError("no image")
    return SCREENSHOT if kind == SecondaryCaptureImageStorage and not header.get("ImagePositionPatient") else None
