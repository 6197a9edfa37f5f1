"""What segmenting one scan gives."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from AtlasReplayLib.export.label_maps import label_map
from AtlasReplayLib.export.outputs import write_result
from AtlasReplayLib.imaging.points import as_points
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.segments import Author, Segmentation
from AtlasReplayLib.segmentation.measurements import Measurements, measure
from AtlasReplayLib.segmentation.warping import Warp

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.locating import TissueEstimate
    from AtlasReplayLib.segmentation.matching import Fit


# Saved scenes hold these, so the list may only grow.
_RECORDED = (
    "verdict", "reasons", "prototype", "coil", "selection", "scores", "zones", "device", "notes", "seconds",
    "doubtful_slices",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Result:
    """A prototype's mask on a scan, with how it got there and how far to trust it."""

    scan: Scan = field(repr=False)
    segmentation: Segmentation = field(repr=False)
    estimate: "TissueEstimate" = field(repr=False)
    """The tissue network's view of the gland, to which the prototype was fitted."""
    fit: "Fit" = field(repr=False)
    """The prototype, its pose and its field, around the box of `estimate`."""
    warp: Warp = field(repr=False)
    """Where that lies in the patient."""
    selection: Literal["automatic", "coil", "dicom", "prototype"]
    """What narrowed the choice: nothing, the user's coil type, the DICOM tags' coil type, or the user's prototype."""
    scores: dict[str, float]
    """NCC after registration, for every prototype of the model."""
    reasons: tuple[str, ...]
    """Why a person should check the mask, in plain sentences."""
    device: str
    notes: tuple[str, ...]
    """Things worth saying that cast no doubt on the mask, such as why CUDA was not used."""
    seconds: float
    automatic_fit: "Fit" = field(repr=False)
    """The fit before any correction."""
    points: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)), repr=False)
    """All that `refine` was given so far, as is `ends`."""
    ends: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)), repr=False)

    @property
    def prototype(self) -> str:
        return self.fit.prototype.name

    @property
    def coil(self) -> str:
        """The coil type of the prototype used."""
        return self.fit.prototype.coil

    @property
    def doubtful_slices(self) -> tuple[int, ...]:
        """The slices to check first, as indices along the scan's axis that runs from foot to head."""
        return self.segmentation.doubtful_slices

    @property
    def verdict(self) -> Literal["ok", "review"]:
        return "review" if self.reasons else "ok"

    @property
    def zones(self) -> bool:
        return self.segmentation.has_zones

    @property
    def volume_ml(self) -> float:
        return self.segmentation.volume_ml(self.segmentation.gland)

    @cached_property
    def mask(self) -> sitk.Image:
        """A copy as uint8 on the scan's grid: 1 is the gland; with zones, 1 is peripheral and 2 is transition."""
        return label_map(self.segmentation, self.segmentation.anatomy, self.scan)

    @cached_property
    def transform(self) -> sitk.Transform:
        """From scan points to prototype points (LPS, mm), as sitk.Resample takes it."""
        return self.warp.transform()

    @cached_property
    def inverse_transform(self) -> sitk.Transform:
        """From prototype points to scan points."""
        return self.warp.inverse()

    def refine(self, points: ArrayLike = (), *, ends: ArrayLike = ()) -> "Result":
        """Return a result whose outline passes through the points, and through those of earlier calls.

        Args:
            points: On the gland's true border (LPS, mm). One that is far from the gland raises AtlasReplayError.
            ends: A point on the gland's top slice, or its bottom one, or one for each. It replaces an earlier one.
        """
        from AtlasReplayLib.segmentation.correcting import refitted
        from AtlasReplayLib.segmentation.outlining import outlined, warp_of

        started, grid = time.perf_counter(), self.scan.geometry
        points, ends = np.vstack([self.points, as_points(points)]), np.vstack([self.ends, as_points(ends)])
        fit = refitted(self.automatic_fit, self.estimate, self.warp.axes, grid, points, ends)
        warp = warp_of(fit, self.estimate, self.warp.axes)
        author: Author = "automatic" if fit is self.automatic_fit else "corrected"
        segments = outlined(fit, self.estimate, warp, grid, zones=self.zones, author=author).segments
        changes: dict[str, Any] = {
            "segmentation": replace(self.segmentation, segments=segments),
            "fit": fit,
            "warp": warp,
        }
        return replace(self, **changes, points=points, ends=ends, seconds=time.perf_counter() - started)

    def record(self) -> dict[str, Any]:
        """Return the facts that scenes and batch folders keep of a result, as plain values."""
        return {name: getattr(self, name) for name in _RECORDED} | {"model": self.segmentation.model}

    def measure(self, *, psa: float | None = None) -> Measurements:
        """Measure the gland and its zones.

        Args:
            psa: In ng/mL, for the PSA density.
        """
        return measure(self.segmentation, psa=psa)

    def save(self, path: str | Path, *, overwrite: bool = False) -> list[Path]:
        """Write the mask, a DICOM object, a surface, a picture or the transform, and return the files written.

        Args:
            path: Its ending chooses the format. The scan is never overwritten.
            overwrite: Replace an existing file even if it is not an untouched automatic mask of this scan.
        """
        return write_result(self, self.scan, path, overwrite=overwrite)
