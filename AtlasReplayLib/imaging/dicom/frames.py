"""Single images of a series, alike for classic and enhanced multi-frame files."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pydicom

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.dicom.pixels import have_same_pixels
from AtlasReplayLib.imaging.dicom.series import Series
from AtlasReplayLib.imaging.dicom.tags import (
    echo_time_ms,
    explained_damage,
    frame_count,
    frame_value,
    read_header,
    text,
)
from AtlasReplayLib.imaging.validation import require_within_size_limit


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    header: pydicom.Dataset
    index: int
    """Within its file, from 0."""
    position_mm: np.ndarray
    orientation: np.ndarray
    """Two rows: the directions in which the column index and the row index grow."""
    spacing_mm: np.ndarray
    """Between columns, then between rows: the reverse of DICOM's PixelSpacing."""
    slope: float
    intercept: float
    acquisition_order: tuple[float, int, int]

    @property
    def size(self) -> tuple[int, int]:
        return int(self.header.Columns), int(self.header.Rows)

    @property
    def instance_uid(self) -> str:
        return text(self.header, "SOPInstanceUID") or text(self.header.file_meta, "MediaStorageSOPInstanceUID")

    def is_parallel_to(self, other: "Frame") -> bool:
        """Tell whether the two could be slices of one volume."""
        return (
            self.size == other.size
            and np.allclose(self.orientation, other.orientation, atol=2e-3)
            and np.allclose(self.spacing_mm, other.spacing_mm, rtol=1e-3)
        )


def frames_of(series: Series) -> list[Frame]:
    """Return every frame once, though a file may have been copied under another name."""
    frames: dict[object, Frame] = {}
    is_copy = cache(have_same_pixels)
    for path in series.files:
        header = read_header(path)
        with explained_damage(path):
            require_within_size_limit((header.Columns, header.Rows, frame_count(header)), str(series))
            if int(header.get("SamplesPerPixel") or 1) > 1:
                raise AtlasReplayError(f"{series} holds colour images. Give the original T2 series.")
            for index in range(frame_count(header)):
                frame = _frame(path, header, index)
                first = frames.setdefault((frame.acquisition_order, *frame.position_mm, *frame.orientation.flat), frame)
                if first is not frame and not is_copy(first.path, path):
                    raise AtlasReplayError(
                        f"{series} has duplicate slices: {first.path.name} and {path.name} have the same position and "
                        "number but other pixels. Put each scan in a folder of its own, or export the series again."
                    )
    return list(frames.values())


def _frame(path: Path, header: pydicom.Dataset, index: int) -> Frame:
    def numbers(group: str, keyword: str, shape: tuple[int, ...]) -> np.ndarray:
        values = np.array(frame_value(header, index, group, keyword), float)
        is_one_position_for_all = keyword == "ImagePositionPatient" and index >= len(placed_frames) and index > 0
        if values.size != np.prod(shape) or not np.isfinite(values).all() or is_one_position_for_all:
            raise AtlasReplayError(
                f"{path} lacks a valid {keyword} for each image, so its geometry is unknown. Export the series again."
            )
        return values.reshape(shape)

    placed_frames = header.get("PerFrameFunctionalGroupsSequence") or []
    return Frame(
        path,
        header,
        index,
        position_mm=numbers("PlanePositionSequence", "ImagePositionPatient", (3,)),
        orientation=numbers("PlaneOrientationSequence", "ImageOrientationPatient", (2, 3)),
        spacing_mm=numbers("PixelMeasuresSequence", "PixelSpacing", (2,))[::-1],
        slope=float(frame_value(header, index, "PixelValueTransformationSequence", "RescaleSlope") or 1),
        intercept=float(frame_value(header, index, "PixelValueTransformationSequence", "RescaleIntercept") or 0),
        acquisition_order=(echo_time_ms(header, index), int(header.get("InstanceNumber") or 0), index),
    )
