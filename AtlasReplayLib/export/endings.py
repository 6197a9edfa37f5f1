"""The file endings that results can have. Importing them loads no imaging library."""

from collections.abc import Sequence
from pathlib import Path

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.formats import SINGLE_FILE_ENDINGS, ending_of

DICOM_ENDINGS = (".dcm", ".rtstruct.dcm", ".sr.dcm")
REPORT_ENDINGS = (".pdf", ".sr.dcm")
PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".slices.png", ".slices.jpg")
TRANSFORM_ENDINGS = (".h5", ".tfm")
SEGMENTATION_ENDINGS = (*SINGLE_FILE_ENDINGS, ".seg.nrrd", ".dcm", ".rtstruct.dcm", ".stl", ".obj")
MASK_ENDINGS = (*SEGMENTATION_ENDINGS, *PICTURE_ENDINGS)
OUTPUT_ENDINGS = (*MASK_ENDINGS, *REPORT_ENDINGS, *TRANSFORM_ENDINGS)


def output_ending(path: Path, allowed: Sequence[str] = OUTPUT_ENDINGS) -> str:
    if (ending := ending_of(path, OUTPUT_ENDINGS)) not in allowed:
        raise AtlasReplayError(f"Cannot tell what to write as {path}. End its name in one of {', '.join(allowed)}.")
    return str(ending)
