"""Voxels that a person painted or erased, kept through any number of refits."""

import base64
import io
from dataclasses import dataclass, replace

import numpy as np

from AtlasReplayLib.masks.segments import Segment, Segmentation
from AtlasReplayLib.masks.terminology import LABEL_OF

_POINT_DISTANCE_MM = 4.0


@dataclass(frozen=True, eq=False)
class HandEdits:
    """Its arrays are (k, j, i), over one box of the scan's grid."""

    start: np.ndarray
    labels: np.ndarray
    """The gland or its zones as they were last seen."""
    is_painted: np.ndarray

    @classmethod
    def none_in(cls, segmentation: Segmentation) -> "HandEdits":
        labels, start = segmentation.labels_in_box(segmentation.anatomy)
        return cls(start, labels, np.zeros(labels.shape, bool))

    @classmethod
    def from_text(cls, text: str) -> "HandEdits":
        return cls(**np.load(io.BytesIO(base64.b64decode(text))))

    def as_text(self) -> str:
        np.savez_compressed(packed := io.BytesIO(), start=self.start, labels=self.labels, is_painted=self.is_painted)
        return base64.b64encode(packed.getvalue()).decode()

    def noticing(self, now: Segmentation) -> "HandEdits":
        """Take whatever has changed since it was last seen for painted."""
        before, labels = self._beside(now)
        return HandEdits(before.start, labels, before.is_painted | (labels != before.labels))

    def laid_over(self, fitted: Segmentation) -> tuple[Segmentation, "HandEdits"]:
        before, labels = self._beside(fitted)
        labels = np.where(before.is_painted, before.labels, labels)
        segments = (
            Segment.cropped(each.structure, labels == LABEL_OF[each.structure], before.start.tolist(), "corrected")
            for each in fitted.anatomy
        )
        return replace(fitted, segments=tuple(segments)), replace(before, labels=labels)

    def border_points(self, segmentation: Segmentation, taken_mm: np.ndarray) -> np.ndarray:
        """Return evenly spread points where a person drew the gland's border, away from those that are `taken_mm`."""
        grid, gland, faces = segmentation.geometry, self.labels > 0, []
        for axis in {0, 1, 2} - {grid.slice_axis}:
            is_border = gland != np.roll(gland, -1, 2 - axis)
            is_drawn = self.is_painted | np.roll(self.is_painted, -1, 2 - axis)
            faces.append(np.argwhere(is_border & is_drawn)[:, ::-1] + self.start + np.eye(3)[axis] / 2)
        chosen = taken_mm
        for point_mm in grid.to_patient(np.vstack(faces)):
            is_near = np.linalg.norm(chosen - point_mm, axis=1) < _POINT_DISTANCE_MM
            if not is_near.any():
                chosen = np.vstack([chosen, point_mm])
        return chosen[len(taken_mm) :]

    def _beside(self, segmentation: Segmentation) -> tuple["HandEdits", np.ndarray]:
        """Return these edits and the segmentation's labels on a box that holds both."""
        labels, other_start = segmentation.labels_in_box([*segmentation.anatomy] or [segmentation.gland])
        start = np.minimum(self.start, other_start)
        stop = np.maximum(self.start + self.labels.shape[::-1], other_start + labels.shape[::-1])

        def grown(box: np.ndarray, at: np.ndarray) -> np.ndarray:
            return np.pad(box, np.column_stack([at - start, stop - at - box.shape[::-1]])[::-1])

        own = HandEdits(start, grown(self.labels, self.start), grown(self.is_painted, self.start))
        return own, grown(labels, other_start)
