"""A batch's jobs from a CSV list."""

import os
import re
from dataclasses import replace
from pathlib import Path

from AtlasReplayLib.batch.job import Job, Options, PassedOver, Plan
from AtlasReplayLib.batch.naming import output_name
from AtlasReplayLib.csv_tables import SCAN_COLUMNS, TableRow, read_table
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.segmentation.measurements import require_valid_psa

_PSA_UNIT = r"ng ?/? ?ml|(?:[uµμ]|mc)g ?/? ?l"
# Any other word may make it free PSA, a density, a date or another unit.
_TOTAL_PSA_WORD = rf"total|totale?|gesamt|serum|t|value|level|wert|at mri?|pre mri|in|(19|20)\d\d|{_PSA_UNIT}"
_COLUMNS = SCAN_COLUMNS | {
    "psa": rf"(({_TOTAL_PSA_WORD}) ?)*psa( ?({_TOTAL_PSA_WORD}))*",
    "series": r"series( ?number)?",
    "channel": r"channel",
}


def listed_plan(path: Path, options: Options) -> Plan:
    """Every row becomes a job. One that makes no sense gets a problem, and the rest go on."""
    table = read_table(path, _COLUMNS, with_brackets=["psa"])
    if (unit := table.units.get("psa", "").strip("()[]")) and not re.fullmatch(_PSA_UNIT, unit.lower()):
        raise AtlasReplayError(f"{path} gives the PSA in {unit}. Convert it to ng/mL.")
    notes = [
        f"The column {heading!r} was not used. If it is the total PSA in ng/mL, head it 'PSA'."
        for heading in table.unused_headings
        if re.search(r"psa|prostate.specific", heading.lower())
    ]
    passed_over = [PassedOver(f"line {line}", kind) for line, kind in table.passed_over.items()]
    return Plan([_job_of(row, options) for row in table.rows], passed_over, notes)


def _job_of(row: TableRow, options: Options) -> Job:
    label = row.cells["scan"] or f"line {row.line}"
    try:
        scan = row.path("scan")
        label += "/" if os.path.isdir(scan) and not label.endswith(("/", "\\")) else ""  # noqa: PTH112
        return Job(label, output_name(scan, row.table.parent), scan, _options_of(row, options), _psa_of(row))
    except AtlasReplayError as error:
        return Job(label, "", row.table, options, problem=str(error))


def _psa_of(row: TableRow) -> float | None:
    psa = row.number("psa", _PSA_UNIT)
    try:
        require_valid_psa(psa)
    except AtlasReplayError as error:
        raise row.problem(str(error)) from error
    return psa


def _options_of(row: TableRow, options: Options) -> Options:
    channel = row.number("channel")
    if channel is not None and not channel.is_integer():
        raise row.problem(f"the channel {row.cells['channel']!r} is not a whole number. Count volumes from 0.")
    return replace(
        options,
        coil=None if options.prototype else row.coil() or options.coil,
        series=row.cells["series"] or options.series,
        channel=options.channel if channel is None else int(channel),
    )
