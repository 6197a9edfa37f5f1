"""The requests that the child process understands. AtlasReplayLib.worker.jobs has the other end of each."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.export.endings import MASK_ENDINGS, REPORT_ENDINGS, output_ending
from AtlasReplayLib.worker.messages import Message, ModelChoice
from AtlasReplaySlicer.scene import volumes
from AtlasReplaySlicer.scene.companions import PRIOR_ROLE, adcOf
from AtlasReplaySlicer.scene.lesions import lesionMessages, lesionsOf
from AtlasReplaySlicer.scene.points import Marks
from AtlasReplaySlicer.scene.results import SceneResult, currentResult
from AtlasReplaySlicer.scene.stored import readStored
from AtlasReplaySlicer.scene.volumes import Node


def modelChoice(path: str | Path | None, device: str) -> ModelChoice:
    return ModelChoice(_absolute(path) if path else None, device)


def segmentRequest(volume: Node, model: ModelChoice, **options: Any) -> Message:
    """`options` are those of the library's `Model.segment`."""
    return {"job": "segment", "volume": volumes.readVolume(volume), "model": model, "options": options}


def deformationRequest(result: SceneResult, model: ModelChoice) -> Message:
    return {"job": "deformation", "volume": volumes.readVolume(result.volume), "model": model, "record": result.record}


def refitRequest(result: SceneResult, model: ModelChoice, marks: Marks, spread: bool) -> Message:
    return {
        "job": "refit",
        "volume": volumes.readVolume(result.volume),
        "model": model,
        "record": result.record | marks,
        "painted": result.segmentation() if result.edited() or "edits" in result.record else None,
        "spread": spread,
    }


def decideRequest(folder: str, mask: str, word: str, corrected: SceneResult | None) -> Message:
    volume, segmentation = (
        (volumes.readVolume(corrected.volume), corrected.segmentation()) if corrected else (None, None)
    )
    return {
        "job": "decide",
        "folder": folder,
        "mask": mask,
        "word": word,
        "volume": volume,
        "segmentation": segmentation,
    }


def measureRequest(result: SceneResult, psa: float | None) -> Message:
    return {"job": "measure", "segmentation": result.segmentation(), "psa": psa}


def examOf(result: SceneResult, withCompanions: bool = True) -> Message:
    exam = {
        "volume": volumes.readVolume(result.volume),
        "record": result.record,
        "segmentation": result.segmentation(),
        "psa": readStored(result.volume, "patient").get("psa") or None,
        "lesions": lesionMessages(result),
    }
    if withCompanions and (adc := adcOf(result.volume)):
        exam["adc"] = volumes.readVolume(adc)
    if withCompanions and (prior := currentResult(result.volume.GetNodeReference(PRIOR_ROLE))):
        exam["prior"] = examOf(prior, withCompanions=False)
    return exam


def exportRequest(result: SceneResult, path: str | Path, model: ModelChoice, sectors: bool = False) -> Message:
    ending, hasPoints = output_ending(Path(path)), any(each.pointMm for each in lesionsOf(result))
    if sectors or ending in REPORT_ENDINGS or (hasPoints and ending in MASK_ENDINGS):
        exam = examOf(result, withCompanions=ending in REPORT_ENDINGS)
        return {"job": "export_findings", "exam": exam, "model": model, "path": _absolute(path), "sectors": sectors}
    return {
        "job": "export",
        "volume": volumes.readVolume(result.volume),
        "segmentation": result.segmentation(),
        "record": result.record,
        "model": model,
        "path": _absolute(path),
    }


def readRequest(path: str | Path, **choice: Any) -> Message:
    return {"job": "read", "source": {"path": _absolute(path), **choice}}


def batchRequest(source: str, folder: str, model: ModelChoice, **options: Any) -> Message:
    if not (source and folder):
        raise AtlasReplayError(_("Choose the scans and a folder for the results first."))
    return {
        "job": "batch",
        "source": _absolute(source),
        "folder": _absolute(folder),
        "model": model,
        "options": options,
    }


def addToCohortRequest(result: SceneResult, folder: str, replace: bool) -> Message:
    return {
        "job": "add_to_cohort",
        "volume": volumes.readVolume(result.volume),
        "segmentation": result.segmentation(),
        "folder": _cohortPath(folder),
        "replace": replace,
    }


def finetuneRequest(cohort: str, output: Path, model: ModelChoice, **options: Any) -> Message:
    """`options` are those of the library's `finetune`."""
    return {"job": "finetune", "cohort": _cohortPath(cohort), "output": str(output), "model": model, "options": options}


def copyModelRequest(source: str, target: str) -> Message:
    return {"job": "copy_model", "source": _absolute(source) if source else None, "target": _absolute(target)}


def _cohortPath(typed: str) -> str:
    if not typed:
        raise AtlasReplayError(_("Choose the cohort's folder first."))
    return _absolute(typed)


def _absolute(path: str | Path) -> str:
    # The child keeps the working folder that it was started in.
    return str(Path(path).expanduser().absolute())
