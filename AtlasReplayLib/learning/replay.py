"""Synthetic cases made from prototypes, which stand in for scans that are no longer there."""

import torch

from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.learning.case import Case
from AtlasReplayLib.registration.sampling import Volume
from AtlasReplayLib.spec import ModelSpec

REPLAY_SHARE = 0.3


def replayed_case(prototype: Prototype, spec: ModelSpec) -> Case:
    """Return the prototype as a case. Augmentation then gives it a new pose, shape and style at every draw."""
    channels = torch.tensor(prototype.channels)
    channels[0] /= channels[0].square().sum() / channels[0].sum()
    channels[1:] = channels[1:] > 0.5
    return Case.of(Volume.centred(channels, prototype.extent_mm), spec, prototype.coil)
