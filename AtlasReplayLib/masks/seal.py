"""The line in a label map's header that says what it holds and who made it, and stops being true after an edit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.imaging.scan import Scan, checksum_of, metadata_of
from AtlasReplayLib.masks.segments import Author, Segment, Segmentation
from AtlasReplayLib.masks.terminology import GLAND, ZONES
from AtlasReplayLib.names import NOTES_KEY

# NIfTI has room for 79 characters.
_LINE = re.compile(r"AtlasReplay (gland|zones|other) (auto|edited|manual) crc:(\w+) scan:(\w+) model:(\w*)( review)?")
ADDED_SEGMENT_MARK = b"AtlasReplay other "
_LINE_OF_0_2 = re.compile(r"AtlasReplay mask, CRC (\w+)")
_AUTHORS: dict[str, Author] = {"auto": "automatic", "edited": "corrected", "manual": "manual"}


@dataclass(frozen=True)
class Seal:
    content: str
    """"gland", "zones" or "other"."""
    author: Author
    is_intact: bool
    scan: str = ""
    model: str = ""
    needs_review: bool = False


def seal_line(voxels: np.ndarray, segments: Sequence[Segment], segmentation: Segmentation, scan: Scan) -> str:
    """Return the seal of a label map that holds these segments of the segmentation."""
    structures, authors = {each.structure for each in segments}, {each.author for each in segments}
    content = "zones" if structures & set(ZONES) else "gland" if GLAND in structures else "other"
    author = next((word for word, full in _AUTHORS.items() if authors == {full}), "edited")
    facts = f"crc:{checksum_of(voxels)} scan:{scan.checksum} model:{segmentation.model[:12]}"
    return f"AtlasReplay {content} {author} {facts}{' review' * segmentation.needs_review}"


def seal_of(image: sitk.Image) -> Seal | None:
    notes = metadata_of(image, NOTES_KEY)
    if line := _LINE.fullmatch(notes):
        is_intact, author = line[3] == checksum_of(image), _AUTHORS[line[2]]
        author = "corrected" if author == "automatic" and not is_intact else author
        return Seal(line[1], author, is_intact, line[4], line[5], bool(line[6]))
    if (line := _LINE_OF_0_2.fullmatch(notes)) and line[1] == checksum_of(image):
        # Release 0.2.0 sealed corrected masks too, and did not say which were.
        return Seal("zones" if sitk.GetArrayViewFromImage(image).max() == 2 else "gland", "corrected", True)
    return None
