"""A trained model, and the path from a scan to its result."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk
import torch
from torch import Tensor

from AtlasReplayLib.atlas.protocol import acquisition
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.points import point_in
from AtlasReplayLib.imaging.reading import as_scan
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.imaging.upright import upright
from AtlasReplayLib.registration.device import DeviceRunner
from AtlasReplayLib.registration.networks import Networks, changed
from AtlasReplayLib.registration.pose import estimate_pose
from AtlasReplayLib.registration.sampling import Volume
from AtlasReplayLib.segmentation import verdict
from AtlasReplayLib.segmentation.locating import TissueEstimate, box_around_hint, find_gland, locate, survey
from AtlasReplayLib.segmentation.matching import Fit, fit_closely, register_all, views_of, with_balloon
from AtlasReplayLib.segmentation.model_file import ModelContents, ModelPath, read_model
from AtlasReplayLib.segmentation.outlining import outlined, warp_of
from AtlasReplayLib.segmentation.result import Result
from AtlasReplayLib.segmentation.selection import Selection, missing_zones_note, select


@dataclass(frozen=True)
class Match:
    """All that the networks make of one scan."""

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
        self._weights = contents.weights
        self._networks: dict[str | None, Networks] = {}
        self._networks_of(None)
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
        inside: Sequence[float] | None = None,
    ) -> Result:
        """Segment the prostate. Raises AtlasReplayError for bad input, or where no gland is found.

        Args:
            scan: An axial T2 volume: a path as `open_scan` takes it, a Scan, or any image.
            coil: "surface" or "endorectal". By default what the DICOM tags name, or else the best match.
            prototype: Use the prototype of this name, in place of the best match.
            zones: Divide the gland into its peripheral and transition zones, if the prototype has them.
            inside: A point in the gland (LPS, mm), for a scan on which no gland or the wrong thing was found.
        """
        started, scan = time.perf_counter(), as_scan(scan)
        selection = select(self.prototypes, name=prototype, coil=coil, tagged_coil=scan.coil)
        prepared = upright(scan.image)
        volume = Volume.centred(torch.from_numpy(prepared.voxels)[None], prepared.extent_mm)
        hint_mm = None if inside is None else torch.tensor(prepared.frame.to_own(point_in(scan, inside))).float()
        match = self.match(volume, selection, hint_mm=hint_mm)
        chosen, warp = match.fit.prototype, warp_of(match.fit, match.estimate, prepared.frame)
        reasons = [*scan.doubts, *verdict.reasons_for_review(match.signals, self._thresholds, inside is not None)]
        segmentation = outlined(match.fit, match.estimate, warp, scan.geometry, zones=zones and chosen.has_zones)
        volume_ml = segmentation.volume_ml(segmentation.gland)
        reasons += verdict.geometric_doubts(match.signals, volume.spacing_mm.tolist(), volume_ml)
        return Result(
            scan=scan,
            segmentation=replace(segmentation, model=self.fingerprint, needs_review=bool(reasons)),
            estimate=match.estimate,
            fit=match.fit,
            automatic_fit=match.fit,
            warp=warp,
            selection=selection.source,
            scores=match.scores,
            reasons=tuple(reasons),
            device=self._runner.device.type,
            notes=(*self._runner.notes, *([missing_zones_note(chosen)] if zones and not chosen.has_zones else [])),
            seconds=time.perf_counter() - started,
        )

    def match(
        self, scan: Volume, selection: Selection, overview: Volume | None = None, hint_mm: Tensor | None = None
    ) -> Match:
        """Run the networks on a prepared scan. `overview` stands in for its coarse copy where `scan` is a crop."""
        coarse = overview or scan.coarse(self.spec.overview_spacing_mm)
        owner = selection.owner(self.prototypes, acquisition(scan.spacing_mm.tolist(), coarse.extent_mm.tolist()))
        networks, selection = self._networks_of(owner), selection.without_other_owners(self.prototypes, owner)
        return self._runner.run(
            lambda device: self._match(networks.on(device), scan.to(device), coarse.to(device), selection, hint_mm)
        )

    def _networks_of(self, owner: str | None) -> Networks:
        if owner not in self._networks:
            weights = changed(self._weights, self.prototypes[owner].norms if owner else {})
            self._networks[owner] = Networks.with_weights(self.spec, weights).for_inference()
        return self._networks[owner]

    @torch.no_grad()
    def _match(
        self, networks: Networks, scan: Volume, overview: Volume, selection: Selection, hint_mm: Tensor | None
    ) -> Match:
        views = self._views.to(scan.voxels.device)
        rough_box = locate(networks, overview) if hint_mm is None else box_around_hint(networks, scan, hint_mm)
        estimate = find_gland(networks, scan, rough_box)
        if estimate is None:
            raise AtlasReplayError(verdict.NO_GLAND)
        pose, pelvis = estimate_pose(networks, scan, estimate.box), survey(networks, scan, estimate.box)
        fields, image_nccs = register_all(networks, estimate, views, pose)
        coils = [prototype.coil for prototype in self.prototypes.values()]
        nccs = with_balloon(image_nccs, coils, pelvis.balloon) if pelvis else image_nccs
        scores = dict(zip(self.prototypes, nccs.tolist(), strict=True))
        name = selection.best(scores)
        fit = fit_closely(estimate, self.prototypes[name], pose, fields[[list(scores).index(name)]], self.spec)
        signals = verdict.signals_of(networks, scan, overview, estimate, fit, pelvis, float(image_nccs.max()))
        return Match(scores, estimate.cpu(), fit.cpu(), signals)
