"""Random poses and scanner styles, so that a few dozen scans stand for many hospitals.

Images are (1, 1, z, y, x). All randomness comes from torch's generator, which the loop seeds at each step.
"""

import math

import torch
from torch import Tensor

from AtlasReplayLib.registration.sampling import blurred, resized, unit_points


def chance(probability: float) -> bool:
    return float(torch.rand(())) < probability


def uniform(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand(()))


def smooth_noise(channels: int, knots: tuple[int, int, int], shape: tuple[int, ...] | torch.Size) -> Tensor:
    return resized(torch.randn(1, channels, *knots), shape)


def random_pose(size_error: float) -> Tensor:
    """Return a 3 x 3 matrix that mirrors, turns and stretches (x, y, z) row vectors."""
    # Most scans are nearly upright, and turning thick slices blurs them.
    boldness = 1.0 if chance(0.3) else 0.3
    pitch, roll, yaw = (torch.randn(3) * torch.tensor([11.0, 4.0, 13.0]) * boldness * math.pi / 180).tolist()
    turn = torch.linalg.matrix_exp(torch.tensor([[0, -yaw, roll], [yaw, 0, -pitch], [-roll, pitch, 0]]))
    stretch = torch.randn(3) * torch.tensor([0.07, 0.08, 0.1])
    scales = torch.exp(stretch - stretch.mean() + size_error * torch.randn(()))
    scales[0] *= -1 if chance(0.5) else 1
    return torch.diag(scales) @ turn


def random_bend(shape: tuple[int, ...], strength: float) -> Tensor:
    """Return smooth (z, y, x, 3) displacements whose size is about `strength`."""
    knots = torch.randn(1, 3, 4, 6, 6) * torch.tensor([1.0, 1.0, 0.6]).view(3, 1, 1, 1) * strength
    return resized(blurred(resized(knots, (8, 12, 12)), (0.8, 0.8, 0.8)), shape)[0].permute(1, 2, 3, 0)


def randomise_intensity(image: Tensor, offsets: Tensor) -> Tensor:
    """Return the image as another scanner might show it. `offsets` from the gland's centre are in diameters."""
    shape = image.shape[2:]
    shading = smooth_noise(1, (2, 3, 3), shape) * uniform(0, 0.35)
    if chance(0.4):
        shading = shading + _log_coil_glare(offsets) * uniform(-0.5, 1.3)
    if chance(0.3):
        shading = shading + smooth_noise(1, (6, 9, 9), shape) * uniform(0, 0.18)
    if chance(0.15):
        shading = shading + torch.randn(shape[0], 1, 1) * 0.06
    log_image = torch.log(image + 1e-3)
    if chance(0.5):
        # A wave in the tone curve changes the contrast between fat, gland and muscle but keeps their order.
        frequency = uniform(1.5, 4)
        log_image = log_image + torch.sin(frequency * log_image + uniform(0, 7)) * (uniform(0, 0.7) / frequency)
    image = torch.exp(log_image * math.exp(uniform(-0.35, 0.35)) + shading)
    if chance(0.15):
        image = image.clamp(max=float(image.mean()) * uniform(1.3, 2.5))  # highlights that a window cut off
    return _with_noise(_refocused(image))


def _log_coil_glare(offsets: Tensor) -> Tensor:
    coil_x, coil_y = uniform(-0.1, 0.1), uniform(0.55, 0.85)
    squared = (offsets[..., 0] - coil_x) ** 2 + (offsets[..., 1] - coil_y) ** 2 + 0.15 * offsets[..., 2] ** 2
    return -0.75 * torch.log((squared + uniform(0.02, 0.12)) / 0.6).clamp(max=2.5)


def _refocused(image: Tensor) -> Tensor:
    if chance(0.25):
        sigma = uniform(0.4, 1.2) * min(1.0, image.shape[-1] / 96)
        return blurred(image, (uniform(0, 0.6), sigma, sigma))
    if chance(0.25):
        return (image + uniform(0.3, 1.5) * (image - blurred(image, (0.0, 1.0, 1.0)))).clamp(min=0)
    return image


def _with_noise(image: Tensor) -> Tensor:
    if not chance(0.5):
        return image
    noise = blurred(torch.randn_like(image), (0.0, uniform(0, 0.8), uniform(0, 0.8)))
    return (image + noise * (image.mean() * uniform(0, 0.16))).abs()


def random_field_of_view(shape: tuple[int, ...], smallest: float) -> Tensor:
    """Return 1 inside a random cuboid that keeps at least the fraction `smallest` from the middle to each face."""
    points = 2 * unit_points(shape, torch.device("cpu"))
    low, high = (torch.tensor([uniform(smallest, 2) for _ in range(3)]) for _ in range(2))
    return ((points > -low) & (points < high)).all(dim=-1).float()
