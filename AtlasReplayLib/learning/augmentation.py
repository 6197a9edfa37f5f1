"""Random poses and scanner styles, so that a few dozen scans stand for many hospitals.

Images are (1, 1, z, y, x). All randomness comes from torch's generator, which the loop seeds at each step.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from AtlasReplayLib.registration.pose import rotation
from AtlasReplayLib.registration.sampling import blurred, resized, unit_points


def chance(probability: float) -> bool:
    return float(torch.rand(())) < probability


def uniform(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand(()))


def smooth_noise(channels: int, knots: tuple[int, int, int], shape: tuple[int, ...] | torch.Size) -> Tensor:
    return resized(torch.randn(1, channels, *knots), shape)


def random_turn(boldness: float = 1.0) -> Tensor:
    """Return a pose, as registration.pose describes it."""
    return torch.randn(3) * torch.tensor([13.0, 4.0, 11.0]) * boldness * math.pi / 180


def random_stretch(size_error: float) -> Tensor:
    """Return (x, y, z) factors, which mirror half of the time."""
    stretch = torch.randn(3) * torch.tensor([0.07, 0.08, 0.1])
    scales = torch.exp(stretch - stretch.mean() + size_error * torch.randn(()))
    scales[0] *= -1 if chance(0.5) else 1
    return scales


def random_pose(size_error: float) -> Tensor:
    """Return a 3 x 3 matrix that mirrors, turns and stretches (x, y, z) row vectors."""
    # Most scans are nearly upright, and turning thick slices blurs them.
    return torch.diag(random_stretch(size_error)) @ rotation(random_turn(1.0 if chance(0.35) else 0.3))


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


def without_glare(image: Tensor) -> Tensor:
    """Return the image as a scanner's correction for its coils' sensitivity would leave it."""
    sigma = uniform(0.06, 0.2) * image.shape[-1]
    return image / (blurred(image, (1.0, sigma, sigma)) + 0.05 * image.mean()) ** uniform(0.7, 1)


def with_lesion(image: Tensor, labels: Tensor, offsets_mm: Tensor, has_zones: bool) -> tuple[Tensor, Tensor]:
    """Return image and labels with a dark tumour, which belongs to the zone in which it grew.

    `labels` (gland and peripheral zone) and `offsets_mm` are on the label grid.
    """
    gland, peripheral = labels.split(1, dim=1)
    is_peripheral = has_zones and chance(0.8)
    zone = peripheral if is_peripheral else gland - peripheral
    if not (zone > 0.5).any():
        return image, labels
    centre_mm = offsets_mm.flatten(0, 2)[torch.multinomial((zone > 0.5).flatten().float(), 1)]
    distance_mm = ((offsets_mm - centre_mm) * torch.exp(0.2 * torch.randn(3))).norm(dim=-1)
    blob = (
        (uniform(5, 15) - distance_mm + smooth_noise(1, (8, 12, 12), gland.shape[2:])).div(uniform(0.4, 1.2)).sigmoid()
    )
    if is_peripheral and chance(0.15):  # it has pushed the other zone back
        zone = gland
        labels = torch.cat([gland, torch.maximum(peripheral, blob * gland)], dim=1)
    lesion, whole = resized(torch.cat([blob * zone, gland], dim=1), image.shape[2:]).split(1, dim=1)
    level = (image * whole).sum() / whole.sum()
    dark = torch.lerp(image * uniform(0.3, 0.6), level * uniform(0.35, 0.8), uniform(0, 1) ** 0.5)
    return torch.lerp(image, dark, lesion), labels


def with_motion(image: Tensor, shift_voxels: float) -> Tensor:
    """Return the ghosts of a turbo spin echo whose patient moved by about that much between its shots."""
    shots, phase_axis = int(uniform(4, 14)), -1 if chance(0.5) else -2
    along_y, along_x = torch.meshgrid(*map(torch.fft.fftfreq, image.shape[-2:]), indexing="ij")
    line = torch.arange(image.shape[phase_axis]) % shots
    shifts = torch.randn(shots, 2) * shift_voxels
    if chance(0.5):  # one jerk, in place of a tremor
        shifts = functional.normalize(shifts[:1]) * 2 * shift_voxels * (torch.arange(shots) >= shots // 2)[:, None]
    shifts = shifts[line if phase_axis == -1 else line[:, None]]
    turns = shifts[..., 0] * along_y + shifts[..., 1] * along_x
    return torch.fft.ifft2(torch.fft.fft2(image) * torch.exp(2j * math.pi * turns)).abs()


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
