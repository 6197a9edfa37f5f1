"""What DICOM SEG and RT Structure Set both take from their source series."""

import copy
import io

import pydicom
from pydicom.uid import MRImageStorage, generate_uid

from AtlasReplayLib import __version__
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.dicom.frames import Frame
from AtlasReplayLib.imaging.dicom.stack import Stack
from AtlasReplayLib.imaging.dicom.tags import SIGNS_OF_DAMAGE, quiet_pydicom, text
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.dicom_masks import REVIEW_MARK
from AtlasReplayLib.masks.segments import Segment, Segmentation

PRODUCT = "AtlasReplay"
SERIES_NUMBER = 9001
# The standard wants these present even when empty.
_REQUIRED_IDENTITY = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID", "StudyDate", "StudyTime",
    "StudyID", "AccessionNumber", "ReferringPhysicianName",
)  # fmt: skip
_METHODS = ("DeidentificationMethod", "DeidentificationMethodCodeSequence")
_OPTIONAL_IDENTITY = ("IssuerOfPatientID", "StudyDescription", "PatientIdentityRemoved", *_METHODS)


@quiet_pydicom()
def stack_to_refer_to(scan: Scan) -> Stack:
    """Refuse a series so thoroughly anonymised that no viewer could tie anything to it."""
    stack = scan.dicom
    assert stack is not None
    header = stack.frames[0].header
    missing = [keyword for keyword in ("StudyInstanceUID", "SeriesInstanceUID") if not text(header, keyword)]
    if not all(frame.instance_uid for frame in stack.frames):
        missing.append("SOPInstanceUID")
    if missing:
        raise _untraceable(f"have no {' or '.join(missing)}")
    if len({frame.instance_uid for frame in stack.frames}) < len({frame.path for frame in stack.frames}):
        raise _untraceable("share one SOPInstanceUID")
    if len({text(frame.header, "SeriesInstanceUID") for frame in stack.frames}) > 1:
        raise _untraceable("each have a SeriesInstanceUID of their own")
    return stack


def _untraceable(fault: str) -> AtlasReplayError:
    return AtlasReplayError(
        f"The source images {fault}, so a DICOM object cannot refer to them. Write .seg.nrrd or .nii.gz instead."
    )


def listed(segmentation: Segmentation) -> list[Segment]:
    """Return the segments in the order of their numbers. Planning systems want the whole gland beside its zones."""
    segments = [*segmentation.anatomy, *[segmentation.gland] * segmentation.has_zones, *segmentation.others]
    return [segment for segment in segments if segment.inside.any()]


def label_of(segment: Segment) -> str:
    """A DICOM label is one line of at most 64 bytes, in which a backslash would separate values."""
    return (
        " ".join(segment.structure.name.replace("\\", "/").split()).encode()[:64].decode(errors="ignore") or "Segment"
    )


def frame_of_reference_uid(stack: Stack) -> str:
    header = stack.frames[0].header
    return text(header, "FrameOfReferenceUID") or generate_uid(entropy_srcs=[text(header, "SeriesInstanceUID")])


def point_at(frame: Frame, reference: pydicom.Dataset) -> pydicom.Dataset:
    """Make `reference` name the file that `frame` is in and, in a multi-frame file, the frame."""
    reference.ReferencedSOPClassUID = text(frame.header, "SOPClassUID") or MRImageStorage
    reference.ReferencedSOPInstanceUID = frame.instance_uid
    if "PerFrameFunctionalGroupsSequence" in frame.header:
        reference.ReferencedFrameNumber = frame.index + 1
    return reference


def encode_in_study(dataset: pydicom.Dataset, segmentation: Segmentation, stack: Stack) -> bytes:
    """Give `dataset` the source's patient and study, and say what made it."""
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.SoftwareVersions = [__version__, *[f"{PRODUCT} model {segmentation.model[:12]}"] * bool(segmentation.model)]
    dataset.SeriesDescription = f"{PRODUCT} prostate, research use" + f", {REVIEW_MARK}" * segmentation.needs_review
    source = stack.frames[0].header
    required = [*_REQUIRED_IDENTITY, *["PositionReferenceIndicator"] * (dataset.Modality != "SR")]
    for keyword in required:
        setattr(dataset, keyword, "")
    for keyword in (*required, *_OPTIONAL_IDENTITY):
        try:
            if source.get(keyword):
                element = copy.copy(source[keyword])
                if element.VR == "PN":
                    element.value = str(element.value)  # a name would keep the bytes of its old character set
                dataset.add(element)
        except SIGNS_OF_DAMAGE:
            continue  # stays empty, as the standard allows
    if dataset.get("PatientIdentityRemoved") == "YES" and not any(keyword in dataset for keyword in _METHODS):
        dataset.DeidentificationMethod = "Not stated in the source images"  # the standard wants one of the two
    encoded = io.BytesIO()
    dataset.save_as(encoded)
    return encoded.getvalue()
