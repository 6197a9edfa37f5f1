"""Bending a fit so that its outline passes through points that a person gave.

A Gaussian process spreads the points' errors over the surface, demons steps follow it, and small pushes then put the
outline on each point. Points are (x, y, z) millimetres from the centre of the gland's box, along the scan's axes.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.points import LPS_REMINDER
from AtlasReplayLib.imaging.upright import ScanAxes
from AtlasReplayLib.registration.fields import composed, warped
from AtlasReplayLib.registration.refinement import refined, sharpened
from AtlasReplayLib.registration.sampling import Volume, blurred, offsets_of
from AtlasReplayLib.segmentation.locating import TissueEstimate
from AtlasReplayLib.segmentation.matching import Fit, posed_labels
from AtlasReplayLib.segmentation.pinning import End, pinned
from AtlasReplayLib.spec import Grid

MOST_POINTS = 500
FARTHEST_MM = 20.0
# These four were chosen on a site that was left out of training.
_LENGTH_DIAMETERS = (0.17, 0.17, 0.12)
_REACH_LENGTHS = 3.5
_MM_PER_LOGIT = 2.0  # so that the outline moves easily where the network was unsure
_NOISE = 0.02
_DEMONS_SIGMAS = (2.5, 2.5, 2.0, 2.0, 1.6, 1.6, 1.3, 1.3, 1.3, 1.2)
_ROOM_DIAMETERS = 0.25


@dataclass(frozen=True)
class _Surface:
    """The automatic outline as functions on the fit's grid."""

    depth_mm: Volume
    """Signed distance, positive inside."""
    level: Volume
    """Also positive inside, and steeper where the tissue network is surer."""
    doubt: Volume
    """Its uncertainty at the nearest part of the outline, 1 on average."""


def refitted(
    automatic: Fit, estimate: TissueEstimate, axes: ScanAxes, scan: Geometry, points: np.ndarray, ends: np.ndarray
) -> Fit:
    """`points` and `ends` are in patient space, as `Result.refine` takes them."""
    if not (len(points) or len(ends)):
        return automatic
    if len(points) > MOST_POINTS:
        raise AtlasReplayError(f"A refit takes at most {MOST_POINTS} points. Delete some.")
    diameter_mm = estimate.box.diameter_mm
    on_slices = scan.to_indices(ends)
    on_slices[:, scan.slice_axis] = on_slices[:, scan.slice_axis].round()
    own_mm = torch.tensor(axes.to_own(np.vstack([points, scan.to_patient(on_slices)]))).float() - estimate.box.centre_mm
    points_mm, slice_mm = own_mm[: len(points)], scan.spacing_mm[scan.slice_axis]
    by_side = {z_mm > 0: End(z_mm, slice_mm) for z_mm in own_mm[len(points) :, 2].tolist()}
    tips_mm = [_tip_mm(automatic, diameter_mm, end) for end in by_side.values()]
    given_mm = torch.cat([points_mm, *tips_mm])
    fit = _with_room(automatic, given_mm / diameter_mm)
    surface = _surface_of(fit, estimate)
    _require_near(given_mm, points, surface)
    # An end that the gland passes already is a cut, and no point of its border.
    given_mm = torch.cat([points_mm, *(tip_mm for tip_mm in tips_mm if _at(surface.depth_mm, tip_mm) < 0)])
    grid_mm = offsets_of(fit.grid) * diameter_mm
    change = _spread(surface, given_mm, grid_mm, diameter_mm)
    level, before = surface.level.voxels[0] + change, sharpened(fit.gland)
    wanted = torch.lerp(before, (level / _MM_PER_LOGIT).sigmoid().sub(0.5).mul(8).sigmoid(), change.abs().clamp(max=1))
    for end in by_side.values():
        wanted = wanted * (0.5 - end.beyond_mm(grid_mm[..., 2]) / float(surface.level.spacing_mm[2])).clamp(0, 1)
    changed = (wanted - before)[0, 0].abs() > 0.1
    following = refined(
        torch.zeros_like(fit.field), fit.gland, wanted, torch.ones_like(wanted), changed, _DEMONS_SIGMAS
    )
    fit = replace(fit, field=composed(fit.field, following))
    inward = _directions(replace(surface.level, voxels=blurred(wanted[0], (0.7, 1.0, 1.0))), given_mm)
    field = pinned(fit, diameter_mm, given_mm, inward, list(by_side.values()))
    return replace(fit, field=field, gland=warped(posed_labels(fit.prototype, fit.pose, fit.grid)[:, :1], field))


def _at(volume: Volume, points_mm: Tensor) -> Tensor:
    return volume.sample(points_mm[None, None])[0].flatten()


def _tip_mm(fit: Fit, diameter_mm: float, end: End) -> Tensor:
    """Return where the gland's axis leaves the end's slice."""
    inside_mm = offsets_of(fit.grid)[fit.gland[0, 0] >= 0.5] * diameter_mm
    beyond_mm = end.beyond_mm(inside_mm[:, 2])
    tip_mm = inside_mm[beyond_mm > min(0, float(beyond_mm.max())) - 6].mean(dim=0, keepdim=True)
    tip_mm[0, 2] = end.z_mm + end.side * end.slice_mm / 2
    return tip_mm


def _with_room(fit: Fit, given: Tensor) -> Fit:
    """Widen the grid where points lie near its faces, at which no field moves anything."""
    span, counts = torch.tensor(fit.grid.span), torch.tensor(fit.grid.shape[::-1])
    lacking = (given.abs().amax(dim=0) + _ROOM_DIAMETERS - span / 2).clamp(0, 0.6)
    margins = (lacking / span * counts).ceil().int()
    grid = Grid(tuple((counts + 2 * margins).tolist()[::-1]), tuple((span * (1 + 2 * margins / counts)).tolist()))
    padding = margins.repeat_interleave(2).tolist()
    return replace(fit, grid=grid, field=functional.pad(fit.field, padding), gland=functional.pad(fit.gland, padding))


def _surface_of(fit: Fit, estimate: TissueEstimate) -> _Surface:
    extent_mm = tuple(span * estimate.box.diameter_mm for span in fit.grid.span)
    spacing_mm = np.divide(extent_mm[::-1], fit.grid.shape)
    inside = (fit.gland[0, 0] >= 0.5).numpy()
    rim = inside & ~ndimage.binary_erosion(inside)
    distance_mm, nearest = ndimage.distance_transform_edt(~rim, spacing_mm, return_indices=True)
    depth_mm = torch.tensor(np.where(inside, distance_mm, -distance_mm) + spacing_mm[1] / 2).float()
    margins = np.subtract(fit.grid.shape, estimate.grid.shape)[::-1] // 2
    likely = functional.pad(estimate.gland, margins.repeat(2).tolist())
    z, y, x = 1 / spacing_mm
    doubt = blurred(blurred(likely * (1 - likely), (3 * z, 3 * y, 3 * x))[tuple(nearest)], (2 * z, 2 * y, 2 * x)) + 1e-4
    level = blurred(depth_mm, (0.5, 0.7, 0.7)) + _MM_PER_LOGIT * ((likely + 2e-3) / (1.002 - likely)).log()
    return _Surface(*(Volume.centred(each[None], extent_mm) for each in (depth_mm, level, doubt / doubt[rim].mean())))


def _require_near(given_mm: Tensor, points: np.ndarray, surface: _Surface) -> None:
    outside_mm = (given_mm.abs() - surface.depth_mm.extent_mm / 2).relu().norm(dim=1)
    distances_mm = _at(surface.depth_mm, given_mm).abs() + outside_mm
    farthest = int(distances_mm.argmax())
    if distances_mm[farthest] > FARTHEST_MM:
        is_end = farthest >= len(points)
        what = "That end" if is_end else f"The point ({', '.join(f'{mm:.0f}' for mm in points[farthest])})"
        raise AtlasReplayError(
            f"{what} lies {distances_mm[farthest]:.0f} mm from the gland's outline, and at most {FARTHEST_MM:.0f} mm "
            f"can be corrected. Choose one on the gland's border, or segment again from a point inside the gland."
            + f" {LPS_REMINDER}"
            * bool(outside_mm[farthest] > 0)
        )


def _spread(surface: _Surface, given_mm: Tensor, grid_mm: Tensor, diameter_mm: float) -> Tensor:
    """Return the likeliest change of the level that makes it 0 at each point. It is exactly 0 far from them."""
    length_mm = torch.tensor(_LENGTH_DIAMETERS) * diameter_mm

    def change_at(asked_mm: Tensor, known_mm: Tensor, levels: Tensor) -> Tensor:
        both_mm = torch.cat([known_mm, asked_mm])
        lengths, doubt = torch.cdist(both_mm / length_mm, known_mm / length_mm), _at(surface.doubt, both_mm)
        matern = (1 + 3**0.5 * lengths) * torch.exp(-(3**0.5) * lengths.clamp(max=_REACH_LENGTHS))
        own, others = (matern * (_REACH_LENGTHS - lengths).clamp(0, 1)).split([len(known_mm), len(asked_mm)])
        errors = (levels - _at(surface.level, known_mm)) / doubt[: len(own)]
        return others @ torch.linalg.solve(own + _NOISE * torch.eye(len(own)), errors) * doubt[len(own) :]

    # What lies between a point and the old outline changes sides too, however sure the network was of it.
    depths_mm, zeros = _at(surface.depth_mm, given_mm), torch.zeros(len(given_mm))
    gaps_mm = _directions(surface.depth_mm, given_mm) * -depths_mm[:, None]
    between_mm = torch.cat([given_mm + share * gaps_mm for share in (0.3, 0.6)])
    least = torch.cat([share * -depths_mm for share in (0.3, 0.6)])
    levels = _at(surface.level, between_mm) + change_at(between_mm, given_mm, zeros)
    is_short = (least.abs() > 0.9) & (levels / least < 1)
    band, change = (
        surface.depth_mm.voxels[0].abs() < 6 + max(depths_mm.abs().tolist(), default=0),
        torch.zeros(grid_mm.shape[:3]),
    )
    change[band] = change_at(
        grid_mm[band], torch.cat([given_mm, between_mm[is_short]]), torch.cat([zeros, least[is_short]])
    )
    return change


def _directions(gland: Volume, points_mm: Tensor) -> Tensor:
    """Return the unit vector at each point that leads into the gland."""
    steps_mm = torch.diag(gland.spacing_mm)
    slopes = [(_at(gland, points_mm + step) - _at(gland, points_mm - step)) / step.norm() for step in steps_mm]
    return functional.normalize(torch.stack(slopes, dim=1) - 1e-5 * points_mm, dim=1)
