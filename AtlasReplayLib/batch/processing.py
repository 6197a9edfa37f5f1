"""One job of a batch, from its files to its rows. This machine and a cluster's workers both run it."""

import re
import threading
from collections import Counter
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from AtlasReplayLib import __version__
from AtlasReplayLib.batch.finding import label_of
from AtlasReplayLib.batch.job import Job, PassedOver, Row
from AtlasReplayLib.batch.naming import short_hash
from AtlasReplayLib.batch.output_folder import (
    Layout,
    combined_digest,
    digest_of,
    record_of,
    require_unedited,
    write_recorded,
)
from AtlasReplayLib.batch.results import decision_on, is_edited, standing_row, write_pictures
from AtlasReplayLib.batch.shared_model import ModelUnavailableError, SharedModel
from AtlasReplayLib.errors import AtlasReplayError, in_words
from AtlasReplayLib.export.outputs import encode, require_exportable
from AtlasReplayLib.files import explained_reading, remove, require_writable
from AtlasReplayLib.imaging.dicom.choice import choose_series
from AtlasReplayLib.imaging.dicom.series import Series, SortedFiles
from AtlasReplayLib.imaging.dicom.tags import iso_date
from AtlasReplayLib.imaging.reading import open_scan
from AtlasReplayLib.imaging.sources import Zipped, files_of, locate_scans
from AtlasReplayLib.imaging.validation import is_label_map

Source = Path | Series | Zipped
Outcome = Row | PassedOver

_LARGE_BYTES = 200_000_000
_one_large_scan = threading.Lock()  # so that memory does not grow with the number of cores


def process(job: Job, layout: Layout, segmenter: SharedModel) -> list[Outcome]:
    """Return a row for each axial T2 of the job, whatever is wrong with it, and what else it holds."""
    try:
        sources = _sources_of(job)
    except Exception as error:
        return [failed_row(job, _reason_for(error))]
    outcomes = [_outcome(*pair, layout, segmenter) for pair in zip(_one_for_each(job, sources), sources, strict=True)]
    others = (series for series in job.study if series not in sources)
    labels = (f"{label_of(each.folder, job.root or job.path)} (series {each.number})" for each in others)
    return [*outcomes, *(PassedOver(label, "another series of a study") for label in labels)]


def failed_row(job: Job, reason: str, source: Source | None = None) -> Row:
    known = source or (job.study[0] if len(job.study) == 1 else job.path)
    values = _study_columns(job.study[0]) if job.study else {}
    return Row(job.label, "failed", (reason,), values={} if job.problem else values | _identity(known))


def _reason_for(error: Exception) -> str:
    """One scan's surprise must not cost the other thousands."""
    if isinstance(error, AtlasReplayError):
        return error.worded(in_words)
    if isinstance(error, MemoryError):
        return "Not enough memory for this scan. Crop it or free some memory."
    return f"Unexpected {type(error).__name__}: {' '.join(str(error).split())}"


def _sources_of(job: Job) -> list[Source]:
    if job.problem:
        raise AtlasReplayError(job.problem)
    if not job.study:
        return locate_scans(job.path, job.options.series, repeats=True)
    with explained_reading(job.path):
        return list(choose_series(SortedFiles(list(job.study), {}), job.options.series, job.path, repeats=True))


def _one_for_each(job: Job, sources: list[Source]) -> list[Job]:
    """Name a study's repeated T2 series by their numbers."""
    if len(sources) == 1:
        return [job]
    numbers = [re.sub(r"\D", "", _identity(source)["series"]) for source in sources]
    uses = Counter(numbers)
    marks = [f"{each}-{place}" if uses[each] > 1 else each for place, each in enumerate(numbers, 1)]
    return [replace(job, label=f"{job.label} (series {mark})", name=f"{job.name}-series{mark}") for mark in marks]


def _outcome(job: Job, source: Source, layout: Layout, segmenter: SharedModel) -> Outcome:
    earlier = None
    try:
        inputs = _inputs_of(job, source, segmenter)
        earlier = layout.mask(job) if _recorded_inputs(job, layout).get("scan") == inputs["scan"] else None
        job = _clear_of_other_scans(job, inputs, layout)
        earlier = layout.mask(job) if _recorded_inputs(job, layout) else earlier
        with _one_large_scan if _is_large(source) else nullcontext():
            outcome = _finished_row(job, source, inputs, layout) or _segmented(job, source, inputs, layout, segmenter)
    except ModelUnavailableError:
        raise
    except Exception as error:
        outcome = _after_failure(job, source, _reason_for(error), earlier, layout)
    if isinstance(outcome, PassedOver):
        return outcome
    return replace(outcome, scan=job.label, values=outcome.values | _identity(source))


def _is_large(source: Source) -> bool:
    # An archive's size says nothing of one scan's.
    return not isinstance(source, Zipped) and sum(path.stat().st_size for path in files_of(source)) > _LARGE_BYTES


def _after_failure(job: Job, source: Source, reason: str, earlier: Path | None, layout: Layout) -> Row:
    if earlier is None:
        return failed_row(job, reason, source)
    row = standing_row(earlier, layout, job.psa)
    return replace(row, failure=reason, notes=(*row.notes, f"The last run failed, so this result stands: {reason}"))


def _inputs_of(job: Job, source: Source, segmenter: SharedModel) -> dict[str, Any]:
    """Return all that a result depends on. Scans count by content, since copying changes dates or keeps them."""
    with explained_reading(source):
        inputs = {"scan": combined_digest(files_of(source)), "model": segmenter.fingerprint, "version": __version__}
    if isinstance(source, Zipped):
        inputs["member"] = source.members[0].relative_to(source.archive).as_posix()
    return {**inputs, "psa": job.psa, **asdict(job.options)}


def _recorded_inputs(job: Job, layout: Layout) -> dict[str, Any]:
    return record_of(layout.mask(job), layout).facts.get("inputs", {}) if layout.mask(job).exists() else {}


def _clear_of_other_scans(job: Job, inputs: dict[str, Any], layout: Layout) -> Job:
    """Return the job under another name if its own belongs to another scan's mask."""

    def scan_in(facts: dict[str, Any]) -> tuple[object, ...]:
        return facts["scan"], facts.get("member"), facts["channel"] or 0

    renamed, holder = replace(job, name=f"{job.name}-{short_hash(scan_in(inputs))}"), _recorded_inputs(job, layout)
    return renamed if _recorded_inputs(renamed, layout) or (holder and scan_in(holder) != scan_in(inputs)) else job


def _finished_row(job: Job, source: Source, inputs: dict[str, Any], layout: Layout) -> Row | None:
    """A person's mask or decision stands, whatever the model and the options are now."""
    mask, recorded = layout.mask(job), _recorded_inputs(job, layout)
    if recorded and is_edited(mask, layout):
        return standing_row(mask, layout, job.psa, open_scan(source, channel=job.options.channel))
    if recorded and decision_on(mask, layout):
        return standing_row(mask, layout, job.psa)
    is_complete = digest_of(mask) == record_of(mask, layout).digest and layout.picture(job).exists()
    return standing_row(mask, layout) if is_complete and recorded == inputs else None


def _segmented(job: Job, source: Source, inputs: dict[str, Any], layout: Layout, segmenter: SharedModel) -> Outcome:
    require_unedited(layout.mask(job), layout)
    scan = open_scan(source, channel=job.options.channel)
    if is_label_map(scan.image):
        if job.root:
            return PassedOver(job.label, "a label map")
        raise AtlasReplayError(f"{source} is a label map, not a scan. Give the T2 volume.")
    require_exportable(scan, Path(layout.mask(job).name))
    require_writable(layout.picture(job))
    result = segmenter.segment(scan, job.options)
    values = {
        **result.measure(psa=job.psa).as_dict(),
        **{name: getattr(result, name) for name in ("prototype", "coil", "selection")},
        **_identity(source),
        "model": segmenter.fingerprint[:12],
        "outline": "automatic",
        "decided_by": "model",
    }
    paths = (layout.relative(layout.mask(job)), layout.relative(layout.picture(job)))
    row = Row(job.label, result.verdict, result.reasons, result.notes, *paths, values)
    mask = encode(result.segmentation, scan, job.options.ending)
    write_pictures(row, result.segmentation, scan, layout)
    remove(layout.decision(layout.mask(job)))  # of a mask that someone deleted to have it redone
    write_recorded(layout.mask(job), mask, layout, {"inputs": inputs, "row": asdict(row), "result": result.record()})
    return row


def _identity(source: Source) -> dict[str, str]:
    scan = source.scan if isinstance(source, Zipped) else source
    if isinstance(scan, Path):
        return {"source": str(scan)}
    return {"source": str(scan.folder), "series": scan.number, "series_uid": scan.uid, **_study_columns(scan)}


def _study_columns(series: Series) -> dict[str, str]:
    columns = asdict(series.examination)
    return columns | {"study_date": iso_date(columns["study_date"])}
