"""Registering two scans of one patient by their images. Maps are as in registration.sampling, in millimetres."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from AtlasReplayLib.registration.fields import composed, pinned_at_border
from AtlasReplayLib.registration.intensity import local_contrast
from AtlasReplayLib.registration.losses import ncc
from AtlasReplayLib.registration.refinement import fold_free
from AtlasReplayLib.registration.sampling import Box, Volume, blurred, offsets_of, pooled
from AtlasReplayLib.spec import Grid

GRID = Grid((28, 56, 56), (1.9, 1.9, 1.8))
_WIDER_GRID = Grid((34, 68, 68), (1.9 * 68 / 56, 1.9 * 68 / 56, 1.8 * 34 / 28))
_AFFINE_BLURS = (2.0, 1.0)  # in-plane voxels, as are the windows
_AFFINE_STEPS = 6
_WINDOWS = (*[6.0] * 6, *[4.0] * 8, *[3.0] * 6)


@dataclass(frozen=True)
class PairFit:
    """An offset from the fixed box's centre moves by `field`, and then as a row (x, y, z, 1) times `affine`."""

    affine: Tensor
    """(4, 3). It gives offsets from the moving box's centre."""
    field: Tensor
    """On GRID, and free of folds."""
    gland_ncc: float
    """Of fine detail, after the affine part alone. A field can make any two glands alike."""


def register_pair(fixed: Volume, fixed_box: Box, moving: Volume, moving_centre_mm: Tensor, turn: Tensor) -> PairFit:
    """`turn` is the first guess at the affine part."""
    diameter_mm, offsets_mm = fixed_box.diameter_mm, offsets_of(GRID) * fixed_box.diameter_mm
    voxel_mm = fixed_box.extent_mm(GRID) / torch.tensor(GRID.shape[::-1])
    target, target_inside = _texture(fixed, fixed_box, GRID)
    source, source_inside = _texture(moving, Box(moving_centre_mm, diameter_mm), _WIDER_GRID)
    radius = offsets_of(GRID).norm(dim=-1)
    near = ((0.85 - radius) / 0.2).clamp(0, 1) * target_inside  # bladder and rectum fill and empty
    affine, field = torch.cat([turn, torch.zeros(1, 3)]), torch.zeros(1, 3, *GRID.shape)
    rows = functional.pad(offsets_mm, (0, 1), value=1)

    def at_blur(blur: float) -> tuple[Tensor, Volume]:
        sigmas, extent_mm = (blur / 2, blur, blur), tuple(span * diameter_mm for span in _WIDER_GRID.span)
        return blurred(target, sigmas), Volume.centred(torch.stack([blurred(source, sigmas), source_inside]), extent_mm)

    def compared(wanted: Tensor, volume: Volume) -> tuple[Tensor, Tensor, Tensor]:
        """Return the moved image, the (z, y, x) slopes for each voxel, and the weights."""
        points_mm = (offsets_mm + field[0].flip(0).movedim(0, -1) * voxel_mm) @ affine[:3] + affine[3]
        (moved, covered), inside = volume.sample(points_mm)
        return moved, torch.stack(torch.gradient((moved + wanted) / 2)), near * (covered > 0.9) * inside[0]

    for wanted, volume in map(at_blur, _AFFINE_BLURS):
        for _ in range(_AFFINE_STEPS):
            moved, slopes, weights = (each[..., ::2, ::2] for each in compared(wanted, volume))
            per_mm = slopes.flip(0).movedim(0, -1) / voxel_mm
            design = (rows[:, ::2, ::2, :, None] * per_mm[..., None, :]).reshape(-1, 12)
            weighted = design.T * weights.flatten()
            normal = weighted @ design
            errors = (wanted[:, ::2, ::2] - moved).flatten()
            step = torch.linalg.solve(normal + torch.diag(0.02 * normal.diag() + 1e-6), weighted @ errors)
            affine = affine + step.view(4, 3) @ affine[:3]
    wanted, volume = at_blur(0.6)
    moved, _, weights = compared(wanted, volume)
    details = (each - blurred(each, (1.0, 2.5, 2.5)) for each in (wanted[None], moved[None]))
    gland_ncc = float(ncc(next(details), next(details), (weights * (radius < 0.45))[None]))
    for window in _WINDOWS:
        moved, slopes, weights = compared(wanted, volume)
        sums = blurred(torch.cat([slopes * (wanted - moved), slopes**2]) * weights, (0.6 * window, window, window))
        field = composed(field, (sums[:3] / (sums[3:] + 0.1 * sums[3:].mean() + 1e-6))[None])
    return PairFit(affine, fold_free(pinned_at_border(field)), gland_ncc)


def _texture(scan: Volume, box: Box, grid: Grid) -> tuple[Tensor, Tensor]:
    """Return contrast that is free of shading and of a scanner's tone curve, and where the scan has any."""
    depth, height, width = grid.shape
    image, inside = scan.in_box(box, Grid((depth, 2 * height, 2 * width), grid.span))
    image, inside = pooled(image[None], grid)[0, 0], pooled(inside[None], grid)[0, 0]
    contrast = local_contrast(image, (2.5, 5.0, 5.0))
    contrast = contrast - blurred(contrast, (2.5, 5.0, 5.0))
    return contrast / (blurred(contrast**2, (3.0, 6.0, 6.0)) + 1e-3).sqrt(), inside
