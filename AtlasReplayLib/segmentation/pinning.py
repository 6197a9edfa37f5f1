"""The last small pushes of a correction, which put the outline on each point and keep it off slices beyond an end.

Points are as in segmentation.correcting.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from AtlasReplayLib.registration.fields import composed, pinned_at_border
from AtlasReplayLib.registration.refinement import fold_free
from AtlasReplayLib.registration.sampling import Volume, offsets_of
from AtlasReplayLib.segmentation.matching import Fit

_LEAST_JACOBIAN = 0.001  # below the fit's own, so that unfolding seldom undoes a push
_ROUNDS = 20
_TOLERANCE_MM = 0.25
_WIDTH_VOXELS = (1.8, 1.8, 1.2)
_SEARCH_MM = torch.linspace(-8, 8, 129)
_LARGEST_PUSH_MM = 2.0


@dataclass(frozen=True)
class End:
    """The gland's top or bottom slice."""

    z_mm: float
    slice_mm: float

    @property
    def side(self) -> int:
        return 1 if self.z_mm > 0 else -1

    def beyond_mm(self, z_mm: Tensor) -> Tensor:
        return self.side * (z_mm - self.z_mm) - self.slice_mm / 2


def pinned(fit: Fit, diameter_mm: float, points_mm: Tensor, inward: Tensor, ends: list[End]) -> Tensor:
    """Return the field. `inward` holds the direction in which each point looks for the outline."""
    grid_mm, field = offsets_of(fit.grid) * diameter_mm, fold_free(fit.field, 0.01)
    extent_mm = tuple(span * diameter_mm for span in fit.grid.span)
    voxel_mm = torch.tensor(extent_mm) / torch.tensor(fit.grid.shape[::-1])
    mask = Volume.centred(torch.from_numpy(fit.prototype.channels[1:2]), fit.prototype.grid.span)

    def is_gland(at_mm: Tensor) -> Tensor:
        shifts_mm = Volume.centred(field[0], extent_mm).sample(at_mm[None])[0].flip(0).movedim(0, -1) * voxel_mm
        return mask.sample((at_mm + shifts_mm) / diameter_mm @ fit.pose)[0][0, 0] >= 0.5

    def pushes() -> tuple[Tensor, Tensor]:
        """Return places, and the step from each to the part of the outline that belongs there."""
        places_mm, directions = [points_mm], [inward]
        for end in ends:
            # A little short of the next slice's middle, for voxels between these probes.
            plane_mm = grid_mm[0] * torch.tensor([1, 1, 0]) + torch.tensor(
                [0, 0, end.z_mm + 0.7 * end.side * end.slice_mm]
            )
            covered_mm = plane_mm[is_gland(plane_mm)]
            places_mm.append(
                covered_mm[:: 1 + len(covered_mm) // 60] - torch.tensor([0, 0, 0.1 * end.side * end.slice_mm])
            )
            directions.append(torch.tensor([0.0, 0.0, -end.side]).expand_as(places_mm[-1]))
        at_mm, towards = torch.cat(places_mm), torch.cat(directions)
        if not len(at_mm):
            return at_mm, at_mm
        inside = is_gland(at_mm[:, None] + _SEARCH_MM[:, None] * towards[:, None])
        steps_mm = torch.where(inside[:, 1:] & ~inside[:, :-1], (_SEARCH_MM[1:] + _SEARCH_MM[:-1]) / 2, 99)
        nearest_mm = steps_mm.gather(1, steps_mm.abs().argmin(dim=1, keepdim=True))
        is_deep = inside[:, len(_SEARCH_MM) // 2, None] & (nearest_mm == 99)
        return at_mm, torch.where(is_deep, -99, nearest_mm).clamp(-_LARGEST_PUSH_MM, _LARGEST_PUSH_MM) * towards

    is_unfolded = True
    for _ in range(_ROUNDS):
        places_mm, pushes_mm = pushes()
        if (pushes_mm.norm(dim=1) < _TOLERANCE_MM).all():
            if is_unfolded:
                break
            field, is_unfolded = fold_free(field, _LEAST_JACOBIAN), True
        else:
            bumps = _through(places_mm / voxel_mm, pushes_mm / voxel_mm, grid_mm / voxel_mm)
            field, is_unfolded = composed(field, pinned_at_border(bumps)), False
    return field if is_unfolded else fold_free(field, _LEAST_JACOBIAN)


def _through(places: Tensor, pushes: Tensor, grid: Tensor) -> Tensor:
    """Return a field of Gaussian bumps that is about `pushes` at `places`. All are in voxels."""
    widths = torch.tensor(_WIDTH_VOXELS)
    overlaps = torch.exp(-0.5 * torch.cdist(places / widths, places / widths).clamp(max=6) ** 2)
    weights = torch.linalg.solve(overlaps + 0.05 * torch.eye(len(places)), pushes).flip(1)
    lines = (grid[0, 0, :, 0], grid[0, :, 0, 1], grid[:, 0, 0, 2])
    distances = ((line[:, None] - at) / width for line, at, width in zip(lines, places.T, widths, strict=True))
    along_x, along_y, along_z = (torch.exp(-0.5 * each.clamp(-5, 5) ** 2) * (each.abs() < 4) for each in distances)
    return ((weights.T[:, None, None] * along_z[:, None] * along_y) @ along_x.T)[None]
