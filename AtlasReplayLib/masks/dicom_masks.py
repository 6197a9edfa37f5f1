"""Reading the segments of a DICOM SEG, on the grid that its own frames span."""

import re
from pathlib import Path

import numpy as np
import pydicom

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.dicom.pixels import stored_pixels
from AtlasReplayLib.imaging.dicom.tags import explained_damage, frame_count, frame_value, read_header, text
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.validation import require_within_size_limit
from AtlasReplayLib.masks.segments import Segment, Segmentation, author_of
from AtlasReplayLib.masks.terminology import Structure

REVIEW_MARK = "NEEDS REVIEW"


def read_dicom_mask(path: Path) -> tuple[list[str], Segmentation]:
    """Return each segment's number, and the segments under their own names."""
    header = read_header(path)
    if "SegmentSequence" not in header:
        raise AtlasReplayError(f"{path.name} is not a mask. Give a label map, a .seg.nrrd or a DICOM SEG.")
    numbers, segments = [], []
    with explained_damage(path):
        require_within_size_limit((header.Columns, header.Rows, frame_count(header)), str(path))
        pixels = stored_pixels(path)
        slices, geometry = _grid(header)
        for described in header.SegmentSequence:
            inside = np.zeros(geometry.size[::-1], bool)
            for frame, plane in enumerate(pixels):
                inside[slices[frame]] |= _of_segment(header, frame, plane, described.SegmentNumber)
            structure, author = Structure(str(described.SegmentLabel)), author_of(described.get("SegmentAlgorithmType"))
            numbers.append(str(described.SegmentNumber))
            segments.append(Segment.cropped(structure, inside, (0, 0, 0), author))
        model = re.search(r"AtlasReplay model (\w+)", text(header, "SoftwareVersions"))
        needs_review = REVIEW_MARK in text(header, "SeriesDescription")
    return numbers, Segmentation(geometry, tuple(segments), model[1] if model else "", needs_review)


def _of_segment(header: pydicom.Dataset, frame: int, plane: np.ndarray, number: int) -> np.ndarray:
    if header.SegmentationType == "LABELMAP":
        return plane == number
    owner = frame_value(header, frame, "SegmentIdentificationSequence", "ReferencedSegmentNumber")
    return (plane > (header.get("MaximumFractionalValue") or 1) / 2) & (owner == number)


def _grid(header: pydicom.Dataset) -> tuple[np.ndarray, Geometry]:
    """Return each frame's slice, and the grid of all slices. Writers leave empty frames out."""
    frames = range(frame_count(header))
    positions_mm = np.array([frame_value(header, i, "PlanePositionSequence", "ImagePositionPatient") for i in frames])
    in_plane = np.reshape(frame_value(header, 0, "PlaneOrientationSequence", "ImageOrientationPatient"), (2, 3))
    normal = np.cross(*in_plane)
    heights_mm = positions_mm @ normal - (positions_mm @ normal).min()
    gaps_mm = [gap for gap in np.diff(np.sort(heights_mm)) if gap > 0.05]
    step_mm = min(gaps_mm, default=float(frame_value(header, 0, "PixelMeasuresSequence", "SliceThickness") or 1))
    slices = np.rint(heights_mm / step_mm).astype(int)
    size = (int(header.Columns), int(header.Rows), int(slices.max()) + 1)
    require_within_size_limit(size, "The DICOM SEG")
    rows_mm, columns_mm = frame_value(header, 0, "PixelMeasuresSequence", "PixelSpacing")
    place = (positions_mm[heights_mm.argmin()], (columns_mm, rows_mm, step_mm), np.column_stack([*in_plane, normal]))
    return slices, Geometry(size, *(tuple(map(float, np.ravel(part))) for part in place))
