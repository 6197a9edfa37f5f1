"""Names for a batch's outputs, which mirror the input and never collide."""

import hashlib
import os
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

from AtlasReplayLib.batch.job import Job
from AtlasReplayLib.imaging.formats import IMAGE_ENDINGS, ending_of


def output_name(scan: Path, root: Path) -> str:
    """Return a scan's path under `root` without its ending. One from elsewhere gets its folder's name and a hash."""
    scan, root = (Path(os.path.abspath(path)) for path in (scan, root))  # noqa: PTH100 - resolve() follows links
    ending = ending_of(scan, (*IMAGE_ENDINGS, ".dcm", ".zip"))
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
