"""Telling file formats apart without loading any imaging library."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

NIFTI_ENDINGS = (".nii.gz", ".nii")
SINGLE_FILE_ENDINGS = (*NIFTI_ENDINGS, ".nrrd", ".mha")
PAIR_ENDINGS = (".hdr", ".hdr.gz")  # Analyze, or NIfTI in two files
IMAGE_ENDINGS = (*SINGLE_FILE_ENDINGS, ".nhdr", ".mhd", *PAIR_ENDINGS)
DICOM_FILE_ENDINGS = (".dcm", ".dicom", ".ima")
_PAIRED_VOXEL_ENDINGS = (".img", ".img.gz")

_DATA_FILE_LINE = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *(.+?)\s*$", re.MULTILINE)


def ending_of(path: Path, endings: Iterable[str] = IMAGE_ENDINGS) -> str | None:
    """Return the longest of `endings` that the file's name has, in any letter case."""
    return max((ending for ending in endings if path.name.lower().endswith(ending)), key=len, default=None)


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def looks_like_dicom(path: Path) -> bool:
    """Tell by content, since archives give DICOM files any name and some leave out the preamble."""
    with path.open("rb") as file:
        start = file.read(132)
    starts_with_a_tag = start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00"
    return start[128:] == b"DICM" or starts_with_a_tag


def files_of_image(path: Path) -> tuple[Path, ...]:
    """Return an image's file and, where that is only a header, the file that holds its voxels."""
    if voxel_file := _partner(path, PAIR_ENDINGS, _PAIRED_VOXEL_ENDINGS):
        return (path, voxel_file)
    if ending_of(path) not in (".nhdr", ".mhd") or not (line := _DATA_FILE_LINE.search(path.read_bytes())):
        return (path,)
    voxel_file = path.parent / line[1].decode(errors="surrogateescape")
    return (path, voxel_file) if voxel_file.is_file() else (path,)


def header_beside(path: Path) -> Path | None:
    """Return the .hdr file of an .img file."""
    return _partner(path, _PAIRED_VOXEL_ENDINGS, PAIR_ENDINGS)


def _partner(path: Path, own_endings: tuple[str, ...], other_endings: tuple[str, ...]) -> Path | None:
    if not (ending := ending_of(path, own_endings)):
        return None
    names = (path.name[: -len(ending)] + spelled for other in other_endings for spelled in (other, other.upper()))
    return next((partner for partner in map(path.with_name, names) if partner.is_file()), None)


def files_under(
    root: Path, on_error: Callable[[OSError], None] | None = None, on_hidden: Callable[[Path], None] | None = None
) -> Iterator[Path]:
    """Yield a tree's files in order, without hidden ones. Linked folders are followed, each once."""
    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=on_error, followlinks=True):
        if (real_folder := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real_folder)
        for name in (*subfolders, *names):
            if on_hidden and name.startswith("."):
                on_hidden(Path(folder, name))
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        # A broken link is kept, so that it is reported as a missing scan; pipes and devices are not.
        yield from (path for path in paths if path.is_file() or not path.exists())
