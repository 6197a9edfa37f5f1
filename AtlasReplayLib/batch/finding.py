"""Sorting every input of a batch into jobs and what is passed over."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from AtlasReplayLib.batch.job import Job, Options, PassedOver, Plan
from AtlasReplayLib.batch.naming import output_name, short_hash, with_distinct_names
from AtlasReplayLib.batch.output_folder import is_batch_output
from AtlasReplayLib.batch.scan_list import listed_plan
from AtlasReplayLib.errors import AtlasReplayError, cause_of
from AtlasReplayLib.imaging.dicom.series import DAMAGED, EMPTY, NO_SCAN, Series, SortedFiles, sort_into_series
from AtlasReplayLib.imaging.formats import IMAGE_ENDINGS, ending_of, files_of_image, files_under, is_zip
from AtlasReplayLib.progress import Progress, silent


def plan_batch(source: Path, options: Options, progress: Progress = silent) -> Plan:
    if source.is_dir():
        plan = _plan_under(source, options, progress)
    elif is_zip(source):
        plan = Plan([Job(source.name, output_name(source, source.parent), source, options)], [], [])
    elif ending_of(source, (*IMAGE_ENDINGS, ".dcm", ".xlsx", ".xls", ".ods")):
        raise AtlasReplayError(f"{source} is neither a folder nor a CSV list. Save a list as CSV, or use `segment`.")
    else:
        plan = listed_plan(source, options)
    if not plan.jobs:
        raise AtlasReplayError(f"Found no scans in {source}. A scan is DICOM or ends in {', '.join(IMAGE_ENDINGS)}.")
    return replace(plan, jobs=with_distinct_names(plan.jobs))


def _plan_under(root: Path, options: Options, progress: Progress) -> Plan:
    """Make a job of each image file, zip file and DICOM study, and of each folder whose scans cannot be read."""
    errors: list[OSError] = []
    hidden: list[Path] = []
    files = [file for file in files_under(root, errors.append, hidden.append) if not is_batch_output(file)]
    masks = [file for file in files if ending_of(file, [".seg.nrrd"])]
    scans = [file for file in files if (ending_of(file) or is_zip(file)) and not ending_of(file, [".seg.nrrd"])]
    taken = {*masks, *(part for scan in scans for part in _parts_of(scan))}
    dicom = sort_into_series(_reporting([file for file in files if file not in taken], progress))
    scans += _first_of_unreadable_folders(dicom, {scan.parent for scan in scans})
    jobs = [Job(label_of(file, root), output_name(file, root), file, options, root=root) for file in scans]
    jobs += _study_jobs(dicom.series, root, options)
    for error in errors:
        problem = f"Cannot look into {error.filename}: {cause_of(error)}. Check its permissions."
        jobs.append(Job(label_of(Path(error.filename), root), "", root, options, problem=problem))
    kinds = dicom.others | dict.fromkeys(masks, "a segmentation")
    kinds |= {path: "hidden" for path in hidden if not is_batch_output(path)}
    for path in kinds.keys() & set(scans):
        del kinds[path]
    unknown = {NO_SCAN: "not in a format that AtlasReplay reads"}
    passed_over = [PassedOver(label_of(path, root), unknown.get(kind, kind)) for path, kind in kinds.items()]
    return Plan(sorted(jobs, key=lambda job: job.label), passed_over, [])


def _parts_of(scan: Path) -> tuple[Path, ...]:
    try:
        return files_of_image(scan)
    except OSError:
        return (scan,)  # its row names the cause


def _first_of_unreadable_folders(dicom: SortedFiles, folders_with_images: set[Path]) -> list[Path]:
    readable = {file.parent for series in dicom.series for file in series.files}
    first_in: dict[Path, Path] = {}
    for file, kind in dicom.others.items():
        could_be_a_slice = kind == EMPTY and file.parent not in folders_with_images and not file.suffix[1:].isalpha()
        if (kind == DAMAGED or could_be_a_slice) and file.parent not in readable:
            first_in.setdefault(file.parent, file)
    return list(first_in.values())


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
        label = label_of(folder, root) + (f" (study of {label_of(study[0].files[0], root)})" if mark else "")
        yield Job(label, output_name(folder, root) + mark, folder, options, study=tuple(study), root=root)


def label_of(path: Path, root: Path) -> str:
    """Folders end in a slash, which also keeps a spreadsheet from taking 007 for a number."""
    return (root.name if path == root else path.relative_to(root).as_posix()) + ("/" if path.is_dir() else "")
