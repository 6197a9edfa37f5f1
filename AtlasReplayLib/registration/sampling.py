"""Volumes, and the gland-sized boxes in which the networks see them.

Points and lengths are (x, y, z) in millimetres of a scan's frame. Tensor shapes are (z, y, x).
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from AtlasReplayLib.spec import Grid


@dataclass(frozen=True)
class Volume:
    """Channels (c, z, y, x) that fill a cuboid."""

    voxels: Tensor
    extent_mm: Tensor
    centre_mm: Tensor

    @classmethod
    def centred(cls, voxels: Tensor, extent_mm: tuple[float, ...]) -> "Volume":
        return cls(voxels, torch.tensor(extent_mm, device=voxels.device), torch.zeros(3, device=voxels.device))

    @property
    def spacing_mm(self) -> Tensor:
        return self.extent_mm / self.extent_mm.new_tensor(self.voxels.shape[:0:-1])

    def to(self, device: torch.device) -> "Volume":
        return Volume(self.voxels.to(device), self.extent_mm.to(device), self.centre_mm.to(device))

    def sample(self, points_mm: Tensor) -> tuple[Tensor, Tensor]:
        """Return the channels at (z, y, x, 3) points, and one channel that is 1 where a point lies in the volume."""
        cube = (points_mm - self.centre_mm) * (2 / self.extent_mm)
        values = functional.grid_sample(self.voxels[None].float(), cube[None], "bilinear", "border", False)[0]
        within = cube.abs() <= 1
        return values, (within[..., 0] & within[..., 1] & within[..., 2])[None].float()

    def in_box(self, box: "Box", grid: Grid) -> tuple[Tensor, Tensor]:
        """Return what `sample` gives at the box's points, much sooner: every slice is sampled at the same places."""
        middle, reach = (box.centre_mm - self.centre_mm) * 2 / self.extent_mm, box.extent_mm(grid) * 2 / self.extent_mm
        in_plane = middle[:2] + unit_points(grid.shape, middle.device)[:1, ..., :2] * reach[:2]
        across, depth = middle[2] + _unit_axis(grid.shape[0], middle.device) * reach[2], self.voxels.shape[1]
        indices = ((across + 1) * depth / 2 - 0.5).clamp(0, depth - 1)
        first, last = int(indices[0]), math.ceil(indices[-1])
        stack, points = self.voxels[:, first : last + 1].float(), in_plane.expand(len(self.voxels), -1, -1, -1)
        slices = functional.grid_sample(stack, points, "bilinear", "border", False)
        below, above = (slices.index_select(1, each.long() - first) for each in (indices, indices.ceil()))
        inside = (in_plane.abs().amax(-1) <= 1) * (across.abs() <= 1).float().view(-1, 1, 1)
        return below.lerp_(above, indices.frac().view(-1, 1, 1)), inside[None]

    def coarse(self, spacing_mm: tuple[float, ...]) -> "Volume":
        """Return the volume averaged to about that spacing."""
        counts = (self.extent_mm / self.extent_mm.new_tensor(spacing_mm)).round().clamp(min=1)
        width, height, depth = counts.int().tolist()
        voxels = functional.adaptive_avg_pool3d(self.voxels.float(), (depth, height, width))
        return Volume(voxels, self.extent_mm, self.centre_mm)


@dataclass(frozen=True)
class Box:
    """Where a gland is, and the diameter of the sphere that has its volume."""

    centre_mm: Tensor
    diameter_mm: float

    @classmethod
    def around(cls, gland: Volume) -> "Box":
        weights = gland.voxels[0].float()
        total = weights.sum().clamp(min=1e-6)
        profiles = [weights.sum(others) for others in ((0, 1), (0, 2), (1, 2))]
        offsets = torch.stack([profile @ _unit_axis(len(profile), profile.device) for profile in profiles]) / total
        centre_mm = gland.centre_mm + offsets * gland.extent_mm
        return cls(centre_mm, (6 / math.pi * float(total * gland.spacing_mm.prod())) ** (1 / 3))

    def extent_mm(self, grid: Grid) -> Tensor:
        return self.centre_mm.new_tensor(grid.span) * self.diameter_mm

    def points_mm(self, grid: Grid) -> Tensor:
        return self.centre_mm + unit_points(grid.shape, self.centre_mm.device) * self.extent_mm(grid)

    def volume(self, voxels: Tensor, grid: Grid) -> Volume:
        return Volume(voxels, self.extent_mm(grid), self.centre_mm)


@cache
def unit_points(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """Return the (z, y, x, 3) voxel centres of a cube that runs from -0.5 to 0.5. Callers share the tensor."""
    with torch.inference_mode(False):
        axes = [_unit_axis(count, device) for count in shape]
        return torch.stack(torch.meshgrid(*axes, indexing="ij")[::-1], dim=-1)


def offsets_of(grid: Grid, device: torch.device | None = None) -> Tensor:
    """Return the (z, y, x, 3) voxel centres as offsets from the gland's centre, in diameters."""
    return unit_points(grid.shape, device or torch.device("cpu")) * torch.tensor(grid.span, device=device)


def _unit_axis(count: int, device: torch.device) -> Tensor:
    return (torch.arange(count, device=device) + 0.5) / count - 0.5


def displaced(batch: Tensor, field: Tensor) -> Tensor:
    """Return (n, c, z, y, x) as it is where a field, in (z, y, x) voxels, moves each voxel. The border repeats.

    torch vectorises 2D sampling only, so two samples of the stacked slices are over twice as fast as one in 3D.
    """
    depth, height, width = batch.shape[2:]
    along_z, along_y, along_x = (torch.arange(count, device=field.device) for count in (depth, height, width))
    z = (field[:, 0] + along_z.view(-1, 1, 1)).clamp_(0, depth - 1).flatten(1, 2)
    y = (field[:, 1] + along_y.view(-1, 1)).clamp_(0, height - 1).flatten(1, 2)
    x, below = (field[:, 2] + along_x).flatten(1, 2), z.floor()
    columns, rows = (x + 0.5) * (2 / width) - 1, (y.add_(below, alpha=height) + 0.5) * (2 / (depth * height)) - 1
    points = torch.stack([columns, rows], dim=-1)
    lower = functional.grid_sample(batch.flatten(2, 3), points, "bilinear", "border", False)
    points[..., 1] += 2 / depth
    upper = functional.grid_sample(batch.flatten(2, 3), points, "bilinear", "border", False)
    return lower.lerp_(upper, (z - below)[:, None]).view(batch.shape)


def resized(batch: Tensor, shape: tuple[int, ...] | torch.Size) -> Tensor:
    return functional.interpolate(batch, tuple(shape), mode="trilinear", align_corners=False)


def pooled(batch: Tensor, grid: Grid) -> Tensor:
    """Average (n, c, z, y, x) in plane, down to a coarser grid over the same box."""
    factor = batch.shape[-1] // grid.shape[-1]
    return functional.avg_pool2d(batch.flatten(1, 2), factor).unflatten(1, (batch.shape[1], -1))


def blurred(batch: Tensor, sigmas: tuple[float, float, float]) -> Tensor:
    """Gaussian blur of the last three axes, by (z, y, x) voxels. Matrix products beat convolution on a CPU."""
    along_z, along_y, along_x = (
        _gaussian_matrix(count, sigma, batch.device) for count, sigma in zip(batch.shape[-3:], sigmas, strict=True)
    )
    in_plane = along_y @ (batch @ along_x.T)
    return (along_z @ in_plane.flatten(-2)).view(batch.shape)


@lru_cache(maxsize=256)
def _gaussian_matrix(count: int, sigma: float, device: torch.device) -> Tensor:
    index = torch.arange(count, device=device)
    distances = (index[:, None] - index) / max(sigma, 1e-3)
    # Cutting the tails avoids denormal numbers, which are very slow.
    weights = torch.exp(-0.5 * distances.clamp(-5, 5) ** 2) * (distances.abs() < 4)
    return weights / weights.sum(dim=1, keepdim=True)
