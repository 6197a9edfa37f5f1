"""Reading scans and masks from NIfTI, NRRD, MetaImage and DICOM."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError, cause_of
from AtlasReplayLib.imaging.doubts import geometry_doubts
from AtlasReplayLib.imaging.formats import IMAGE_ENDINGS, ending_of, files_of_image, looks_like_dicom
from AtlasReplayLib.imaging.image_files import read_image_file
from AtlasReplayLib.imaging.validation import require_usable_scan
from AtlasReplayLib.names import COIL_KEY, DOUBTS_KEY

if TYPE_CHECKING:
    from AtlasReplayLib.imaging.dicom.series import Series
    from AtlasReplayLib.imaging.dicom.stack import Stack


@dataclass(frozen=True)
class Scan:
    """An image with its source. Paths and patient data stay out of the image, so they cannot leak with it."""

    image: sitk.Image
    files: tuple[Path, ...] = ()
    dicom: "Stack | None" = None
    """The DICOM frames behind the slices, which DICOM exports refer to."""


def read_scan(path: str | Path, *, series: str | int | None = None, channel: int | None = None) -> sitk.Image:
    """Read a T2 volume from an image file, a DICOM series, one file of a series, or a study folder.

    `series` is a DICOM series' number, description or UID. `channel` counts the volumes of a 4D file from 0.
    Raises AtlasReplayError for whatever cannot be segmented.
    """
    return open_scan(path, series=series, channel=channel).image


def open_scan(source: "str | Path | Series", *, series: str | int | None = None, channel: int | None = None) -> Scan:
    """Do as `read_scan` does, and keep what the exports need to know of the source."""
    scan = _read(locate_scan(Path(source), series) if isinstance(source, str | os.PathLike) else source, channel)
    image = scan.image
    require_usable_scan(image, str(source))
    doubts = [*(scan.dicom.doubts if scan.dicom else ()), *geometry_doubts(image)]
    for key in image.GetMetaDataKeys():
        image.EraseMetaData(key)
    if doubts:
        image.SetMetaData(DOUBTS_KEY, "\n".join(doubts))
    if scan.dicom and scan.dicom.coil:
        image.SetMetaData(COIL_KEY, scan.dicom.coil)
    return scan


def read_image(path: str | Path) -> sitk.Image:
    """Read an image, such as a mask, without asking whether it could be a scan."""
    return _read(locate_scan(Path(path)), None).image


@contextmanager
def explained_reading(source: object) -> Iterator[None]:
    """Turn the system's reasons for not reading `source` into a refusal."""
    try:
        yield
    except OSError as error:
        cause = cause_of(error)
        raise AtlasReplayError(f"Cannot read {source}: {cause}. Check the path and its permissions.") from error
    except MemoryError as error:
        raise AtlasReplayError(f"Cannot read {source}: not enough memory. Crop it or free some memory.") from error


def locate_scan(path: Path, series: str | int | None = None) -> "Path | Series":
    """Return the image file or the DICOM series that `path` stands for, without reading any voxels."""
    with explained_reading(path):
        if not path.is_dir():
            if path.stat().st_size == 0:
                raise AtlasReplayError(f"{path} is empty. Copy or export it again.")
            if ending_of(path):
                return path
            if not looks_like_dicom(path):
                raise AtlasReplayError(f"{path} is not a scan. Give DICOM or one of {', '.join(IMAGE_ENDINGS)}.")
        from AtlasReplayLib.imaging.dicom.choice import series_at

        return series_at(path, series)


def files_of(source: "Path | Series") -> tuple[Path, ...]:
    return files_of_image(source) if isinstance(source, Path) else source.files


def _read(source: "Path | Series", channel: int | None) -> Scan:
    with explained_reading(source):
        if isinstance(source, Path):
            return Scan(read_image_file(source, channel), files_of(source))
        from AtlasReplayLib.imaging.dicom.stack import stack_of

        stack = stack_of(source, channel)
        return Scan(stack.read(), files_of(source), stack)
