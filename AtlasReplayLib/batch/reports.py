"""A batch's table and its review page."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import count
from pathlib import Path

from AtlasReplayLib.batch.job import BatchReport, Row
from AtlasReplayLib.batch.output_folder import Layout, digest_of, record_of, write_recorded
from AtlasReplayLib.batch.page import encode_page
from AtlasReplayLib.batch.results import earlier_rows, from_earlier_batch
from AtlasReplayLib.csv_tables import inert
from AtlasReplayLib.errors import AtlasReplayError, cause_of
from AtlasReplayLib.segmentation.measurements import CAPTIONS

_VALUE_COLUMNS = (*CAPTIONS, "prototype", "coil", "selection", "series")
_LATER_COLUMNS = (
    "patient_id",
    "accession_number",
    "study_date",
    "study_uid",
    "series_uid",
    "source",
    "model",
    "outline",
    "decision",
    "decided_by",
    "automatic_mask",
)


def write_reports(report: BatchReport, source: Path, layout: Layout) -> None:
    """Earlier batches keep their rows: each mask has a record, and the table's own holds the failures by input."""
    failures = record_of(layout.table, layout).facts.get("failures", {})
    tried = {row.values.get("source") for row in report} - {None}
    failures = {
        other: [row for row in rows if row["values"].get("source") not in tried]
        for other, rows in failures.items()
        if other != str(source)
    }
    rows = [*report, *earlier_rows(report, layout)]
    rows += (from_earlier_batch(Row.from_json(row)) for each in failures.values() for row in each)
    failures[str(source)] = [asdict(row) for row in report if row.verdict == "failed"]
    write_table_and_page(rows, report.remarks(), layout, failures=failures)
    if report.passed_over or layout.passed_over.exists():
        _set_aside_if_edited(layout.passed_over, layout)
        listed = ((each.input, each.reason) for each in report.passed_over)
        write_recorded(layout.passed_over, _csv(("input", "reason"), listed), layout, {})


def write_table_and_page(rows: Sequence[Row], remarks: list[str], layout: Layout, **more_facts: object) -> None:
    """The table's record holds its rows, from which a review goes on."""
    facts = record_of(layout.table, layout).facts | more_facts | {"rows": list(map(vars, rows)), "remarks": remarks}
    for path in (layout.table, layout.page):
        _set_aside_if_edited(path, layout)
    write_recorded(layout.table, _results_table(rows), layout, facts)
    write_recorded(layout.page, encode_page(rows, remarks, layout.folder), layout, {})


def _set_aside_if_edited(path: Path, layout: Layout) -> None:
    """Keep a table that somebody annotated, under the first free name like results.edited-1.csv."""
    if not record_of(path, layout).accounts_for(digest_of(path)):
        names = (path.with_suffix(f".edited-{number}{path.suffix}") for number in count(1))
        try:
            path.rename(next(name for name in names if not name.exists()))
        except OSError as error:
            raise AtlasReplayError(f"Cannot set {path} aside: {cause_of(error)}. Close it and run again.") from error


def _results_table(rows: Sequence[Row]) -> bytes:
    header = ("scan", "verdict", "reasons", *_VALUE_COLUMNS, "mask", "notes", *_LATER_COLUMNS)
    texts = (vars(row) | {"reasons": " ".join(row.reasons), "notes": " ".join(row.notes)} | row.values for row in rows)
    return _csv(header, (map(cells.get, header) for cells in texts))


def _csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    file = io.StringIO()
    csv.writer(file).writerow(header)
    # Quoting all text also holds where a spreadsheet splits at semicolons.
    csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(inert, cells) for cells in rows)
    # Excel takes a CSV for UTF-8 only if it starts with a byte order mark.
    return file.getvalue().encode("utf-8-sig", "backslashreplace")
