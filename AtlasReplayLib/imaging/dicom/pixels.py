"""Decoding the pixels of a DICOM file."""

import filecmp
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.dataset import FileMetaDataset
from pydicom.uid import (
    ImplicitVRLittleEndian,
    MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    generate_uid,
)

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.dicom.tags import explained_damage, frame_count
from AtlasReplayLib.scratch import scratch_folder

_PIXEL_MODULE = (
    "SamplesPerPixel", "NumberOfFrames", "Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit",
    "PixelRepresentation", "PixelData",
)  # fmt: skip


def stored_pixels(path: Path) -> np.ndarray:
    """Return the stored values as (frame, row, column), before any rescaling."""
    with explained_damage(path):
        dataset = pydicom.dcmread(path, force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:
            dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
        pixels = _decompressed(dataset) if dataset.file_meta.TransferSyntaxUID.is_compressed else dataset.pixel_array
        return pixels.reshape(frame_count(dataset), dataset.Rows, dataset.Columns)


def have_same_pixels(first: Path, second: Path) -> bool:
    try:
        return filecmp.cmp(first, second, shallow=False) or np.array_equal(stored_pixels(first), stored_pixels(second))
    except (OSError, AtlasReplayError):
        return False


def _decompressed(dataset: pydicom.Dataset) -> np.ndarray:
    """Decode with the GDCM inside SimpleITK, which knows the lossless JPEG of archives while pydicom alone does not.

    GDCM gets the pixels only, so that it neither rescales nor inverts them and no patient data reaches the disk.
    """
    meta = FileMetaDataset()
    meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    bare = pydicom.FileDataset("", {}, preamble=bytes(128), file_meta=meta, is_implicit_VR=False)
    bare.SOPClassUID = meta.MediaStorageSOPClassUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID = meta.MediaStorageSOPInstanceUID = generate_uid()
    bare.PhotometricInterpretation = "MONOCHROME2"
    for keyword in _PIXEL_MODULE:
        if keyword != "NumberOfFrames" or frame_count(dataset) > 1:
            bare.add(dataset[keyword])
    with scratch_folder() as folder:
        bare.save_as(folder / "pixels.dcm")
        return sitk.GetArrayFromImage(sitk.ReadImage(str(folder / "pixels.dcm"), imageIO="GDCMImageIO"))
