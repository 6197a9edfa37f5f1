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


def other_contrast(image: Tensor, gland: Tensor, offsets: Tensor) -> Tensor:
    """Return the same anatomy as an ADC map, a diffusion image or a T1 scan would roughly show it."""
    fine = image.shape[-1] / 32
    if chance(0.6):
        return _without_fat(image, gland, offsets, fine)
    flat = local_contrast(image, (3.0, 6.0 * fine, 6.0 * fine)).exp()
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
    sigma = uniform(0, 1) * fine
    speckle = blurred(torch.randn_like(image), (0.0, 0.6, 0.6)) * (uniform(0, 0.25) if chance(0.3) else 0)
    return (blurred(torch.lerp(dry, wet, water), (0.0, sigma, sigma)) + speckle).abs()


def _without_fat(image: Tensor, gland: Tensor, offsets: Tensor, fine: float) -> Tensor:
    """Echo-planar images keep gland, bladder and rectum much as T2 shows them. Fat turns dark, and all is blurred."""
    flat = image / (blurred(image, (3.0, 9.0 * fine, 9.0 * fine)) + 0.02) ** uniform(0.3, 0.9)
    flat = flat / ((flat * gland).sum() / gland.sum().clamp(min=1) + 1e-3)
    across, back, up = (offsets + 0.06 * smooth_noise(3, (4, 8, 8), image.shape[2:])[0].movedim(0, -1)).unbind(-1)
    bladder = 1 - (across / uniform(0.5, 1)) ** 2 - ((back + 0.35) / 0.75) ** 2 - ((up - 0.85) / uniform(0.5, 0.9)) ** 2
    rectum = 1 - (across / uniform(0.25, 0.5)) ** 2 - ((back - 0.7) / 0.4) ** 2
    near = (blurred(gland, (0.5, 1.2 * fine, 1.2 * fine)) * uniform(1.5, 6)).clamp(max=1)
    urine = (8 * bladder).sigmoid()
    water = torch.maximum(near, torch.maximum(urine, (8 * rectum).sigmoid()))
    fat = (flat - uniform(0.5, 0.85)).mul(10).sigmoid()
    muscle = flat * uniform(0.3, 1) + (uniform(0.2, 0.6) if chance(0.6) else 0)
    speckle = blurred(torch.randn_like(image), (0.0, 0.5 * fine, 0.5 * fine)) * fine * uniform(0, 0.4)
    dry = torch.lerp(muscle.clamp(max=0.9), torch.tensor(uniform(0.03, 0.4)), fat) + speckle * chance(0.6)
    wet = flat ** uniform(0.5, 1.1) * (1 + urine * (1 - near) * uniform(0, 1))
    sigma = uniform(0.1, 0.5) * fine
    return blurred(torch.lerp(dry.abs(), wet, water), (0.0, sigma, sigma))


def without_gland(image: Tensor, gland: Tensor) -> Tensor:
    """Return the gland's place filled evenly, as with urine after its removal."""
    level = image.quantile(uniform(0.8, 1)) * uniform(0.9, 1.3) if chance(0.6) else image.mean() * uniform(0, 1.2)
    return torch.lerp(image, level, (gland * uniform(1, 1.6)).clamp(max=1))


def without_anatomy(image: Tensor) -> Tensor:
    """Return noise of a random grain, at times cut into flat shapes as in a phantom."""
    sigma = uniform(0, 3)
    noise = blurred(torch.randn_like(image), (sigma / 2, sigma, sigma))
    noise = noise / noise.std()
    return ((noise.round() if chance(0.3) else noise) + uniform(0, 4)).abs()
