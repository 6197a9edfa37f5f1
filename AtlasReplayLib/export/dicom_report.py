"""The report as a DICOM measurement report (TID 1500), through highdicom."""

from typing import TYPE_CHECKING

import pydicom
from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom.uid import generate_uid

from AtlasReplayLib import __version__
from AtlasReplayLib.export import dicom_source as source
from AtlasReplayLib.imaging.dicom.stack import Stack
from AtlasReplayLib.imaging.dicom.tags import quiet_pydicom
from AtlasReplayLib.masks.terminology import GLAND, PERIPHERAL, TRANSITION, Structure, lesion_named

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.findings import Findings
    from AtlasReplayLib.segmentation.lesions import Lesion

_OWN_SCHEME = "99ATLASREPLAY"  # for quantities that have no standard code
_VOLUME = sr.CodedConcept("118565006", "SCT", "Volume")
_COMMENT = sr.CodedConcept("121106", "DCM", "Comment")
_PIRADS = sr.CodedConcept("RID50295", "RADLEX", "PI-RADS Lesion Assessment Category")
_LIKELIHOODS = ("Very low", "Low", "Intermediate", "High", "Very high")

Figure = tuple[sr.CodedConcept, float | None, str]
"""What is measured, its value, and its UCUM unit."""


@quiet_pydicom()
def encode_measurement_report(findings: "Findings") -> bytes:
    segmentation, stack = findings.result.segmentation, source.stack_to_refer_to(findings.result.scan)
    device = sr.DeviceObserverIdentifyingAttributes(generate_uid(entropy_srcs=[source.PRODUCT]), source.PRODUCT)
    observer = sr.ObserverContext(sr.CodedConcept("121007", "DCM", "Device"), device)
    report = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=observer),
        procedure_reported=sr.CodedConcept("30675-3", "LN", "MR Prostate"),
        imaging_measurements=[*_gland_groups(findings), *map(_lesion_group, findings.lesions)],
    )
    origin = "corrected by a person" if findings.is_corrected else "automatic"
    remarks = [findings.text(), *findings.result.reasons, f"The outline is {origin}. Model {segmentation.model[:12]}."]
    comment = "\n".join(remarks).replace("\t", " ").replace("\n", "\r\n")
    report[0].ContentSequence.append(sr.TextContentItem(_COMMENT, comment, "CONTAINS"))
    dataset = sr.ComprehensiveSR(
        evidence=_evidence(stack),
        content=report[0],
        series_instance_uid=generate_uid(),
        series_number=source.SERIES_NUMBER + 1,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer=source.PRODUCT,
        software_versions=__version__,
    )
    scheme = CodingSchemeIdentificationItem(_OWN_SCHEME, responsible_organization=source.PRODUCT)
    dataset.CodingSchemeIdentificationSequence = [scheme]
    return source.encode_in_study(dataset, segmentation, stack)


def _evidence(stack: Stack) -> list[pydicom.Dataset]:
    """Stand-ins, since highdicom rejects the absent tags of anonymised files."""
    images = {}
    for frame in stack.frames:
        image = images[frame.instance_uid] = pydicom.Dataset()
        image.SOPClassUID, image.SOPInstanceUID = (
            source.point_at(frame, pydicom.Dataset()).ReferencedSOPClassUID,
            frame.instance_uid,
        )
        image.StudyInstanceUID, image.SeriesInstanceUID = frame.header.StudyInstanceUID, frame.header.SeriesInstanceUID
        image.PatientID = image.AccessionNumber = image.StudyID = image.PatientSex = ""
        image.PatientName = image.PatientBirthDate = image.StudyDate = image.StudyTime = None
    return list(images.values())


def _own(meaning: str) -> sr.CodedConcept:
    return sr.CodedConcept(meaning.title().replace(" ", "")[:16], _OWN_SCHEME, meaning)


def _gland_groups(findings: "Findings") -> list[sr.MeasurementsAndQualitativeEvaluations]:
    values = findings.measurements.as_dict()
    change = findings.change.as_dict() if findings.change else {}
    figures = [
        (_VOLUME, values["volume_ml"], "ml"),
        (_own("Transverse diameter"), values["transverse_mm"], "mm"),
        (_own("Anteroposterior diameter"), values["anteroposterior_mm"], "mm"),
        (_own("Longitudinal diameter"), values["longitudinal_mm"], "mm"),
        (_own("Ellipsoid volume"), values["ellipsoid_ml"], "ml"),
        (sr.CodedConcept("2857-1", "LN", "Prostate specific antigen"), values["psa_ng_ml"], "ng/ml"),
        (_own("PSA density"), values["psa_density"], "ng/ml/ml"),
        (_own("Volume change"), change.get("volume_change_ml"), "ml"),
        (_own("PSA density change"), change.get("psa_density_change"), "ng/ml/ml"),
    ]
    zones = {PERIPHERAL: values["peripheral_ml"], TRANSITION: values["transition_ml"]}
    groups = (_group(zone, [(_VOLUME, volume_ml, "ml")]) for zone, volume_ml in zones.items() if volume_ml is not None)
    return [_group(GLAND, figures), *groups]


def _lesion_group(lesion: "Lesion") -> sr.MeasurementsAndQualitativeEvaluations:
    figures = [
        (sr.CodedConcept("103339001", "SCT", "Long axis"), lesion.diameter_mm, "mm"),
        (_VOLUME, lesion.volume_ml, "ml"),
        (_own("Capsular contact length"), lesion.capsule_contact_mm, "mm"),
        (sr.CodedConcept("113041", "DCM", "Apparent Diffusion Coefficient"), lesion.adc, "um2/s"),
    ]
    judged = [sr.QualitativeEvaluation(_own("Sector"), _own(name)) for name in lesion.sectors]
    if category := lesion.pirads:
        meaning = f"PI-RADS {category} - {_LIKELIHOODS[category - 1]} (lesion)"
        judged.append(sr.QualitativeEvaluation(_PIRADS, sr.CodedConcept(f"RID{50295 + category}", "RADLEX", meaning)))
    return _group(lesion_named(lesion.name), figures, judged)


def _group(
    structure: Structure, figures: list[Figure], judged: list[sr.QualitativeEvaluation] | None = None
) -> sr.MeasurementsAndQualitativeEvaluations:
    scheme, code, meaning = structure.kind
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(generate_uid(), " ".join(structure.name.split()) or meaning),
        finding_type=sr.CodedConcept(code, scheme, meaning),
        measurements=[
            sr.Measurement(name, float(value), sr.CodedConcept(unit, "UCUM", unit))
            for name, value, unit in figures
            if value is not None
        ],
        qualitative_evaluations=judged,
    )
