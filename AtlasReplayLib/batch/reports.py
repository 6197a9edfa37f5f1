"""A batch's table and its review page."""

import base64
import csv
import io
from collections.abc import Sequence
from html import escape
from itertools import count
from pathlib import Path
from string import Template
from urllib.parse import quote

from AtlasReplayLib.batch.job import Row
from AtlasReplayLib.batch.output_folder import Layout, digest_of, record_of, write_recorded
from AtlasReplayLib.csv_tables import inert
from AtlasReplayLib.errors import AtlasReplayError, cause_of
from AtlasReplayLib.masks.terminology import GLAND, ZONES
from AtlasReplayLib.segmentation.measurements import CAPTIONS

_VALUE_COLUMNS = (*CAPTIONS, "prototype", "coil", "selection", "series")
_ORDER = ("review", "failed", "ok")
# Later thumbnails are linked instead, which keeps the page under about 60 MB.
_MOST_EMBEDDED = 1000


def write_reports(rows: Sequence[Row], layout: Layout) -> None:
    for path in (layout.table, layout.page):
        _set_aside_if_edited(path, layout)
    # Excel takes a CSV for UTF-8 only if it starts with a byte order mark.
    write_recorded(layout.table, _table(rows).encode("utf-8-sig", "backslashreplace"), layout, {})
    write_recorded(layout.page, _page(rows, layout.folder).encode("utf-8", "backslashreplace"), layout, {})


def _set_aside_if_edited(path: Path, layout: Layout) -> None:
    """Keep a table that somebody annotated, under the first free name like results.edited-1.csv."""
    if not record_of(path, layout).accounts_for(digest_of(path)):
        names = (path.with_suffix(f".edited-{number}{path.suffix}") for number in count(1))
        try:
            path.rename(next(name for name in names if not name.exists()))
        except OSError as error:
            raise AtlasReplayError(f"Cannot set {path} aside: {cause_of(error)}. Close it and run again.") from error


def _table(rows: Sequence[Row]) -> str:
    file = io.StringIO()
    # Quoting all text also holds where a spreadsheet splits at semicolons.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    csv.writer(file).writerow(("scan", "verdict", "reasons", *_VALUE_COLUMNS, "mask", "notes"))
    for row in rows:
        values = (row.values.get(column) for column in _VALUE_COLUMNS)
        cells = (row.scan, row.verdict, " ".join(row.reasons), *values, row.mask, " ".join(row.notes))
        writer.writerow(map(inert, cells))
    return file.getvalue()


def _page(rows: Sequence[Row], folder: Path) -> str:
    """Return one offline page of thumbnails, doubtful cases first."""
    counts = {verdict: sum(row.verdict == verdict for row in rows) for verdict in _ORDER}
    shown = ZONES if any(row.values.get("peripheral_ml") is not None for row in rows) else (GLAND,)
    legend = "".join(f'<span style="border-color: rgb{part.rgb}">{part.name}</span>' for part in shown)
    ordered = sorted(rows, key=lambda row: _ORDER.index(row.verdict))
    cases = "".join(_case(row, folder, embedded=place < _MOST_EMBEDDED) for place, row in enumerate(ordered))
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.substitute(counts, legend=legend, cases=cases)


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
    figures = [f"{values['volume_ml']:.1f} mL"]
    if values["peripheral_ml"] is not None:
        figures.append(f"peripheral {values['peripheral_ml']:.1f} mL, transition {values['transition_ml']:.1f} mL")
    if values["psa_density"] is not None:
        figures.append(f"PSA density {values['psa_density']:.3f}")
    return " \u00b7 ".join([*figures, f"prototype {values['prototype']}"])


def _data_url(picture: Path) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(picture.read_bytes()).decode() if picture.exists() else ""


def _link(relative_path: str) -> str:
    return quote(relative_path, errors="surrogateescape")
