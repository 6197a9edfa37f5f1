"""Reading the structures of an RT Structure Set that enclose a volume."""

from collections.abc import Sequence

import numpy as np
import pydicom

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.dicom.tags import text
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.masks.contours import Outline, filled
from AtlasReplayLib.masks.segments import Segment, author_of
from AtlasReplayLib.masks.terminology import Structure

_XOR = "CLOSEDPLANAR_XOR"
_UNDEFINED_LENGTH = 0xFFFFFFFF


def rtstruct_segments(
    header: pydicom.Dataset, rois: Sequence[pydicom.Dataset], scan: Geometry | None
) -> tuple[Geometry, dict[str, Segment]]:
    """Return a grid, and `rois` on it by their numbers. Points, lines and empty structures are passed over."""
    _require_complete(header)
    drawings = {int(drawing.ReferencedROINumber): drawing for drawing in header.get("ROIContourSequence") or []}
    outlines = {}
    for roi in rois:
        drawing = drawings.get(int(roi.ROINumber), pydicom.Dataset())
        contours = drawing.get("ContourSequence") or []
        kinds = [text(contour, "ContourGeometricType") for contour in contours]
        closed = [
            _points_mm(each) for each, kind in zip(contours, kinds, strict=True) if kind in ("CLOSED_PLANAR", _XOR)
        ]
        if closed := [points for points in closed if len(points) > 2]:
            rgb = tuple(map(int, text(drawing, "ROIDisplayColor").split())) or Structure.rgb
            structure, author = Structure(text(roi, "ROIName"), rgb), author_of(roi.get("ROIGenerationAlgorithm"))
            outlines[str(int(roi.ROINumber))] = Outline(structure, author, closed, _XOR in kinds)
    if not outlines:
        raise AtlasReplayError("The structure set holds no closed contours. Outline the gland, or leave the case out.")
    geometry, segments = filled(list(outlines.values()), scan)
    return geometry, dict(zip(outlines, segments, strict=True))


def _require_complete(header: pydicom.Dataset) -> None:
    """pydicom reads as many contours as a truncated file still has."""
    stored = header.get_item("ROIContourSequence")
    if (
        isinstance(stored, pydicom.dataelem.RawDataElement)
        and len(stored.value or b"") < stored.length < _UNDEFINED_LENGTH
    ):
        raise EOFError


def _points_mm(contour: pydicom.Dataset) -> np.ndarray:
    """Parse the stored bytes: pydicom makes an object of each number, and leaves a contour over 64 KiB unparsed."""
    stored = contour.get_item("ContourData")
    numbers = stored.value.rstrip(b"\0 ").split(b"\\") if stored and stored.value else []
    return np.asarray_chkfinite(numbers, float).reshape(-1, 3)
