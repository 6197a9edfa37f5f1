"""A study's tables, as CSV files and as text."""

import csv
import io
from pathlib import Path

from AtlasReplayLib.csv_tables import inert
from AtlasReplayLib.files import write_file

Table = list[dict[str, object]]


def written(table: Table, path: Path) -> Table:
    """Write the table and return it."""
    csv.writer(text := io.StringIO()).writerows([inert(cell) for cell in row] for row in cells_of(table))
    write_file(path, text.getvalue().encode())
    return table


def cells_of(table: Table) -> list[list[object]]:
    rounded = ([round(float(cell), 4) if isinstance(cell, float) else cell for cell in row.values()] for row in table)
    return [list(table[0]), *rounded]
