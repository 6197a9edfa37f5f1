"""Reading one 3D volume from a NIfTI, NRRD or MetaImage file."""

import gzip
import locale
import math
import sys
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.formats import NIFTI_ENDINGS, PAIR_ENDINGS, SINGLE_FILE_ENDINGS, ending_of, files_of_image
from AtlasReplayLib.imaging.geometry import Geometry, squared_up
from AtlasReplayLib.imaging.metaimage import require_intact_metaimage
from AtlasReplayLib.imaging.nifti import read_nifti
from AtlasReplayLib.imaging.validation import chosen_channel, require_room, require_within_size_limit
from AtlasReplayLib.names import NOTES_KEY
from AtlasReplayLib.scratch import scratch_folder

if sys.platform == "win32":
    # ITK passes UTF-8 bytes to the C runtime, which otherwise takes them for the ANSI code page.
    locale.setlocale(locale.LC_CTYPE, ".UTF8")

SIGNS_OF_DAMAGE = (EOFError, KeyError, RuntimeError, ValueError, gzip.BadGzipFile, zlib.error)


def read_image_file(path: Path, channel: int | None) -> sitk.Image:
    ending = ending_of(path) or path.suffix
    try:
        is_nifti = ending in (*NIFTI_ENDINGS, *PAIR_ENDINGS)
        return read_nifti(path, channel) if is_nifti else _read_with_itk(path, ending, channel)
    except SIGNS_OF_DAMAGE as error:
        if "allocate" in str(error):
            raise MemoryError from error
        raise AtlasReplayError(
            f"Cannot read {path}: it is truncated, damaged or not a {ending} image. Copy or export it again."
        ) from error


def _read_with_itk(path: Path, ending: str, channel: int | None) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO" if ending in (".mha", ".mhd") else "NrrdImageIO")
    if reader.GetImageIO() == "MetaImageIO":
        require_intact_metaimage(path)
    # A name that is not valid Unicode, as old archives leave them, would abort SimpleITK.
    if not any("\ud800" <= character <= "\udfff" for character in str(path)):
        return _read(reader, path, path, channel)
    if ending not in SINGLE_FILE_ENDINGS:
        raise AtlasReplayError(f"Cannot read {path}: its path is not valid Unicode. Rename it.")
    with scratch_folder() as folder:
        (folder / f"image{ending}").symlink_to(path.absolute())
        return _read(reader, folder / f"image{ending}", path, channel)


def _read(reader: sitk.ImageFileReader, source: Path, path: Path, channel: int | None) -> sitk.Image:
    reader.SetFileName(str(source))
    reader.ReadImageInformation()
    is_vector = "vector" in sitk.GetPixelIDValueAsString(reader.GetPixelID())
    size, components = reader.GetSize(), reader.GetNumberOfComponents() if is_vector else 1
    require_within_size_limit((*size, components) if components > 1 else size, str(path))
    if len(files := files_of_image(path)) > 1 or ending_of(path, SINGLE_FILE_ENDINGS):
        component_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        require_room(files[-1], math.prod(size) * components * component_bytes)
    if len(size) < 3:
        return reader.Execute()
    volume_shape = (*size[3:], components)
    index = chosen_channel(math.prod(volume_shape), channel, str(path))
    *position, component = map(int, np.unravel_index(index, volume_shape))
    if position:
        reader.SetExtractIndex([0, 0, 0, *position])
        reader.SetExtractSize([*size[:3], *[0] * len(position)])
    image = sitk.VectorIndexSelectionCast(reader.Execute(), component) if is_vector else reader.Execute()
    if reader.HasMetaDataKey(NOTES_KEY):  # which choosing a volume drops
        image.SetMetaData(NOTES_KEY, reader.GetMetaData(NOTES_KEY))
    axes = Geometry.of(image).axes
    if not np.allclose(perpendicular := squared_up(axes, str(path)), axes, rtol=0, atol=1e-6):
        image.SetDirection(perpendicular.ravel().tolist())
    return image
