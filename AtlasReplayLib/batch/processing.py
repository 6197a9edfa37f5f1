"""One scan of a batch, from its files to its row. This machine and a cluster's workers both run it."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from AtlasReplayLib import __version__
from AtlasReplayLib.batch.job import Job, Row
from AtlasReplayLib.batch.output_folder import (
    Layout,
    combined_digest,
    digest_of,
    record_of,
    require_unedited,
    write_recorded,
)
from AtlasReplayLib.batch.shared_model import ModelUnavailableError, SharedModel
from AtlasReplayLib.errors import AtlasReplayError, in_words
from AtlasReplayLib.export.outputs import encode, require_exportable
from AtlasReplayLib.export.picture import encode_jpeg
from AtlasReplayLib.files import explained_reading, remove, require_writable, write_file
from AtlasReplayLib.imaging.reading import open_scan
from AtlasReplayLib.imaging.sources import Zipped, files_of, locate_scan
from AtlasReplayLib.segmentation.result import Result

if TYPE_CHECKING:
    from AtlasReplayLib.imaging.dicom.series import Series

_THUMBNAIL_PIXELS = 200
_EDITED_NOTE = "The mask was edited afterwards and is kept. The figures and the picture are from before the edit."


def process(job: Job, layout: Layout, segmenter: SharedModel) -> Row:
    """Return the scan's row, whatever is wrong with the scan."""
    try:
        if job.problem:
            raise AtlasReplayError(job.problem)
        return _process(job, layout, segmenter)
    except ModelUnavailableError:
        raise
    except AtlasReplayError as error:
        return failed_row(job, error.worded(in_words))
    except MemoryError:
        return failed_row(job, "Not enough memory for this scan. Crop it or free some memory.")
    except Exception as error:  # one scan's surprise must not cost the other thousands
        return failed_row(job, f"Unexpected {type(error).__name__}: {' '.join(str(error).split())}")


def failed_row(job: Job, reason: str) -> Row:
    return Row(job.label, "failed", (reason,))


def _process(job: Job, layout: Layout, segmenter: SharedModel) -> Row:
    source = _source_of(job)
    if row := _finished_row(job, source, layout, segmenter):
        return row
    _remove_outdated_outputs(job, layout)
    scan = open_scan(source, channel=job.options.channel)
    inputs = _inputs_of(job, source, segmenter)
    require_exportable(scan, Path(layout.mask(job).name))
    require_writable(layout.picture(job))
    result = segmenter.segment(scan, job.options)
    row = _row_of(job, result, layout)
    write_file(layout.picture(job), encode_jpeg(result.segmentation, scan, _THUMBNAIL_PIXELS))
    mask = encode(result.segmentation, scan, job.options.ending)
    write_recorded(layout.mask(job), mask, layout, {"inputs": inputs, "row": asdict(row)})
    return row


def _source_of(job: Job) -> "Path | Series | Zipped":
    if not job.study:
        return locate_scan(job.path, job.options.series)
    from AtlasReplayLib.imaging.dicom.choice import choose_series
    from AtlasReplayLib.imaging.dicom.series import SortedFiles

    with explained_reading(job.path):
        return choose_series(SortedFiles(list(job.study), {}), job.options.series, job.path, repeats=False)[0]


def _inputs_of(job: Job, source: "Path | Series | Zipped", segmenter: SharedModel) -> dict[str, Any]:
    """Return all that a result depends on. Scans count by content, since copying changes dates or keeps them."""
    with explained_reading(source):
        scan = combined_digest(files_of(source))
    return {"scan": scan, "model": segmenter.fingerprint, "version": __version__, "psa": job.psa, **asdict(job.options)}


def _finished_row(job: Job, source: "Path | Series | Zipped", layout: Layout, segmenter: SharedModel) -> Row | None:
    record, digest = record_of(layout.mask(job), layout), digest_of(layout.mask(job))
    is_edited = not record.accounts_for(digest)
    is_complete = is_edited or (digest == record.digest and layout.picture(job).exists())
    if not (record.facts and is_complete) or record.facts["inputs"] != _inputs_of(job, source, segmenter):
        return None
    row = Row(**record.facts["row"])
    notes = (*row.notes, _EDITED_NOTE) if is_edited else tuple(row.notes)
    return replace(row, scan=job.label, reasons=tuple(row.reasons), notes=notes, reused=True)


def _remove_outdated_outputs(job: Job, layout: Layout) -> None:
    """Should the new attempt fail, no mask of the old scan or model may pass for its result."""
    require_unedited(layout.mask(job), layout)
    remove(layout.mask(job))
    remove(layout.picture(job))


def _row_of(job: Job, result: Result, layout: Layout) -> Row:
    scan = result.scan
    values = {
        **result.measure(psa=job.psa).as_dict(),
        "prototype": result.prototype,
        "coil": result.coil,
        "selection": result.selection,
        "series": str(scan.dicom.frames[0].header.get("SeriesNumber") or "") if scan.dicom else "",
    }
    mask, picture = layout.relative(layout.mask(job)), layout.relative(layout.picture(job))
    return Row(job.label, result.verdict, result.reasons, result.notes, mask, picture, values)
