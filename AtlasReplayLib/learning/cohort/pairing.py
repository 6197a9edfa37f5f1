"""Finding the cases under a folder that holds pairs of files, or a folder for each case."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from AtlasReplayLib.imaging.dicom.protocol import could_be_axial_t2
from AtlasReplayLib.imaging.dicom.series import DAMAGED, Series, sort_into_series
from AtlasReplayLib.imaging.dicom.tags import explained_damage, read_header
from AtlasReplayLib.imaging.formats import ending_of, files_under, is_zip
from AtlasReplayLib.learning.cohort.cohort import Entry
from AtlasReplayLib.learning.cohort.file_names import (
    CohortFile,
    Key,
    key_of,
    named_as_t2,
    preferring,
    scans_and_masks,
    stem_of,
)
from AtlasReplayLib.masks.dicom_masks import is_dicom_mask, series_drawn_on
from AtlasReplayLib.masks.mask_files import is_added_segment


def cases_under(root: Path) -> tuple[Entry, ...]:
    """A DICOM mask goes with the T2 series that it refers to. All else is paired by names."""
    paths = list(files_under(root))
    dicom = sort_into_series(path for path in paths if not ending_of(path))
    files = [CohortFile(path, _parts(path.parent, root)) for path in without_added_segments(filter(ending_of, paths))]
    of_series: dict[Series, list[CohortFile]] = defaultdict(list)
    for path, kind in dicom.others.items():
        file = CohortFile(path, _parts(path.parent, root), is_dicom_mask(path))
        if file.is_dicom_mask and (series := _t2_under(path, dicom.series)):
            of_series[series].append(file)
        elif file.is_dicom_mask or (kind == DAMAGED and file.is_mask):
            files.append(file)
    sources = {series.folder for series in dicom.series} | set(filter(is_zip, paths))
    # An image file beside a DICOM study that has its mask is a converted copy.
    taken = {
        mask.key[:depth] for masks in of_series.values() for mask in masks for depth in range(1, len(mask.key) + 1)
    }
    by_names = {key: each for key, each in _by_names(files, root).items() if each.masks or key not in taken}
    entries = _with_dicom_scans(_joined_by_file_name(by_names), sources, root)
    for series, found in of_series.items():
        masks = tuple(mask.path for mask in scans_and_masks(found)[1])
        same = next((each for each in entries if not each.series and _is_within(series.folder, set(each.scans))), None)
        if same:
            entries[entries.index(same)] = replace(same, masks=(*same.masks, *masks))
        elif masks:
            entries.append(Entry(_name(_parts(series.folder, root), root), (series.folder,), masks, series.uid))
    if any(source.is_dir() for source in _used(entries)):
        entries += _unlabelled_studies(dicom.series, entries, root)
    return _with_distinct_names(entries)


def without_added_segments(paths: Iterable[Path]) -> list[Path]:
    """Leave out the likes of mask_Lesion_1.nii.gz, which an export writes beside mask.nii.gz."""
    return [path for path in paths if "_" not in path.name or not is_added_segment(path)]


def _parts(path: Path, root: Path) -> tuple[str, ...]:
    return path.relative_to(root).parts


def _name(parts: Sequence[str], root: Path) -> str:
    return "/".join(part for part in parts if key_of([part])) or root.resolve().name


def _t2_under(mask: Path, found: Sequence[Series]) -> Series | None:
    uids = series_drawn_on(mask)
    referred_to = [series for series in found if series.uid in uids and _could_be_t2(series)]
    return referred_to[0] if len(referred_to) == 1 else None


def _could_be_t2(series: Series) -> bool:
    with explained_damage(series.files[0]):
        return could_be_axial_t2(read_header(series.files[0]))


def _by_names(files: Sequence[CohortFile], root: Path) -> dict[Key, Entry]:
    in_folder: dict[Key, list[CohortFile]] = defaultdict(list)
    for file in files:
        in_folder[key_of(file.folders)].append(file)
    cases: dict[Key, list[CohortFile]] = defaultdict(list)
    for folder, members in in_folder.items():
        is_one_case = bool(folder) and _is_one_case(members)
        for file in members:
            cases[folder if is_one_case else file.key].append(file)
    entries = {key: _entry(key, members, root) for key, members in cases.items()}
    return {key: entry for key, entry in entries.items() if entry.scans or entry.masks or not _is_extra(key, entries)}


def _is_extra(key: Key, entries: dict[Key, Entry]) -> bool:
    """Tell whether the key only goes on from a case's, as that of p1_lesion_2 does from that of p1."""
    name = "/".join(key)
    return any(tuple(name[:end].split("/")) in entries for end, character in enumerate(name) if character in "_/")


def _is_one_case(files: Sequence[CohortFile]) -> bool:
    """Tell a case's own folder from a folder of pairs, whose files are named after their cases."""
    scans, masks = scans_and_masks(files)
    if not scans or len({file.key for file in scans} & {file.key for file in masks}) > 1:
        return False
    scans = named_as_t2(scans)
    if not masks:
        return len({scan.key for scan in scans}) == 1
    return all(mask.numbers <= scan.numbers for mask in masks for scan in scans if scan.numbers)


def _entry(key: Key, files: Sequence[CohortFile], root: Path) -> Entry:
    scans, masks = scans_and_masks(files)
    others = tuple(file.path for file in files if file not in (*scans, *masks))
    # t2_anatomy belongs to t2, and not to t2_resampled.
    scans = preferring(named_as_t2(scans), lambda scan: any(_is_named_after(mask, scan) for mask in masks))
    first = [*scans, *masks, *files][0]
    parts = first.folders if key == key_of(first.folders) else (*first.folders, stem_of(first.path))
    scan_paths, mask_paths = (tuple(file.path for file in side) for side in (scans, masks))
    return Entry(_name(parts, root), scan_paths, mask_paths, passed_over=others)


def _is_named_after(mask: CohortFile, scan: CohortFile) -> bool:
    return mask.key == scan.key and stem_of(mask.path).lower().startswith(stem_of(scan.path).lower())


def _joined_by_file_name(entries: dict[Key, Entry]) -> dict[Key, Entry]:
    """Pair images/7/7_1_t2w.mha with labels/7_1.nii.gz: the scans have folders, and the masks lie in one."""
    lone = {key: key_of([stem_of(each.scans[0])]) for key, each in entries.items() if each.scans and not each.masks}
    uses, joined = Counter(lone.values()), dict(entries)
    for key, name in lone.items():
        if name and uses[name] == 1 and name in entries and not entries[name].scans:
            joined[key] = replace(entries[key], masks=joined.pop(name).masks)
    return joined


def _with_dicom_scans(entries: dict[Key, Entry], sources: set[Path], root: Path) -> list[Entry]:
    """Give a mask without a scan the nearest folder of DICOM images or zip file, in which the tags tell the T2."""
    under: dict[Key, set[Path]] = defaultdict(set)
    for source in sources:
        parts = _parts(source, root)
        names = (*parts[:-1], source.stem) if is_zip(source) else parts
        for depth in range(1, len(parts) + 1):
            # Of 001 and 001/dicom, which have the same key, the outer one holds both.
            if (key := key_of(names[:depth])) != key_of(names[: depth - 1]):
                under[key].add(source if is_zip(source) else root.joinpath(*parts[:depth]))
    cases_in = Counter(key[:depth] for key in entries for depth in range(1, len(key) + 1))
    completed = []
    for key, entry in entries.items():
        nearest = next((key[:depth] for depth in range(len(key), 0, -1) if key[:depth] in under), ())
        # A folder with several cases' masks under it is a site's, whose images may be anybody's.
        if entry.scans or cases_in[nearest] != 1:
            completed.append(entry)
        else:
            places = [CohortFile(path, _parts(path.parent, root)) for path in sorted(under[nearest])]
            completed.append(replace(entry, scans=tuple(place.path for place in named_as_t2(places))))
    return completed


def _used(entries: Sequence[Entry]) -> set[Path]:
    return {scan for entry in entries if entry.masks for scan in entry.scans}


def _is_within(path: Path, places: set[Path]) -> bool:
    return not places.isdisjoint((path, *path.parents))


def _unlabelled_studies(found: Sequence[Series], entries: Sequence[Entry], root: Path) -> list[Entry]:
    used = _used(entries)
    labelled = {series.study for series in found if _is_within(series.folder, used)}
    folders = {series.study: series.folder for series in found if series.study not in labelled and _could_be_t2(series)}
    return [Entry(_name(_parts(folder, root), root), (folder,), ()) for folder in folders.values()]


def _with_distinct_names(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    """Several studies may lie loose in one folder."""
    uses = Counter(entry.name for entry in entries)
    named = [
        replace(each, name=f"{each.name} ({each.masks[0].name})") if uses[each.name] > 1 and each.masks else each
        for each in entries
    ]
    return tuple(sorted(named, key=lambda entry: entry.name.casefold()))
