"""Images as the bytes of a NIfTI, NRRD or MetaImage file."""

import gzip
from collections.abc import Mapping
from pathlib import Path

import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import write_file
from AtlasReplayLib.imaging.formats import NIFTI_ENDINGS, SINGLE_FILE_ENDINGS, ending_of
from AtlasReplayLib.imaging.image_files import read_image_file
from AtlasReplayLib.imaging.nifti import with_placement
from AtlasReplayLib.imaging.nifti_placement import Placement
from AtlasReplayLib.imaging.scan import replace_metadata
from AtlasReplayLib.scratch import scratch_folder

_FASTEST = 1


def write_image(image: sitk.Image, path: str | Path) -> None:
    """Write in the format of the path's ending, without any metadata."""
    if not (ending := ending_of(Path(path), SINGLE_FILE_ENDINGS)):
        raise AtlasReplayError(f"Cannot write an image as {path}. End it in one of {', '.join(SINGLE_FILE_ENDINGS)}.")
    write_file(Path(path), encode_image(image, ending, {}))


def encode_image(
    image: sitk.Image, ending: str, header: Mapping[str, str], placement: Placement | None = None
) -> bytes:
    """Of metadata, only `header` is kept. A NIfTI file takes over `placement` as it is."""
    image = sitk.Image(image)
    image.MakeUnique()  # or the caller's metadata would change too
    replace_metadata(image, dict(header))
    with scratch_folder() as folder:
        path = folder / f"image{ending.removesuffix('.gz')}"
        try:
            sitk.WriteImage(image, str(path), useCompression=ending not in NIFTI_ENDINGS, compressionLevel=_FASTEST)
            read_image_file(path, 0)  # ITK reports success after writing half a file to a full disk
        except (RuntimeError, AtlasReplayError) as error:
            raise OSError from error
        content = path.read_bytes()
    if placement and ending in NIFTI_ENDINGS:
        content = with_placement(content, placement)
    # No time in the gzip header, so that equal masks are equal files.
    return gzip.compress(content, _FASTEST, mtime=0) if ending == ".nii.gz" else content
