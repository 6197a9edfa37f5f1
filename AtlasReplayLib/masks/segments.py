"""A segmentation and its segments. Slicer's own process uses them, so SimpleITK loads late."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import free_name
from AtlasReplayLib.imaging.geometry import Geometry, corners
from AtlasReplayLib.masks.terminology import GLAND, LABEL_OF, ZONES, Structure

if TYPE_CHECKING:
    import SimpleITK as sitk

Author = Literal["automatic", "corrected", "manual"]
ALGORITHM_TYPE: dict[Author, str] = {"automatic": "AUTOMATIC", "corrected": "SEMIAUTOMATIC", "manual": "MANUAL"}
"""DICOM's words, which Slicer uses too."""
_LEAST_OVERLAP = 0.8


@dataclass(frozen=True, eq=False)
class Segment:
    """One structure, on a box of its segmentation's grid, so that its size does not grow with the scan's."""

    structure: Structure
    inside: np.ndarray
    """(k, j, i) booleans."""
    start: tuple[int, ...]
    """The (i, j, k) of the box's first voxel."""
    author: Author = "automatic"

    @classmethod
    def cropped(cls, structure: Structure, inside: np.ndarray, start: Sequence[int], author: Author) -> "Segment":
        box, offset = labelled_box(inside)
        return cls(structure, box.astype(bool), tuple(np.add(start, offset).tolist()), author)

    @property
    def stop(self) -> np.ndarray:
        return np.add(self.start, self.inside.shape[::-1])


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Named segments on a scan's grid: the gland or its zones, and any others, which may overlap them."""

    geometry: Geometry
    segments: tuple[Segment, ...]
    model: str = ""
    """The fingerprint of the model that made it, or its start."""
    needs_review: bool = False
    doubtful_slices: tuple[int, ...] = ()
    """The slices to check first, as indices along the grid's `slice_axis`."""

    @property
    def anatomy(self) -> list[Segment]:
        """The gland, or else its zones."""
        return [segment for segment in self.segments if segment.structure in LABEL_OF]

    @property
    def others(self) -> list[Segment]:
        return [segment for segment in self.segments if segment.structure not in LABEL_OF]

    @property
    def has_zones(self) -> bool:
        return any(segment.structure in ZONES for segment in self.segments)

    @property
    def gland(self) -> Segment:
        """The whole gland, also where it is held as zones. Raises AtlasReplayError if it is empty."""
        if not any(segment.inside.any() for segment in self.anatomy):
            raise AtlasReplayError("The mask is empty, so there is no gland to measure or write. Segment again.")
        labels, start = self.labels_in_box(self.anatomy)
        authors = {segment.author for segment in self.anatomy}
        return Segment.cropped(GLAND, labels > 0, start.tolist(), authors.pop() if len(authors) == 1 else "corrected")

    def volume_ml(self, segment: Segment) -> float:
        return int(np.count_nonzero(segment.inside)) * self.geometry.voxel_ml

    def voxels(self, segments: Sequence[Segment], labels: Sequence[int] = ()) -> np.ndarray:
        """Return segments as (k, j, i) uint8 labels on the whole grid. By default zones are 1 and 2, all else 1."""
        return _painted(segments, labels, np.zeros(3, int), np.array(self.geometry.size))

    def labels_in_box(self, segments: Sequence[Segment]) -> tuple[np.ndarray, np.ndarray]:
        """Do as `voxels` does on the smallest box with an empty rim, and return its first (i, j, k) too."""
        start = np.min([segment.start for segment in segments], axis=0) - 1
        return _painted(segments, (), start, np.max([segment.stop for segment in segments], axis=0) + 1), start

    def upright(self, segment: Segment) -> "sitk.Image":
        """Return a segment in an empty rim, with its axes swapped and flipped to run left, backwards and upwards."""
        import SimpleITK as sitk

        return sitk.DICOMOrient(self.geometry.image(np.pad(segment.inside, 1), np.subtract(segment.start, 1).tolist()))

    def with_segment(self, structure: Structure | str, mask: "sitk.Image", author: Author = "manual") -> "Segmentation":
        """Return a copy with one more segment.

        Args:
            structure: What it shows, or just its name. A name that is taken gets a number.
            mask: An image on any grid that is not 0 inside the segment.
            author: Who made it.
        """
        import SimpleITK as sitk

        structure = Structure(structure) if isinstance(structure, str) else structure
        taken = [known.name for known in (*LABEL_OF, *(segment.structure for segment in self.segments))]
        named = replace(structure, name=free_name(structure.name, taken))
        added = Segment.cropped(named, sitk.GetArrayViewFromImage(mask) != 0, (0, 0, 0), author)
        return replace(self, segments=(*self.segments, resampled(added, Geometry.of(mask), self.geometry)))

    def on_grid(self, geometry: Geometry) -> "Segmentation":
        moved = tuple(resampled(segment, self.geometry, geometry) for segment in self.segments)
        doubtful = self.doubtful_slices if geometry.matches(self.geometry) else ()
        return replace(self, geometry=geometry, segments=moved, doubtful_slices=doubtful)


def author_of(algorithm_type: str | None) -> Author:
    return next((author for author, word in ALGORITHM_TYPE.items() if word == algorithm_type), "manual")


def resampled(segment: Segment, source: Geometry, target: Geometry) -> Segment:
    if source.matches(target):
        return segment
    start, box = target.box_around(source.to_patient(corners(np.subtract(segment.start, 1), segment.stop)))
    padded = source.image(np.pad(segment.inside, 1) * np.uint8(255), np.subtract(segment.start, 1).tolist())
    moved = Segment.cropped(segment.structure, box.sample(padded) > 127, start, segment.author)
    # A sliver may vanish on a coarser grid without being misplaced.
    if moved.inside.sum() * target.voxel_ml < _LEAST_OVERLAP * segment.inside.sum() * source.voxel_ml - 0.5:
        raise AtlasReplayError("The mask lies outside its scan. Check that they belong together and share an origin.")
    return moved


def labelled_box(labels: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Return the smallest box of (k, j, i) `labels` that holds all but zeros, and the (i, j, k) of its first voxel.

    >>> labelled_box(np.array([[[0, 0, 2], [0, 0, 1]]]))[1]
    [2, 0, 0]
    """
    shadow = np.asarray(labels.any(axis=0))
    occupied = [np.flatnonzero(line) for line in (labels.any(axis=(1, 2)), shadow.any(axis=1), shadow.any(axis=0))]
    box = tuple(slice(int(indices[0]), int(indices[-1]) + 1) if indices.size else slice(0, 1) for indices in occupied)
    return labels[box], [side.start for side in reversed(box)]


def _painted(segments: Sequence[Segment], labels: Sequence[int], start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    painted = np.zeros((stop - start)[::-1], np.uint8)
    for segment, label in zip(segments, labels or [LABEL_OF.get(each.structure, 1) for each in segments], strict=True):
        # A segment from Slicer may reach beyond the scan.
        low = np.maximum(segment.start, start)
        high = np.maximum(np.minimum(segment.stop, stop), low)
        into, out_of = (tuple(map(slice, (low - at)[::-1], (high - at)[::-1])) for at in (start, segment.start))
        painted[into][segment.inside[out_of]] = label
    return painted
