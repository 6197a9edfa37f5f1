"""A trained model, and the path from a scan to its result."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk
import torch

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.geometry import corners
from AtlasReplayLib.imaging.reading import as_scan
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.imaging.upright import ScanAxes, upright
from AtlasReplayLib.masks.segments import Segmentation
from AtlasReplayLib.registration.device import DeviceRunner
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.sampling import Volume
from AtlasReplayLib.segmentation import verdict
from AtlasReplayLib.segmentation.locating import TissueEstimate, find_gland
from AtlasReplayLib.segmentation.matching import Fit, fit_closely, register_all, views_of
from AtlasReplayLib.segmentation.model_file import ModelContents, ModelPath, read_model
from AtlasReplayLib.segmentation.result import Result
from AtlasReplayLib.segmentation.selection import Selection, require_zones, select
from AtlasReplayLib.segmentation.warping import Warp, warped_segments


@dataclass(frozen=True)
class Match:
    """All that the networks make of one scan."""

    prototype: str
    scores: dict[str, float]
    estimate: TissueEstimate
    fit: Fit
    signals: verdict.Signals


class Model:
    """Networks, prototypes and the verdict's thresholds. Load it once and segment any number of scans."""

    def __init__(self, contents: ModelContents, *, device: str = "auto") -> None:
        self.spec, self.prototypes = contents.spec, contents.prototypes
        self.history, self.fingerprint = contents.history, contents.fingerprint
        self._thresholds = contents.thresholds
        self._runner = DeviceRunner(device)
        self._networks = Networks.with_weights(self.spec, contents.weights).for_inference()
        self._views = views_of(self.prototypes.values(), self.spec)

    @classmethod
    def load(cls, path: ModelPath = None, *, device: str = "auto") -> "Model":
        """Load a model file.

        Args:
            path: By default the shipped model.
            device: "auto", "cpu" or "cuda". If CUDA fails, the CPU finishes.
        """
        return cls(read_model(path), device=device)

    def segment(
        self,
        scan: Scan | sitk.Image | str | Path,
        *,
        coil: str | None = None,
        prototype: str | None = None,
        zones: bool = False,
    ) -> Result:
        """Segment the prostate. Raises AtlasReplayError for bad input, or where no gland is found.

        Args:
            scan: An axial T2 volume: a path as `open_scan` takes it, a Scan, or any image.
            coil: "surface" or "endorectal". By default what the DICOM tags name, or else the best match.
            prototype: Use the prototype of this name, in place of the best match.
            zones: Divide the gland into its peripheral and transition zones.
        """
        started, scan = time.perf_counter(), as_scan(scan)
        selection = select(self.prototypes, name=prototype, coil=coil, tagged_coil=scan.coil)
        prepared = upright(scan.image)
        volume = Volume.centred(torch.from_numpy(prepared.voxels)[None], prepared.extent_mm)
        match = self.match(volume, selection)
        chosen = self.prototypes[match.prototype]
        reasons = [*scan.doubts, *verdict.reasons_for_review(match.signals, self._thresholds)]
        if zones:
            require_zones(chosen)
        warp, transform, segmentation = self._warp(match, scan, prepared.frame, zones)
        reasons += verdict.geometric_doubts(volume.spacing_mm.tolist(), segmentation.volume_ml(segmentation.gland))
        return Result(
            scan=scan,
            segmentation=replace(segmentation, needs_review=bool(reasons)),
            transform=transform,
            estimate=match.estimate,
            fit=warp,
            prototype=chosen.name,
            coil=chosen.coil,
            selection=selection.source,
            scores=match.scores,
            reasons=tuple(reasons),
            device=self._runner.device.type,
            notes=self._runner.notes,
            seconds=time.perf_counter() - started,
        )

    def match(self, scan: Volume, selection: Selection, overview: Volume | None = None) -> Match:
        """Run the networks on a prepared scan. `overview` stands in for its coarse copy where `scan` is a crop."""
        coarse = overview or scan.coarse(self.spec.overview_spacing_mm)
        return self._runner.run(lambda device: self._match(scan.to(device), coarse.to(device), selection))

    @torch.no_grad()
    def _match(self, scan: Volume, overview: Volume, selection: Selection) -> Match:
        networks, views = self._networks.on(scan.voxels.device), self._views.to(scan.voxels.device)
        estimate = find_gland(networks, scan, overview)
        if estimate is None:
            raise AtlasReplayError(verdict.NO_GLAND)
        fields, similarities = register_all(networks, estimate, views)
        scores = dict(zip(self.prototypes, similarities.tolist(), strict=True))
        name = selection.best(scores)
        chosen = [list(scores).index(name)]
        fit = fit_closely(estimate, views[chosen], fields[chosen])
        signals = verdict.signals_of(networks, overview, estimate, fit, max(scores.values()))
        return Match(name, scores, estimate.cpu(), Fit(fit.field.cpu(), fit.gland.cpu()), signals)

    def _warp(self, match: Match, scan: Scan, axes: ScanAxes, zones: bool) -> tuple[Warp, sitk.Transform, Segmentation]:
        prototype, box, grid = self.prototypes[match.prototype], match.estimate.box, match.estimate.grid
        centre_mm, extent_mm = box.centre_mm.double().numpy(), box.extent_mm(grid).double().numpy()
        warp = Warp(match.fit.field[0].numpy(), axes, centre_mm, extent_mm, prototype.diameter_mm / box.diameter_mm)
        gland_mm, cell_mm = box.points_mm(grid)[match.fit.gland[0, 0] > 0.2].numpy(), extent_mm / grid.shape[::-1]
        bounds_mm = axes.to_patient(corners(gland_mm.min(axis=0) - cell_mm, gland_mm.max(axis=0) + cell_mm))
        transform = warp.transform()
        segments = warped_segments(prototype, transform, scan.geometry, bounds_mm, zones=zones)
        if not any(segment.inside.any() for segment in segments):
            raise AtlasReplayError(verdict.NO_GLAND)
        return warp, transform, Segmentation(scan.geometry, segments, self.fingerprint)
