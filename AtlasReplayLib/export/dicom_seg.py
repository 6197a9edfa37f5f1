"""DICOM Segmentation objects, through highdicom."""

import highdicom
import numpy as np
import pydicom
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from pydicom.valuerep import DSfloat

from AtlasReplayLib import __version__
from AtlasReplayLib.export import dicom_source as source
from AtlasReplayLib.imaging.dicom.frames import Frame
from AtlasReplayLib.imaging.dicom.stack import Stack
from AtlasReplayLib.imaging.dicom.tags import quiet_pydicom, text
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.segments import ALGORITHM_TYPE, Segment, Segmentation

# highdicom 0.22, the last release for Slicer 5.10's pydicom 2, uses this name, which numpy 2 has dropped.
if highdicom.__version__.startswith("0.22."):
    vars(np).setdefault("float_", np.float64)


@quiet_pydicom()
def encode_seg(segmentation: Segmentation, scan: Scan) -> bytes:
    """Return a binary SEG whose every frame refers to the image it was drawn on."""
    stack, segments = source.stack_to_refer_to(scan), source.listed(segmentation)
    stand_ins = [_stand_in(frame, stack) for frame in stack.frames]
    dataset = highdicom.seg.Segmentation(
        source_images=stand_ins,
        pixel_array=np.stack([segmentation.voxels([segment], [1]) for segment in segments], axis=-1),
        segmentation_type=highdicom.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[_description(number, segment) for number, segment in enumerate(segments, 1)],
        series_instance_uid=generate_uid(),
        series_number=source.SERIES_NUMBER,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer=source.PRODUCT,
        manufacturer_model_name=source.PRODUCT,
        software_versions=__version__,
        device_serial_number="0",
        content_label="PROSTATE",
        transfer_syntax_uid=ExplicitVRLittleEndian,
    )
    _refer_to_real_frames(dataset, {s.SOPInstanceUID: f for s, f in zip(stand_ins, stack.frames, strict=True)})
    _name_segment_in_every_frame(dataset)
    if text(stack.frames[0].header, "LossyImageCompression") == "01":
        dataset.LossyImageCompression = "01"
    return source.encode_in_study(dataset, segmentation, stack)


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


def _description(number: int, segment: Segment) -> highdicom.seg.SegmentDescription:
    def concept(scheme: str, value: str, meaning: str) -> highdicom.sr.CodedConcept:
        return highdicom.sr.CodedConcept(value, scheme, meaning[:64])

    algorithm = highdicom.AlgorithmIdentificationSequence(
        source.PRODUCT, concept("DCM", "123110", "Artificial Intelligence"), __version__
    )
    description = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=source.label_of(segment),
        segmented_property_category=concept(*segment.structure.category),
        segmented_property_type=concept(*segment.structure.kind),
        algorithm_type=ALGORITHM_TYPE[segment.author],
        algorithm_identification=None if segment.author == "manual" else algorithm,
    )
    description.RecommendedDisplayCIELabValue = _dicom_lab(segment.structure.rgb)
    return description


def _dicom_lab(rgb: tuple[int, ...]) -> list[int]:
    """highdicom converts colours only in releases that Slicer 5.10 cannot have."""
    from skimage.color import rgb2lab

    lab = rgb2lab(np.array(rgb) / 255)
    return np.rint((lab + np.array([0, 128, 128])) / (100, 255, 255) * 0xFFFF).astype(int).tolist()
