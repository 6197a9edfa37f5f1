"""`atlas-replay measure`: the figures of a mask that exists already."""

import argparse
import json
from pathlib import Path

from AtlasReplayLib.cli.options import add_labels_option, add_reading_options, add_report_options


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    summary = "Measure an existing mask, such as a corrected one."
    parser = subparsers.add_parser("measure", help=summary, description=summary)
    parser.add_argument("mask", type=Path, help="label map, .seg.nrrd, DICOM SEG or RTSTRUCT")
    parser.add_argument("--scan", type=Path, help="measure on this scan's grid (default: on the mask's own)")
    add_reading_options(parser)
    add_report_options(parser)
    add_labels_option(parser)


def run(args: argparse.Namespace) -> int:
    from AtlasReplayLib.imaging.reading import open_scan
    from AtlasReplayLib.masks.mask_files import read_segmentation
    from AtlasReplayLib.segmentation.measurements import measure

    scan = open_scan(args.scan, series=args.series, channel=args.channel) if args.scan else None
    measured = measure(read_segmentation(args.mask, scan, labels=args.labels), psa=args.psa)
    figures = {**measured.as_dict(), "needs_review": measured.needs_review}
    print(json.dumps(figures, indent=2) if args.json else measured.sentence())
    return 0
