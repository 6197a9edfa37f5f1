"""A labelled scan, cut down to the tensors that training needs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from AtlasReplayLib.atlas.protocol import acquisition
from AtlasReplayLib.registration.sampling import Box, Volume
from AtlasReplayLib.spec import ModelSpec

_KEPT_SPAN = 3.0  # gland diameters: the box at its largest, turned and shifted


@dataclass(frozen=True)
class Case:
    """It holds no name or path, so none can reach a model."""

    image: Volume
    labels: Volume
    """Gland and peripheral zone, cut closely around the gland to save memory."""
    overview: Volume
    """Image and gland over the whole field of view, on the coarse grid."""
    box: Box
    has_zones: bool
    coil: str | None

    @classmethod
    def of(cls, scan: Volume, spec: ModelSpec, coil: str | None) -> "Case":
        """Prepare a volume with image, gland and peripheral channels."""
        box = Box.around(_channels(scan, slice(1, 2)))
        reach_mm = _KEPT_SPAN * box.diameter_mm / 2
        gland_mm, margin_mm = _gland_points_mm(scan), 2 * scan.spacing_mm
        near = _cropped(scan, box.centre_mm - reach_mm, box.centre_mm + reach_mm)
        close = _cropped(scan, gland_mm.amin(0) - margin_mm, gland_mm.amax(0) + margin_mm)
        return cls(
            image=_channels(near, slice(0, 1), torch.float16),
            labels=_channels(close, slice(1, 3), torch.float16),
            overview=_channels(scan, slice(0, 2)).coarse(spec.overview_spacing_mm),
            box=box,
            has_zones=bool(scan.voxels[2].any()),
            coil=coil,
        )

    @property
    def acquired(self) -> np.ndarray:
        return acquisition(self.image.spacing_mm.tolist(), self.overview.extent_mm.tolist())


def _gland_points_mm(scan: Volume) -> Tensor:
    return scan.centre_mm - scan.extent_mm / 2 + (scan.voxels[1].nonzero().flip(1) + 0.5) * scan.spacing_mm


def _channels(volume: Volume, which: slice, dtype: torch.dtype = torch.float32) -> Volume:
    return Volume(volume.voxels[which].to(dtype), volume.extent_mm, volume.centre_mm)


def _cropped(volume: Volume, low_mm: Tensor, high_mm: Tensor) -> Volume:
    corner_mm = volume.centre_mm - volume.extent_mm / 2
    counts = torch.tensor(volume.voxels.shape[:0:-1])
    low = ((low_mm - corner_mm) / volume.spacing_mm).floor().long().clamp(min=0)
    high = ((high_mm - corner_mm) / volume.spacing_mm).ceil().long().minimum(counts)
    voxels = volume.voxels[:, low[2] : high[2], low[1] : high[1], low[0] : high[0]]
    return Volume(voxels, (high - low) * volume.spacing_mm, corner_mm + (low + high) / 2 * volume.spacing_mm)
