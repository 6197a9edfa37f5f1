"""The rows of the masks in an output folder, as those are now."""

from dataclasses import replace
from pathlib import Path

from AtlasReplayLib.batch.job import Row
from AtlasReplayLib.batch.output_folder import Layout, digest_of, record_of
from AtlasReplayLib.errors import AtlasReplayError, in_words
from AtlasReplayLib.export.picture import encode_jpeg
from AtlasReplayLib.files import write_file
from AtlasReplayLib.imaging.scan import Scan
from AtlasReplayLib.masks.mask_files import read_mask
from AtlasReplayLib.masks.terminology import LABEL_OF, ZONES
from AtlasReplayLib.segmentation.measurements import CAPTIONS, measure

THUMBNAIL_PIXELS = 200


def is_edited(mask: Path, layout: Layout) -> bool:
    return not record_of(mask, layout).accounts_for(digest_of(mask))


def standing_row(mask: Path, layout: Layout, psa: float | None = None, scan: Scan | None = None) -> Row:
    """Return a recorded mask's row. An edited one is measured again and, given its scan, drawn again."""
    row = replace(Row.from_json(record_of(mask, layout).facts["row"]), reused=True)
    try:
        if not is_edited(mask, layout):
            return row
    except AtlasReplayError:  # another program keeps it from being read
        return row
    # An editor drops the header that says which label is which zone.
    meanings = {str(LABEL_OF[zone]): zone.name for zone in ZONES if row.values["peripheral_ml"] is not None}
    values = row.values | {"outline": "corrected"}
    try:
        edited = read_mask(mask, scan, meanings)
    except AtlasReplayError as error:
        reason = f"The mask was edited, and cannot be measured: {error.worded(in_words)}"
        return replace(row, verdict="review", reasons=(reason,), values=values | dict.fromkeys(CAPTIONS))
    if scan:
        write_file(layout.folder / row.picture, encode_jpeg(edited, scan, THUMBNAIL_PIXELS))
    figures = measure(edited, psa=row.values["psa_ng_ml"] if psa is None else psa).as_dict()
    return replace(row, values=values | figures, notes=(*row.notes, "The mask was edited, and the figures follow it."))


def earlier_rows(rows: list[Row], layout: Layout) -> list[Row]:
    """Return a row for each mask that earlier batches left and that none of `rows` has."""
    current = {(layout.folder / row.mask).resolve() for row in rows if row.mask}
    masks = [
        mask for mask in layout.recorded_masks() if mask.resolve() not in current and record_of(mask, layout).facts
    ]
    return [from_earlier_batch(standing_row(mask, layout)) for mask in masks]


def from_earlier_batch(row: Row) -> Row:
    return replace(row, notes=(*row.notes, "From an earlier batch into this folder."))
