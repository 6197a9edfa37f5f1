"""Jobs from a folder tree of image files and DICOM studies."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from AtlasReplayLib.batch.job import Job, Options
from AtlasReplayLib.batch.layout import is_batch_output
from AtlasReplayLib.batch.naming import output_name, short_hash
from AtlasReplayLib.errors import cause_of
from AtlasReplayLib.imaging.dicom.series import Series, sort_into_series
from AtlasReplayLib.imaging.formats import ending_of, files_under
from AtlasReplayLib.progress import Progress


def jobs_under(root: Path, options: Options, progress: Progress) -> list[Job]:
    """Return a job for each image file, each DICOM study, and each folder whose scans cannot be read at all."""
    errors: list[OSError] = []
    files = [file for file in files_under(root, errors.append) if not is_batch_output(file)]
    images = [file for file in files if ending_of(file) and not ending_of(file, [".seg.nrrd"])]
    found, damaged = sort_into_series(_reporting([file for file in files if not ending_of(file)], progress))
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
