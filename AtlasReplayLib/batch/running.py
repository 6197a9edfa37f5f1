"""Segmenting many scans."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from AtlasReplayLib.batch.finding import plan_batch
from AtlasReplayLib.batch.job import BatchReport, Job, Options, PassedOver, Row
from AtlasReplayLib.batch.output_folder import Layout
from AtlasReplayLib.batch.processing import Outcome, process
from AtlasReplayLib.batch.reports import write_reports
from AtlasReplayLib.batch.shared_model import SharedModel
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.export.endings import SEGMENTATION_ENDINGS
from AtlasReplayLib.files import require_writable
from AtlasReplayLib.progress import Progress, silent

if TYPE_CHECKING:
    from AtlasReplayLib.segmentation.model import Model

# One scan on each core wastes least. Beyond this many they would queue for Python's lock, so each gets more cores.
_MOST_SCANS_AT_ONCE = 8

Finished = Generator[tuple[int, list[Outcome]], None, None]


def run_batch(
    source: str | Path,
    folder: str | Path,
    *,
    coil: str | None = None,
    prototype: str | None = None,
    zones: bool = False,
    series: str | None = None,
    channel: int | None = None,
    ending: str = ".nii.gz",
    model: "Model | str | Path | None" = None,
    device: str = "auto",
    scheduler: str | None = None,
    progress: Progress = silent,
) -> BatchReport:
    """Segment many scans, and return a row for each. Those that an earlier call finished are not redone.

    A bad scan gets a failed row; only what stops all scans raises AtlasReplayError.

    Args:
        source: A folder tree of image files, DICOM studies and zip files, or a CSV list.
        folder: For the masks, results.csv and review.html.
        coil: As in `Model.segment`. A list's own cell takes precedence.
        prototype: As in `Model.segment`.
        zones: As in `Model.segment`.
        series: As in `open_scan`. A list's own cell takes precedence.
        channel: Likewise.
        ending: The masks' format.
        model: A loaded model or its file. By default the shipped one.
        device: "auto", "cpu" or "cuda", for a model that is not loaded yet.
        scheduler: The address of a Dask scheduler to run on.
        progress: Called on the caller's thread with a stage's name, the scans done and in all. It stops by raising.
    """
    source, layout = Path(source).absolute(), Layout(Path(folder).absolute())
    options = Options(coil, prototype, zones, series, channel, ending)
    if options.ending not in SEGMENTATION_ENDINGS:
        raise AtlasReplayError(f"Unknown format {options.ending!r}. Choose from {', '.join(SEGMENTATION_ENDINGS)}.")
    with closing(SharedModel(model, device)) as segmenter:
        segmenter.require_valid(options)
        plan = plan_batch(source, options, progress)
        for report_file in (layout.table, layout.passed_over):
            require_writable(report_file, inputs=[source])
        with layout.owned():
            layout.remove_partial_files()
            if scheduler:
                from AtlasReplayLib.batch.cluster import rows_from_cluster

                finished = rows_from_cluster(
                    plan.jobs, layout, scheduler, _shared_path(model), device, segmenter.fingerprint
                )
            else:
                finished = _rows_from_threads(plan.jobs, layout, segmenter)
            outcomes = [*_collect(finished, len(plan.jobs), progress), *plan.passed_over]
            rows = [each for each in outcomes if isinstance(each, Row)]
            report = BatchReport(rows, [each for each in outcomes if isinstance(each, PassedOver)], plan.notes)
            write_reports(report, source, layout)
            layout.remove_partial_files()
    return report


def _rows_from_threads(jobs: Sequence[Job], layout: Layout, segmenter: SharedModel) -> Finished:
    segmenter.scans_at_once = max(1, min(len(jobs), os.cpu_count() or 1, _MOST_SCANS_AT_ONCE))
    threads = ThreadPoolExecutor(segmenter.scans_at_once, "atlas-replay-batch")
    try:
        index_of = {threads.submit(process, job, layout, segmenter): index for index, job in enumerate(jobs)}
        for future in as_completed(index_of):
            yield index_of[future], future.result()
    finally:
        threads.shutdown(cancel_futures=True)


def _collect(finished: Finished, total: int, progress: Progress) -> list[Outcome]:
    of_job: dict[int, list[Outcome]] = {}
    with closing(finished):
        progress("Segmenting", 0, total)
        for index, outcomes in finished:
            of_job[index] = outcomes
            progress("Segmenting", len(of_job), total)
    return [outcome for index in range(total) for outcome in of_job[index]]


def _shared_path(model: "Model | str | Path | None") -> Path | None:
    if model is not None and not isinstance(model, str | Path):
        raise AtlasReplayError("A cluster's workers load the model themselves. Give its path, not a loaded model.")
    return Path(model).absolute() if model else None
