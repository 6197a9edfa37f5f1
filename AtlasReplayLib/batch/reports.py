"""A batch's table and its review page."""

import base64
import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from html import escape
from itertools import count
from pathlib import Path
from string import Template
from urllib.parse import quote

from AtlasReplayLib.batch.job import BatchReport, Row
from AtlasReplayLib.batch.output_folder import Layout, digest_of, record_of, write_recorded
from AtlasReplayLib.batch.results import earlier_rows, from_earlier_batch
from AtlasReplayLib.csv_tables import inert
from AtlasReplayLib.errors import AtlasReplayError, cause_of
from AtlasReplayLib.masks.terminology import GLAND, ZONES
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
)
_ORDER = ("review", "failed", "ok")
# Later thumbnails are linked instead, which keeps the page under about 60 MB.
_MOST_EMBEDDED = 1000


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
    for path in (layout.table, layout.page, layout.passed_over):
        _set_aside_if_edited(path, layout)
    write_recorded(layout.table, _results_table(rows), layout, {"failures": failures})
    page = _page(rows, report.remarks(), layout.folder)
    write_recorded(layout.page, page.encode("utf-8", "backslashreplace"), layout, {})
    if report.passed_over or layout.passed_over.exists():
        listed = ((each.input, each.reason) for each in report.passed_over)
        write_recorded(layout.passed_over, _csv(("input", "reason"), listed), layout, {})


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


def _page(rows: Sequence[Row], remarks: list[str], folder: Path) -> str:
    """Return one offline page of thumbnails, doubtful cases first."""
    counts = {verdict: sum(row.verdict == verdict for row in rows) for verdict in _ORDER}
    shown = ZONES if any(row.values.get("peripheral_ml") is not None for row in rows) else (GLAND,)
    legend = "".join(f'<span style="border-color: rgb{part.rgb}">{part.name}</span>' for part in shown)
    ordered = sorted(rows, key=lambda row: _ORDER.index(row.verdict))
    cases = "".join(_case(row, folder, embedded=place < _MOST_EMBEDDED) for place, row in enumerate(ordered))
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    notes = "".join(f'<p class="note">{escape(remark)}</p>' for remark in remarks)
    return template.substitute(counts, legend=legend, notes=notes, cases=cases)


def _case(row: Row, folder: Path, *, embedded: bool) -> str:
    parts = [f'<h2><b class="verdict">{row.verdict}</b> <span class="scan">{escape(row.scan)}</span></h2>']
    if row.mask:
        source = _data_url(folder / row.picture) if embedded else _link(row.picture)
        parts.append(f'<img src="{source}" loading="lazy" alt="Contours in the axial, coronal and sagittal planes">')
    parts += (f'<p class="reason">{escape(reason)}</p>' for reason in row.reasons)
    if row.mask:
        parts.append(f'<p>{escape(_figures(row))} &middot; <a href="{_link(row.mask)}">mask</a></p>')
    parts += (f'<p class="note">{escape(note)}</p>' for note in row.notes)
    return f'<article class="{row.verdict}">{"".join(parts)}</article>\n'


def _figures(row: Row) -> str:
    values = row.values
    figures = [] if values["volume_ml"] is None else [f"{values['volume_ml']:.1f} mL"]
    if values["peripheral_ml"] is not None:
        figures.append(f"peripheral {values['peripheral_ml']:.1f} mL, transition {values['transition_ml']:.1f} mL")
    if values["psa_density"] is not None:
        figures.append(f"PSA density {values['psa_density']:.3f}")
    return " \u00b7 ".join([*figures, f"prototype {values['prototype']}"])


def _data_url(picture: Path) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(picture.read_bytes()).decode() if picture.exists() else ""


def _link(relative_path: str) -> str:
    return quote(relative_path, errors="surrogateescape")
