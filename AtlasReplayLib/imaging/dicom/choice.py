"""Choosing the series to segment."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from AtlasReplayLib.errors import AtlasReplayError, ChoiceError
from AtlasReplayLib.imaging.dicom.objects import INDEX
from AtlasReplayLib.imaging.dicom.protocol import could_be_axial_t2, is_derived, plane_of
from AtlasReplayLib.imaging.dicom.series import DAMAGED, NO_SCAN, Series, SortedFiles, sort_into_series
from AtlasReplayLib.imaging.dicom.tags import SIGNS_OF_DAMAGE, frame_count, quiet_pydicom, read_header
from AtlasReplayLib.imaging.formats import files_under


def series_at(path: Path, wanted: str | int | None, *, repeats: bool) -> list[Series]:
    """Return the series that a file belongs to, or else what `choose_series` picks under a folder or a DICOMDIR."""
    if path.is_dir():
        return choose_series(sort_into_series(files_under(path)), wanted, path, repeats=repeats)
    neighbours = sort_into_series(file for file in sorted(path.parent.iterdir()) if file.is_file())
    if neighbours.others.get(path) == INDEX:
        return series_at(path.parent, wanted, repeats=repeats)
    own = [series for series in neighbours.series if path in series.files]
    if not own:
        kind = neighbours.others.get(path, DAMAGED)
        raise AtlasReplayError(f"{path} is {kind}. Give a file or folder of the T2 series.")
    return own if wanted is None else choose_series(neighbours, wanted, path.parent, repeats=repeats)


@quiet_pydicom()
def choose_series(files: SortedFiles, wanted: str | int | None, place: Path, *, repeats: bool) -> list[Series]:
    """Return the wanted series or the axial T2. Only with `repeats` may there be several, all of one study."""
    if not (found := files.series):
        kinds = Counter(kind for kind in files.others.values() if kind != NO_SCAN)
        seen = "".join(f", only {kind} ({count} of them)" for kind, count in kinds.most_common(1))
        raise AtlasReplayError(
            f"Found no DICOM images in {place}{seen}. Give a scan's file, or use `batch` for many files."
        )
    if wanted is not None:
        name = str(wanted).strip().casefold()
        matches = [series for series in found if name in _names(series, place)]
        problem = f"{len(matches) or 'no'} series called {wanted}"
    elif len({series.study for series in found}) > 1:
        matches, problem = [], "several studies, which `batch` takes one by one from a plain folder"
    else:
        matches = found if len(found) == 1 else _axial_t2(found)
        problem = f"{len(matches) or 'no'} axial T2 series"
    if len(matches) != 1 and not (repeats and len({series.study for series in matches}) == 1):
        raise ChoiceError(f"{place} holds {problem}.", "series", _choices(found, place))
    return matches


def _axial_t2(found: Sequence[Series]) -> list[Series]:
    """A reformatted or filtered copy counts only where there is no original."""
    originals: list[Series] = []
    copies: list[Series] = []
    for series in found:
        header = read_header(series.files[len(series.files) // 2])
        try:
            if len(series.files) * frame_count(header) > 1 and could_be_axial_t2(header):
                (copies if is_derived(header) else originals).append(series)
        except SIGNS_OF_DAMAGE:
            continue
    return originals or copies


def _names(series: Series, place: Path) -> tuple[str, ...]:
    """Return what a user may call a series, the handiest first."""
    folder = f"{series.folder.relative_to(place).as_posix()}/"
    return tuple(name.casefold() for name in (series.number, series.uid, series.description, folder) if name)


def _choices(found: Sequence[Series], place: Path) -> Iterator[tuple[str, str]]:
    uses = Counter(name for series in found for name in _names(series, place))
    for series in sorted(found, key=lambda series: series.number.zfill(12)):
        name = min(_names(series, place), key=uses.__getitem__)
        yield name, f"{series.description or 'no description'}, {_layout(series)}"


def _layout(series: Series) -> str:
    header = read_header(series.files[0])
    try:
        return f"{plane_of(header)}, {len(series.files) * frame_count(header)} images"
    except SIGNS_OF_DAMAGE:
        return "damaged"
