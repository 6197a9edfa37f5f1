"""A prototype: the average of several scans and their masks."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.atlas.protocol import Protocol
from AtlasReplayLib.spec import Grid

BRIGHTEST = 6.0  # times the gland's mean
_RIM_DIAMETERS = 0.04


@dataclass(frozen=True, eq=False)
class Prototype:
    """Its grid is axial, with the gland's centre at the origin of patient space."""

    name: str
    coil: str
    channels: np.ndarray
    """float32 (3, z, y, x): the image, and the probabilities of gland and of peripheral zone."""
    diameter_mm: float
    """Of a sphere with the gland's volume."""
    scan_count: int
    public: bool
    """Whether the image is a plain average, from which its members can be recognised."""
    grid: Grid
    protocol: Protocol | None = None
    """How its site scans. Models of format 1 do not say."""
    norms: dict[str, np.ndarray] = field(default_factory=dict)
    """What fine-tuning adds to some of the weights, for its site's scans alone."""

    @property
    def extent_mm(self) -> tuple[float, ...]:
        return tuple(span * self.diameter_mm for span in self.grid.span)

    @cached_property
    def gland_and_share(self) -> np.ndarray:
        """The gland's probability, and the peripheral zone's share of it.

        The share at the rim and beyond is that of the tissue just inside, so that no skin of the other zone forms.
        """
        gland, peripheral = self.channels[1:]
        core = gland**4
        sums = (centred_image(core * part, self.grid.span) for part in (peripheral, gland))
        own, whole = (sitk.GetArrayFromImage(sitk.SmoothingRecursiveGaussian(each, _RIM_DIAMETERS)) for each in sums)
        drawn_out = (own / whole.clip(min=1e-4)).clip(0, 1)
        return np.stack([gland, core * peripheral / gland.clip(min=1e-4) + (1 - core) * drawn_out])

    @cached_property
    def has_zones(self) -> bool:
        return bool(self.channels[2].any())

    @property
    def image(self) -> sitk.Image:
        """T2 intensities, about 1 in the gland."""
        return centred_image(self.channels[0], self.extent_mm)

    @property
    def mask(self) -> sitk.Image:
        """The gland's probability, 0 to 1."""
        return centred_image(self.channels[1], self.extent_mm)

    @property
    def peripheral_mask(self) -> sitk.Image:
        """The peripheral zone's probability: all 0 without zones."""
        return centred_image(self.channels[2], self.extent_mm)


def centred_image(voxels: np.ndarray, extent_mm: tuple[float, ...]) -> sitk.Image:
    """Return (z, y, x) voxels as an axial image of (x, y, z) `extent_mm` around the origin."""
    image = sitk.GetImageFromArray(voxels)
    spacing_mm = np.divide(extent_mm, image.GetSize())
    image.SetSpacing(spacing_mm.tolist())
    image.SetOrigin(((spacing_mm - extent_mm) / 2).tolist())
    return image


def to_bytes(channels: np.ndarray) -> np.ndarray:
    """Return channels as uint8. A square root gives dark tissue finer steps than the coil's glare."""
    unit = np.concatenate([np.sqrt(channels[:1].clip(0) / BRIGHTEST), channels[1:]])
    return np.rint(unit.clip(0, 1) * 255).astype(np.uint8)


def from_bytes(stored: np.ndarray) -> np.ndarray:
    channels = stored.astype(np.float32) / 255
    channels[0] = channels[0] ** 2 * BRIGHTEST
    return channels
