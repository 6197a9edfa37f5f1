"""The jobs for lesions, sectors, the prior exam and the report.

An "exam" has a result's "volume", "record", "segmentation" and "psa". The one that is reported on also has "lesions"
(each a "name", "pirads" and, unless it is a segment, a "point"), and may have an "adc" volume and a "prior" exam.
"""

import io
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

import AtlasReplayLib as library
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.segments import Segmentation
from AtlasReplayLib.progress import Progress
from AtlasReplayLib.worker import results
from AtlasReplayLib.worker.messages import Message, ModelChoice, SceneVolume
from AtlasReplayLib.worker.volumes import open_source, to_dicom_scan, to_volume

if TYPE_CHECKING:
    from AtlasReplayLib import Change, Findings, Result

_DIAGRAM_PANEL_PIXELS = 400


def findings(progress: Progress, exam: Message, model: ModelChoice) -> Message:
    from AtlasReplayLib.export.diagram import draw_diagram

    found = _findings(_result_of(exam, model, with_tags=False), exam, model)
    sectors, png = found.result.sectors, io.BytesIO()
    draw_diagram(found.result.zones, [each.sectors for each in found.lesions], _DIAGRAM_PANEL_PIXELS).save(png, "PNG")
    return {
        "lesions": [each.sentence() for each in found.lesions],
        "change": found.change.sentence() if found.change else "",
        "is_doubted": bool(found.change and found.change.reasons),
        "diagram": np.frombuffer(png.getvalue(), np.uint8),
        "sectors": {"labels": sectors.labels, "start": sectors.start.tolist(), "names": list(sectors.names.values())},
    }


def export_findings(progress: Progress, exam: Message, model: ModelChoice, path: str, sectors: bool) -> list[str]:
    """The user has agreed to replace `path`. Return the files written."""
    result = _result_of(exam, model, with_tags=False)
    found, scan = (
        _findings(result, exam, model),
        _scan_with_tags(exam["volume"], Path(path).suffix != ".dcm") or result.scan,
    )

    # Slicer may order a series' axes differently from the reader.
    def moved(segment: "library.Segment") -> "library.Segment":
        return replace(result.segmentation, segments=(segment,)).on_grid(scan.geometry).segments[0]

    anatomy = replace(result.segmentation, segments=tuple(result.segmentation.anatomy))
    on_scan = replace(result, scan=scan, segmentation=anatomy.on_grid(scan.geometry))
    lesions = tuple(replace(lesion, segment=moved(lesion.segment)) for lesion in found.lesions)
    return list(map(str, replace(found, result=on_scan, lesions=lesions).save(path, sectors=sectors, overwrite=True)))


def read_adc(progress: Progress, source: Message) -> SceneVolume | None:
    from AtlasReplayLib.imaging.adc import adc_beside

    adc = adc_beside(open_source(source))
    return None if adc is None else to_volume(adc)


def compare(progress: Progress, exam: Message, model: ModelChoice) -> Message:
    """Return the prior scan on the current one's grid, and its lesions carried there."""
    current, prior = (_result_of(each, model, with_tags=False) for each in (exam, exam["prior"]))
    change, earlier = library.compare(prior, current), prior.segmentation
    carried = Segmentation(current.segmentation.geometry, ())
    for lesion in _findings(prior, exam["prior"], model).lesions:
        mask = change.carry(earlier.geometry.image(lesion.segment.inside, lesion.segment.start))
        carried = carried.with_segment(replace(lesion.segment.structure, name=f"{lesion.name} (prior)"), mask)
    return {
        "registered": to_volume(sitk.Resample(prior.scan.image, current.scan.image, change.transform)),
        "carried": carried,
    }


def _result_of(exam: Message, model: ModelChoice, *, with_tags: bool) -> "Result":
    result = results.as_shown(exam["volume"], model, exam["record"], exam["segmentation"])
    if with_tags and (scan := _scan_with_tags(exam["volume"], optional=True)):
        return replace(result, scan=replace(result.scan, dicom=scan.dicom))  # for the tags alone
    return result


def _scan_with_tags(volume: SceneVolume, optional: bool) -> Scan | None:
    try:
        return to_dicom_scan(volume)
    except AtlasReplayError:
        if optional:
            return None
        raise


def _findings(result: "Result", exam: Message, model: ModelChoice) -> "Findings":
    adc = exam["adc"].geometry.image(exam["adc"].voxels) if exam.get("adc") else None
    drawn = {each.structure.name: each for each in result.segmentation.others}
    lesions = [
        result.describe(each.get("point") or drawn[each["name"]], name=each["name"], pirads=each["pirads"], adc=adc)
        for each in exam["lesions"]
    ]
    return result.findings(psa=exam["psa"], lesions=lesions, change=_change(exam, model) if "prior" in exam else None)


def _change(exam: Message, model: ModelChoice) -> "Change":
    current, prior = (_result_of(each, model, with_tags=True) for each in (exam, exam["prior"]))
    return library.compare(prior, current, prior_psa=exam["prior"]["psa"], psa=exam["psa"])
