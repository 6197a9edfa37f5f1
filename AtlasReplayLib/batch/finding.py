"""A batch's jobs, from a folder tree or a CSV list, under output names that mirror the input and never collide."""

import hashlib
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from AtlasReplayLib.batch.job import Job, Options
from AtlasReplayLib.batch.output_folder import is_batch_output
from AtlasReplayLib.csv_tables import SCAN_COLUMNS, TableRow, read_table
from AtlasReplayLib.errors import AtlasReplayError, cause_of
from AtlasReplayLib.imaging.dicom.series import DAMAGED, Series, sort_into_series
from AtlasReplayLib.imaging.formats import IMAGE_ENDINGS, ending_of, files_under
from AtlasReplayLib.progress import Progress, silent

_COLUMNS = SCAN_COLUMNS | {
    "psa": r"(total |serum )?psa( ?(value|level|total))?( ?(in )?(ng ?ml|[uµμ]g ?l))?",
    "series": r"series( ?number)?",
    "channel": r"channel",
}
_PSA_UNIT = r"ng ?/ ?ml|[uµμ]g ?/ ?l"


def find_jobs(source: Path, options: Options, progress: Progress = silent) -> list[Job]:
    if ending_of(source, (*IMAGE_ENDINGS, ".dcm", ".xlsx", ".xls", ".ods")) and not source.is_dir():
        raise AtlasReplayError(f"{source} is neither a folder nor a CSV list. Save a list as CSV, or use `segment`.")
    jobs = jobs_under(source, options, progress) if source.is_dir() else listed_jobs(source, options)
    if not jobs:
        raise AtlasReplayError(f"Found no scans in {source}. A scan is DICOM or ends in {', '.join(IMAGE_ENDINGS)}.")
    return with_distinct_names(jobs)


def listed_jobs(path: Path, options: Options) -> list[Job]:
    """Return a job for every row. A row that makes no sense becomes a job with a problem, and the rest go on."""
    jobs = []
    for row in read_table(path, _COLUMNS):
        label = row.cells["scan"] or f"line {row.line}"
        try:
            scan = row.path("scan")
            label += "/" if os.path.isdir(scan) and not label.endswith(("/", "\\")) else ""  # noqa: PTH112
            psa = row.number("psa", _PSA_UNIT)
            jobs.append(Job(label, output_name(scan, path.parent), scan, _options_of(row, options), psa))
        except AtlasReplayError as error:
            jobs.append(Job(label, "", path, options, problem=str(error)))
    return jobs


def _options_of(row: TableRow, options: Options) -> Options:
    channel = row.number("channel")
    if channel is not None and not channel.is_integer():
        raise row.problem(f"the channel {row.cells['channel']!r} is not a whole number. Count volumes from 0.")
    return replace(
        options,
        coil=None if options.prototype else row.coil() or options.coil,
        series=row.cells["series"] or options.series,
        channel=options.channel if channel is None else int(channel),
    )


def jobs_under(root: Path, options: Options, progress: Progress) -> list[Job]:
    """Return a job for each image file, each DICOM study, and each folder whose scans cannot be read at all."""
    errors: list[OSError] = []
    files = [file for file in files_under(root, errors.append) if not is_batch_output(file)]
    images = [file for file in files if ending_of(file) and not ending_of(file, [".seg.nrrd"])]
    dicom = sort_into_series(_reporting([file for file in files if not ending_of(file)], progress))
    found, damaged = dicom.series, [file for file, kind in dicom.others.items() if kind == DAMAGED]
    readable_folders = {file.parent for series in found for file in series.files}
    unreadable = {file.parent: file for file in damaged if file.parent not in readable_folders}
    jobs = [Job(_label(file, root), output_name(file, root), file, options) for file in (*images, *unreadable.values())]
    jobs += _study_jobs(found, root, options)
    for error in errors:
        problem = f"Cannot look into {error.filename}: {cause_of(error)}. Check its permissions."
        jobs.append(Job(_label(Path(error.filename), root), "", root, options, problem=problem))
    return sorted(jobs, key=lambda job: job.label)


def _reporting(files: list[Path], progress: Progress) -> Iterator[Path]:
    for done, file in enumerate(files, start=1):
        yield file
        if done % 100 == 0 or done == len(files):
            progress("Finding DICOM studies", done, len(files))


def _study_jobs(found: list[Series], root: Path, options: Options) -> Iterator[Job]:
    studies = defaultdict(list)
    for series in found:
        studies[series.study].append(series)
    folder_of = {key: Path(os.path.commonpath([series.folder for series in study])) for key, study in studies.items()}
    studies_in = Counter(folder_of.values())
    for key, study in studies.items():
        folder = folder_of[key]
        # A study's own UID and patient ID stay out of the names.
        mark = f"-{short_hash(key)}" if studies_in[folder] > 1 else ""
        label = _label(folder, root) + (f" (study of {_label(study[0].files[0], root)})" if mark else "")
        yield Job(label, output_name(folder, root) + mark, folder, options, study=tuple(study))


def _label(path: Path, root: Path) -> str:
    """Folders end in a slash, which also keeps a spreadsheet from taking 007 for a number."""
    return (root.name if path == root else path.relative_to(root).as_posix()) + ("/" if path.is_dir() else "")


def output_name(scan: Path, root: Path) -> str:
    """Return a scan's path under `root` without its ending. One from elsewhere gets its folder's name and a hash."""
    scan, root = (Path(os.path.abspath(path)) for path in (scan, root))  # noqa: PTH100 - resolve() follows links
    ending = ending_of(scan, (*IMAGE_ENDINGS, ".dcm"))
    stem = (scan.name[: -len(ending)] if ending else scan.name).lstrip(".") or "scan"
    if root in scan.parents:
        return (scan.parent.relative_to(root) / stem).as_posix()
    return stem if scan == root else Path(f"{scan.parent.name}-{short_hash(scan.parent)}", stem).as_posix()


def with_distinct_names(jobs: list[Job]) -> list[Job]:
    """Tell apart names that are equal, or would be on a file system that ignores case."""
    uses = Counter(_folded(job.name) for job in jobs)
    taken = set(uses)
    distinct = []
    for job in jobs:
        name = job.name
        while uses[_folded(job.name)] > 1 and _folded(name) in taken and not job.problem:
            name = f"{job.name}-{short_hash((name, job.label, job.options.series, job.options.channel))}"
        taken.add(_folded(name))
        distinct.append(replace(job, name=name))
    return distinct


def short_hash(value: object) -> str:
    return hashlib.sha256(str(value).encode(errors="surrogateescape")).hexdigest()[:8]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
