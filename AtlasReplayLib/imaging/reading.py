"""Reading scans and masks from NIfTI, Analyze, NRRD, MetaImage, DICOM and zip files."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from AtlasReplayLib.files import explained_reading
from AtlasReplayLib.imaging.image_files import read_image_file
from AtlasReplayLib.imaging.scan import Scan, replace_metadata
from AtlasReplayLib.imaging.sources import Zipped, files_of, locate_scan, on_disk
from AtlasReplayLib.names import COIL_KEY, DOUBTS_KEY
from AtlasReplayLib.scratch import remove_abandoned_scratch

if TYPE_CHECKING:
    from AtlasReplayLib.imaging.dicom.series import Series


def open_scan(
    source: "str | Path | Series | Zipped", *, series: str | int | None = None, channel: int | None = None
) -> Scan:
    """Read a T2 volume. Raises ChoiceError where the source holds several, and AtlasReplayError for bad input.

    Args:
        source: An image file, a DICOM series' folder or one of its files, or a study's folder, DICOMDIR or zip file.
        series: A DICOM series' number, description or UID. By default the axial T2.
        channel: Which volume of a 4D scan, from 0.
    """
    scan = _read(locate_scan(Path(source), series) if isinstance(source, str | os.PathLike) else source, channel)
    scan = replace(scan.checked(str(source)), source=Path(source) if isinstance(source, str | os.PathLike) else None)
    placement = disputed.metadata() if (disputed := scan.disputed_placement) else {}
    replace_metadata(scan.image, {**placement, COIL_KEY: scan.coil, DOUBTS_KEY: "\n".join(scan.doubts)})
    return scan


def read_scan(path: str | Path, *, series: str | int | None = None, channel: int | None = None) -> sitk.Image:
    """Return the image that `open_scan` gives for `path`, `series` and `channel`. It keeps its coil and doubts."""
    return open_scan(path, series=series, channel=channel).image


def as_scan(source: "Scan | sitk.Image | str | Path") -> Scan:
    if isinstance(source, str | os.PathLike):
        return open_scan(source)
    return (source if isinstance(source, Scan) else Scan(source)).checked()


def read_image(path: str | Path) -> sitk.Image:
    """Read an image, such as a mask, without asking whether it could be a scan."""
    return _read(locate_scan(Path(path)), None).image


def _read(source: "Path | Series | Zipped", channel: int | None) -> Scan:
    remove_abandoned_scratch()
    with on_disk(source) as local, explained_reading(source):
        if isinstance(local, Path):
            return Scan(read_image_file(local, channel), files_of(source))
        from AtlasReplayLib.imaging.dicom.stack import stack_of

        stack = stack_of(local, channel)
        return Scan(stack.read(), files_of(source), stack, stack.coil, stack.doubts)
