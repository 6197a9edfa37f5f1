"""Reading the segments of a DICOM SEG, on the grid that its own frames span."""

from pathlib import Path

import numpy as np
import pydicom

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.dicom.tags import frame_count, frame_value, text
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.validation import require_within_size_limit
from AtlasReplayLib.masks.contours import SAME_PLANE_MM, axis_along
from AtlasReplayLib.masks.seg_frames import seg_frames
from AtlasReplayLib.masks.segments import Segment, author_of
from AtlasReplayLib.masks.terminology import Structure

_ALLOWED_OFFSET_SLICES = 0.1
_MOST_SLICES_IN_SMALLEST_GAP = 4


def seg_segments(path: Path, header: pydicom.Dataset, scan: Geometry | None) -> tuple[Geometry, dict[str, Segment]]:
    """Return a grid, and the segments on it by their numbers."""
    require_within_size_limit((header.Columns, header.Rows, frame_count(header)), str(path))
    starts, geometry = _grid(header, scan, path.name)
    pixels, segments = seg_frames(path, header), {}
    is_label_map = header.SegmentationType == "LABELMAP"
    owners = _of_each_frame(header, "SegmentIdentificationSequence", "ReferencedSegmentNumber")
    half = (header.get("MaximumFractionalValue") or 1) / 2 if header.SegmentationType == "FRACTIONAL" else 0
    for described in header.SegmentSequence:
        number = described.SegmentNumber
        if is_label_map and number == header.get("PixelPaddingValue", 0):
            continue
        inside = np.zeros(geometry.size[::-1], bool)
        for plane, owner, (i, j, k) in zip(pixels, owners, starts, strict=True):
            if is_label_map or owner == number:
                inside[k, j : j + header.Rows, i : i + header.Columns] |= (
                    plane == number if is_label_map else plane > half
                )
        structure, author = Structure(text(described, "SegmentLabel")), author_of(described.get("SegmentAlgorithmType"))
        segments[str(number)] = Segment.cropped(structure, inside, (0, 0, 0), author)
    return geometry, segments


def _of_each_frame(header: pydicom.Dataset, group: str, keyword: str) -> list:
    return [frame_value(header, frame, group, keyword) for frame in range(frame_count(header))]


def _grid(header: pydicom.Dataset, scan: Geometry | None, name: str) -> tuple[np.ndarray, Geometry]:
    """Return the (i, j, k) of each frame's first pixel, and the grid of all frames."""
    positions = _of_each_frame(header, "PlanePositionSequence", "ImagePositionPatient")
    orientation = frame_value(header, 0, "PlaneOrientationSequence", "ImageOrientationPatient")
    if orientation is None or any(position is None for position in positions):
        raise AtlasReplayError(f"{name} does not say where its frames lie in the patient. Export it as a label map.")
    in_plane = np.array(orientation, float).reshape(2, 3)
    axes = np.column_stack([*in_plane, np.cross(*in_plane)])
    along_axes_mm = np.linalg.solve(axes, np.array(positions, float).T).T
    first_mm = along_axes_mm.min(axis=0)
    scan_axis = axis_along(scan, axes[:, 2]) if scan else None
    scan_step_mm = scan.spacing_mm[scan_axis] if scan and scan_axis is not None else 0
    rows_mm, columns_mm = frame_value(header, 0, "PixelMeasuresSequence", "PixelSpacing")
    spacing_mm = (columns_mm, rows_mm, _slice_step_mm(header, along_axes_mm[:, 2] - first_mm[2], scan_step_mm, name))
    starts = np.rint((along_axes_mm - first_mm) / np.array(spacing_mm, float)).astype(int)
    size = tuple(np.add(starts.max(axis=0), (header.Columns, header.Rows, 1)).tolist())
    require_within_size_limit(size, name)
    return starts, Geometry(size, *(tuple(map(float, np.ravel(part))) for part in (axes @ first_mm, spacing_mm, axes)))


def _slice_step_mm(header: pydicom.Dataset, heights_mm: np.ndarray, scan_step_mm: float, name: str) -> float:
    """Writers leave empty frames out, so the gaps between frames are only multiples of the step."""
    stated_mm, thickness_mm = (
        abs(float(frame_value(header, 0, "PixelMeasuresSequence", keyword) or 0))
        for keyword in ("SpacingBetweenSlices", "SliceThickness")
    )
    gaps_mm = [gap for gap in np.diff(np.sort(heights_mm)) if gap > SAME_PLANE_MM]
    if not gaps_mm:
        return stated_mm or scan_step_mm or thickness_mm or 1.0
    parts_of_gap_mm = min(gaps_mm) / np.arange(1, _MOST_SLICES_IN_SMALLEST_GAP + 1)
    for guess_mm in filter(None, (stated_mm, scan_step_mm, *parts_of_gap_mm)):
        step_mm = heights_mm.max() / max(1, round(heights_mm.max() / guess_mm))  # free of the tags' rounding
        slices = np.append(heights_mm, guess_mm) / step_mm
        if np.abs(slices - np.rint(slices)).max() < _ALLOWED_OFFSET_SLICES:
            return float(step_mm)
    raise AtlasReplayError(f"The frames of {name} are unevenly spaced. Export it as a label map on its scan's grid.")
