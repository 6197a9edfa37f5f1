"""Stacking a series' frames into one regular volume, or refusing to."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched, groupby

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.dicom.frames import Frame, frames_of
from AtlasReplayLib.imaging.dicom.pixels import stored_pixels
from AtlasReplayLib.imaging.dicom.protocol import coil_of, contrast_doubts
from AtlasReplayLib.imaging.dicom.series import Series
from AtlasReplayLib.imaging.dicom.tags import SIGNS_OF_DAMAGE, explained_damage, frame_value, quiet_pydicom, text
from AtlasReplayLib.imaging.geometry import squared_up
from AtlasReplayLib.imaging.slabs import slices_per_slab, stacked
from AtlasReplayLib.imaging.validation import chosen_channel, require_within_size_limit

_SAME_PLACE_MM = 0.02
_ALLOWED_OFFSET_SLICES = 0.1
_WIDEST_STEP_SLICES = 1.75  # protocols leave gaps of up to half a slice, and losing every second slice gives 2


@dataclass(frozen=True, eq=False)
class Stack:
    """Evenly spaced parallel frames. Frame k is slice k of the image."""

    frames: tuple[Frame, ...]
    direction: np.ndarray
    slice_spacing_mm: float
    coil: str | None
    doubts: tuple[str, ...]

    @quiet_pydicom()
    def read(self) -> sitk.Image:
        first = self.frames[0]
        slabs = map(np.stack, batched(self._slices(), slices_per_slab(*first.size)))
        image = stacked(slabs, len(self.frames))
        if text(first.header, "PhotometricInterpretation") == "MONOCHROME1":
            image = sitk.GetArrayViewFromImage(image).max().item() - image
        image.SetOrigin(first.position_mm.tolist())
        image.SetSpacing([*first.spacing_mm.tolist(), self.slice_spacing_mm])
        image.SetDirection(self.direction.ravel().tolist())
        return image

    def _slices(self) -> Iterator[np.ndarray]:
        for path, frames in groupby(self.frames, key=lambda frame: frame.path):
            pixels = stored_pixels(path)
            for frame in frames:
                stored = pixels[frame.index].astype(pixels.dtype.newbyteorder("="), copy=False)
                is_scaled = (frame.slope, frame.intercept) != (1, 0)
                yield stored.astype(np.float32) * frame.slope + frame.intercept if is_scaled else stored


@quiet_pydicom()
def stack_of(series: Series, channel: int | None = None) -> Stack:
    """Work out a series' geometry from its headers, without reading a pixel."""
    name = str(series)
    parallel = _parallel_frames(frames_of(series), name)
    frames = _one_volume(_by_position(parallel), channel, name)
    first = frames[0]
    require_within_size_limit((*first.size, len(frames)), name)
    if (first.spacing_mm <= 0).any():
        raise AtlasReplayError(f"{name} has a PixelSpacing of zero or less. Export the series again.")
    step_mm = _even_step_mm(np.array([frame.position_mm for frame in frames]), name)
    direction = squared_up(np.column_stack([*first.orientation, step_mm]), name)
    spacing_mm = float(np.linalg.norm(step_mm))
    with explained_damage(first.path):
        coil, doubts = coil_of(first.header), contrast_doubts(first.header)
    return Stack(
        tuple(frames), direction, spacing_mm, coil, (*doubts, *_signs_of_lost_slices(series, first, spacing_mm))
    )


def _signs_of_lost_slices(series: Series, frame: Frame, spacing_mm: float) -> Iterator[str]:
    """Slices lost at an end, or at regular steps, leave the rest evenly spaced."""
    if lost := series.lost_slices:
        yield f"Slices may be missing: empty or damaged files lie among them ({len(lost)}, such as {lost[0]})."
    stated_mm = 0.0
    for keyword in ("SliceThickness", "SpacingBetweenSlices"):
        with suppress(*SIGNS_OF_DAMAGE):
            stated = frame_value(frame.header, frame.index, "PixelMeasuresSequence", keyword)
            stated_mm = max(stated_mm, abs(float(stated or 0)))
    if 0 < stated_mm < spacing_mm / _WIDEST_STEP_SLICES:
        yield f"Slices may be missing: they lie {spacing_mm:.3g} mm apart, and their tags say {stated_mm:.3g} mm."


def _parallel_frames(frames: list[Frame], name: str) -> list[Frame]:
    """Leave out a lone odd image, such as the plan that some scanners add. Were it a slice, its gap is caught later."""
    for reference in frames[:2]:
        parallel = [frame for frame in frames if frame.is_parallel_to(reference)]
        if len(parallel) >= len(frames) - 1:
            return parallel
    raise AtlasReplayError(f"{name} mixes images of different planes or sizes. Give the axial T2 series.")


def _by_position(frames: list[Frame]) -> list[list[Frame]]:
    normal = np.cross(*frames[0].orientation)
    places: list[list[Frame]] = []
    for frame in sorted(frames, key=lambda frame: float(frame.position_mm @ normal)):
        if places and (frame.position_mm - places[-1][0].position_mm) @ normal < _SAME_PLACE_MM:
            places[-1].append(frame)
        else:
            places.append([frame])
    return places


def _one_volume(places: list[list[Frame]], channel: int | None, name: str) -> list[Frame]:
    if len(places) < 2:
        raise AtlasReplayError(f"{name} has a single slice position, so it is 2D. Give the whole T2 series.")
    if len({len(place) for place in places}) > 1:
        crowded = max(places, key=len)
        raise AtlasReplayError(
            f"{name} has duplicate slices: {crowded[0].path.name} and {crowded[1].path.name} are different images "
            "at one position. Remove the wrong one or export the series again."
        )
    index = chosen_channel(len(places[0]), channel, name)
    return [sorted(place, key=lambda frame: frame.acquisition_order)[index] for place in places]


def _even_step_mm(positions_mm: np.ndarray, name: str) -> np.ndarray:
    step_mm = (positions_mm[-1] - positions_mm[0]) / (len(positions_mm) - 1)
    even_mm: np.ndarray = positions_mm[0] + np.outer(range(len(positions_mm)), step_mm)
    offsets_mm = positions_mm - even_mm
    if np.linalg.norm(offsets_mm, axis=1).max() > _ALLOWED_OFFSET_SLICES * np.linalg.norm(step_mm):
        gaps_mm = np.linalg.norm(np.diff(positions_mm, axis=0), axis=1)
        raise AtlasReplayError(
            f"{name} has a missing or damaged slice or uneven spacing: its slices are from {gaps_mm.min():.2f} to "
            f"{gaps_mm.max():.2f} mm apart. Export the whole series again."
        )
    return step_mm
