"""Images as the bytes of a NIfTI, NRRD or MetaImage file."""

import gzip
import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import write_file
from AtlasReplayLib.imaging.formats import NIFTI_ENDINGS, SINGLE_FILE_ENDINGS, ending_of
from AtlasReplayLib.imaging.geometry import Geometry
from AtlasReplayLib.imaging.image_files import read_image_file
from AtlasReplayLib.imaging.nifti import edited_header
from AtlasReplayLib.imaging.nifti_placement import Placement
from AtlasReplayLib.imaging.scan import replace_metadata
from AtlasReplayLib.scratch import scratch_folder

_FASTEST = 1


def write_image(image: sitk.Image, path: str | Path) -> None:
    """Write in the format of the path's ending, without any metadata."""
    if not (ending := ending_of(Path(path), SINGLE_FILE_ENDINGS)):
        raise AtlasReplayError(f"Cannot write an image as {path}. End it in one of {', '.join(SINGLE_FILE_ENDINGS)}.")
    write_file(Path(path), encode_voxels(sitk.GetArrayViewFromImage(image), Geometry.of(image), ending, {}))


def encode_voxels(
    voxels: np.ndarray, geometry: Geometry, ending: str, header: Mapping[str, str], placement: Placement | None = None
) -> bytes:
    """`voxels` are (k, j, i), or vectors for NRRD. A NIfTI file takes over `placement` as it is."""
    if ending not in NIFTI_ENDINGS:
        return _written(geometry.image(voxels), ending, header)
    # ITK makes the header alone. The voxels are then never copied, and a mask's zeros take up no memory.
    corner = _written(geometry.image(voxels[:2, :2, :2]), ".nii", header)
    parts = (edited_header(corner, geometry.size, placement), voxels.data)
    if ending == ".nii":
        return b"".join(parts)
    # No time in the gzip header, so that equal masks are equal files.
    with gzip.GzipFile(fileobj=(packed := io.BytesIO()), mode="wb", compresslevel=_FASTEST, mtime=0) as file:
        file.writelines(parts)
    return packed.getvalue()


def _written(image: sitk.Image, ending: str, header: Mapping[str, str]) -> bytes:
    replace_metadata(image, header)
    with scratch_folder() as folder:
        path = folder / f"image{ending}"
        try:
            sitk.WriteImage(image, str(path), useCompression=ending != ".nii", compressionLevel=_FASTEST)
            del image
            read_image_file(path, 0)  # ITK reports success after writing half a file to a full disk
        except (RuntimeError, AtlasReplayError) as error:
            raise OSError from error
        return path.read_bytes()
