"""How a gland is turned against the prototypes.

A pose is a rotation vector (pitch, roll, yaw) in radians. Offsets (x, y, z) from the gland's centre, as rows times its
matrix, are offsets from a prototype's centre.
"""

import torch
from torch import Tensor
from torch.nn import functional

from AtlasReplayLib.registration.intensity import box_features
from AtlasReplayLib.registration.networks import Networks
from AtlasReplayLib.registration.sampling import Box, Volume, blurred, offsets_of
from AtlasReplayLib.spec import Grid

RADIANS_PER_OUTPUT = 0.25
_ROUNDS = 3


def rotation(pose: Tensor) -> Tensor:
    pitch, roll, yaw = pose.tolist()
    return torch.linalg.matrix_exp(torch.tensor([[0, -yaw, roll], [yaw, 0, -pitch], [-roll, pitch, 0]])).to(pose.device)


def pose_features(image: Tensor, inside: Tensor, grid: Grid) -> Tensor:
    """Only a ball is shown, which looks the same however it is turned. The blur hides which way the slices ran."""
    ball = (offsets_of(grid, image.device).norm(dim=-1) < grid.span[0] / 2) * inside
    return blurred(box_features(image, inside), (0.3, 0.7, 0.7)) * ball


def estimate_pose(networks: Networks, scan: Volume, box: Box) -> Tensor:
    """Return the matrix. Each round looks again along the axes found so far, where the network is surest."""
    matrix, grid = torch.eye(3, device=box.centre_mm.device), networks.spec.pose_grid
    for _ in range(_ROUNDS if grid else 0):
        assert grid is not None
        image, inside = scan.sample(box.centre_mm + offsets_of(grid, matrix.device) @ matrix.T * box.diameter_mm)
        features = pose_features(image[None], inside[None], grid)
        straight, mirrored = networks.pose(torch.cat([features, features.flip(-1)])) * RADIANS_PER_OUTPUT
        matrix = matrix @ rotation((straight + mirrored * matrix.new_tensor([1, -1, -1])) / 2)
    return matrix


def turned(views: Tensor, grid: Grid, matrix: Tensor) -> Tensor:
    """Return prototypes' views as they lie in a scan of this pose."""
    cube = offsets_of(grid, views.device) @ matrix * (2 / matrix.new_tensor(grid.span))
    return functional.grid_sample(views, cube.expand(len(views), -1, -1, -1, -1), "bilinear", "border", False)
