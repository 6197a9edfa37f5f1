"""RT Structure Sets, for planning and fusion systems that take no DICOM SEG."""

from datetime import datetime
from typing import Any

import numpy as np
import pydicom
from pydicom.dataset import FileMetaDataset
from pydicom.filewriter import validate_file_meta
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage, generate_uid
from skimage.measure import find_contours, label, regionprops

from AtlasReplayLib.export import dicom_source as source
from AtlasReplayLib.imaging.dicom.stack import Stack
from AtlasReplayLib.imaging.dicom.tags import quiet_pydicom
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.segments import ALGORITHM_TYPE, Segment, Segmentation
from AtlasReplayLib.masks.terminology import LABEL_OF

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


@quiet_pydicom()
def encode_rtstruct(segmentation: Segmentation, scan: Scan) -> bytes:
    """Return one structure for each segment, as closed planar contours on the source images."""
    stack, segments = source.stack_to_refer_to(scan), list(enumerate(source.listed(segmentation), 1))
    now = datetime.now()
    frame_of_reference = source.frame_of_reference_uid(stack)
    structure_set = _item(
        SOPClassUID=RTStructureSetStorage,
        SOPInstanceUID=generate_uid(),
        Modality="RTSTRUCT",
        Manufacturer=source.PRODUCT,
        OperatorsName="",
        SeriesInstanceUID=generate_uid(),
        SeriesNumber=source.SERIES_NUMBER + 1,
        InstanceNumber=1,
        FrameOfReferenceUID=frame_of_reference,
        StructureSetLabel=source.PRODUCT,
        StructureSetDate=f"{now:%Y%m%d}",
        StructureSetTime=f"{now:%H%M%S}",
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[_referenced_images(stack, frame_of_reference)],
        StructureSetROISequence=[_structure(*numbered, frame_of_reference) for numbered in segments],
        ROIContourSequence=[_contours(*numbered, segmentation, stack) for numbered in segments],
        RTROIObservationsSequence=[_observation(*numbered) for numbered in segments],
    )
    return source.encode_in_study(_as_file(structure_set), segmentation, stack)


def _item(**values: Any) -> pydicom.Dataset:
    item = pydicom.Dataset()
    for keyword, value in values.items():
        setattr(item, keyword, value)
    return item


def _as_file(dataset: pydicom.Dataset) -> pydicom.Dataset:
    meta = FileMetaDataset()
    meta.FileMetaInformationGroupLength = 0  # filled in on writing
    meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID = dataset.SOPClassUID, dataset.SOPInstanceUID
    # Explicit VR would cap a contour at 64 KiB.
    meta.TransferSyntaxUID = ImplicitVRLittleEndian
    validate_file_meta(meta)
    return pydicom.FileDataset("", dataset, preamble=bytes(128), file_meta=meta)


def _referenced_images(stack: Stack, frame_of_reference: str) -> pydicom.Dataset:
    header = stack.frames[0].header
    images = [source.point_at(frame, pydicom.Dataset()) for frame in stack.frames]
    study = _item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=header.StudyInstanceUID,
        RTReferencedSeriesSequence=[_item(SeriesInstanceUID=header.SeriesInstanceUID, ContourImageSequence=images)],
    )
    return _item(FrameOfReferenceUID=frame_of_reference, RTReferencedStudySequence=[study])


def _structure(number: int, segment: Segment, frame_of_reference: str) -> pydicom.Dataset:
    return _item(
        ROINumber=number,
        ROIName=source.label_of(segment),
        ReferencedFrameOfReferenceUID=frame_of_reference,
        ROIGenerationAlgorithm=ALGORITHM_TYPE[segment.author],
    )


def _observation(number: int, segment: Segment) -> pydicom.Dataset:
    scheme, value, meaning = segment.structure.kind
    return _item(
        ObservationNumber=number,
        ReferencedROINumber=number,
        RTROIIdentificationCodeSequence=[_item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)],
        RTROIInterpretedType="ORGAN" if segment.structure in LABEL_OF else "",
        ROIInterpreter="",
    )


def _contours(number: int, segment: Segment, segmentation: Segmentation, stack: Stack) -> pydicom.Dataset:
    contours = []
    for frame, plane in zip(stack.frames, segmentation.voxels([segment]) > 0, strict=True):
        for outline in outlines_of(plane):
            points_mm = frame.position_mm + (outline[:, ::-1] * frame.spacing_mm) @ frame.orientation
            contour = _item(
                ContourImageSequence=[source.point_at(frame, pydicom.Dataset())],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points_mm),
                ContourData=[f"{value:.4f}" for value in points_mm.ravel()],
            )
            contours.append(contour)
    return _item(ReferencedROINumber=number, ROIDisplayColor=list(segment.structure.rgb), ContourSequence=contours)


def outlines_of(plane: np.ndarray) -> list[np.ndarray]:
    """Return one polygon of (row, column) points for each connected piece, without repeating its first point.

    A hole, such as the transition zone within the peripheral zone, is joined to its outline by a cut of no width.
    DICOM calls that the keyhole technique, and it needs no agreement with the reader on what nested contours mean.
    """
    outlines = []
    for piece in regionprops(label(plane, connectivity=1)):
        rings = [ring[:-1] - 1 + piece.bbox[:2] for ring in find_contours(np.pad(piece.image, 1), 0.5)]
        outline, *holes = sorted(rings, key=lambda ring: ring[:, 0].min())
        for hole in holes:
            outline = _with_keyhole(outline, hole)
        outlines.append(outline)
    return outlines


def _with_keyhole(outline: np.ndarray, hole: np.ndarray) -> np.ndarray:
    gaps = outline[:, None] - hole[None]
    distances = np.linalg.norm(gaps, axis=2)
    outer, inner = (int(index) for index in np.unravel_index(distances.argmin(), distances.shape))
    return np.concatenate([outline[: outer + 1], hole[inner:], hole[: inner + 1], outline[outer:]])
