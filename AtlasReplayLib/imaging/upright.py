"""A scan in the one storage order that the networks know, and the way back to patient space."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.imaging.geometry import Geometry

# Finer voxels are binned towards these sizes (x, y, z): it bounds memory, and the networks see no finer.
COARSEST_BINNED_MM = (0.8, 0.8, 3.0)
_MOST_WORKING_VOXELS = 50_000_000  # only a finely sampled whole body has more
BLACK_PERCENTILE = 1.0
_LEAST_FILL_SHARE = 0.001


@dataclass(frozen=True)
class ScanAxes:
    """Millimetres from the middle of a scan, along those of its axes that run nearest to left, posterior, superior."""

    centre_lps_mm: np.ndarray
    axes_lps: np.ndarray
    """One column for each axis."""

    def to_patient(self, points_mm: np.ndarray) -> np.ndarray:
        return self.centre_lps_mm + points_mm @ self.axes_lps.T

    def to_own(self, points_lps_mm: np.ndarray) -> np.ndarray:
        return (points_lps_mm - self.centre_lps_mm) @ self.axes_lps

    def box_image(self, voxels: np.ndarray, centre_mm: np.ndarray, extent_mm: np.ndarray) -> sitk.Image:
        """Return (z, y, x) values, or vectors, over a box along these axes as an image in patient space."""
        size = voxels.shape[2::-1]
        spacing_mm = extent_mm / size
        place = (self.to_patient(centre_mm - (extent_mm - spacing_mm) / 2), spacing_mm, self.axes_lps.ravel())
        return Geometry(size, *(tuple(part.tolist()) for part in place)).image(voxels)


@dataclass(frozen=True)
class UprightScan:
    """float32 voxels in (z, y, x) order of `frame`. Black is 0, and bright tissue is about 1."""

    voxels: np.ndarray
    extent_mm: tuple[float, ...]
    """In (x, y, z) order."""
    frame: ScanAxes


def upright(scan: sitk.Image) -> UprightScan:
    """Remove what storage adds to a scan: axis order, flips, pixel type, intensity scale and offset."""
    image = working_copy(scan)
    middle = image.TransformContinuousIndexToPhysicalPoint([(size - 1) / 2 for size in image.GetSize()])
    return UprightScan(
        voxels=_unit_brightness(sitk.GetArrayViewFromImage(image)),
        extent_mm=tuple(np.multiply(image.GetSize(), image.GetSpacing()).tolist()),
        frame=ScanAxes(np.array(middle), np.reshape(image.GetDirection(), (3, 3))),
    )


def working_copy(image: sitk.Image) -> sitk.Image:
    """Return the image binned to a useful resolution and stored in left, posterior, superior order."""
    nearest_patient_axes = np.abs(np.reshape(image.GetDirection(), (3, 3))).argmax(axis=0)
    binned_mm, spacing_mm = np.take(COARSEST_BINNED_MM, nearest_patient_axes), np.array(image.GetSpacing())
    while True:
        factors = np.clip(binned_mm / spacing_mm + 1e-3, 1, image.GetSize()).astype(int)
        if np.prod(image.GetSize() // factors) <= _MOST_WORKING_VOXELS:
            break
        binned_mm = 1.1 * binned_mm
    return sitk.DICOMOrient(sitk.BinShrink(image, factors.tolist()) if factors.max() > 1 else image, "LPS")


def _unit_brightness(stored: np.ndarray) -> np.ndarray:
    sample = stored[:, ::3, ::3].astype(np.float64).ravel()
    sample = sample[np.isfinite(sample)]
    if sample.size == 0:
        return np.zeros(stored.shape, np.float32)
    floor, ceiling = _range_without_fill(sample[::5])
    if np.isfinite([floor, ceiling]).any():
        sample = sample[(sample > floor) & (sample < ceiling)]
    black, white = np.percentile(sample, [BLACK_PERCENTILE, 99.99])
    sample = sample.clip(black, white) - black
    # Weighting each voxel by its brightness makes the level blind to how much air the scan holds.
    level = np.square(sample).sum() / sample.sum() if white > black else 1.0
    voxels = stored.astype(np.float32)
    if np.isfinite(ceiling):
        voxels[voxels >= ceiling] = black
    voxels -= np.float32(black)
    voxels /= np.float32(level)
    voxels[~np.isfinite(voxels)] = 0
    return voxels.clip(0, (white - black) / level, out=voxels)


def _range_without_fill(sample: np.ndarray) -> tuple[float, float]:
    """Return bounds that leave out a resampler's fill, such as -32768: one common value far from all the others."""
    lowest, highest = sample.min(), sample.max()
    is_common_low, is_common_high = ((sample == end).mean() > _LEAST_FILL_SHARE for end in (lowest, highest))
    rest = sample[(sample > lowest) & (sample < highest)]
    if not (is_common_low or is_common_high) or rest.size == 0:
        return -np.inf, np.inf
    # Interpolation blends the fill into a rim of voxels, hence percentiles and not the extremes.
    darkest, dark, bright = np.percentile(rest, [0.5, 5, 95])
    if not (spread := bright - dark):
        return -np.inf, np.inf
    is_low_fill = is_common_low and (darkest - lowest > spread / 5 or dark - lowest > spread)
    is_high_fill = is_common_high and highest - bright > 5 * spread
    floor = max(lowest, dark - spread / 4) if is_low_fill else -np.inf
    return floor, bright + 5 * spread if is_high_fill else np.inf
