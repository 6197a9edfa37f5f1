"""The lesions that a command line names."""

import argparse
from typing import TYPE_CHECKING

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.reading import read_image

if TYPE_CHECKING:
    import SimpleITK as sitk

    from AtlasReplayLib import Lesion, Result


def read_lesions(args: argparse.Namespace) -> "list[sitk.Image]":
    if args.pirads and len(args.pirads) != len(args.lesion):
        raise AtlasReplayError("Give one --pirads for each --lesion, or none.")
    return [read_image(path) for path in args.lesion]


def describe_all(result: "Result", masks: "list[sitk.Image]", args: argparse.Namespace, noun: str) -> "list[Lesion]":
    categories = args.pirads or [None] * len(masks)
    return [result.describe(mask, name=f"{noun} {at + 1}", pirads=categories[at]) for at, mask in enumerate(masks)]
