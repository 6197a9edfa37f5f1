"""Scans as they go wrong in hospitals. Each function takes a scan and its gland, stored LPS, and returns both.

The code shares nothing with the augmentation of training.
"""

import numpy as np
import SimpleITK as sitk
from library.hospital_files import voxels_of
from library.masks import like
from scipy import ndimage


def pitch_of(gland, degrees):
    """The transform from points of a pitched copy to points of the scan."""
    centre = ndimage.center_of_mass(voxels_of(gland))[::-1]
    return sitk.Euler3DTransform(gland.TransformContinuousIndexToPhysicalPoint(centre), np.radians(degrees), 0, 0)


def pitched(scan, gland, degrees):
    turn = pitch_of(gland, degrees)
    return sitk.Resample(scan, turn), sitk.Resample(sitk.Cast(gland, sitk.sitkFloat32), turn) >= 0.5


def with_spacing(scan, gland, factors):
    copies = sitk.Image(scan), sitk.Image(gland)
    for copy in copies:
        copy.SetSpacing(np.multiply(scan.GetSpacing(), factors).tolist())
    return copies


def spacing_reset(scan, gland):
    return with_spacing(scan, gland, (1 / scan.GetSpacing()[0], 1 / scan.GetSpacing()[1], 1))


def sorted_by_name(scan, gland):
    order = sorted(range(scan.GetDepth()), key=lambda index: str(index + 1))
    return like(scan, voxels_of(scan)[order]), like(gland, voxels_of(gland)[order])


def thick_slices(scan, gland):
    return sitk.BinShrink(scan, (1, 1, 2)), sitk.BinShrink(sitk.Cast(gland, sitk.sitkFloat32), (1, 1, 2)) > 0.4


def _on_voxels(change):
    """Make a spoiler of a function of float voxels, the gland's booleans and the (z, y, x) spacing."""

    def spoil(scan, gland, *arguments):
        changed = change(voxels_of(scan).astype(float), voxels_of(gland) > 0, scan.GetSpacing()[::-1], *arguments)
        return like(scan, changed.astype(np.float32)), gland

    return spoil


def _offsets_mm(voxels, centre, spacing_mm):
    axes = np.ogrid[tuple(map(slice, voxels.shape))]
    return [(axis - at) * step for axis, at, step in zip(axes, centre, spacing_mm, strict=True)]


@_on_voxels
def glare_flattened(voxels, gland, spacing_mm):
    return voxels / (ndimage.gaussian_filter(voxels.clip(0), np.divide(15, spacing_mm)) + 0.05 * voxels.mean())


@_on_voxels
def moved_between_shots(voxels, gland, spacing_mm, shift_mm):
    random, spectrum, shots = np.random.default_rng(0), np.zeros(voxels.shape, complex), 8
    for shot in range(shots):
        shift = np.append(0, random.normal(0, shift_mm / np.sqrt(2), 2) / spacing_mm[1:])
        spectrum[..., shot::shots] = np.fft.fft2(ndimage.shift(voxels, shift.round(), order=0))[..., shot::shots]
    return np.abs(np.fft.ifft2(spectrum))


@_on_voxels
def noisy(voxels, gland, spacing_mm, share):
    real, imaginary = np.random.default_rng(0).normal(0, share * voxels[gland].mean(), (2, *voxels.shape))
    return np.hypot(voxels + real, imaginary)


@_on_voxels
def filled_with_urine(voxels, gland, spacing_mm):
    level = np.percentile(voxels, 99) * np.random.default_rng(0).normal(1, 0.04, voxels.shape)
    return voxels + (level - voxels) * ndimage.gaussian_filter(gland.astype(float), (0, 1, 1))


@_on_voxels
def wrapped_around(voxels, gland, spacing_mm):
    return voxels + 0.5 * np.roll(voxels, voxels.shape[2] // 2, axis=2)


@_on_voxels
def striped(voxels, gland, spacing_mm):
    _, y_mm, x_mm = _offsets_mm(voxels, (0, 0, 0), spacing_mm)
    return np.abs(voxels + 0.5 * voxels[gland].mean() * np.sin(0.9 * x_mm + 0.5 * y_mm))


@_on_voxels
def with_signal_void(voxels, gland, spacing_mm, radius_mm):
    """As beside a hip implant. Its centre lies 40 mm to the side of the gland's."""
    z_mm, y_mm, x_mm = _offsets_mm(voxels, ndimage.center_of_mass(gland), spacing_mm)
    return voxels / (1 + np.exp((radius_mm - np.sqrt(z_mm**2 + y_mm**2 + (x_mm - 40) ** 2)).clip(-99) / 3))


@_on_voxels
def moved_between_passes(voxels, gland, spacing_mm, shift_mm):
    voxels[1::2] = np.roll(voxels[1::2], round(shift_mm / spacing_mm[1]), axis=1)
    return voxels


@_on_voxels
def with_few_lines(voxels, gland, spacing_mm):
    return np.abs(np.fft.ifft(np.fft.fft(voxels) * (np.abs(np.fft.fftfreq(voxels.shape[2], spacing_mm[2])) < 0.15)))


def with_lesion(scan, zones, side, diameter_mm=20):
    """Darken a ball of the peripheral zone, back on one side at mid-gland. Return the scan and the lesion's voxels."""
    voxels, labels, spacing_mm = voxels_of(scan).astype(np.float32), voxels_of(zones), scan.GetSpacing()[::-1]
    z_mm, y_mm, x_mm = _offsets_mm(voxels, ndimage.center_of_mass(labels == 1), spacing_mm)
    depth_mm = ndimage.distance_transform_edt(labels == 1, spacing_mm)
    centre = np.unravel_index((depth_mm * (side * x_mm > 5) * (y_mm > -5) * (abs(z_mm) < 6)).argmax(), labels.shape)
    ball = sum(offset**2 for offset in _offsets_mm(voxels, centre, spacing_mm)) < (diameter_mm / 2) ** 2
    lesion = ball & (labels == 1)
    dark = 0.6 * np.median(voxels[labels == 2]) * np.random.default_rng(0).normal(1, 0.1, voxels.shape)
    return like(scan, voxels + (dark - voxels) * ndimage.gaussian_filter(lesion.astype(float), (0, 1, 1))), lesion


def misses_after_a_pitch_mm(model, scan, gland, degrees=20):
    """How far apart interior points of a scan and of its pitched copy land in one prototype, in the scan's mm."""
    first = model.segment(scan)
    second = model.segment(pitched(scan, gland, degrees)[0], prototype=first.prototype)
    inner = ndimage.distance_transform_edt(voxels_of(gland), gland.GetSpacing()[::-1]) > 3
    points_mm = first.scan.geometry.to_patient(np.random.default_rng(0).permutation(np.argwhere(inner))[:500, ::-1])
    back = pitch_of(gland, degrees).GetInverse().TransformPoint
    pairs = [(first.transform.TransformPoint(p), second.transform.TransformPoint(back(p))) for p in points_mm.tolist()]
    return np.linalg.norm(np.diff(pairs, axis=1), axis=-1).ravel() / first.warp.scale


def followed_up(scan, gland, seed=0):
    """A made-up later exam: turned by 12 degrees, bent, shaded and noisy. Also its gland, and its map to the scan."""
    random = np.random.default_rng(seed)
    axis = random.normal(size=3)
    turn = sitk.VersorRigid3DTransform((axis / np.linalg.norm(axis)).tolist(), np.radians(12), (3, -4, 2))
    turn.SetCenter(pitch_of(gland, 0).GetCenter())
    bend = sitk.BSplineTransformInitializer(scan, [4, 4, 2])
    bend.SetParameters(random.normal(0, 4, bend.GetNumberOfParameters()).tolist())
    coarse = sitk.Shrink(scan, (8, 8, 1))
    place = coarse.GetSize(), coarse.GetOrigin(), coarse.GetSpacing(), coarse.GetDirection()
    field = sitk.TransformToDisplacementField(bend, sitk.sitkVectorFloat64, *place)
    to_scan = sitk.CompositeTransform([turn, sitk.DisplacementFieldTransform(field)])
    moved, later_gland = sitk.Resample(scan, to_scan), sitk.Resample(gland, to_scan, sitk.sitkNearestNeighbor)
    shading = np.exp(
        ndimage.zoom(random.normal(0, 0.25, (2, 3, 3)), np.divide(scan.GetSize()[::-1], (2, 3, 3)), order=1)
    )
    return *noisy(like(scan, voxels_of(moved) * shading), later_gland, 0.1), to_scan


def misses_mm(found, truth, gland):
    """How far apart two transforms take the gland's points."""
    indices = np.random.default_rng(0).permutation(np.argwhere(voxels_of(gland)))[:500, ::-1].tolist()
    points_mm = map(gland.TransformIndexToPhysicalPoint, indices)
    return [np.linalg.norm(np.subtract(found.TransformPoint(each), truth.TransformPoint(each))) for each in points_mm]


def sectors_kept_after_a_pitch(model, scan, gland, degrees=12):
    first, second = (model.segment(each, zones=True) for each in (scan, pitched(scan, gland, degrees)[0]))
    back = sitk.Resample(second.sectors.mask, pitch_of(gland, degrees).GetInverse(), sitk.sitkNearestNeighbor)
    own = voxels_of(first.sectors.mask)
    return (own == voxels_of(back))[own > 0].mean()
