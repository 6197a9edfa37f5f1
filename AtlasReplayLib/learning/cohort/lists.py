"""The cases of a CSV list, which may be the results.csv of a batch."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from AtlasReplayLib.batch.output_folder import Layout, combined_digest, record_of
from AtlasReplayLib.csv_tables import SCAN_COLUMNS, TableRow, read_table
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.imaging.sources import files_of, locate_scan
from AtlasReplayLib.learning.cohort.cohort import Cohort, Entry, require_within_case_limit
from AtlasReplayLib.masks.terminology import LABEL_OF, ZONES

_COLUMNS = {
    "mask": r"(mask|label|labelmap|seg|segmentation|rtstruct)s?( ?(file|path))?( ?name)?",
    **SCAN_COLUMNS,
    "series": r"series( ?number)?",
    "channel": r"channel",
    **{name: name.replace("_", " ") for name in ("verdict", "source", "series_uid", "peripheral_ml")},
    **{name: name.replace("_", " ") for name in ("decision", "outline", "automatic_mask")},
}
_VOUCHED_FOR = ("accepted", "corrected")


def listed_cohort(path: Path) -> Cohort:
    rows = read_table(path, _COLUMNS).rows
    if rows and all(row.cells["verdict"] in ("ok", "review", "failed") for row in rows):
        return _batch_cohort(path, rows)
    coils = {row.coil() for row in rows} - {None}
    if len(coils) > 1:
        raise AtlasReplayError(f"{path} mixes coil types, and a prototype has one. Make a list for each.")
    return Cohort(path, tuple(map(_entry, rows)), coil=next(iter(coils), None))


def _entry(row: TableRow) -> Entry:
    scans, masks = ((row.path(column),) if row.cells[column] else () for column in ("scan", "mask"))
    name = f"{row.cells['scan'] or row.cells['mask']} (line {row.line})"
    channel = row.number("channel")
    series = row.cells["series_uid"] or row.cells["series"] or None
    return Entry(name, scans, masks, series, None if channel is None else int(channel))


def _batch_cohort(path: Path, rows: list[TableRow]) -> Cohort:
    finished = [row for row in rows if row.cells["verdict"] != "failed"]
    if not finished:
        raise AtlasReplayError(f"Every scan in {path} failed, so it lists no masks. See its reasons column.")
    if any(row.cells["decision"] for row in finished):
        finished = [row for row in finished if (row.cells["decision"] or row.cells["outline"]) in _VOUCHED_FOR]
    if not finished:
        raise AtlasReplayError(f"No case of {path} is accepted or corrected. Review some first.")
    require_within_case_limit(path, len(finished))
    coils = {row.coil() for row in finished}  # mostly the model's guesses, so a mixture is no fault of the user's
    return Cohort(path, tuple(map(_batch_entry, finished)), coil=coils.pop() if len(coils) == 1 else None)


def _batch_entry(row: TableRow) -> Entry:
    entry, layout = _entry(row), Layout(row.table.parent)
    # An editor drops the header that says which label is which zone.
    if row.cells["peripheral_ml"] and not row.cells["mask"].endswith((".seg.nrrd", ".dcm")):
        entry = replace(entry, meanings={str(LABEL_OF[zone]): zone.name for zone in ZONES})
    masks = (row.path("automatic_mask"),) if row.cells["automatic_mask"] else entry.masks
    is_recorded = bool(masks) and masks[0].is_relative_to(layout.folder)
    inputs = record_of(masks[0], layout).facts.get("inputs", {}) if is_recorded else {}
    entry = replace(entry, channel=inputs.get("channel", entry.channel))
    stated = row.path("source" if row.cells["source"] else "scan")
    if not inputs and stated.exists():
        return replace(entry, scans=(stated,))
    cause = f"{stated} was not found"
    for place in (stated, *_places_nearby(row)) if inputs else ():
        with suppress(AtlasReplayError, OSError):
            if combined_digest(files_of(locate_scan(place, entry.series))) == inputs["scan"]:
                return replace(entry, scans=(place,))
            cause = f"{place} has changed since the batch"
    why = f"{cause}. Run the batch again on its input, or name scan and mask in a CSV list of your own."
    return replace(entry, scans=(), why_no_scan=why)


def _places_nearby(row: TableRow) -> Iterator[Path]:
    """Release 0.2.0 names a scan only within the input folder, and folders get moved."""
    output = row.table.parent.resolve()
    label = row.cells["scan"].removeprefix("'").partition(" (study of ")[0].replace("\\", "/")
    with suppress(OSError):
        yield from (folder / label for folder in (*output.parents, Path.cwd()))
        yield from (folder / label for folder in sorted(output.parent.iterdir()))
