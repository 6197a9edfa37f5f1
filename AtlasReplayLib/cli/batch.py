"""`atlas-replay batch`: many scans in; masks, a table and a review page out."""

import argparse
import sys
from pathlib import Path

from AtlasReplayLib.cli.options import add_model_options, add_scan_options
from AtlasReplayLib.cli.terminal import progress_bars
from AtlasReplayLib.export.endings import SEGMENTATION_ENDINGS


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    summary = "Segment a folder tree or a CSV list of scans. Run it again to resume."
    parser = subparsers.add_parser("batch", help=summary, description=summary)
    parser.add_argument("input", type=Path, help="folder of scans and DICOM studies, or CSV with scan[,coil,psa]")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the results")
    parser.add_argument(
        "--format",
        type=lambda typed: "." + typed.lower().lstrip("."),
        choices=SEGMENTATION_ENDINGS,
        default=".nii.gz",
        metavar="ENDING",
        help=f"of the masks: {' '.join(SEGMENTATION_ENDINGS)} (default: .nii.gz)",
    )
    add_scan_options(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster of this scheduler")
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from AtlasReplayLib.batch.output_folder import Layout
    from AtlasReplayLib.batch.running import run_batch

    names = ("coil", "prototype", "zones", "series", "channel", "model", "device", "scheduler")
    options = {name: getattr(args, name) for name in names}
    with progress_bars() as progress:
        rows = run_batch(args.input, args.output, ending=args.format, progress=progress, **options)
    for row in rows:
        if row.failure:
            print(f"failed: {row.scan}: {row.failure} Its earlier result stands.", file=sys.stderr)
        elif row.verdict != "ok":
            print(f"{row.verdict}: {row.scan}:", *row.reasons, file=sys.stderr)
    for remark in rows.remarks():
        print(remark)
    counts, layout = rows.counts(), Layout(args.output)
    print(
        f"{counts['ok']} ok, {counts['review']} to review, {counts['failed']} failed "
        f"({sum(row.reused for row in rows)} of {len(rows)} were already done).\n"
        f"Wrote {layout.table} and {layout.page}"
    )
    return 1 if counts["failed"] else 0
