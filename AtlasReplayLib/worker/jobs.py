"""What the worker can be asked to do. Each job takes a progress function, then the request's fields."""

import io
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

import AtlasReplayLib as library
from AtlasReplayLib.atlas.prototype import Prototype
from AtlasReplayLib.batch import review
from AtlasReplayLib.batch.job import Row
from AtlasReplayLib.batch.output_folder import Layout
from AtlasReplayLib.cli.main import main
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.export.endings import DICOM_ENDINGS, TRANSFORM_ENDINGS, output_ending
from AtlasReplayLib.export.picture import draw_picture
from AtlasReplayLib.imaging.formats import IMAGE_ENDINGS, ending_of
from AtlasReplayLib.imaging.geometry import LPS_TO_RAS
from AtlasReplayLib.imaging.points import as_points
from AtlasReplayLib.learning.cohort.adding import add_case
from AtlasReplayLib.learning.history import exposure, history_line
from AtlasReplayLib.masks.hand_edits import HandEdits
from AtlasReplayLib.masks.mask_files import segmentation_of
from AtlasReplayLib.masks.segments import Segmentation
from AtlasReplayLib.progress import Progress
from AtlasReplayLib.segmentation.model_file import read_model, write_model
from AtlasReplayLib.worker import reporting, results
from AtlasReplayLib.worker.messages import Message, ModelChoice, SceneVolume
from AtlasReplayLib.worker.volumes import read_volume, to_dicom_scan, to_scan, to_volume

_FIELD_SPACING_MM = 1.5
_MOST_FIELD_POINTS = 128
_THUMBNAIL_BOX = (24, 24, 136, 136)  # the axial panel of 160 pixels, inside its captions

JOBS: dict[str, Callable[..., Any]] = {}


def job(function: Callable[..., Any]) -> Callable[..., Any]:
    return JOBS.setdefault(function.__name__, function)


@job
def describe(progress: Progress, path: str | None) -> Message:
    """Needs no torch, so the panel has its list before the model is loaded."""
    contents = read_model(path)
    prototypes = [{"name": p.name, "coil": p.coil, "png": _thumbnail(p)} for p in contents.prototypes.values()]
    return {"prototypes": prototypes, "lineage": [*map(history_line, contents.history), *exposure(contents.history)]}


@job
def copy_model(progress: Progress, source: str | None, target: str) -> list[str]:
    """Import or export a model, and return any warning. A damaged one is refused, and none is overwritten."""
    write_model(contents := read_model(source), Path(target))
    return exposure(contents.history)


@job
def load(progress: Progress, model: ModelChoice) -> str:
    return results.loaded(model).fingerprint


@job
def read(progress: Progress, source: Message) -> Message:
    progress("Reading the scan", 0, 0)
    path = Path(source["path"])
    name = path.parent.name if path.name.upper() == "DICOMDIR" else path.name
    name = name[: len(name) - len(ending_of(path, (*IMAGE_ENDINGS, ".img", ".zip")) or "")]
    return {"volume": read_volume(source), "name": name}


@job
def demo(progress: Progress) -> Message:
    scan, truth = library.demo_scan()
    return {"volume": to_volume(scan), "truth": sitk.GetArrayFromImage(truth) > 0}


@job
def segment(progress: Progress, volume: SceneVolume, model: ModelChoice, options: Message) -> Message:
    progress("Loading the model", 0, 2)
    loaded = results.loaded(model)
    progress("Registering the prototypes", 1, 2)
    result = loaded.segment(to_scan(volume), **options)
    record = result.record() | {"inside": options.get("inside")}
    results.remember(volume, record, result)
    return {"segmentation": result.segmentation, "record": record}


@job
def prepare_refit(progress: Progress, volume: SceneVolume, model: ModelChoice, record: Message) -> None:
    results.automatic(volume, model, record)


@job
def refit(
    progress: Progress,
    volume: SceneVolume,
    model: ModelChoice,
    record: Message,
    painted: Segmentation | None,
    spread: bool,
) -> Message:
    """Fit the record's points anew. `painted` is the outline in the scene, unless that is still the automatic one.

    With `spread`, points are added along what was painted.
    """
    automatic, points = results.automatic(volume, model, record), as_points(record["points"])
    edits = HandEdits.from_text(record["edits"]) if "edits" in record else HandEdits.none_in(automatic.segmentation)
    edits = edits.noticing(painted) if painted else edits
    added = edits.border_points(automatic.segmentation, points) if spread else points[:0]
    if spread and not len(added):
        raise AtlasReplayError("There is no new border to spread. Correct a slice in Segment Editor first.")
    fitted = results.corrected(volume, model, record | {"points": np.vstack([points, added]).tolist()})
    segmentation, edits = edits.laid_over(fitted.segmentation)
    return {"segmentation": segmentation, "edits": edits.as_text(), "added": added.tolist()}


@job
def deformation(progress: Progress, volume: SceneVolume, model: ModelChoice, record: Message) -> Message:
    """Return the prototype's image, and displacements in RAS mm from scan points to its points."""
    result, grid = results.corrected(volume, model, record), volume.geometry
    extent_mm = np.subtract(grid.size, 1) * grid.spacing_mm
    size = np.ceil(extent_mm / _FIELD_SPACING_MM + 1).clip(2, _MOST_FIELD_POINTS).astype(int)
    place = (size.tolist(), grid.origin_mm, (extent_mm / (size - 1)).tolist(), grid.direction)
    field = to_volume(sitk.TransformToDisplacementField(result.transform, sitk.sitkVectorFloat64, *place))
    displacement = replace(field, voxels=(field.voxels * LPS_TO_RAS).astype(np.float32))
    return {
        "displacement": displacement,
        "prototype": to_volume(results.loaded(model).prototypes[result.prototype].image),
    }


@job
def measure(progress: Progress, segmentation: Segmentation, psa: float | None) -> Message:
    measured = library.measure(segmentation, psa=psa)
    # Rounding the rounded figures again could differ from the sentence in the last digit.
    return {**measured.as_dict(), "exact": asdict(measured), "rows": measured.rows(), "sentence": measured.sentence()}


@job
def export(
    progress: Progress, volume: SceneVolume, segmentation: Segmentation, record: Message, model: ModelChoice, path: str
) -> list[str]:
    """The user has agreed to replace `path`. Return the files written."""
    ending = output_ending(Path(path))
    if ending in TRANSFORM_ENDINGS:
        return list(map(str, results.corrected(volume, model, record).save(path, overwrite=True)))
    scan = to_dicom_scan(volume) if ending in DICOM_ENDINGS else to_scan(volume)
    return list(map(str, library.write_segmentation(segmentation.on_grid(scan.geometry), scan, path, overwrite=True)))


for _each in (reporting.findings, reporting.export_findings, reporting.read_adc, reporting.compare):
    job(_each)


@job
def batch(progress: Progress, source: str, folder: str, model: ModelChoice, options: Message) -> Message:
    rows = library.run_batch(source, folder, model=model.path, device=model.device, progress=progress, **options)
    layout, counts = Layout(Path(folder)), rows.counts() | {"reused": sum(row.reused for row in rows)}
    return {**counts, "remarks": rows.remarks(), "table": str(layout.table), "page": str(layout.page)}


@job
def worklist(progress: Progress, folder: str) -> list[Message]:
    return list(map(vars, review.worklist(Layout(Path(folder)))))


@job
def open_case(progress: Progress, folder: str, row: Message) -> Message:
    case, layout = Row.from_json(row), Layout(Path(folder))
    volume = read_volume(review.source_of(case, layout))
    segmentation, record = review.result_of(case, layout, to_scan(volume))
    return {"volume": volume, "segmentation": segmentation, "record": record}


@job
def decide(
    progress: Progress, folder: str, mask: str, word: Any, volume: SceneVolume | None, segmentation: Segmentation | None
) -> Message:
    scan = to_scan(volume) if volume else None
    correction = (segmentation.on_grid(scan.geometry), scan) if scan and segmentation else None
    return vars(review.decide(Layout(Path(folder)), mask, word, correction))


@job
def add_to_cohort(
    progress: Progress, volume: SceneVolume, segmentation: Segmentation, folder: str, replace: bool
) -> str | None:
    written = add_case(Path(folder), to_scan(volume), segmentation, replace=replace)
    return str(written) if written else None


@job
def finetune(progress: Progress, cohort: str, output: str, model: ModelChoice, options: Message) -> Message:
    return library.finetune(cohort, output, model=model.path, device=model.device, progress=progress, **options)


@job
def command(progress: Progress, arguments: list[str]) -> int:
    """Run the command line, and return its exit status."""
    return main(arguments)


def _thumbnail(prototype: Prototype) -> np.ndarray:
    encoded = io.BytesIO()
    draw_picture(prototype.image, segmentation_of(prototype.mask >= 0.5), 160).crop(_THUMBNAIL_BOX).save(encoded, "PNG")
    return np.frombuffer(encoded.getvalue(), np.uint8)
