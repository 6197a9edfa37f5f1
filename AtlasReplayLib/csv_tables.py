"""CSV tables as people and spreadsheets save them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import explained_reading

MAX_TABLE_BYTES = 50_000_000
_DELIMITERS = ",;\t|"
_MOST_ROWS_ABOVE_HEADER = 50
_WORDS_FOR_NOTHING = {"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "n.a.", "nan", "null", "none",
                      "unknown"}  # fmt: skip
_COIL_OF_WORD = {"surface": "surface", "endorectal": "endorectal", "endo": "endorectal", "erc": "endorectal"}
SCAN_COLUMNS = {"scan": r"(scan|image|t2|file|path|folder)s?( ?(file|path|folder))?( ?name)?", "coil": r"coil( ?type)?"}


@dataclass(frozen=True)
class TableRow:
    table: Path
    line: int
    cells: dict[str, str]
    """By column name, for every column that was asked for. What is absent, or says "n/a" or the like, is ""."""
    delimiter: str

    def problem(self, message: str) -> AtlasReplayError:
        return AtlasReplayError(f"{self.table.name}, line {self.line}: {message}")

    def path(self, column: str) -> Path:
        """Return a cell as a path, from the table's own folder unless it is absolute."""
        typed = self.cells[column]
        if not typed:
            raise self.problem(f"the {column} cell is empty. Fill it in or delete the row.")
        spellings = (typed, typed.replace("\\", "/"), *(unicodedata.normalize(form, typed) for form in ("NFC", "NFD")))
        paths = [self.table.parent / os.path.expanduser(spelling) for spelling in spellings]  # noqa: PTH111
        return next((path for path in paths if os.path.exists(path)), paths[1])  # noqa: PTH110

    def coil(self) -> str | None:
        word = re.sub(r"[\W_]+|coil$", "", self.cells["coil"].lower())
        if word not in (*_COIL_OF_WORD, "", "auto", "automatic"):
            raise self.problem(f"unknown coil {self.cells['coil']!r}. Write surface or endorectal, or leave it empty.")
        return _COIL_OF_WORD.get(word)

    def number(self, column: str, unit: str = "") -> float | None:
        """Return a cell as a number with a decimal point or comma, with or without the pattern `unit` after it."""
        typed = self.cells[column]
        if not typed:
            return None
        match = re.fullmatch(rf"\+?((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*(?:{unit})?", typed, re.IGNORECASE)
        if not match:
            raise self.problem(f"the {column} value {typed!r} is not a number of zero or more. Write it like 6.5.")
        thousands_mark = r"[.,]" if self.delimiter == ";" else ","
        if re.fullmatch(rf"[1-9]\d{{0,2}}{thousands_mark}\d{{3}}", match[1]):
            raise self.problem(
                f"the {column} value {typed!r} could mean thousands or decimals. Write it like 1234 or 1.23."
            )
        return float(match[1].replace(",", "."))


def read_table(path: Path, columns: Mapping[str, str]) -> list[TableRow]:
    """Return the rows under the header. Other columns, titles above the header and empty rows are passed over.

    `columns` maps each name to a pattern for its heading, which is compared in lower case with punctuation as spaces
    and without anything in brackets. The first column is required.
    """
    text = _text_of(path)
    try:
        delimiter, header_line = _find_header(text, columns, path)
        rows = [(line, cells) for line, cells in _rows(text, delimiter) if line >= header_line]
    except csv.Error as error:
        raise AtlasReplayError(
            f"{path} is not valid CSV ({error}). Check its quotes and save it as CSV UTF-8."
        ) from error
    header = rows[0][1]
    position_of = _positions(header, columns, path)
    table = []
    for line, cells in rows[1:]:
        if any(cells) and not cells[0].startswith("# ") and cells != header:
            found = {name: cells[position] for name, position in position_of.items() if position < len(cells)}
            values = {name: _value(found.get(name, "")) for name in columns}
            table.append(TableRow(path, line, values, delimiter))
            _require_well_formed(table[-1], cells[len(header) :])
    return table


def inert(cell: object) -> object:
    """Mark text that a spreadsheet would run as a formula with an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _text_of(path: Path) -> str:
    with explained_reading(path):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise AtlasReplayError(f"{path} is over {MAX_TABLE_BYTES // 10**6} MB, too large for a list. Split it.")
        return path.read_text(encoding="utf-8-sig", errors="surrogateescape")


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip().strip('"') for cell in cells]


def _find_header(text: str, columns: Mapping[str, str], path: Path) -> tuple[str, int]:
    """Return the delimiter and line that give the most known headings, the required one among them."""
    required = next(iter(columns))
    candidates = []
    for delimiter in _DELIMITERS:
        for line, cells in islice(_rows(text, delimiter), _MOST_ROWS_ABOVE_HEADER):
            names = {name for name, pattern in columns.items() if any(_matches(pattern, cell) for cell in cells)}
            if required in names:
                candidates.append(((len(names), len(cells), -line), delimiter, line))
    if not candidates:
        raise AtlasReplayError(
            f"{path} has no column headed {required!r}. Add a header row ({', '.join(columns)}) and save as CSV UTF-8."
        )
    _, delimiter, line = max(candidates, key=lambda candidate: candidate[0])
    return delimiter, line


def _positions(header: list[str], columns: Mapping[str, str], path: Path) -> dict[str, int]:
    position_of = {}
    for name, pattern in columns.items():
        positions = [position for position, heading in enumerate(header) if _matches(pattern, heading)]
        positions = [position for position in positions if _matches(name, header[position])] or positions
        if len(positions) > 1:
            headings = " and ".join(repr(header[position]) for position in positions)
            raise AtlasReplayError(f"{path} has the columns {headings}. Head only the right one {name!r}.")
        if positions:
            position_of[name] = positions[0]
    return position_of


def _require_well_formed(row: TableRow, cells_beyond_header: list[str]) -> None:
    if any(cells_beyond_header):
        raise row.problem(f"more cells than headings. Put quotes around a value that holds {row.delimiter!r}.")
    if any("\n" in value for value in row.cells.values()):
        raise row.problem("a value runs over several lines. Close its quotes.")


def _matches(pattern: str, heading: str) -> bool:
    words = re.findall(r"[^\W_]+", re.sub(r"[(\[].*?[)\]]", "", heading).lower())
    return re.fullmatch(pattern, " ".join(words)) is not None


def _value(cell: str) -> str:
    return "" if cell.lower() in _WORDS_FOR_NOTHING else cell
