"""Choosing the series to segment."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from AtlasReplayLib.errors import AtlasReplayError, ChoiceError
from AtlasReplayLib.imaging.dicom.protocol import could_be_axial_t2, plane_of
from AtlasReplayLib.imaging.dicom.series import Series, sort_into_series
from AtlasReplayLib.imaging.dicom.tags import SIGNS_OF_DAMAGE, frame_count, quiet_pydicom, read_header
from AtlasReplayLib.imaging.formats import files_under


def series_at(path: Path, wanted: str | int | None) -> Series:
    """Return the series that a file belongs to, or the wanted or the axial T2 series anywhere under a folder."""
    if path.is_dir():
        return choose_series(sort_into_series(files_under(path))[0], wanted, path)
    neighbours, _ = sort_into_series(file for file in sorted(path.parent.iterdir()) if file.is_file())
    own = [series for series in neighbours if path in series.files]
    if not own:
        raise AtlasReplayError(f"{path} is damaged or is not a DICOM image. Give a file or folder of the T2 series.")
    return own[0] if wanted is None else choose_series(neighbours, wanted, path.parent)


@quiet_pydicom()
def choose_series(found: Sequence[Series], wanted: str | int | None, place: Path) -> Series:
    if not found:
        raise AtlasReplayError(f"Found no DICOM images in {place}. Give a scan's file, or use `batch` for many files.")
    if wanted is not None:
        name = str(wanted).strip().casefold()
        matches = [series for series in found if name in (series.number, series.uid, series.description.casefold())]
        problem = f"{len(matches) or 'no'} series called {wanted}"
    elif len({series.study for series in found}) > 1:
        matches, problem = [], "several studies, which `batch` would take one by one"
    else:
        matches = list(found) if len(found) == 1 else [series for series in found if _is_candidate(series)]
        problem = f"{len(matches) or 'no'} axial T2 series"
    if len(matches) != 1:
        raise ChoiceError(f"{place} holds {problem}.", "series", _choices(found))
    return matches[0]


def _is_candidate(series: Series) -> bool:
    header = read_header(series.files[len(series.files) // 2])
    try:
        return len(series.files) * frame_count(header) > 1 and could_be_axial_t2(header)
    except SIGNS_OF_DAMAGE:
        return False


def _choices(found: Sequence[Series]) -> Iterator[tuple[str, str]]:
    uses = Counter(series.number for series in found)
    for series in sorted(found, key=lambda series: series.number.zfill(12)):
        name = series.number if series.number and uses[series.number] == 1 else series.uid or str(series.folder)
        yield name, f"{series.description or 'no description'}, {_layout(series)}"


def _layout(series: Series) -> str:
    header = read_header(series.files[0])
    try:
        return f"{plane_of(header)}, {len(series.files) * frame_count(header)} images"
    except SIGNS_OF_DAMAGE:
        return "damaged"
