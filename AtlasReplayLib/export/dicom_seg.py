"""DICOM Segmentation objects, through highdicom."""

from collections.abc import Sequence
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from pydicom.valuerep import DSfloat

from AtlasReplayLib import __version__
from AtlasReplayLib.export import dicom_source as source
from AtlasReplayLib.export.terminology import CATEGORY_CODE, CATEGORY_MEANING, CODING_SCHEME, Segment
from AtlasReplayLib.imaging.dicom.frames import Frame
from AtlasReplayLib.imaging.dicom.stack import Stack
from AtlasReplayLib.imaging.dicom.tags import text

# highdicom 0.22, the last release for Slicer 5.10's pydicom 2, uses this name, which numpy 2 has dropped.
if highdicom.__version__.startswith("0.22."):
    vars(np).setdefault("float_", np.float64)


def write_dicom_seg(
    mask: sitk.Image, segments: Sequence[Segment], stack: Stack, path: Path, *, needs_review: bool = False
) -> None:
    """Write a binary SEG whose every frame refers to the image it was drawn on."""
    source.require_references(stack)
    source.require_on_stack(mask, stack)
    stand_ins = [_stand_in(frame, stack) for frame in stack.frames]
    segmentation = highdicom.seg.Segmentation(
        source_images=stand_ins,
        pixel_array=sitk.GetArrayFromImage(mask),
        segmentation_type=highdicom.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[_description(segment) for segment in segments],
        series_instance_uid=generate_uid(),
        series_number=source.SERIES_NUMBER,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer=source.PRODUCT,
        manufacturer_model_name=source.PRODUCT,
        software_versions=__version__,
        device_serial_number="0",
        content_label="PROSTATE",
        series_description=source.series_description(needs_review),
        transfer_syntax_uid=ExplicitVRLittleEndian,
    )
    _refer_to_real_frames(segmentation, {s.SOPInstanceUID: f for s, f in zip(stand_ins, stack.frames, strict=True)})
    _name_segment_in_every_frame(segmentation)
    if text(stack.frames[0].header, "LossyImageCompression") == "01":
        segmentation.LossyImageCompression = "01"
    source.save_in_study(segmentation, stack, path)


def _stand_in(frame: Frame, stack: Stack) -> pydicom.Dataset:
    """Return a complete classic header for one slice.

    highdicom rejects absent and malformed tags, which anonymised files are full of, and several volumes in one file.
    """
    image = pydicom.Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    image.SOPClassUID, image.SOPInstanceUID, image.Modality = MRImageStorage, generate_uid(), "MR"
    image.StudyInstanceUID, image.SeriesInstanceUID = frame.header.StudyInstanceUID, frame.header.SeriesInstanceUID
    image.FrameOfReferenceUID = source.frame_of_reference_uid(stack)
    image.PatientID = image.AccessionNumber = image.StudyID = image.PatientSex = ""
    image.PatientName = image.PatientBirthDate = image.StudyDate = image.StudyTime = None
    image.Columns, image.Rows = frame.size
    image.ImagePositionPatient = _decimals(frame.position_mm)
    image.ImageOrientationPatient = _decimals(stack.frames[0].orientation.ravel())
    image.PixelSpacing = _decimals(stack.frames[0].spacing_mm[::-1])
    image.SliceThickness = image.SpacingBetweenSlices = _decimals(np.array([stack.slice_spacing_mm]))[0]
    return image


def _decimals(values: np.ndarray) -> list[DSfloat]:
    return [DSfloat(float(value), auto_format=True) for value in values]


def _refer_to_real_frames(segmentation: pydicom.Dataset, frame_of: dict[str, Frame]) -> None:
    for item in [item for element in segmentation.iterall() if element.VR == "SQ" for item in element.value]:
        if frame := frame_of.get(item.get("ReferencedSOPInstanceUID")):
            source.point_at(frame, item)
    files = {frame.instance_uid: source.point_at(frame, pydicom.Dataset()) for frame in frame_of.values()}
    for reference in files.values():
        reference.pop("ReferencedFrameNumber", None)
    segmentation.ReferencedSeriesSequence[0].ReferencedInstanceSequence = list(files.values())
    segmentation.SourceImageSequence = list(files.values())


def _name_segment_in_every_frame(segmentation: pydicom.Dataset) -> None:
    """highdicom names a lone segment once for all frames. That is legal, but simple readers look in each frame."""
    if shared := segmentation.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None):
        for groups in segmentation.PerFrameFunctionalGroupsSequence:
            groups.add(shared)


def _description(segment: Segment) -> highdicom.seg.SegmentDescription:
    concept = highdicom.sr.CodedConcept
    description = highdicom.seg.SegmentDescription(
        segment_number=segment.label,
        segment_label=segment.name,
        segmented_property_category=concept(CATEGORY_CODE, CODING_SCHEME, CATEGORY_MEANING),
        segmented_property_type=concept(segment.code, CODING_SCHEME, segment.meaning),
        algorithm_type=highdicom.seg.SegmentAlgorithmTypeValues.AUTOMATIC,
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            source.PRODUCT, concept("123110", "DCM", "Artificial Intelligence"), __version__
        ),
    )
    description.RecommendedDisplayCIELabValue = _dicom_lab(segment.rgb)
    return description


def _dicom_lab(rgb: tuple[int, int, int]) -> list[int]:
    from skimage.color import rgb2lab

    lab = rgb2lab(np.array(rgb) / 255)
    return np.rint((lab + np.array([0, 128, 128])) / (100, 255, 255) * 0xFFFF).astype(int).tolist()
