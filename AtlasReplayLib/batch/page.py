"""A batch's review page, which works offline."""

import base64
import hashlib
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template
from urllib.parse import quote

from AtlasReplayLib.batch.job import Row
from AtlasReplayLib.masks.terminology import GLAND, ZONES

_ORDER = ("review", "failed", "ok")
# Later thumbnails are linked instead, which keeps the page under about 60 MB.
_MOST_EMBEDDED = 1000


def encode_page(rows: Sequence[Row], remarks: list[str], folder: Path) -> bytes:
    """Return one offline page of thumbnails, doubtful cases first."""
    counts = {verdict: sum(row.verdict == verdict for row in rows) for verdict in _ORDER}
    shown = ZONES if any(row.values.get("peripheral_ml") is not None for row in rows) else (GLAND,)
    legend = "".join(f'<span style="border-color: rgb{part.rgb}">{part.name}</span>' for part in shown)
    ordered = sorted(rows, key=lambda row: _ORDER.index(row.verdict))
    cases = "".join(_case(row, folder, embedded=place < _MOST_EMBEDDED) for place, row in enumerate(ordered))
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    notes = "".join(f'<p class="note">{escape(remark)}</p>' for remark in remarks)
    script = Path(__file__).with_name("page.js").read_text(encoding="utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()  # no other script may run
    page = template.substitute(counts, legend=legend, notes=notes, cases=cases, script=script, script_hash=script_hash)
    return page.encode("utf-8", "backslashreplace")


def _case(row: Row, folder: Path, *, embedded: bool) -> str:
    parts = [f'<h2><b class="verdict">{row.verdict}</b> <span class="scan">{escape(row.scan)}</span></h2>']
    if decision := row.values.get("decision"):
        parts.append(f'<p class="decision">{escape(decision).capitalize()} by a person</p>')
    if row.mask:
        source = _data_url(folder / row.picture) if embedded else _link(row.picture)
        parts.append(f'<img src="{source}" loading="lazy" alt="Contours in the axial, coronal and sagittal planes">')
    parts += (f'<p class="reason">{escape(reason)}</p>' for reason in row.reasons)
    if row.mask:
        parts.append(f'<p>{escape(_figures(row))} &middot; <a href="{_link(row.mask)}">mask</a></p>')
    if row.mask and (folder / row.slices_picture).exists():
        parts.append(f'<details data-picture="{_link(row.slices_picture)}"><summary>Every slice</summary></details>')
    parts += (f'<p class="note">{escape(note)}</p>' for note in row.notes)
    facts = {"volume": row.values.get("volume_ml"), "density": row.values.get("psa_density"), "decision": decision}
    data = "".join(f' data-{name}="{escape(str(value))}"' for name, value in facts.items() if value)
    return f'<article class="{row.verdict}"{data}>{"".join(parts)}</article>\n'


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
