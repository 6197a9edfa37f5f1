"""A batch's table and its review page."""

import csv
from collections.abc import Sequence
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import TextIO

from AtlasReplayLib.batch.job import Row
from AtlasReplayLib.batch.layout import Layout
from AtlasReplayLib.batch.page import write_page
from AtlasReplayLib.batch.records import digest_of, record_of, recorded_path
from AtlasReplayLib.errors import AtlasReplayError, cause_of
from AtlasReplayLib.segmentation.measurements import Measurements

_VALUE_COLUMNS = (*(field.name for field in fields(Measurements)), "prototype", "coil", "selection", "series")
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_reports(rows: Sequence[Row], layout: Layout) -> None:
    for path in (layout.table, layout.page):
        _set_aside_if_edited(path, layout)
    # Excel takes a CSV for UTF-8 only if it starts with a byte order mark.
    with recorded_path(layout.table, layout, {}) as partial, _opened(partial, "utf-8-sig") as file:
        _write_table(rows, file)
    with recorded_path(layout.page, layout, {}) as partial, _opened(partial, "utf-8") as file:
        write_page(rows, layout.folder, file)


def _opened(path: Path, encoding: str) -> TextIO:
    return path.open("w", encoding=encoding, errors="backslashreplace", newline="")


def _set_aside_if_edited(path: Path, layout: Layout) -> None:
    """Keep a table that somebody annotated, under the first free name like results.edited-1.csv."""
    if not record_of(path, layout).accounts_for(digest_of(path)):
        names = (path.with_suffix(f".edited-{number}{path.suffix}") for number in count(1))
        try:
            path.rename(next(name for name in names if not name.exists()))
        except OSError as error:
            raise AtlasReplayError(f"Cannot set {path} aside: {cause_of(error)}. Close it and run again.") from error


def _write_table(rows: Sequence[Row], file: TextIO) -> None:
    # Quoting all text also holds where a spreadsheet splits at semicolons.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    csv.writer(file).writerow(("scan", "verdict", "reasons", *_VALUE_COLUMNS, "mask", "notes"))
    for row in rows:
        values = (row.values.get(column) for column in _VALUE_COLUMNS)
        cells = (row.scan, row.verdict, " ".join(row.reasons), *values, row.mask, " ".join(row.notes))
        writer.writerow(map(inert, cells))


def inert(cell: object) -> object:
    """Mark text that a spreadsheet would run as a formula with an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
