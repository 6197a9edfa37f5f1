"""The synthetic scan of the demo, the sample button and the self-test."""

import SimpleITK as sitk

from AtlasReplayLib.atlas.synthetic import synthetic_scan
from AtlasReplayLib.segmentation.model_file import ModelPath, read_model


def demo_scan(model: ModelPath = None) -> tuple[sitk.Image, sitk.Image]:
    """Return a synthetic scan, made from the first prototype of `model` (default: the shipped one), and its gland."""
    return synthetic_scan(next(iter(read_model(model).prototypes.values())), seed=0)
