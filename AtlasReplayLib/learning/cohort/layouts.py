"""Opening a cohort, whichever its layout, and finding the cases of an nnU-Net or Decathlon folder."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from AtlasReplayLib.batch.output_folder import Layout
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import explained_reading
from AtlasReplayLib.imaging.formats import ending_of, files_under
from AtlasReplayLib.learning.cohort.cohort import Cohort, Entry, require_within_case_limit
from AtlasReplayLib.learning.cohort.file_names import ENDINGS, stem_of
from AtlasReplayLib.learning.cohort.lists import listed_cohort
from AtlasReplayLib.learning.cohort.pairing import cases_under, without_added_segments
from AtlasReplayLib.masks.meanings import described_meanings, typed_meanings
from AtlasReplayLib.segmentation.selection import known_coil


def open_cohorts(paths: str | Path | Sequence[str | Path | Cohort], **options: Any) -> list[Cohort]:
    if not paths:
        raise AtlasReplayError("No cohort was given. Give a folder or a CSV list of labelled scans.")
    paths = [paths] if isinstance(paths, str | Path) else paths
    return [each if isinstance(each, Cohort) else open_cohort(each, **options) for each in paths]


def open_cohort(
    path: str | Path, *, for_testing: bool = False, coil: str | None = None, labels: str | None = None
) -> Cohort:
    """List a cohort's cases without reading them. `for_testing` takes imagesTs where it has labels.

    `coil` and `labels` (such as "1=peripheral,2=transition") overrule the cohort's own description.
    """
    path = Path(path)
    with explained_reading(path):
        cohort = _folder_cohort(path, for_testing) if path.is_dir() else listed_cohort(path)
    if not cohort.entries:
        raise AtlasReplayError(
            f"{path} holds no labelled scans. Give a folder with imagesTr and labelsTr, a folder of pairs such as "
            "case1.nii.gz and case1_mask.nii.gz, a folder for each case, a CSV list or a batch's output folder."
        )
    require_within_case_limit(path, len(cohort.entries))
    # Test cases are read one by one, between segmentations, so the first problem would hide the others.
    if for_testing and (problems := [problem for entry in cohort.entries for problem in entry.problems]):
        raise AtlasReplayError("\n- ".join([f"The cohort {path} cannot be used yet:", *problems]))
    coil = coil or cohort.coil
    meanings = cohort.meanings | typed_meanings(labels or "")
    return replace(cohort, coil=known_coil(coil) if coil else None, meanings=meanings)


def _folder_cohort(folder: Path, for_testing: bool) -> Cohort:
    description = _description(folder / "dataset.json")
    described = Cohort(
        folder,
        entries=(),
        title=str(description.get("name") or "") or None,
        coil=str(description.get("coil") or "") or None,
        meanings=described_meanings(description.get("labels", {})),
    )
    if (layout := Layout(folder)).table.is_file() and (layout.page.is_file() or layout.record(layout.table).is_file()):
        return replace(listed_cohort(layout.table), path=folder, meanings=described.meanings)
    subfolders = {child.name.lower(): child for child in folder.iterdir() if child.is_dir()}
    if not {"imagestr", "imagests"} & subfolders.keys():
        return replace(described, entries=cases_under(folder))
    split = "ts" if for_testing and _files(subfolders.get("labelsts")) else "tr"
    scans, masks = (_files(subfolders.get(f"{kind}{split}")) for kind in ("images", "labels"))
    masks = without_added_segments(masks)
    channel = _t2_channel(description, folder)
    mask_names = {_stem(mask) for mask in masks}
    numbered = [re.fullmatch(r"(.+)_(\d{4})", _stem(scan)) for scan in scans]
    if all(numbered) and not mask_names & set(map(_stem, scans)):
        named = [(n[1], scan) for n, scan in zip(numbered, scans, strict=True) if n and int(n[2]) == (channel or 0)]
        channel = None  # nnU-Net keeps each channel in a file of its own
    else:
        named = [(_stem(scan), scan) for scan in scans]
    entries = _paired(named, [(_stem(mask), mask) for mask in masks])
    return replace(described, entries=entries, channel=channel, split=f"images{split.capitalize()}")


def _paired(scans: Iterable[tuple[str, Path]], masks: Iterable[tuple[str, Path]]) -> tuple[Entry, ...]:
    cases: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    spelling: dict[str, str] = {}
    for side, named in enumerate((scans, masks)):
        for name, path in named:
            cases[spelling.setdefault(name.casefold(), name)][side].append(path)
    return tuple(Entry(name, tuple(paths[0]), tuple(paths[1])) for name, paths in sorted(cases.items()))


def _files(folder: Path | None) -> list[Path]:
    return [path for path in files_under(folder) if ending_of(path, ENDINGS)] if folder else []


def _stem(path: Path) -> str:
    stem = stem_of(path)
    return stem[:-4] if stem.lower().endswith(".seg") and path.parent.name.lower().startswith("labelst") else stem


def _description(path: Path) -> dict[str, Any]:
    try:
        description = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise AtlasReplayError(f"{path} is not valid JSON: {error}. Correct it.") from error
    keys = ("labels", "channel_names", "modality")
    if not isinstance(description, dict) or not all(isinstance(description.get(key, {}), dict) for key in keys):
        raise AtlasReplayError(f"{path} is not an nnU-Net or Decathlon description. Correct or remove it.")
    return description


def _t2_channel(description: dict[str, Any], folder: Path) -> int | None:
    channels = description.get("channel_names") or description.get("modality") or {}
    if len(channels) < 2:
        return None
    t2 = [int(number) for number, name in channels.items() if number.isdigit() and "t2" in str(name).lower()]
    if len(t2) != 1:
        raise AtlasReplayError(f"{folder / 'dataset.json'} does not say which channel is the T2. Name exactly one T2.")
    return t2[0]
