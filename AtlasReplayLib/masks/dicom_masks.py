"""What a DICOM SEG and an RT Structure Set share as masks: who made them, and whether they belong to a scan."""

import re
from contextlib import suppress
from pathlib import Path

import pydicom

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.dicom.objects import start_of_header
from AtlasReplayLib.imaging.dicom.tags import SIGNS_OF_DAMAGE, explained_damage, quiet_pydicom, read_header, text
from AtlasReplayLib.imaging.formats import looks_like_dicom
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.rtstruct_segments import rtstruct_segments
from AtlasReplayLib.masks.seg_segments import seg_segments
from AtlasReplayLib.masks.segments import Segmentation

REVIEW_MARK = "NEEDS REVIEW"
_MASK_MODALITIES = ("SEG", "RTSTRUCT")


def is_dicom_mask(path: Path) -> bool:
    with suppress(OSError, *SIGNS_OF_DAMAGE), quiet_pydicom():
        return looks_like_dicom(path) and text(start_of_header(path), "Modality") in _MASK_MODALITIES
    return False


def series_drawn_on(path: Path) -> set[str]:
    """Return the UIDs of the series that a mask refers to. Damage is reported only when the mask is read."""
    with suppress(AtlasReplayError), explained_damage(path):
        return _referenced_series(read_header(path))
    return set()


def read_dicom_mask(path: Path, scan: Scan | None) -> tuple[list[str], Segmentation]:
    """Return each segment's number, and the segments under their own names, on a grid of their own."""
    header = read_header(path) if looks_like_dicom(path) else pydicom.Dataset()
    grid = scan.geometry if scan else None
    with explained_damage(path):
        if "SegmentSequence" in header:
            _in_frame_of(scan, header, [header], "FrameOfReferenceUID", path)
            if "Rows" not in header and "SurfaceSequence" in header:
                raise AtlasReplayError(f"{path.name} holds surfaces, not voxels. Export it as a SEG or an RTSTRUCT.")
            geometry, segments = seg_segments(path, header, grid)
        elif "StructureSetROISequence" in header:
            rois = _in_frame_of(scan, header, header.StructureSetROISequence, "ReferencedFrameOfReferenceUID", path)
            geometry, segments = rtstruct_segments(header, rois, grid)
        elif text(header, "Modality") in _MASK_MODALITIES:
            raise AtlasReplayError(f"{path.name} lists no segments, or is truncated. Export it again.")
        else:
            raise AtlasReplayError(
                f"{path.name} is not a mask. Give a label map, a .seg.nrrd, a DICOM SEG or an RTSTRUCT."
            )
        model = re.search(r"AtlasReplay model (\w+)", text(header, "SoftwareVersions"))
        needs_review = REVIEW_MARK in text(header, "SeriesDescription")
    return list(segments), Segmentation(geometry, tuple(segments.values()), model[1] if model else "", needs_review)


def _in_frame_of(
    scan: Scan | None, header: pydicom.Dataset, items: list[pydicom.Dataset], keyword: str, path: Path
) -> list[pydicom.Dataset]:
    """Return the items whose coordinates are the scan's, and refuse a mask that has only others."""
    image = scan.dicom.frames[0].header if scan and scan.dicom else pydicom.Dataset()
    frame = text(image, "FrameOfReferenceUID")
    own = [item for item in items if not frame or text(item, keyword) in (frame, "")]
    if own or not items:
        return own
    # Some anonymisers give each file a new frame of reference, and keep the reference to the series.
    if text(image, "SeriesInstanceUID") in _referenced_series(header):
        return items
    raise AtlasReplayError(
        f"{path.name} was drawn in another frame of reference than the scan's, such as a planning CT's or another "
        "study's. Give the scan that it was drawn on, or transfer it to this scan and export it again."
    )


def _referenced_series(header: pydicom.Dataset) -> set[str]:
    frames = header.get("ReferencedFrameOfReferenceSequence") or []
    studies = [study for frame in frames for study in frame.get("RTReferencedStudySequence") or []]
    lists = [header.get("ReferencedSeriesSequence"), *(study.get("RTReferencedSeriesSequence") for study in studies)]
    return {text(series, "SeriesInstanceUID") for listed in lists for series in listed or []} - {""}
