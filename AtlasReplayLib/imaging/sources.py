"""Finding the image file or the DICOM series that a path stands for, without reading any voxels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from AtlasReplayLib.errors import AtlasReplayError, ChoiceError
from AtlasReplayLib.files import explained_reading
from AtlasReplayLib.imaging.formats import (
    IMAGE_ENDINGS,
    ending_of,
    files_of_image,
    files_under,
    header_beside,
    is_zip,
    looks_like_dicom,
)

if TYPE_CHECKING:
    from AtlasReplayLib.imaging.dicom.series import Series


@dataclass(frozen=True)
class Zipped:
    """A scan in a zip file. The paths of `scan` and `members` go on from that of the archive."""

    archive: Path
    scan: "Path | Series"
    members: tuple[Path, ...]

    @classmethod
    def of(cls, scan: "Path | Series", folder: Path, archive: Path) -> "Zipped":
        """Take a scan that was found in `folder`, into which `archive` is unpacked."""
        members = tuple(archive / file.relative_to(folder) for file in files_of(scan) if file.is_relative_to(folder))
        return cls(archive, _moved(scan, folder, archive), members)

    def __str__(self) -> str:
        return str(self.scan)


def locate_scan(path: Path, series: str | int | None = None) -> "Path | Series | Zipped":
    return locate_scans(path, series, repeats=False)[0]


def locate_scans(path: Path, series: str | int | None, *, repeats: bool) -> "list[Path | Series | Zipped]":
    """Return one scan or, with `repeats`, every axial T2 of one study. Otherwise raises ChoiceError for several."""
    with explained_reading(path):
        if archive := next((parent for parent in path.parents if is_zip(parent) and parent.is_file()), None):
            return list(_zipped_scans(archive, path, series, repeats))
        if not path.is_dir():
            if path.stat().st_size == 0:
                raise AtlasReplayError(f"{path} is empty. Copy or export it again.")
            if is_zip(path):
                return list(_zipped_scans(path, path, series, repeats))
            if image := path if ending_of(path) else header_beside(path):
                return [image]
            if not looks_like_dicom(path):
                raise AtlasReplayError(
                    f"{path} is not a scan. Give DICOM, a zip file or one of {', '.join(IMAGE_ENDINGS)}."
                )
        from AtlasReplayLib.imaging.dicom.choice import series_at

        return list(series_at(path, series, repeats=repeats))


def files_of(source: "Path | Series | Zipped") -> tuple[Path, ...]:
    if isinstance(source, Zipped):
        return (source.archive,)
    return files_of_image(source) if isinstance(source, Path) else source.files


@contextmanager
def on_disk(source: "Path | Series | Zipped") -> Iterator["Path | Series"]:
    """Yield the source as files that can be opened. Those of a zip file last only for the block."""
    if isinstance(source, Zipped):
        from AtlasReplayLib.imaging.archives import unpacked

        with unpacked(source.archive, set(source.members)) as folder:
            yield _moved(source.scan, source.archive, folder)
    else:
        yield source


def _zipped_scans(archive: Path, path: Path, wanted: str | int | None, repeats: bool) -> list[Zipped]:
    """`path` is the archive or goes on into it, as in study.zip/t2."""
    from AtlasReplayLib.imaging.archives import unpacked

    with unpacked(archive) as folder:
        inner = folder / path.relative_to(archive)
        if inner.is_dir():
            return [Zipped.of(scan, folder, archive) for scan in _unpacked_scans(inner, wanted, repeats)]
        scans = locate_scans(inner, wanted, repeats=repeats)
        if plain := [Zipped.of(scan, folder, archive) for scan in scans if not isinstance(scan, Zipped)]:
            return plain
    raise AtlasReplayError(f"{path} lies in a zip file within a zip file. Unpack the outer one.")


def _unpacked_scans(folder: Path, wanted: str | int | None, repeats: bool) -> "Sequence[Path | Series]":
    from AtlasReplayLib.imaging.dicom.choice import choose_series
    from AtlasReplayLib.imaging.dicom.series import sort_into_series

    files = list(files_under(folder))
    images = {file.relative_to(folder).as_posix(): file for file in files if ending_of(file)}
    if wanted in images:
        return [images[str(wanted)]]
    found = sort_into_series(file for file in files if not ending_of(file))
    if not (found.series or images) and any(map(is_zip, files)):
        raise AtlasReplayError(f"{folder} holds further zip files. Unpack the outer one.")
    if found.series or not images:
        return choose_series(found, wanted, folder, repeats=repeats)
    if len(images) > 1:
        raise ChoiceError(f"{folder} holds {len(images)} images.", "series", ((name, "") for name in images))
    return list(images.values())


def _moved(scan: "Path | Series", old_root: Path, new_root: Path) -> "Path | Series":
    return new_root / scan.relative_to(old_root) if isinstance(scan, Path) else scan.moved(old_root, new_root)
