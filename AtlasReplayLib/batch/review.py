"""A person's review of a batch's output folder."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from AtlasReplayLib.batch.job import Row
from AtlasReplayLib.batch.output_folder import Layout, combined_digest, digest_of, record_of
from AtlasReplayLib.batch.reports import write_table_and_page
from AtlasReplayLib.batch.results import Decision, decision_on, read_result, standing_row, write_pictures
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.export.endings import output_ending
from AtlasReplayLib.export.outputs import encode
from AtlasReplayLib.files import explained_reading, name_suffixes, write_file
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.imaging.sources import files_of, locate_scan
from AtlasReplayLib.masks.segments import Segmentation
from AtlasReplayLib.segmentation.measurements import measure

_IDENTITY = ("source", "series", "series_uid")


def worklist(layout: Layout) -> list[Row]:
    """Return the rows that have a mask, doubtful ones first. Table and page catch up with any edit or kill."""
    if "rows" not in record_of(layout.table, layout).facts:
        raise AtlasReplayError(
            f"{layout.folder} holds no finished batch of this release. Choose a batch's output folder, "
            "or run its batch again."
        )
    with layout.owned():
        rows = _updated_reports(layout)
    return sorted((row for row in rows if row.mask), key=lambda row: row.verdict != "review")


def source_of(row: Row, layout: Layout) -> dict[str, Any]:
    """Return the path, series and channel of a row's scan, which must be the one that was segmented."""
    inputs = record_of(layout.folder / row.recorded_mask, layout).facts["inputs"]
    path, series = (
        Path(row.values.get("source", row.scan)),
        row.values.get("series_uid") or row.values.get("series") or None,
    )
    with explained_reading(path):
        if combined_digest(files_of(locate_scan(path, series))) != inputs["scan"]:
            raise AtlasReplayError(f"{path} has changed since the batch. Run the batch again.")
    return {"path": str(path), "series": series, "channel": inputs["channel"]}


def result_of(row: Row, layout: Layout, scan: Scan) -> tuple[Segmentation, dict[str, Any]]:
    """Return a row's outline as it is now, and the record of the automatic result."""
    facts = record_of(layout.folder / row.recorded_mask, layout).facts
    if "result" not in facts:
        raise AtlasReplayError(f"{row.scan} was segmented by release 0.2.0. Load it, and segment it again.")
    return read_result(row, layout, scan), facts["result"]


def decide(
    layout: Layout,
    recorded_mask: str,
    word: Literal["accepted", "corrected", "rejected"],
    correction: tuple[Segmentation, Scan] | None = None,
) -> Row:
    """Save a decision and any corrected mask, then the table and the page. To accept a corrected mask keeps it."""
    mask = layout.folder / recorded_mask
    with layout.owned():
        decision, row = decision_on(mask, layout) or Decision(word), standing_row(mask, layout)
        if correction:
            path = layout.folder / decision.mask if decision.mask else _free_name_beside(mask)
            figures = measure(correction[0], psa=row.values["psa_ng_ml"]).as_dict()
            write_file(path, encode(*correction, ".seg.nrrd"))
            decision = Decision(word, layout.relative(path), digest_of(path), figures)
        is_corrected = bool(decision.mask) or row.values.get("outline") == "corrected"
        decision = replace(decision, word="corrected" if is_corrected and word == "accepted" else word)
        write_file(layout.decision(mask), json.dumps(asdict(decision)).encode())
        if correction:
            write_pictures(row, *correction, layout)
        return next(row for row in _updated_reports(layout, recorded_mask) if row.recorded_mask == recorded_mask)


def _free_name_beside(mask: Path) -> Path:
    stem = mask.name[: -len(output_ending(mask))]
    paths = (mask.with_name(f"{stem}.corrected{suffix}.seg.nrrd") for suffix in name_suffixes())
    return next(path for path in paths if not path.exists())


def _updated_reports(layout: Layout, only: str | None = None) -> list[Row]:
    def updated(row: Row) -> Row:
        mask = layout.folder / row.recorded_mask
        if not (row.mask and only in (None, row.recorded_mask) and mask.exists()):
            return row
        now = standing_row(mask, layout, row.values["psa_ng_ml"])
        identity = {name: row.values[name] for name in _IDENTITY if name in row.values}
        return replace(now, scan=row.scan, notes=row.notes, values=now.values | identity)

    facts = record_of(layout.table, layout).facts
    rows = [updated(Row.from_json(stored)) for stored in facts["rows"]]
    write_table_and_page(rows, facts["remarks"], layout)
    return rows
