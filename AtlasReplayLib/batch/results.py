"""The rows of the masks in an output folder, as those are now."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from AtlasReplayLib.batch.job import Row
from AtlasReplayLib.batch.output_folder import Layout, digest_of, record_of
from AtlasReplayLib.errors import AtlasReplayError, in_words
from AtlasReplayLib.export.picture import encode_jpeg, encode_slices_jpeg
from AtlasReplayLib.files import write_file
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.mask_files import read_mask
from AtlasReplayLib.masks.segments import Segmentation
from AtlasReplayLib.masks.terminology import LABEL_OF, ZONES
from AtlasReplayLib.segmentation.measurements import CAPTIONS, measure

_THUMBNAIL_PIXELS = 200


@dataclass(frozen=True)
class Decision:
    """What a person made of a mask."""

    word: Literal["accepted", "corrected", "rejected"]
    mask: str = ""
    """The corrected copy, which a later rejection keeps."""
    digest: str = ""
    figures: dict[str, Any] = field(default_factory=dict)
    """Of that copy when it had that digest."""


def decision_on(mask: Path, layout: Layout) -> Decision | None:
    path = layout.decision(mask)
    return Decision(**json.loads(path.read_bytes())) if path.exists() else None


def is_edited(mask: Path, layout: Layout) -> bool:
    return not record_of(mask, layout).accounts_for(digest_of(mask))


def standing_row(mask: Path, layout: Layout, psa: float | None = None, scan: Scan | None = None) -> Row:
    """Return a recorded mask's row, with any decision. An edited mask is measured again and, given its scan, drawn."""
    row, decision = Row.from_json(record_of(mask, layout).facts["row"]), decision_on(mask, layout)
    psa = row.values["psa_ng_ml"] if psa is None else psa
    decided = {"decision": decision.word, "decided_by": "person"} if decision else {"decided_by": "model"}
    row = replace(row, values=row.values | decided, reused=True)
    with suppress(AtlasReplayError):  # another program keeps the file from being read
        if decision and decision.mask and (layout.folder / decision.mask).exists():
            row = replace(row, mask=decision.mask, automatic_mask=row.mask)
            if (digest_of(layout.folder / row.mask), psa) == (decision.digest, decision.figures["psa_ng_ml"]):
                return replace(row, values=row.values | decision.figures | {"outline": "corrected"})
            return _measured_again(row, layout, psa, scan)
        if is_edited(mask, layout):
            return _measured_again(row, layout, psa, scan)
    return row


def read_result(row: Row, layout: Layout, scan: Scan | None) -> Segmentation:
    # An editor drops the header that says which label is which zone.
    has_bare_zones = row.values["peripheral_ml"] is not None and not row.mask.endswith((".seg.nrrd", ".dcm"))
    meanings = {str(LABEL_OF[zone]): zone.name for zone in ZONES if has_bare_zones}
    return read_mask(layout.folder / row.mask, scan, meanings)


def write_pictures(row: Row, segmentation: Segmentation, scan: Scan, layout: Layout) -> None:
    write_file(layout.folder / row.slices_picture, encode_slices_jpeg(segmentation, scan, _THUMBNAIL_PIXELS))
    write_file(layout.folder / row.picture, encode_jpeg(segmentation, scan, _THUMBNAIL_PIXELS))


def _measured_again(row: Row, layout: Layout, psa: float | None, scan: Scan | None) -> Row:
    values = row.values | {"outline": "corrected", "decided_by": "person"}
    try:
        edited = read_result(row, layout, scan)
    except AtlasReplayError as error:
        reason = f"The mask was edited, and cannot be measured: {error.worded(in_words)}"
        return replace(row, verdict="review", reasons=(reason,), values=values | dict.fromkeys(CAPTIONS))
    if scan:
        write_pictures(row, edited, scan, layout)
    return replace(row, values=values | measure(edited, psa=psa).as_dict())


def earlier_rows(rows: list[Row], layout: Layout) -> list[Row]:
    """Return a row for each mask that earlier batches left and that none of `rows` has."""
    current = {(layout.folder / row.recorded_mask).resolve() for row in rows if row.mask}
    masks = [
        mask for mask in layout.recorded_masks() if mask.resolve() not in current and record_of(mask, layout).facts
    ]
    return [from_earlier_batch(standing_row(mask, layout)) for mask in masks]


def from_earlier_batch(row: Row) -> Row:
    return replace(row, notes=(*row.notes, "From an earlier batch into this folder."))
