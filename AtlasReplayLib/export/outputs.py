"""Writing a segmentation or a result in the format that a file's ending names."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError, Option
from AtlasReplayLib.export.endings import (
    DICOM_ENDINGS,
    MASK_ENDINGS,
    PICTURE_ENDINGS,
    REPORT_ENDINGS,
    TRANSFORM_ENDINGS,
    output_ending,
)
from AtlasReplayLib.export.label_maps import encode_label_map
from AtlasReplayLib.export.transform import encode_transform
from AtlasReplayLib.files import explained_reading, free_name, require_writable, write_file
from AtlasReplayLib.imaging.formats import SINGLE_FILE_ENDINGS, ending_of, looks_like_dicom
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.image_files import read_image_file
from AtlasReplayLib.imaging.scan import Scan, checksum_of
from AtlasReplayLib.imaging.writing import encode_voxels
from AtlasReplayLib.masks.seal import seal_of
from AtlasReplayLib.masks.segments import Segmentation

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.result import Result

# Each takes a segmentation and its scan. Their libraries load only when they are needed.
_ENCODERS = {
    ".seg.nrrd": "label_maps.encode_slicer_segmentation",
    ".dcm": "dicom_seg.encode_seg",
    ".rtstruct.dcm": "rtstruct.encode_rtstruct",
    ".stl": "mesh.encode_stl",
    ".obj": "mesh.encode_obj",
    ".png": "picture.encode_png",
    ".slices.png": "picture.encode_slices_png",
    ".slices.jpg": "picture.encode_slices_jpeg",
    ".jpg": "picture.encode_jpeg",
    ".jpeg": "picture.encode_jpeg",
}


def write_result(result: "Result", scan: Scan, path: str | Path, *, overwrite: bool = True) -> list[Path]:
    """Do as `Result.save` does, but refer to the DICOM series of `scan` and by default replace the file."""
    path = Path(path)
    if (ending := output_ending(path)) in REPORT_ENDINGS:
        return replace(result, scan=scan).findings().save(path, overwrite=overwrite)
    if ending not in TRANSFORM_ENDINGS:
        return write_segmentation(result.segmentation, scan, path, overwrite=overwrite)
    require_output(path, scan, overwrite=overwrite)
    write_file(path, encode_transform(result.transform, ending, result.segmentation.model))
    return [path]


def write_segmentation(
    segmentation: Segmentation, scan: Scan, path: str | Path, *, overwrite: bool = False
) -> list[Path]:
    """Write every segment, and return the files. A plain label map gets one more file for each added segment.

    Args:
        segmentation: On the grid of `scan`.
        scan: Gives the grid, the picture and the DICOM references. It is never overwritten.
        path: Its ending chooses the format.
        overwrite: Replace an existing file even if it is not an untouched automatic mask of this scan.
    """
    path = Path(path)
    ending = output_ending(path, MASK_ENDINGS)
    require_output(path, scan, overwrite=overwrite)
    contents = {path: encode(segmentation, scan, ending)}
    for segment in segmentation.others if ending in SINGLE_FILE_ENDINGS else ():
        stem = f"{path.name[: -len(ending)]}_" + re.sub(r"\W+", "_", segment.structure.name)[:60]
        beside = path.with_name(free_name(stem, [each.name[: -len(ending)] for each in contents]) + ending)
        # Nobody agreed to replace a file of this name, unless we wrote it for this scan too.
        seal = None if (image := _image_at(beside)) is None else seal_of(image)
        require_output(
            beside, scan, overwrite=bool(overwrite and seal and seal.is_intact and seal.scan == scan.checksum)
        )
        contents[beside] = encode_label_map(_placed(segmentation, scan, ending), [segment], scan, ending)
    for target, content in contents.items():
        write_file(target, content)
    return list(contents)


def write_sectors(labels: np.ndarray, scan: Scan, path: Path, *, overwrite: bool) -> list[Path]:
    require_output(path, scan, overwrite=overwrite)
    ending = output_ending(path)
    write_file(path, encode_voxels(labels, _grid_for(scan, ending), ending, {}, scan.disputed_placement))
    return [path]


def encode(segmentation: Segmentation, scan: Scan, ending: str) -> bytes:
    if not segmentation.geometry.matches(scan.geometry):
        raise AtlasReplayError("The mask is not on the grid of the scan. Resample it onto the scan first.")
    _ = segmentation.gland  # refuses an empty one
    segmentation = _placed(segmentation, scan, ending)
    if ending not in _ENCODERS:
        return encode_label_map(segmentation, segmentation.anatomy, scan, ending)
    module, function = _ENCODERS[ending].split(".")
    return getattr(import_module(f"{__package__}.{module}"), function)(segmentation, scan)


def _placed(segmentation: Segmentation, scan: Scan, ending: str) -> Segmentation:
    return replace(segmentation, geometry=_grid_for(scan, ending))


def _grid_for(scan: Scan, ending: str) -> Geometry:
    """Where programs differ on the scan's place, a file that only ITK and Slicer open goes where they put the scan."""
    disputed = None if ending in PICTURE_ENDINGS else scan.disputed_placement
    return disputed.by_itk if disputed else scan.geometry


def require_output(path: Path, scan: Scan, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before segmenting, a file that this scan cannot have or that must not be replaced."""
    require_exportable(scan, path)
    require_writable(path, inputs=[*scan.files, *inputs])
    with explained_reading(path):
        if not (path.exists() and path.stat().st_size):
            return
        image = _image_at(path)
        # A bare image has no path to compare, and a study has other series than the one that was read.
        if (image is not None and checksum_of(image) == scan.checksum) or _is_dicom_image(path):
            raise AtlasReplayError(f"Will not overwrite the input {path}, which is a scan. Choose another output name.")
    seal = None if image is None else seal_of(image)
    is_untouched = seal and seal.is_intact and seal.author == "automatic"
    if not (overwrite or (seal and is_untouched and seal.scan == scan.checksum)):
        cause = "is the mask of another scan" if is_untouched else "exists and may hold someone's edits"
        raise AtlasReplayError(f"{path} {cause}. Choose another name, or give ", Option("overwrite", True), ".")


def require_exportable(scan: Scan, path: Path) -> None:
    if output_ending(path) in DICOM_ENDINGS:
        if scan.dicom is None:
            raise AtlasReplayError(
                f"Cannot write {path}: a DICOM object refers to source images, and the scan is not DICOM. "
                "Give the DICOM series, or write .seg.nrrd or .nii.gz."
            )
        from AtlasReplayLib.export.dicom_source import stack_to_refer_to

        stack_to_refer_to(scan)


def _image_at(path: Path) -> sitk.Image | None:
    with suppress(AtlasReplayError, OSError):
        return read_image_file(path, 0) if ending_of(path, SINGLE_FILE_ENDINGS) else None
    return None


def _is_dicom_image(path: Path) -> bool:
    if not looks_like_dicom(path):
        return False
    from AtlasReplayLib.imaging.dicom.objects import INDEX, SCREENSHOT
    from AtlasReplayLib.imaging.dicom.series import sort_into_series

    found = sort_into_series([path])
    return bool(found.series) or found.others[path] in (INDEX, SCREENSHOT)
