"""Images on which a mask must not be trusted, made from good scans. The quality classifier learns to name them."""

import torch
from torch import Tensor

from AtlasReplayLib.learning.augmentation import chance, smooth_noise, uniform
from AtlasReplayLib.registration.device import CPU
from AtlasReplayLib.registration.intensity import local_contrast
from AtlasReplayLib.registration.sampling import blurred, unit_points


def inverted(image: Tensor) -> Tensor:
    # The brightest voxel of the whole scan may lie far above anything in the box.
    return (image.max() * uniform(0.8, 1.5) - image).clamp(min=0)


def other_contrast(image: Tensor, gland: Tensor) -> Tensor:
    """Return the same anatomy as an ADC map, a diffusion image or a T1 scan would roughly show it."""
    flat = local_contrast(image, (3.0, 6.0, 6.0)).exp()
    flat = flat / ((flat * gland).sum() / gland.sum().clamp(min=1) + 1e-3)
    if chance(0.2):
        # On T1 the gland is as dark and even as muscle.
        return torch.lerp((flat - 0.4).clamp(min=0) ** 1.5 + 0.3, 0.3 + 0.05 * flat, gland)
    # Diffusion images keep water (the gland, and bladder and rectum in the midline) and lose fat.
    shape = image.shape[2:]
    midline = 1 - unit_points(tuple(shape), CPU)[..., 0].abs() * uniform(4, 12)
    elsewhere = (smooth_noise(1, (4, 7, 7), shape) * 0.6 + midline - uniform(0, 1.2)).mul(5).sigmoid()
    water = torch.maximum((blurred(gland, (0.5, 1.2, 1.2)) * uniform(1.2, 4)).clamp(max=1), elsewhere)
    if chance(0.5):
        # An ADC map also gives muscle a middling value, where it had signal enough.
        muscle = (smooth_noise(1, (6, 14, 14), shape) * 0.4 + uniform(0.2, 1.1) - flat).mul(8).sigmoid()
        wet, dry = flat ** uniform(0.5, 1), muscle * uniform(0.3, 0.9)
    else:
        wet = image / ((image * gland).sum() / gland.sum().clamp(min=1) + 1e-3)
        dry = wet.clamp(max=1) * uniform(0, 0.15) + uniform(0, 0.35)
    sigma = uniform(0, 1)
    speckle = blurred(torch.randn_like(image), (0.0, 0.6, 0.6)) * (uniform(0, 0.25) if chance(0.3) else 0)
    return (blurred(torch.lerp(dry, wet, water), (0.0, sigma, sigma)) + speckle).abs()


def without_gland(image: Tensor, gland: Tensor) -> Tensor:
    return torch.lerp(image, image.mean() * uniform(0, 1.2), (gland * 1.5).clamp(max=1))


def without_anatomy(image: Tensor) -> Tensor:
    """Return noise of a random grain, at times cut into flat shapes as in a phantom."""
    sigma = uniform(0, 3)
    noise = blurred(torch.randn_like(image), (sigma / 2, sigma, sigma))
    noise = noise / noise.std()
    return ((noise.round() if chance(0.3) else noise) + uniform(0, 4)).abs()
