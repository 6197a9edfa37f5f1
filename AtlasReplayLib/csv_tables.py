"""CSV tables as people and spreadsheets save them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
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
_SUMMARY = re.compile(
    r"((grand |sub)?totale?s?|sum|summe|gesamt|mean|average|avg|median|mittelwert|count)\W*|n ?= ?\d+"
)
_UNIT = re.compile(r"[(\[]?([a-zµμ]?g ?/ ?[a-z]?l|ml|cc|years?|units?)[)\]]?")
_UNITS_ROW = "a row of units"
_UNDECODED = re.compile("[\udc80-\udcff]")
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
        found = next((path for path in paths if os.path.exists(path)), None)  # noqa: PTH110
        if not found and _UNDECODED.search(typed):
            raise self.problem("the list is not in UTF-8 but in an encoding like Windows-1252. Save it as CSV UTF-8.")
        return found or paths[1]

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


@dataclass(frozen=True)
class _Heading:
    name: str
    pattern: str
    with_brackets: bool

    def words_of(self, typed: str) -> str:
        typed = typed if self.with_brackets else re.sub(r"[(\[].*?[)\]]", "", typed)
        return " ".join(re.findall(r"[^\W_]+|%", typed.lower()))

    def matches(self, typed: str) -> bool:
        return re.fullmatch(self.pattern, self.words_of(typed)) is not None


@dataclass(frozen=True)
class Table:
    rows: list[TableRow]
    unused_headings: list[str]
    units: dict[str, str]
    """By column name, from a row of units under the header."""
    passed_over: dict[int, str]
    """What each line is that has text but no data."""


def read_table(path: Path, columns: Mapping[str, str], *, with_brackets: Collection[str] = ()) -> Table:
    """Return the rows under the header. Titles above it and empty rows do not count.

    `columns` maps each name to a pattern for its heading, which is compared in lower case with punctuation as spaces.
    Words in brackets count only for the columns in `with_brackets`. The first column is required.
    """
    text, required = _text_of(path), next(iter(columns))
    headings = [_Heading(name, pattern, name in with_brackets) for name, pattern in columns.items()]
    try:
        delimiter, header_line = _find_header(text, headings, path)
        (_, header, _), *records = (record for record in _records(text, delimiter) if record[0] >= header_line)
    except csv.Error as error:
        raise AtlasReplayError(
            f"{path} is not valid CSV ({error}). Check its quotes and save it as CSV UTF-8."
        ) from error
    position_of = _positions(header, headings, path)
    table = Table([], [each for place, each in enumerate(header) if place not in position_of.values()], {}, {})
    for line, cells, lines in records:
        found = {name: cells[position] for name, position in position_of.items() if position < len(cells)}
        row = TableRow(path, line, {name: _value(found.get(name, "")) for name in columns}, delimiter)
        _require_closed_quotes(row, lines, position_of[required])
        if not any(cells):
            continue
        if kind := "the header again" if cells == header else _why_no_data(row, required, cells):
            table.passed_over[line] = kind
            table.units.update(row.cells if kind == _UNITS_ROW else {})
        elif any(cells[len(header) :]):
            raise row.problem(f"more cells than headings. Put quotes around a value that holds {delimiter!r}.")
        else:
            table.rows.append(row)
    return table


def inert(cell: object) -> object:
    """Mark text that a spreadsheet would run as a formula with an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _text_of(path: Path) -> str:
    with explained_reading(path):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise AtlasReplayError(f"{path} is over {MAX_TABLE_BYTES // 10**6} MB, too large for a list. Split it.")
        return path.read_text(encoding="utf-8-sig", errors="surrogateescape")


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str], list[str]]]:
    """Yield each row's first line number, its cells, and the lines that it was read from."""
    lines, done = io.StringIO(text).readlines(), 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield done + 1, [cell.strip().strip('"') for cell in cells], lines[done : reader.line_num]
        done = reader.line_num


def _find_header(text: str, headings: list[_Heading], path: Path) -> tuple[str, int]:
    """Return the delimiter and line that give the most known headings, the required one among them."""
    candidates = []
    for delimiter in _DELIMITERS:
        for line, cells, _ in islice(_records(text, delimiter), _MOST_ROWS_ABOVE_HEADER):
            is_present = [any(map(heading.matches, cells)) for heading in headings]
            if is_present[0]:
                candidates.append(((sum(is_present), len(cells), -line), delimiter, line))
    if not candidates:
        names = [heading.name for heading in headings]
        raise AtlasReplayError(
            f"{path} has no column headed {names[0]!r}. Add a header row ({', '.join(names)}) and save as CSV UTF-8."
        )
    _, delimiter, line = max(candidates, key=lambda candidate: candidate[0])
    return delimiter, line


def _positions(header: list[str], headings: list[_Heading], path: Path) -> dict[str, int]:
    position_of = {}
    for heading in headings:
        positions = [position for position, typed in enumerate(header) if heading.matches(typed)]
        positions = [each for each in positions if heading.words_of(header[each]) == heading.name] or positions
        if len(positions) > 1:
            listed = " and ".join(repr(header[position]) for position in positions)
            raise AtlasReplayError(f"{path} has the columns {listed}. Head only the right one {heading.name!r}.")
        if positions:
            position_of[heading.name] = positions[0]
    return position_of


def _require_closed_quotes(row: TableRow, lines: list[str], file_position: int) -> None:
    """A comment may run over several lines. A stray quote or a ditto mark makes one of the rows that follow."""
    if len(lines) < 2:
        return
    later = [cell.strip(' "\n') for line in lines[1:] for cell in line.split(row.delimiter)[file_position:][:1]]
    has_rows_inside = any(cell and _names_a_file(cell, row.table) for cell in later)
    if has_rows_inside or "".join(lines).count('"') % 2 or any("\n" in value for value in row.cells.values()):
        raise row.problem("a quote or ditto mark joins the next lines to this one. Close its quotes or remove it.")


def _why_no_data(row: TableRow, required: str, cells: list[str]) -> str:
    typed, filled = row.cells[required], [cell.lower() for cell in cells if cell]
    is_numbered = typed and typed != cells[0]  # as in "# 1", in a column of its own
    if cells[0].startswith("# ") and not is_numbered:
        return "a comment"
    if _SUMMARY.fullmatch(filled[0]):
        kind = "a row of totals"
    elif any(map(_UNIT.fullmatch, filled)) and not re.search(r"\d", "".join(filled)):
        kind = _UNITS_ROW
    else:
        return ""
    return "" if typed and _names_a_file(typed, row.table) else kind


def _names_a_file(cell: str, table: Path) -> bool:
    has_ending = re.search(r"\.(nii|gz|nrrd|nhdr|mha|mhd|hdr|dcm|zip)$", cell, re.IGNORECASE)
    return bool(has_ending) or os.path.exists(table.parent / cell.replace("\\", "/"))  # noqa: PTH110


def _value(cell: str) -> str:
    return "" if cell.lower() in _WORDS_FOR_NOTHING else cell
