"""What segmenting one scan gives."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from AtlasReplayLib.export.label_maps import label_map
from AtlasReplayLib.export.outputs import write_result
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.points import as_points, point_in
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.segments import Author, Segment, Segmentation, resampled
from AtlasReplayLib.masks.terminology import lesion_named
from AtlasReplayLib.segmentation.findings import Findings
from AtlasReplayLib.segmentation.measurements import Measurements, measure
from AtlasReplayLib.segmentation.sectors import Sectors, sectors_of
from AtlasReplayLib.segmentation.warping import Warp

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.change import Change
    from AtlasReplayLib.segmentation.lesions import Lesion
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

    @cached_property
    def sectors(self) -> Sectors:
        """Those of PI-RADS v2.1 or, without zones, side, level, and front or back."""
        return sectors_of(self.segmentation, self.warp, self.fit.prototype)

    @cached_property
    def adc(self) -> sitk.Image | None:
        """The ADC map of the DICOM study from which the scan was chosen."""
        from AtlasReplayLib.imaging.adc import adc_beside

        return adc_beside(self.scan)

    def describe(
        self,
        lesion: "sitk.Image | Segment | ArrayLike",
        *,
        name: str = "Lesion",
        pirads: int | None = None,
        adc: sitk.Image | None = None,
    ) -> "Lesion":
        """Say where a lesion lies and how large it is.

        Args:
            lesion: A mask on any grid, a segment on the scan's, or one point (LPS, mm).
            name: For a mask or a point.
            pirads: The radiologist's category, 1 to 5.
            adc: An ADC map in any unit. By default the study's own.
        """
        from AtlasReplayLib.segmentation.lesions import described, marker_at

        if isinstance(lesion, sitk.Image):
            drawn = Segment.cropped(lesion_named(name), sitk.GetArrayViewFromImage(lesion) != 0, (0, 0, 0), "manual")
            lesion = resampled(drawn, Geometry.of(lesion), self.scan.geometry)
        segment = (
            lesion if isinstance(lesion, Segment) else marker_at(point_in(self.scan, lesion), self.scan.geometry, name)
        )
        adc = self.adc if adc is None else adc
        return described(
            segment, self.segmentation, self.sectors, is_point=segment is not lesion, pirads=pirads, adc=adc
        )

    def findings(
        self, *, psa: float | None = None, lesions: "Sequence[Lesion]" = (), change: "Change | None" = None
    ) -> Findings:
        """Gather a report.

        Args:
            psa: In ng/mL. By default the one that `change` was given.
            lesions: As `describe` gives them.
            change: As `compare` gives it.
        """
        psa = change.current.psa_ng_ml if psa is None and change else psa
        return Findings(self, self.measure(psa=psa), tuple(lesions), change)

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
        """Write the mask, a DICOM object, a surface, a picture, the report or the transform, and return the files.

        Args:
            path: Its ending chooses the format. The scan is never overwritten.
            overwrite: Replace an existing file even if it is not an untouched automatic mask of this scan.
        """
        return write_result(self, self.scan, path, overwrite=overwrite)
